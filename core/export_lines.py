"""The lines of an export, and their JSON. docs/export.md describes the format.

The annotations are also the schema: an import validates each line against them with pydantic.
"""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Annotated, Any, ClassVar, TypeAlias

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import FormatName, Kind, Role, State
from library_of_context.core.times import check_time
from library_of_context.core.validation import (
    check_count,
    check_flag,
    check_labels,
    check_name,
    check_text,
    shown,
)
from library_of_context.core.values import Message, compact_json, to_bytes, to_json_value, well_formed

FORMAT, VERSION = "library-of-context", 1
LINE_BYTES = 2**30
KEY_CHARACTERS = 2**16

# Escapes lone surrogates, terminal controls and line separators. A high surrogate followed by a low
# one is not escaped, because a JSON reader would join the two escapes into one character.
_ESCAPED = re.compile(
    r"[\ud800-\udbff][\udc00-\udfff]|([\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff])",
)


@dataclass(frozen=True, slots=True)
class Rule:
    """Makes pydantic validate a field with one of our checks. Hooks can load it without loading pydantic."""

    check: Callable[[Any, str], object]

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> object:
        from pydantic_core.core_schema import with_info_plain_validator_function

        return with_info_plain_validator_function(lambda value, at: self.check(value, at.field_name or ""))


def _check_object(value: object, field: str) -> object:
    if not isinstance(value, dict):
        raise InvalidInput(f"{field} is {shown(value)}; pass an object.")
    return to_json_value(value, field)


def _check_heading(value: object, field: str) -> str:
    if (text := check_text(value, field)) != well_formed(text):
        raise InvalidInput(f"{field} is {shown(value)}; leave out broken Unicode.")
    return text


def _check_digest(value: object, field: str) -> bytes:
    if not re.fullmatch("[0-9a-f]{64}", text := check_text(value, field)):
        raise InvalidInput(f"{field} is {shown(value)}; pass a SHA-256 in lower-case hex.")
    return bytes.fromhex(text)


_Name = Annotated[str, Rule(check_name)]
_Key = Annotated[str, Rule(partial(check_name, longest=KEY_CHARACTERS))]
_Text = Annotated[str, Rule(check_text)]
_Flag = Annotated[bool, Rule(check_flag)]
_Count = Annotated[int, Rule(partial(check_count, least=0, most=2**63))]
_Offset = Annotated[int, Rule(partial(check_count, least=0, most=limits.LAST_POSITION))]
_Position = Annotated[int, Rule(partial(check_count, least=1, most=limits.LAST_POSITION))]
_Time = Annotated[datetime, Rule(check_time)]
_Digest = Annotated[bytes, Rule(_check_digest)]
_Object = Annotated[Message, Rule(_check_object)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Header:
    type: ClassVar[str] = "header"
    format: str
    version: int


@dataclass(frozen=True, slots=True, kw_only=True)
class MembershipLine:
    type: ClassVar[str] = "membership"
    namespace: _Name | None = None
    team: _Name


@dataclass(frozen=True, slots=True, kw_only=True)
class ThreadLine:
    type: ClassVar[str] = "thread"
    namespace: _Name | None = None
    name: _Name
    first: _Name | None = None
    """The id of its first record, by which it is known under any name."""
    shared: _Flag = False
    parent: _Name | None = None
    fork_position: _Offset = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordLine:
    type: ClassVar[str] = "record"
    namespace: _Name | None = None
    id: _Name
    kind: Kind
    state: State = "current"
    at: _Time
    stored_at: _Time | None = None
    """For a record whose ``at`` is a file's own time."""
    thread: _Name | None = None
    position: _Position | None = None
    role: Role | None = None
    format: FormatName | None = None
    author: _Name | None = None
    heading: Annotated[str, Rule(_check_heading)] | None = None
    key: _Key | None = None
    digest: _Digest | None = None
    labels: Annotated[tuple[str, ...], Rule(check_labels)] = ()
    links: tuple[tuple[_Name, _Name], ...] = ()
    """The relation and the target's id."""
    searchable: _Flag = True
    stand_in: _Flag = False
    """Whether this tombstone only holds the position of an event that was filtered out or unreadable."""
    details: _Object | None = field(default=None, hash=False)
    text: _Text = ""
    message: _Object | None = field(default=None, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class PageLine:
    type: ClassVar[str] = "page"
    namespace: _Name | None = None
    id: _Name
    thread: _Name
    digest: _Digest
    pieces: tuple[_Text | tuple[_Name, _Offset, _Count], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class End:
    type: ClassVar[str] = "end"
    lines: _Count
    """The number of lines between the header and this line."""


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
