"""The answers of the paging tools, stored as references to records.

The event that carries an answer is stored "hollow", with a placeholder for the text, and is filled in when it
is read. So search never finds the quoted text twice, and erasing a record also erases its quotes.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from library_of_context.core.ids import new_id
from library_of_context.core.records import Event, Record
from library_of_context.core.values import replaced, to_bytes, well_formed
from library_of_context.store.connection import Connection
from library_of_context.store.namespaces import ERASED_PATTERN
from library_of_context.store.spans import read_spans

Piece: TypeAlias = str | tuple[str, int, int]
"""Words of our own, or a record's id and a span of its bytes."""
AnyRecord = TypeVar("AnyRecord", bound=Record)

ERASED = "[erased]"
LONGEST_PAGE = 1_000_000


def save(db: Connection, thread: int, pieces: Sequence[Piece]) -> str:
    """Stores a page, and returns its text."""
    text = _text(db, pieces)
    db.execute(
        "INSERT OR IGNORE INTO pages (thread, digest, id, pieces) VALUES (?, ?, ?, ?)",
        (thread, _digest(text), new_id(), json.dumps(pieces)),
    )
    return text


def hollowed(db: Connection, namespace: str, thread: int, event: Event) -> Event:
    """The event, with a placeholder for each result that is a page of a thread in the namespace.

    An answer may be handed to a fork, or to a thread that has been erased and started again.
    """
    if event.format is None or event.role not in ("tool", "user"):
        return event
    from library_of_context.core.formats import FORMATS  # Late, since a hook has no time to load them.

    message_format, message, found = FORMATS[event.format], event.message, {}
    for n, slot in enumerate(message_format.read(message).slots):
        is_candidate = slot.kind == "result" and slot.end - slot.start <= LONGEST_PAGE
        if is_candidate and (page := _find(db, namespace, thread, event.text[slot.start : slot.end])):
            message, found[str(n)] = replaced(message, slot.path, "…"), page
    if not found:
        return event
    return replace(event, message=message, text=message_format.read(message).text, details={"pages": found})


def adopted(db: Connection, thread: int, record: AnyRecord) -> AnyRecord:
    """Gives the thread its own copy of each page that the record refers to, to export and to erase."""
    if "pages" not in record.details:
        return record
    own = {}
    for n, page in record.details["pages"].items():
        own[n] = db.execute(
            """
            INSERT OR IGNORE INTO pages (thread, digest, id, pieces, length)
            SELECT :thread, digest, :copy, pieces, length FROM pages WHERE id = :page;
            SELECT own.id FROM pages given CROSS JOIN pages own USING (digest)
            WHERE given.id = :page AND own.thread = :thread
            """,
            {"thread": thread, "page": page, "copy": new_id()},
        ).get
    return replace(record, details={**record.details, "pages": own})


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


def drop_quotes(db: Connection, seqs: Collection[int], readers: Collection[int]) -> list[str]:
    """Removes the quotes of these records from the pages of the threads ``readers``.

    The label before a quote is removed too, since it names the source. Returns the ids of the changed pages.
    """
    query = "SELECT id FROM records WHERE seq IN (SELECT value FROM json_each(?))"
    going = {record_id for (record_id,) in db.execute(query, (json.dumps(list(seqs)),))}
    return _drop(db, readers, going.__contains__)


def drop_all_quotes(db: Connection, threads: Collection[int]) -> None:
    """Removes all quotes from these threads' pages.

    The pages stay, since a caller may still send one back.
    """
    _drop(db, threads, lambda _: True)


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


def _find(db: Connection, namespace: str, thread: int, text: str) -> str | None:
    """The id of the page that was given out with this text. The thread's own come first.

    The namespace may have been erased, and so have lost its name, since the page was given out.
    """
    rows = db.execute(
        f"""
        SELECT p.id, p.digest = :digest AS same, p.pieces
        FROM pages p CROSS JOIN threads t ON t.id = p.thread CROSS JOIN namespaces n ON n.id = t.namespace
        WHERE (p.digest = :digest OR p.length = :length)
        AND (n.name = :namespace OR n.name GLOB {ERASED_PATTERN})
        ORDER BY p.thread = :thread DESC, n.name = :namespace DESC, same DESC, length(p.pieces) DESC
        """,
        {"digest": _digest(text), "length": len(text), "namespace": namespace, "thread": thread},
    )
    for page, same, pieces in list(rows):
        if same or _is_left_of(db, json.loads(pieces), text):
            return str(page)
    return None


def _is_left_of(db: Connection, pieces: Sequence[Piece], text: str) -> bool:
    """Whether the text contains, in order, what remains of a page after some quotes were removed."""
    first, *middle, last = _texts(db, pieces)
    start = len(first)
    for part in middle:
        if (found := text.find(part, start)) < 0:
            return False
        start = found + len(part)
    return text.startswith(first) and text.endswith(last)


def _drop(db: Connection, threads: Collection[int], goes: Callable[[str], bool]) -> list[str]:
    changed = []
    query = "SELECT id, pieces FROM pages WHERE thread IN (SELECT value FROM json_each(?))"
    for page, stored in db.execute(query, (json.dumps(list(threads)),)):
        pieces = json.loads(stored)
        for n, piece in enumerate(pieces):
            if not isinstance(piece, str) and goes(piece[0]):
                pieces[n - 1 : n + 1] = "\n", [piece[0], 0, 0]
        if pieces != (before := json.loads(stored)):
            changed.append((page, json.dumps(pieces), len(_text(db, before))))
    db.executemany(
        "UPDATE pages SET pieces = ?2, length = ifnull(length, ?3), digest = randomblob(32) WHERE id = ?1",
        changed,
    )
    ids = [page for page, _, _ in changed]
    if ids:
        _drop_event_digests(db, ids)
    return ids


def _drop_event_digests(db: Connection, pages: Collection[str]) -> None:
    """Clears the digests of events that carry these pages. An unanswered one keeps it, to detect retries."""
    answered = db.execute(
        """
        SELECT r.seq FROM records r JOIN bodies b ON b.record = r.seq
        CROSS JOIN json_each(b.details, '$.pages') carried
        WHERE r.thread IN (SELECT thread FROM pages WHERE id IN (SELECT value FROM json_each(:pages)))
        AND r.position IS NOT NULL AND carried.value IN (SELECT value FROM json_each(:pages))
        AND EXISTS (
            SELECT 1 FROM records WHERE thread = r.thread AND position > r.position AND role = 'assistant'
        )
        """,
        {"pages": json.dumps(list(pages))},
    ).fetchall()
    db.executemany("UPDATE records SET digest = NULL WHERE seq = ?", answered)


def _text(db: Connection, pieces: Sequence[Piece]) -> str:
    texts = zip(pieces, _texts(db, pieces), strict=True)
    return "".join(text if isinstance(piece, str) else text or ERASED for piece, text in texts)


def _texts(db: Connection, pieces: Sequence[Piece]) -> list[str]:
    """The text of each piece. That of an erased quote is empty."""
    quotes = [piece for piece in pieces if not isinstance(piece, str)]
    seqs = dict(
        db.execute(
            "SELECT id, seq FROM records WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps([record_id for record_id, _, _ in quotes]),),
        )
    )
    texts = iter(read_spans(db, [(seqs.get(record_id, 0), start, end) for record_id, start, end in quotes]))
    return [well_formed(piece if isinstance(piece, str) else next(texts) or "") for piece in pieces]


def _digest(text: str) -> bytes:
    return hashlib.sha256(to_bytes(text)).digest()
