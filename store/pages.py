"""What the paging tools answered, kept as references to records.

The event that carries such an answer is stored hollow, with the page's mark in place of the text, and is
filled in when it is read. So the quoted text is never found twice, and erasing it erases it here too.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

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
    from library_of_context.core.formats import FORMATS  # Late, since a hook has no time to load them.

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
    from library_of_context.core.formats import FORMATS

    message_format, message = FORMATS[record.format], record.message
    slots = message_format.read(message).slots
    for n, page in record.details["pages"].items():
        pieces = db.execute("SELECT pieces FROM pages WHERE id = ?", (page,)).get
        message = replaced(message, slots[int(n)].path, _text(db, json.loads(pieces)) if pieces else ERASED)
    return replace(record, message=message, text=message_format.read(message).text, details={})


def drop_quotes(
    db: Connection, seqs: Collection[int], *, readers: Collection[int] | None = None
) -> list[str]:
    """Take out what pages know of records that are being erased, or that the threads ``readers`` lose.

    The words before a quote go too, since they name its source. Returns the ids of the pages that changed.
    """
    query = "SELECT id FROM records WHERE seq IN (SELECT value FROM json_each(?))"
    going = {record_id for (record_id,) in db.execute(query, (json.dumps(list(seqs)),))}
    changed: dict[str, str] = {}
    query = "SELECT id, pieces FROM pages WHERE ?1 IS NULL OR thread IN (SELECT value FROM json_each(?1))"
    for page, stored in db.execute(query, (None if readers is None else json.dumps(list(readers)),)):
        pieces = json.loads(stored)
        for n, piece in enumerate(pieces):
            if not isinstance(piece, str) and piece[0] in going:
                pieces[n - 1 : n + 1] = "\n", (piece[0], 0, 0)
                changed[page] = json.dumps(pieces)
    if changed:
        db.executemany("UPDATE pages SET pieces = ?2 WHERE id = ?1", changed.items())
        _drop_digests(db, changed)
    return list(changed)


def erased_quotes(db: Connection, record: Record, revision: int) -> list[str]:
    """The ids that a hollow event quotes, of records erased after a revision."""
    if "pages" not in record.details:
        return []
    rows = db.execute(
        """
        SELECT DISTINCT r.id FROM json_each(?) carried CROSS JOIN pages ON pages.id = carried.value
        CROSS JOIN json_each(pages.pieces) piece
        CROSS JOIN records r ON r.id = iif(piece.type = 'array', piece.value, '[]') ->> 0
        WHERE r.state = 'erased' AND r.revision > ?
        """,
        (json.dumps(record.details["pages"]), revision),
    )
    return [record_id for (record_id,) in rows]


def _drop_digests(db: Connection, pages: Collection[str]) -> None:
    """A page that awaits its reply keeps them: its text may yet be handed in, and must be stored hollow."""
    answered = db.execute(
        """
        SELECT r.seq, carried.value FROM records r JOIN bodies b ON b.record = r.seq
        CROSS JOIN json_each(b.details, '$.pages') carried
        WHERE r.thread IN (SELECT thread FROM pages WHERE id IN (SELECT value FROM json_each(:pages)))
        AND r.position IS NOT NULL AND carried.value IN (SELECT value FROM json_each(:pages))
        AND EXISTS (
            SELECT 1 FROM records WHERE thread = r.thread AND position > r.position AND role = 'assistant'
        )
        """,
        {"pages": json.dumps(list(pages))},
    ).fetchall()
    for event, page in answered:
        db.execute("UPDATE records SET digest = NULL WHERE seq = ?", (event,))
        db.execute("UPDATE pages SET digest = randomblob(32) WHERE id = ?", (page,))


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
