"""What the paging tools answered, kept as references to records.

The event that carries such an answer is stored hollow, with the page's mark in place of the text, and is
filled in when it is read. So the quoted text is never found twice, and erasing it erases it here too.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from library_of_context.core.formats import FORMATS
from library_of_context.core.ids import new_id
from library_of_context.core.records import Event, Record
from library_of_context.core.values import replaced, to_bytes, well_formed
from library_of_context.store.connection import Connection
from library_of_context.store.spans import read_spans

Piece: TypeAlias = str | tuple[str, int, int]
"""Words of our own, or a record's id and a span of its bytes."""
AnyRecord = TypeVar("AnyRecord", bound=Record)

ERASED = "[erased]"
LONGEST_PAGE = 1_000_000


def save(db: Connection, thread: int, pieces: Sequence[Piece]) -> str:
    """Returns the page's text."""
    text = _text(db, pieces)
    db.execute(
        "INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?)",
        (thread, _digest(text), new_id(), json.dumps(pieces)),
    )
    return text


def hollowed(db: Connection, thread: int, event: Event) -> Event:
    """The event with a mark for each result that is one of this thread's pages."""
    if event.format is None or event.role not in ("tool", "user"):
        return event
    message_format, message, found = FORMATS[event.format], event.message, {}
    for n, slot in enumerate(message_format.read(message).slots):
        if slot.kind == "result" and slot.end - slot.start <= LONGEST_PAGE:
            digest = _digest(event.text[slot.start : slot.end])
            if page := db.execute(
                "SELECT id FROM pages WHERE thread = ? AND digest = ?", (thread, digest)
            ).get:
                message, found[str(n)] = replaced(message, slot.path, "…"), page
    if not found:
        return event
    return replace(event, message=message, text=message_format.read(message).text, details={"pages": found})


def filled(db: Connection, record: AnyRecord) -> AnyRecord:
    if not (isinstance(record, Event) and record.format and "pages" in record.details):
        return record
    message_format, message = FORMATS[record.format], record.message
    slots = message_format.read(message).slots
    for n, page in record.details["pages"].items():
        pieces = db.execute("SELECT pieces FROM pages WHERE id = ?", (page,)).get
        message = replaced(message, slots[int(n)].path, _text(db, json.loads(pieces)) if pieces else ERASED)
    return replace(record, message=message, text=message_format.read(message).text, details={})


def _text(db: Connection, pieces: Sequence[Piece]) -> str:
    quotes = [piece for piece in pieces if not isinstance(piece, str)]
    seqs = dict(
        db.execute(
            "SELECT id, seq FROM records WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps([record_id for record_id, _, _ in quotes]),),
        )
    )
    texts = iter(read_spans(db, [(seqs.get(record_id, 0), start, end) for record_id, start, end in quotes]))
    return well_formed(
        "".join(piece if isinstance(piece, str) else next(texts) or ERASED for piece in pieces)
    )


def _digest(text: str) -> bytes:
    return hashlib.sha256(to_bytes(text)).digest()
