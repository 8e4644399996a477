"""Parses a message of any format into its text, calls, results and media."""

import json
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Role
from library_of_context.core.validation import shown
from library_of_context.core.values import Message, Path, compact_json

SlotKind: TypeAlias = Literal["words", "result"]
T = TypeVar("T")

COMPACTION = "compaction"
"""The ``setting`` of a provider's summary. The provider ignores the turns before it."""

_TYPE_NAMES: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}


@dataclass(frozen=True, slots=True)
class Slot:
    """A span of the parsed text, and the path in the message where an excerpt may replace it."""

    kind: SlotKind
    path: Path
    start: int
    end: int
    call_id: str | None = None
    """For a result, the id of the call that it answers."""


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: object
    """Decoded where they are JSON, and otherwise as they came."""
    type: str


@dataclass(frozen=True, slots=True)
class Medium:
    kind: str
    path: Path


@dataclass(frozen=True, slots=True)
class ParsedMessage:
    role: Role
    text: str
    slots: tuple[Slot, ...]
    calls: tuple[Call, ...] = ()
    results: tuple[str, ...] = ()
    """The ids of the calls that it answers."""
    media: tuple[Medium, ...] = ()
    failures: tuple[str, ...] = ()
    """The ids of the calls whose results are marked as errors."""
    setting: str | None = None
    """Names what the message sets for the rest of the conversation. A newer one with this value wins."""
    one_turn: bool = False
    """Whether it holds only until the model has answered."""
    used_server_tools: bool = False
    """Whether the provider ran tools of its own for this reply, so that usage adds up several passes."""
    may_end_request: bool = False
    """Whether a request may end on it, although it is not input."""
    must_be_last: bool = False
    """Whether, when it is the newest message, the provider refuses anything after it."""
    pending: tuple[str, ...] = ()
    """The ids of the calls that stay open after it, so that a result may come turns later."""
    starts: tuple[str, ...] = ()
    """The ids of work that it starts at the provider, such as a program that calls the client's tools."""
    continues: tuple[str, ...] = ()
    """The ids of such work that it is a part of. It is refused without the message that started it."""
    feeds_program: bool = False
    """Whether its calls were made by such a program, which reads their results in place of the model."""

    @property
    def takes_only_results(self) -> bool:
        """Whether the provider's own work waits for the results of its calls. Text after them is refused."""
        return self.feeds_program or not set(self.starts).issubset(self.continues)


def text_reading(role: Role, text: str) -> ParsedMessage:
    """The parsed form of a message that is only text."""
    return ParsedMessage(
        role, text, (Slot("result" if role == "tool" else "words", ("content",), 0, len(text)),)
    )


class Reader:
    """Builds a ``ParsedMessage`` while a format walks a message. Its errors name the malformed field."""

    def __init__(self, message: Message, field: str) -> None:
        self.message = message
        self._field = field
        self._text: list[str] = []
        self._length = 0
        self._slots: list[Slot] = []
        self._calls: list[Call] = []
        self._results: list[str] = []
        self._media: list[Medium] = []
        self._failures: list[str] = []
        self.setting: str | None = None
        self.one_turn = self.used_server_tools = self.may_end_request = False
        self.must_be_last = self.feeds_program = False
        self.pending: list[str] = []
        self.starts: list[str] = []
        self.continues: list[str] = []

    def peek(self, path: Path) -> Any:
        """The value at a path whose parent has been checked, or ``None``."""
        value: Any = self.message
        for step in path:
            value = value.get(step) if isinstance(step, str) else value[step]
        return value

    def get(self, path: Path, expected: type[T]) -> T:
        if not isinstance(value := self.peek(path), expected):
            raise self.refusal(path, f"pass {_TYPE_NAMES[expected]}")
        return value

    def name(self, path: Path) -> str:
        if not (value := self.get(path, str)).strip():
            raise self.refusal(path, "pass a string that is not blank")
        return value

    def blocks(self, path: Path) -> list[tuple[Path, str]]:
        """The path and type of each block in a list of them."""
        if not isinstance(blocks := self.peek(path), list):
            raise self.refusal(path, "pass a string or a list of blocks")
        paths = [(*path, n) for n in range(len(blocks))]
        for block in paths:
            self.get(block, dict)
        return [(block, self.name((*block, "type"))) for block in paths]

    def refusal(self, path: Path, remedy: str) -> InvalidInput:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        value = self.peek(path)
        return InvalidInput(
            f"{self._field}{where} is {'missing' if value is None else shown(value)}; {remedy}."
        )

    def words(self, path: Path, kind: SlotKind = "words") -> None:
        if text := self.get(path, str):
            self._new_line()
            self._slot(kind, path, text)

    def aside(self, *texts: object) -> None:
        """Adds text that can be searched and read, but is never cut. Values that are not text are skipped."""
        for text in texts:
            if text and isinstance(text, str):
                self._new_line()
                self._write(text)

    def call(self, call_id: str, name: str, path: Path, *, call_type: str) -> None:
        """Adds a call, whose text is ``name(key=value, …)``."""
        given = self.peek(path)
        arguments = _decoded(given) if isinstance(given, str) and "custom" not in call_type else given
        self._calls.append(Call(call_id, name, arguments, call_type))
        self._write_call(name, arguments, given)

    def server_call(self, name: object, given: object) -> None:
        """Adds the text of a call that the provider runs itself, and that needs no result from the client."""
        self.used_server_tools = True
        self._write_call(str(name), _decoded(given) if isinstance(given, str) else given, given)

    def caller(self, caller: object) -> None:
        """Notes the provider's program that made a call, if one did."""
        match caller:
            case {"tool_id": str(program)} | {"caller_id": str(program)}:
                self.continues.append(program)
                self.feeds_program = True

    def _write_call(self, name: str, arguments: object, given: object) -> None:
        self.aside(f"{name}(")
        if isinstance(arguments, dict):
            for n, (key, value) in enumerate(arguments.items()):
                self._write(f"{', ' if n else ''}{key}=")
                self._write(value if isinstance(value, str) else compact_json(value))
        elif given is not None:
            self._write(given if isinstance(given, str) else compact_json(given))
        self._write(")")

    def result(self, call_id: str, *, failed: bool = False) -> None:
        self._results.append(call_id)
        if failed:
            self._failures.append(call_id)

    def medium(self, kind: str, path: Path) -> None:
        self._media.append(Medium(kind, path))

    def reading(self, role: Role) -> ParsedMessage:
        return ParsedMessage(
            role,
            "".join(self._text),
            tuple(self._slots),
            tuple(self._calls),
            tuple(self._results),
            tuple(self._media),
            tuple(self._failures),
            self.setting,
            self.one_turn,
            self.used_server_tools,
            self.may_end_request,
            self.must_be_last,
            tuple(self.pending),
            tuple(self.starts),
            tuple(self.continues),
            self.feeds_program,
        )

    def _slot(self, kind: SlotKind, path: Path, text: str) -> None:
        call_id = self._results[-1] if kind == "result" and self._results else None
        self._slots.append(Slot(kind, path, self._length, self._length + len(text), call_id))
        self._write(text)

    def _new_line(self) -> None:
        if self._length:
            self._write("\n")

    def _write(self, text: str) -> None:
        self._text.append(text)
        self._length += len(text)


def _decoded(arguments: str) -> object:
    """The decoded arguments, or the original text if it is not valid JSON, as a model may write."""
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    return value if _is_shallow(value, limits.JSON_DEPTH) else arguments


def _is_shallow(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_shallow(item, depth - 1) for item in items)
