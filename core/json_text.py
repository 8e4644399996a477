"""Parses untrusted JSON. Its size is checked first, because parsing can take 20 times the memory."""

import json
from array import array
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown

_PIECE_BYTES = 2**20
_ENVELOPE_LEVELS = 5
"""Levels that a protocol may add around a message. The message's own depth is checked later."""
_STEPS = bytes.maketrans(b"[]", b"\x01\xff")
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]"))


class BodyTooLarge(InvalidInput):
    def __init__(self) -> None:
        super().__init__(f"The request's body is over the limit of {limits.BODY_BYTES:,} bytes. Split it.")


def parse_object(data: bytes | bytearray) -> dict[str, Any]:
    check_shape(data)
    try:
        value = json.loads(data.decode("utf-8-sig", "surrogatepass"), object_hook=_check_arguments_size)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"The body is not JSON ({error}). Send one JSON object, in UTF-8.") from None
    except InvalidInput:
        raise
    except ValueError:
        raise InvalidInput(
            f"The body is not JSON that can be read: a number has over {limits.INTEGER_DIGITS:,} digits. "
            "Send it as text."
        ) from None
    if not isinstance(value, dict):
        raise InvalidInput(f"The body is {shown(value)}; send a JSON object.")
    return value


def check_shape(data: bytes | bytearray) -> None:
    """Refuse UTF-8 JSON that has too many values or levels. Whether it is JSON is left to the parser."""
    for values, depth in _measures(data):
        if depth > limits.JSON_DEPTH + _ENVELOPE_LEVELS:
            raise InvalidInput(f"The body nests deeper than {limits.JSON_DEPTH} levels; flatten it.")
        if values > limits.JSON_VALUES:
            raise too_many_values("The body")


def values_in_arguments(part: Mapping[str, object]) -> int:
    """Counts the values in an OpenAI tool call's arguments, which are JSON inside a string."""
    if not isinstance(arguments := part.get("arguments"), str):
        return 0
    values = 0
    for values, _ in _measures(arguments.encode(errors="replace")):
        if values > limits.JSON_VALUES:
            break
    return values


def too_many_values(field: str) -> InvalidInput:
    return InvalidInput(f"{field} holds over {limits.JSON_VALUES:,} values. Split it, or pass it as text.")


def _check_arguments_size(part: dict[str, Any]) -> dict[str, Any]:
    arguments = part.get("arguments")
    is_long = isinstance(arguments, str) and len(arguments) > limits.JSON_VALUES
    if is_long and values_in_arguments(part) > limits.JSON_VALUES:
        raise too_many_values("A tool call")
    return part


def _measures(data: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """After each piece, the values so far and the greatest depth in it."""
    values, depth, last = 1, 0, b""
    for piece in _outside_strings(data):
        # Each value but the outermost follows a comma, or is the first of a list or an object.
        values += piece.count(b",") + piece.count(b"[") - (last + piece).count(b"[]")
        last = piece[-1:] or last
        depths = list(accumulate(array("b", piece.translate(_STEPS, _NOT_BRACKETS)), initial=depth))
        yield values - (last == b"["), max(depths)
        if (depth := depths[-1]) < 0:
            return  # The parser stops here too.


def _outside_strings(data: bytes | bytearray) -> Iterator[bytes]:
    """A piece at a time, with no spaces, square brackets for braces, and a quote for each string."""
    in_string, backslash = False, b""
    for start in range(0, len(data), _PIECE_BYTES):
        piece = backslash + data[start : start + _PIECE_BYTES]
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        backslash = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"')
        outside = b'"'.join(parts[in_string::2])
        in_string ^= len(parts) % 2 == 0
        yield (outside + b'"' * in_string).translate(_ONE_BRACKET, b" \t\r\n")
