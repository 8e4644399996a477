"""Text that was written for programs: encoded data, which is not indexed, and JSON's escapes."""

import re
import string

from library_of_context.core.values import from_bytes, to_bytes

LONG_RUN_BYTES = 800
"""A shorter run, such as a hash or a public key, fits in one passage, and someone may ask for it."""

_BASE64 = "[A-Za-z0-9+/_-]"
# A line break, real or escaped, with the quotes, indent or line number that source code and tools add.
_BREAK = r"""["', ]{0,3}(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)[ \t"']*+(?:\d++(?:\t|→|[:|] ))?"""
_LAST_LINE = rf"(?:{_BASE64}{{16,}}+|{_BASE64}++(?==))(?![.:]| \w)"
_RUN = rf"{_BASE64}{{60,}}+(?:{_BREAK}{_BASE64}{{60,}}+)*+(?:{_BREAK}{_LAST_LINE})?={{0,2}}".encode()
_CLASSES = [each.encode() for each in (string.ascii_uppercase, string.ascii_lowercase, string.digits)]

_CHARACTERS = re.compile(r"(?:\\{1,8}u[0-9a-fA-F]{4})+")
_SLASH = re.compile(r"\\+([\\/])")
_SPACE = re.compile(r"\\[nrt]")


def encoded_spans(data: bytes) -> list[tuple[int, int]]:
    """Where the text holds base64 or hex, on one line or wrapped."""
    if len(data) <= LONG_RUN_BYTES and b";base64," not in data:
        return []
    runs = re.finditer(_RUN, data.replace(b"\\/", b"//"))  # JSON may escape a slash.
    return [run.span() for run in runs if data.endswith(b";base64,", 0, run.start()) or _is_encoded(run[0])]


def readable_spans(data: bytes) -> list[tuple[int, int]]:
    """The rest of the text. A span may be empty."""
    edges = [0, *(edge for span in encoded_spans(data) for edge in span), len(data)]
    return list(zip(edges[::2], edges[1::2], strict=True))


def without_encoded(text: str) -> str:
    data = to_bytes(text)
    return " ".join(from_bytes(data[start:end]) for start, end in readable_spans(data))


def _is_encoded(run: bytes) -> bool:
    if len(run) <= LONG_RUN_BYTES:
        return False
    upper, lower, digits = (len(run) - len(run.translate(None, each)) for each in _CLASSES)
    if b"\n" in run or b"\\" in run:  # A list of hashes has one case, and a list of paths has few capitals.
        return digits > 0 and 0 < lower < 3 * upper
    return [upper, lower, digits].count(0) < 2


def unescape_characters(text: str) -> str:
    r"""``caf\u00e9`` becomes ``café``, also where JSON inside JSON has doubled the backslash."""
    return _CHARACTERS.sub(_characters, text)


def readings(text: str) -> list[str]:
    r"""The text with its escapes undone. ``\n`` may be a line break or part of ``C:\new``, so it has two."""
    literal = _SLASH.sub(r"\1", unescape_characters(text))
    return list(dict.fromkeys([_SPACE.sub(" ", literal), literal]))


def _characters(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\", "").replace("u", "")).decode("utf-16-be", "replace")
