"""Reads the JSON values of a file one at a time: its lines, or the items of its array.

A value that is not on a line of its own is parsed by ijson, so a large array is never in memory whole.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, TextIO

ENTRY_CHARACTERS = 2**28
_CHUNK = 2**16
_DEPTH = 512
_UNDECODED = re.compile("([\udc80-\udcff]+)")
_TOO_LONG = f"It has over {ENTRY_CHARACTERS:,} characters. Split it."
_TOO_DEEP = "It nests too deeply, or holds a number that is too long."
_BROKEN = "It is not JSON, so the rest cannot be read. Mend it, and import again."
_NOT_UNICODE = "It is not valid UTF-8. Save the file as UTF-8."


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    value: Any


@dataclass(frozen=True, slots=True)
class Damage:
    line: int
    reason: str | None
    """``None`` if the file ends in the middle of a value, as it may while it is being written."""
    is_last: bool = False
    """Whether nothing after it can be read."""


def read(head: bytes, rest: IO[bytes]) -> Iterator[Entry | Damage]:
    """``head`` is what was already read from the stream. An empty list marks the end of each array."""
    head += rest.read(4)
    encoding = json.detect_encoding(head)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = io.TextIOWrapper(rejoined(head, rest), encoding, errors)
    line, first = 1, text.read(1)
    while first.isspace():
        line, first = line + (first == "\n"), text.read(1)
    if first != "[":
        first += text.readline(ENTRY_CHARACTERS)
    if first == "[" or _runs_on(first):
        return _document(text, first, line)
    return _lines(text, first, line)


def rejoined(head: bytes, rest: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Rejoined(head, rest))


def _runs_on(line: str) -> bool:
    """Whether the line is the valid start of a value that continues on the next line."""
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
    if not data.isascii() and _UNDECODED.search(data):
        return Damage(line, _NOT_UNICODE)
    return Entry(line, value)


def _document(text: TextIO, data: str, line: int) -> Iterator[Entry | Damage]:
    """Reads values that may span lines. It stops at broken JSON, since nothing shows where that ends."""
    import ijson

    items = _Items(ijson.ObjectBuilder, line)
    # The faster backends change or refuse a lone surrogate.
    parser = ijson.get_backend("python").basic_parse_coro(items, multiple_values=True, use_float=True)
    try:
        while data:
            items.characters += len(data)
            for index, piece in enumerate(_UNDECODED.split(data)):
                if index % 2:
                    items.is_unicode, piece = False, "?"
                if piece:
                    parser.send(piece.encode())
            yield from items.take()
            if items.characters > ENTRY_CHARACTERS:
                yield Damage(items.first_line, _TOO_LONG, is_last=True)
                return
            items.line += data.endswith("\n")
            # ijson scans an unfinished string again for each piece, so the pieces grow with the value.
            data = text.readline(max(_CHUNK, items.characters))
        parser.close()
    except (ijson.JSONError, ValueError, RecursionError) as error:
        yield from items.take()
        reason = _TOO_DEEP if isinstance(error, RecursionError) else _BROKEN
        yield Damage(items.line, reason if data else None, is_last=True)
    finally:
        with suppress(ijson.JSONError, ValueError):
            parser.close()
    yield from items.take()


class _Items:
    """Builds entries from ijson's events: each item of an outermost array, and any other outermost value."""

    def __init__(self, new_builder: Callable[[], Any], line: int) -> None:
        self._new_builder, self._builder = new_builder, new_builder()
        self._finished: list[Entry | Damage] = []
        self._in_array = False
        self.line = self.first_line = line
        self.characters, self.is_unicode = 0, True

    def send(self, event: tuple[str, object]) -> None:
        if not self._builder.containers:
            self.first_line = self.line
            if event[0] == ("end_array" if self._in_array else "start_array"):
                self._in_array = not self._in_array
                if not self._in_array:
                    self._finished.append(Entry(self.line, []))
                return
        self._builder.event(*event)
        if (depth := len(self._builder.containers)) > _DEPTH:
            raise RecursionError
        if depth == 0:
            line, value = self.first_line, self._builder.value
            self._finished.append(Entry(line, value) if self.is_unicode else Damage(line, _NOT_UNICODE))
            self._builder, self.characters, self.is_unicode = self._new_builder(), 0, True

    def take(self) -> list[Entry | Damage]:
        finished, self._finished = self._finished, []
        return finished


class _Rejoined(io.RawIOBase):
    """The bytes that were already read, and then the rest. A pipe cannot seek back to them."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
