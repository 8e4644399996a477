"""The JSON values of a file, one in memory at a time: its lines, or the items of its array."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, TextIO

ENTRY_CHARACTERS = 2**28
_CHUNK = 2**16
_LONGEST_TOKEN = 16
"""A literal or an escape that is cut by the end of the text fails within this many characters of it."""
_NOT_BLANK = re.compile(r"\S")
_UNDECODED = re.compile("[\udc80-\udcff]")
_TOO_LONG = f"It has over {ENTRY_CHARACTERS:,} characters. Split it."
_TOO_DEEP = "It nests too deeply, or holds a number that is too long."
_NOT_UNICODE = "It is not valid UTF-8. Save the file as UTF-8."


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    value: Any


@dataclass(frozen=True, slots=True)
class Damage:
    line: int
    reason: str | None
    """``None`` where the file just stops, as one does that is being written."""
    is_last: bool = False
    """Whether nothing after it can be read."""


def read(head: bytes, rest: IO[bytes]) -> Iterator[Entry | Damage]:
    """An empty list stands between one array and the next."""
    head += rest.read(4)
    encoding = json.detect_encoding(head)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = io.TextIOWrapper(io.BufferedReader(_Rejoined(head, rest)), encoding, errors)
    line, first = 1, text.read(1)
    while first.isspace():
        line, first = line + (first == "\n"), text.read(1)
    if first != "[":
        first += text.readline(ENTRY_CHARACTERS)
    if first == "[" or _runs_on(first):
        return _Document(text, first, line).entries()
    return _lines(text, first, line)


def _runs_on(line: str) -> bool:
    """Whether the line is the sound beginning of a value that is spread over several."""
    try:
        json.loads(line)
    except json.JSONDecodeError as error:
        return error.pos == len(line)
    except (ValueError, RecursionError):
        pass
    return False


def _lines(text: TextIO, data: str, line: int) -> Iterator[Entry | Damage]:
    while data:
        if len(data) > ENTRY_CHARACTERS:
            yield Damage(line, _TOO_LONG)
            while data and not data.endswith("\n"):
                data = text.readline(_CHUNK)
        elif not data.isspace():
            yield _parsed(data, line)
        data, line = text.readline(ENTRY_CHARACTERS + 1), line + 1


def _parsed(data: str, line: int) -> Entry | Damage:
    try:
        value = json.loads(data.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        if not data.endswith("\n"):
            return Damage(line, None, is_last=True)
        return Damage(line, f"It is not JSON, from column {error.pos + 1:,} on.")
    except (ValueError, RecursionError):
        return Damage(line, _TOO_DEEP)
    return _checked(data, line, value)


def _checked(data: str, line: int, value: object) -> Entry | Damage:
    return (
        Damage(line, _NOT_UNICODE) if not data.isascii() and _UNDECODED.search(data) else Entry(line, value)
    )


class _Document:
    """Values that may span lines. Nothing marks where a damaged one ends, so reading stops there."""

    def __init__(self, text: TextIO, start: str, line: int) -> None:
        self._text, self._buffer, self._at, self._line = text, start, 0, line

    def entries(self) -> Iterator[Entry | Damage]:
        in_array = False
        while mark := self._next_mark():
            if mark in (",]" if in_array else "["):
                in_array = mark != "]"
                self._move_to(self._at + 1)
                if not in_array:
                    yield Entry(self._line, [])
                continue
            yield (found := self._value())
            if isinstance(found, Damage) and found.is_last:
                return
        if in_array:
            yield Damage(self._line, None, is_last=True)

    def _next_mark(self) -> str:
        while not (found := _NOT_BLANK.search(self._buffer, self._at)):
            self._move_to(len(self._buffer))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def _value(self) -> Entry | Damage:
        while True:
            try:
                value, end = json.JSONDecoder().raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if error.pos < len(self._buffer) - _LONGEST_TOKEN and "Unterminated" not in error.msg:
                    self._move_to(error.pos)
                    return Damage(self._line, "It is not JSON, so the rest cannot be read.", is_last=True)
            except (ValueError, RecursionError):
                return Damage(self._line, _TOO_DEEP, is_last=True)
            else:
                found = _checked(self._buffer[self._at : end], self._line, value)
                self._move_to(end)
                return found
            if len(self._buffer) - self._at > ENTRY_CHARACTERS:
                return Damage(self._line, _TOO_LONG, is_last=True)
            if not self._read_more():
                return Damage(self._line, None, is_last=True)

    def _read_more(self) -> bool:
        """It doubles what is waiting, so that all the tries at one value cost about two."""
        waiting = self._buffer[self._at :]
        self._buffer, self._at = waiting + self._text.read(max(_CHUNK, len(waiting))), 0
        return len(self._buffer) > len(waiting)

    def _move_to(self, place: int) -> None:
        self._line += self._buffer.count("\n", self._at, place)
        self._at = place


class _Rejoined(io.RawIOBase):
    """A stream with its head put back, which a pipe cannot do for itself."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
