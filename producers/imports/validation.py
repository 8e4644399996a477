"""From the bytes of a line to its fields. Anyone may have written them: nothing malformed gets past here."""

import dataclasses
import json
import re
from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any, get_args

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.export_lines import (
    LINE_BYTES,
    Content,
    End,
    MembershipLine,
    PageLine,
    RecordLine,
    ThreadLine,
)
from library_of_context.core.formats import FORMATS
from library_of_context.core.records import CONTAINERS, KINDS, Role, State
from library_of_context.core.times import check_time
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_flag,
    check_labels,
    check_name,
    check_text,
    shown,
)
from library_of_context.core.values import from_bytes, to_json_value, well_formed
from library_of_context.producers.imports import note_rules

KEY_CHARACTERS = 2**16

_TYPES: dict[str, type[Content | End]] = {
    each.type: each for each in (MembershipLine, ThreadLine, RecordLine, PageLine, End)
}
# The details that the library itself reads. Any others are carried as they are.
_FILE_DETAILS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("root", "path", "format", "parts_sha256"), (str,)),
    **dict.fromkeys(("size", "parts", "conversion"), (int,)),
    **dict.fromkeys(("bytes_sha256", "mount"), (str, NoneType)),
    "labels": (list,),
    "stamp": (list, NoneType),
}
_COMMON_DETAILS: dict[str, tuple[type, ...]] = {"table_header": (str,), "pages": (list, dict)}


def decode(data: bytes) -> Content | End:
    fields = _parse(data)
    line_type = _TYPES[check_choice(fields.pop("type", None), "type", _TYPES)]
    known = {each.name: each.default for each in dataclasses.fields(line_type)}
    if unknown := fields.keys() - known.keys():
        raise InvalidInput(f"A {line_type.type} has no field {shown(min(unknown))}. Remove it.")
    checked: dict[str, Any] = {
        name: _CHECKS[name](fields.get(name), name)
        for name, default in known.items()
        if fields.get(name) is not None or default is dataclasses.MISSING
    }
    line = line_type(**checked)
    if isinstance(line, RecordLine):
        _check_record(line)
        if line.kind in ("note", "mark") and line.state != "erased":
            return note_rules.checked(line)
    return line


def _parse(data: bytes) -> dict[str, Any]:
    if len(data) > LINE_BYTES:
        raise InvalidInput(f"It is over the limit of {LINE_BYTES:,} bytes. Split its record.")
    try:
        fields = json.loads(from_bytes(data))
    except RecursionError:
        raise InvalidInput(f"It nests deeper than {limits.JSON_DEPTH} levels; flatten it.") from None
    except ValueError as error:
        raise InvalidInput(f"It is not JSON in UTF-8 ({error}). Mend it, or export again.") from None
    return _expect(fields, "It", dict)  # type: ignore[no-any-return]


def _check_record(line: RecordLine) -> None:
    event = line.kind == "event"
    if event and None in (line.thread, line.position, line.role):
        raise InvalidInput("An event needs a thread, a position and a role. Add them.")
    if not event and (line.position or line.role or line.format or line.message is not None):
        raise InvalidInput(f"A {line.kind} has no position, role, format or message. Remove them.")
    if line.stand_in and not (event and line.state == "erased"):
        raise InvalidInput("Only an erased event can be a stand_in. Remove the field.")
    if line.kind == "protection" and not line.thread:
        raise InvalidInput("A protection needs a thread. Add it.")
    if line.state == "erased":
        return
    details = line.details or {}
    for name in details.keys() & _COMMON_DETAILS.keys():
        _expect(details[name], f"details.{name}", *_COMMON_DETAILS[name])
    if line.kind in CONTAINERS and not re.fullmatch("file://[!-~]*", line.key or ""):
        raise InvalidInput(f"key is {shown(line.key)}; pass the {line.kind}'s file: URL.")
    if line.kind == "file":
        for name, types in _FILE_DETAILS.items():
            _expect(details.get(name, ...), f"details.{name}", *types)
        check_labels(details["labels"], "details.labels")
        for name in ("path", "format"):
            check_name(details[name], f"details.{name}", limits.LABEL_CHARACTERS)
    if event:
        _check_message(line)


