"""Parses and validates one line of an export, which anyone may have written.

pydantic checks each field against the line's annotations. The rules that relate several fields are here.
Notes and marks are held to the same rules as those written in this library.
"""

import json
import re
from dataclasses import asdict, replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PositiveInt, Strict, TypeAdapter, ValidationError

from library_of_context.core import limits
from library_of_context.core.errors import Conflict, InvalidInput, NotFound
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
from library_of_context.core.note_types import BASES, CATEGORIES, MARKS, SHELVES
from library_of_context.core.notes import OWN_LABELS, Note, check_cites, check_short, standing_of
from library_of_context.core.records import CONTAINERS
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_labels,
    check_name,
    check_text,
    shown,
)
from library_of_context.core.values import from_bytes
from library_of_context.producers.notes import note_checks, writer
from library_of_context.store import imports, notes, scope
from library_of_context.store.connection import Connection


class _Details(BaseModel):
    """The details that the library reads. Any others are stored as they are."""

    model_config = ConfigDict(strict=True)
    table_header: str = ""
    pages: list[Any] | dict[Any, Any] = {}


class _EventDetails(_Details):
    pages: dict[Any, Any] = {}


class _FileDetails(_Details):
    root: str
    path: str
    format: str
    size: int
    parts: int
    conversion: int
    parts_sha256: str
    bytes_sha256: str | None
    mount: str | None
    labels: list[Any]
    stamp: list[Any] | None
    date_micros: int = 0
    missing: bool = False
    unreadable: bool = False
    left_out: int = 0
    erased_parts: list[Annotated[tuple[PositiveInt, int, str], Strict(False)]] = []


_LINES: dict[str, TypeAdapter[Content | End]] = {
    each.type: TypeAdapter(each) for each in (MembershipLine, ThreadLine, RecordLine, PageLine, End)
}
_DETAILS: dict[str, type[_Details]] = {"event": _EventDetails, "file": _FileDetails}


def decode(data: bytes) -> Content | End:
    """A field that is ``null`` counts as left out. Raises ``InvalidInput`` with the field and the remedy."""
    fields = {name: value for name, value in _parse(data).items() if value is not None}
    schema = _LINES[check_choice(fields.pop("type", None), "type", _LINES)]
    try:
        line = schema.validate_python(fields, extra="forbid")
    except ValidationError as error:
        raise _explained(error) from None
    if isinstance(line, PageLine):
        _check_quotes(line)
    if isinstance(line, RecordLine):
        _check_record(line)
        if line.kind in ("note", "mark") and line.state != "erased":
            return checked_note(line)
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
    if not isinstance(fields, dict):
        raise InvalidInput(f"It is {shown(fields)}; pass a JSON object.")
    return fields


def _explained(error: ValidationError, prefix: str = "") -> InvalidInput:
    fault = error.errors()[-1]  # For a union, the last error is about its most detailed form.
    if isinstance(cause := fault.get("ctx", {}).get("error"), InvalidInput):
        return cause
    if fault["type"] == "unexpected_keyword_argument" or not fault["loc"]:
        return InvalidInput(f"It has an unknown field {shown(*fault['loc'] or [fault['input']])}. Remove it.")
    name, *steps = fault["loc"]
    field = f"{prefix}{name}" + "".join(f"[{step}]" for step in steps if isinstance(step, int))
    if fault["type"] == "missing":
        return InvalidInput(f"{field} is missing. Add it.")
    return InvalidInput(f"{field} is {shown(fault['input'])}. {fault['msg']}.")


