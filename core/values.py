"""JSON values: making them from callers' objects, hashing them, and changing them without mutation."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.json_text import too_many_values, values_in_arguments
from library_of_context.core.validation import check_text, shown

Message: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]

_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_LARGE = 10**limits.INTEGER_DIGITS


def to_json_value(value: object, field: str) -> Any:
    """A copy made of dicts, lists and scalars. An SDK's object gives the fields that were set on it."""
    return _Copier(field).copy(value, field, 0)


class _Copier:
    """Counts as it copies, so that the limits apply to the whole value and stop the copy early."""

    def __init__(self, whole: str) -> None:
        self._whole, self._values, self._characters = whole, 1, 0

    def copy(self, value: object, field: str, depth: int) -> Any:
        if depth > limits.JSON_DEPTH:
            raise InvalidInput(f"{field[:80]} nests deeper than {limits.JSON_DEPTH} levels; flatten it.")
        if isinstance(value, str):
            self._count(0, len(check_text(value, field)))
            return str.__str__(value)
        if isinstance(value, int):
            if abs(value) >= _TOO_LARGE:
                raise InvalidInput(f"{field} is {shown(value)}; pass it as text.")
            self._count(0, value.bit_length() // 4)
            return value
        if value is None or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            self._count(len(value) + values_in_arguments(value), sum(map(len, value)))
            return {key: self.copy(item, f"{field}.{key[:80]}", depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            self._count(len(value), 0)
            return [self.copy(item, f"{field}[{n}]", depth + 1) for n, item in enumerate(value)]
        if dump := getattr(value, "model_dump", None):
            local = _local_fields(value) or None
            fields = dump(mode="json", by_alias=True, exclude_unset=True, exclude=local, warnings=False)
            return self.copy(fields, field, depth + 1)
        raise InvalidInput(
            f"{field} is {shown(value)}, which JSON cannot hold; pass text, numbers, lists or dicts."
        )

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > limits.JSON_VALUES:
            raise too_many_values(self._whole)
        if self._characters > limits.RECORD_CHARACTERS:
            raise InvalidInput(
                f"{self._whole} holds over {limits.RECORD_CHARACTERS:,} characters in all. Split it."
            )


def _local_fields(value: object) -> dict[Any, object]:
    """The fields that an SDK adds but its API refuses, in the form of pydantic's ``exclude``."""
    if isinstance(value, list):
        return {n: inner for n, item in enumerate(value) if (inner := _local_fields(item))}
    if not hasattr(value, "model_dump"):
        return {}
    own = getattr(value, "__api_exclude__", None) or {}
    fields = getattr(value, "__dict__", {})
    nested = {name: inner for name, item in fields.items() if (inner := _local_fields(item))}
    return nested | (own if isinstance(own, dict) else dict.fromkeys(own, True))


def to_bytes(text: str) -> bytes:
    """UTF-8 that also carries lone surrogates, so that broken text reads back as it was written."""
    return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def well_formed(text: str) -> str:
    """The text with each lone surrogate replaced. Its length does not change."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def well_formed_copy(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {well_formed(key): well_formed_copy(item) for key, item in value.items()}
    return [well_formed_copy(item) for item in value] if isinstance(value, list) else value


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def digest(value: object) -> bytes:
    """A hash that equal JSON values share, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).digest()


def strings(value: object) -> Iterator[str]:
    """Every string and number in a JSON value, as text, without the keys."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif value is not None:
        yield str(value)


def value_at(value: Any, path: Sequence[str | int]) -> Any:
    for step in path:
        value = value[step]
    return value


def replaced(value: Any, path: Sequence[str | int], new: object) -> Any:
    """A copy of the value with ``new`` at the path."""
    if not path:
        return new
    changed = value.copy()
    changed[path[0]] = replaced(value[path[0]], path[1:], new)
    return changed