def _check_message(line: RecordLine) -> None:
    """A desk cuts a message by spans of its text, so the two have to agree."""
    message, slots = line.message, 0
    if message is None and line.format is None:
        role, text = line.role, line.text
    elif line.format:
        implied = {"role": line.role, "content": line.text}
        reading = FORMATS[line.format].read(implied if message is None else message)
        role, text, slots = reading.role, reading.text, len(reading.slots)
    elif message and message.keys() <= {"role", "content", "name"}:
        role = "system" if message.get("role") == "developer" else message.get("role")
        text = check_text(message.get("content"), "message.content")
        if message.get("name") is not None:
            check_name(message["name"], "message.name")
    else:
        raise InvalidInput(f"message is {shown(message)}, which is not plain text. Name its format.")
    if (role, text) != (line.role, line.text):
        raise InvalidInput("The event's role and text are not those of its message. Make them agree.")
    places = set(map(str, range(slots)))
    for slot, page in _expect((line.details or {}).get("pages", {}), "details.pages", dict).items():
        if slot not in places:
            raise InvalidInput(f"details.pages names {shown(slot)}, no place in the message. Remove it.")
        check_name(page, "A page's id")


def _expect(value: object, field: str, *types: type) -> Any:
    if not isinstance(value, types):
        found = "missing" if value is ... else shown(value)
        raise InvalidInput(f"{field} is {found}; pass a value of type {types[0].__name__}.")
    return value


def _object(value: object, field: str) -> Any:
    return to_json_value(_expect(value, field, dict), field)


def _heading(value: object, field: str) -> str:
    if (text := check_text(value, field)) != well_formed(text):
        raise InvalidInput(f"{field} is {shown(value)}; leave out broken Unicode.")
    return text


def _digest(value: object, field: str) -> bytes:
    if not re.fullmatch("[0-9a-f]{64}", text := check_text(value, field)):
        raise InvalidInput(f"{field} is {shown(value)}; pass a SHA-256 in lower-case hex.")
    return bytes.fromhex(text)


def _links(value: object, field: str) -> tuple[tuple[str, str], ...]:
    links = []
    for link in _expect(value, field, list):
        if not isinstance(link, list) or len(link) != 2:
            raise InvalidInput(f"A link is {shown(link)}; pass [relation, id].")
        links.append((check_name(link[0], "A link's relation"), check_name(link[1], "A link's target")))
    return tuple(links)


def _pieces(value: object, field: str) -> tuple[str | tuple[str, int, int], ...]:
    pieces: list[str | tuple[str, int, int]] = []
    room = limits.RECORD_CHARACTERS
    for piece in _expect(value, field, list):
        if isinstance(piece, str):
            pieces.append(piece)
        elif isinstance(piece, list) and len(piece) == 3 and pieces and isinstance(pieces[-1], str):
            start = check_count(piece[1], "A quote's start", 0, limits.LAST_POSITION)
            end = check_count(piece[2], "A quote's end", start, start + room)
            room -= end - start
            pieces.append((check_name(piece[0], "A quote's id"), start, end))
        else:
            raise InvalidInput(f"A piece is {shown(piece)}; pass words, or after words [id, start, end].")
    return tuple(pieces)


_CHECKS: dict[str, Callable[[object, str], object]] = {
    **dict.fromkeys(("namespace", "team", "name", "first", "parent", "id", "thread", "author"), check_name),
    **dict.fromkeys(("shared", "searchable", "stand_in"), check_flag),
    **dict.fromkeys(("details", "message"), _object),
    "lines": partial(check_count, least=0, most=2**63),
    "fork_position": partial(check_count, least=0, most=limits.LAST_POSITION),
    "position": partial(check_count, least=1, most=limits.LAST_POSITION),
    "kind": partial(check_choice, choices=KINDS),
    "state": partial(check_choice, choices=get_args(State)),
    "role": partial(check_choice, choices=get_args(Role)),
    "format": partial(check_choice, choices=FORMATS),
    "key": partial(check_name, longest=KEY_CHARACTERS),
    "at": check_time,
    "labels": check_labels,
    "text": check_text,
    "heading": _heading,
    "digest": _digest,
    "links": _links,
    "pieces": _pieces,
}