def _check_quotes(line: PageLine) -> None:
    room = limits.RECORD_CHARACTERS
    for before, piece in zip([None, *line.pieces], line.pieces, strict=False):
        if isinstance(piece, str):
            continue
        if not isinstance(before, str):
            raise InvalidInput(f"pieces has the quote {shown(piece)} with no string before it. Add one.")
        _, start, end = piece
        room -= check_count(end, "A quote's end", start, start + room) - start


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
    try:
        _DETAILS.get(line.kind, _Details).model_validate(details)
    except ValidationError as error:
        raise _explained(error, "details.") from None
    if line.kind in CONTAINERS and not re.fullmatch("file://[!-~]*", line.key or ""):
        raise InvalidInput(f"key is {shown(line.key)}; pass the {line.kind}'s file: URL.")
    if line.kind == "file":
        check_labels(details["labels"], "details.labels")
        for name in ("path", "format"):
            check_name(details[name], f"details.{name}", limits.LABEL_CHARACTERS)
    if event:
        _check_message(line)


def _check_message(line: RecordLine) -> None:
    """An event's text has to match its message, because a desk shortens a message by places in the text."""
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
    for slot, page in (line.details or {}).get("pages", {}).items():
        if slot not in places:
            raise InvalidInput(f"details.pages names {shown(slot)}, no place in the message. Remove it.")
        check_name(page, "A page's id")


def checked_note(line: RecordLine) -> RecordLine:
    """The validated line. A note also gets the labels that follow from its details."""
    if line.thread:
        raise InvalidInput(f"A {line.kind} belongs to no thread. Remove the field.")
    check_short(line.text, "text")
    details = line.details or {}
    if line.kind == "mark":
        check_name(line.key, "key, the id of the mark's note,")
        check_choice(details.get("mark"), "details.mark", MARKS)
        if details.get("successor") is not None:
            check_name(details["successor"], "details.successor")
        return line
    for name, choices in (("shelf", SHELVES), ("category", CATEGORIES), ("basis", BASES)):
        check_choice(details.get(name), f"details.{name}", choices)
    check_name(details.get("source"), "details.source")
    check_cites(details.get("cites", []), "details.cites")
    if not isinstance(checks := details.get("checks", []), list) or len(checks) > note_checks.CHECKS_PER_NOTE:
        raise InvalidInput(
            f"details.checks is {shown(checks)}; pass a list of at most {note_checks.CHECKS_PER_NOTE}."
        )
    labels = {label for label in line.labels if label.partition(":")[0] not in OWN_LABELS}
    return replace(
        line,
        labels=tuple(sorted(labels | {f"{key}:{details[key]}" for key in OWN_LABELS})),
        details=details | {"checks": [asdict(note_checks.well_formed(check)) for check in checks]},
    )


def admits_mark(db: Connection, own: int, line: RecordLine) -> bool:
    """Checks that a mark can apply. Returns ``False`` if its note is erased here, so it must be too."""
    note_id, successor = _ends(line)
    held = imports.record(db, note_id)
    if held is None or (held.namespace, held.kind) != (own, "note"):
        raise NotFound(f"It marks {shown(note_id)}, which is no note of this namespace. Import that first.")
    if held.state == "erased":
        return False
    if (note := notes.by_id(db, [note_id])[note_id]).mark:
        raise Conflict(f"{shown(note_id)} is already {standing_of(note)} here, and that mark stays.")
    if successor and notes.leads_to(db, successor, note_id):
        raise Conflict(f"{shown(successor)} as a successor would make a cycle. Write a new note instead.")
    return True


def apply_mark(db: Connection, namespace: str, line: RecordLine) -> None:
    """Retires the mark's note, even if its successor is not in this library."""
    note_id, successor = _ends(line)
    found = scope.read(db, scope.Scope.of(db, namespace), successor) if successor else None
    writer.retire(db, note_id, found.id if isinstance(found, Note) else None)


def is_left_to_a_mark(db: Connection, relation: str, target: str) -> bool:
    """Whether to skip a successor link because a mark makes it. It is imported only if the mark is erased."""
    note = notes.by_id(db, [target]).get(target) if relation == notes.SUPERSEDES else None
    return note is not None and (note.state == "current" or note.mark is not None)


def _ends(mark: RecordLine) -> tuple[str, str | None]:
    """The ids of a checked mark's note and successor."""
    return mark.key or "", (mark.details or {}).get("successor")
