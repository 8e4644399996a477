"""What the library keeps. Turns, documents and notes are all records."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from library_of_context.core.values import Message

Kind: TypeAlias = Literal["event", "protection", "text", "folder", "file", "part", "note", "mark", "handoff"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CONTAINERS: tuple[Kind, ...] = ("folder", "file")
UNLISTED: tuple[Kind, ...] = (*CONTAINERS, "mark")
"""Listings and searches leave these out unless they are asked for."""
OWN_RELATIONS = ("part_of", "copy_of", "supersedes")
"""Only the library makes these links: it acts on them, as when it erases a record's copies."""
State: TypeAlias = Literal["current", "retired", "erased"]
Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
FormatName: TypeAlias = Literal["openai", "responses", "anthropic"]


@dataclass(frozen=True, kw_only=True)
class Record:
    """Text as it was written. A retired record can be read but no longer ranks."""

    id: str
    text: str
    at: datetime
    kind: Kind = "text"
    state: State = "current"
    labels: tuple[str, ...] = ()
    author: str | None = None
    heading: str | None = None
    """Where the text stands in its source. It is searched and embedded along with the text."""
    details: dict[str, Any] = field(default_factory=dict, hash=False)
    """What only this kind of record has."""
    truncated: bool = False
    """Whether this is a preview or a range, with less than the record holds."""
    warning: str | None = None
    """Why it may no longer hold, as when a note's check has failed. Show it with the text."""


@dataclass(frozen=True, kw_only=True)
class Event(Record):
    """One message of a thread. ``text`` is its readable content, and ``message`` the original."""

    kind: Kind = "event"
    position: int
    """Its place in the thread, from 1."""
    role: Role
    """``tool`` for any message that holds only results, whatever role its format gives it."""
    message: Message = field(hash=False)
    format: FormatName | None = None
    """``None`` for plain text, which suits every format."""


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A passage that a search found, with its record's id, time and labels."""

    id: str
    text: str
    score: float
    at: datetime
    why: dict[str, float] = field(hash=False)
    """What each signal added to the score."""
    confidence: float = 0.0
    """From 0 to 1: how sure it is that the passage is about the query. A score only orders the hits."""
    kind: Kind = "text"
    labels: tuple[str, ...] = ()
    author: str | None = None
    heading: str | None = None
    table_header: str | None = None
    """The header row, for a part that begins inside a table."""
    warning: str | None = None
    """Why it may no longer hold, as when a note's check has failed. Show it with the text."""


@dataclass(frozen=True, kw_only=True)
class Related:
    """A record that ``traverse`` reached, and each way in which it is related to the start."""

    record: Record
    outgoing: tuple[str, ...] = ()
    """The relations of links from the start to this record."""
    incoming: tuple[str, ...] = ()
    """The relations of links from this record to the start."""
    shared_labels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LabelCount:
    """A label, and how many of the records that the reader can list have it."""

    label: str
    count: int


class Passage(NamedTuple):
    """A span of a record, in bytes of its UTF-8, with what a reader needs to place it."""

    record_id: str
    start: int
    end: int
    text: str
    at_micros: int
    source: str
    """The speaker, the heading of a document's part, or a note's basis and source."""
    order: int
    """The record's place in the library. It orders passages that have the same time."""
    thread: int = 0
    file: int = 0
    """The thread or the file that the record is in, by the library's own number. Otherwise 0."""
    position: int = 0
    """The record's place in that thread or file."""
    ends_record: bool = True
    in_tool_step: bool = False
    """Whether the record is a tool call or a result."""


@dataclass(frozen=True, kw_only=True)
class ThreadSummary:
    id: str
    events: int
    shared: bool
    forked_from: str | None
    last_at: datetime | None
