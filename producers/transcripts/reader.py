"""The base class of transcript readers, the items that they yield, and their shared helpers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeAlias

from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import FormatName
from library_of_context.core.times import check_time
from library_of_context.core.validation import shown
from library_of_context.core.values import Message

BOOKKEEPING = "bookkeeping"
HOST_TEXT = "written by the host"
REASONING = "reasoning"
SUMMARY = "compaction summary"
OTHER_BRANCH = "on another branch"
EMPTY = "empty"

_MILLISECONDS_FROM = 10**11


@dataclass(frozen=True, slots=True)
class Turn:
    thread: str
    key: str
    """Identifies the turn within its conversation. It is the same in every copy of the file."""
    message: Message
    format: FormatName | None
    """``None`` for a role and plain text."""
    time: object
    """As the file gives it."""
    title: object = None


@dataclass(frozen=True, slots=True)
class Ignored:
    """Something known that is left out on purpose."""

    reason: str
    count: int = 1


@dataclass(frozen=True, slots=True)
class Skipped:
    """An unknown or invalid part of an entry. The entry's other parts are imported."""

    reason: str


@dataclass(frozen=True, slots=True)
class ConversationStart:
    """Signals that the next turn is the first of a conversation."""


@dataclass(frozen=True, slots=True)
class Rewind:
    """The keys of earlier turns that the user has taken back, and of any that are in use again."""

    thread: str
    left: Sequence[str]
    restored: Sequence[str] = ()


Item: TypeAlias = Turn | Ignored | Skipped | ConversationStart | Rewind


class Reader(ABC):
    """Reads one transcript format. Each file gets a new instance."""

    name: str
    is_session_log = False
    """A coding agent's log only grows, may hold keys, and may have been captured by the hooks."""

    @staticmethod
    @abstractmethod
    def recognises(value: object) -> bool: ...

    @abstractmethod
    def read(self, value: Any, line: int) -> Iterator[Item]:
        """Raises ``InvalidInput`` if the entry is bad or unknown."""

    def close(self) -> Iterator[Item]:
        """What was held back until the end of an array, or of the file."""
        yield from ()

    def left_over(self) -> Iterable[tuple[int, str]]:
        """The line and reason of each skipped item that can be detected only at the end of the file."""
        return ()


def unknown(what: str, value: object) -> InvalidInput:
    return InvalidInput(f"{what} is {shown(value)}, which this release does not know.")


def fields(value: object) -> Message:
    """The value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """The value if it is a list, and otherwise an empty one."""
    return value if isinstance(value, list) else []


def paragraphs(texts: Iterable[object]) -> str:
    return "\n\n".join(text for text in texts if isinstance(text, str) and text.strip())


def moment(value: object) -> datetime:
    """From ISO 8601, or from seconds or milliseconds since 1970."""
    if not isinstance(value, int | float):
        return check_time(value, "Its time")
    try:
        return datetime.fromtimestamp(value / 1000 if value >= _MILLISECONDS_FROM else value, UTC)
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(f"Its time is {shown(value)}, which is no date.") from None


def branch(parents: Mapping[str, object], leaf: object) -> list[str]:
    """The ids from a tree's root to the leaf. It stops if the parents form a cycle."""
    path: dict[str, None] = {}
    while isinstance(leaf, str) and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))
