"""The lines of an export, and their JSON. docs/export.md describes the format."""

import dataclasses
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, TypeAlias

from library_of_context.core.records import FormatName, Kind, Role, State
from library_of_context.core.values import Message, compact_json, to_bytes

FORMAT, VERSION = "library-of-context", 1
LINE_BYTES = 2**30

# Escapes lone surrogates, terminal controls and line separators. A high surrogate followed by a low
# one is not escaped, because a JSON reader would join the two escapes into one character.
_ESCAPED = re.compile(
    r"[\ud800-\udbff][\udc00-\udfff]|([\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff])",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Header:
    type: ClassVar[str] = "header"
    format: str
    version: int


@dataclass(frozen=True, slots=True, kw_only=True)
class MembershipLine:
    type: ClassVar[str] = "membership"
    namespace: str | None = None
    team: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ThreadLine:
    type: ClassVar[str] = "thread"
    namespace: str | None = None
    name: str
    first: str | None = None
    """The id of its first record, by which it is known under any name."""
    shared: bool = False
    parent: str | None = None
    fork_position: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordLine:
    type: ClassVar[str] = "record"
    namespace: str | None = None
    id: str
    kind: Kind
    state: State = "current"
    at: datetime
    thread: str | None = None
    position: int | None = None
    role: Role | None = None
    format: FormatName | None = None
    author: str | None = None
    heading: str | None = None
    key: str | None = None
    digest: bytes | None = None
    labels: tuple[str, ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    """The relation and the target's id."""
    searchable: bool = True
    stand_in: bool = False
    """Whether this tombstone only holds the position of an event that was filtered out or unreadable."""
    details: dict[str, Any] | None = field(default=None, hash=False)
    text: str = ""
    message: Message | None = field(default=None, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class PageLine:
    type: ClassVar[str] = "page"
    namespace: str | None = None
    id: str
    thread: str
    digest: bytes
    pieces: tuple[str | tuple[str, int, int], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class End:
    type: ClassVar[str] = "end"
    lines: int
    """The number of lines between the header and this one."""


Content: TypeAlias = MembershipLine | ThreadLine | RecordLine | PageLine
Line: TypeAlias = Header | Content | End


def encode(line: Line) -> bytes:
    """A field that has its default is left out."""
    fields: dict[str, object] = {"type": line.type}
    for each in dataclasses.fields(line):
        if (value := getattr(line, each.name)) != each.default:
            fields[each.name] = _plain(value)
    escaped = _ESCAPED.sub(
        lambda found: f"\\u{ord(found[1]):04x}" if found[1] else found[0], compact_json(fields)
    )
    return to_bytes(escaped + "\n")


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else value
