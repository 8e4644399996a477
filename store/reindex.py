"""Rebuilds keywords and vectors from the records, one batch per transaction.

A batch gets new keywords, loses its vectors and is queued for new ones in one commit. So after an
interruption every record can be found by keyword, and has its vectors or will get them.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from library_of_context.core.values import from_bytes
from library_of_context.store import inspection, keywords, outbox, vectors
from library_of_context.store.connection import Connection, Store
from library_of_context.store.spans import read_spans
from library_of_context.text.encoded import readable_spans

BATCH_PASSAGES = 200
"""Small enough that other writers wait only briefly."""

_NEW_TERMS = re.compile(r"[\\\u0600-\u06ff\ufb50-\ufeff]|[vV]\d|\d\.\d")
"""Text whose terms were different in format 1: escapes, Arabic and versions."""


def rebuild(store: Store) -> Iterator[int]:
    """Yields the number of passages done after each commit. Passages written meanwhile are skipped."""
    with store.reading() as db:
        last: int = db.execute("SELECT ifnull(max(id), 0) FROM passages").get
        salvageable = inspection.is_sound(db, "keywords")
    if not salvageable:
        with store.writing() as db:
            keywords.clear(db)
            last = db.execute("SELECT ifnull(max(id), 0) FROM passages").get
    after = done = 0
    while after < last:
        with store.writing() as db:
            after, count = _rebuild_batch(db, after, last)
            if after == last:
                vectors.next_generation(db)
        done += count
        yield done


def _rebuild_batch(db: Connection, after: int, last: int) -> tuple[int, int]:
    """Returns the last passage id of the batch, and its number of passages."""
    rows: list[Any] = db.execute(
        """
        SELECT p.record, p.start, p.end, p.id, p.namespace, r.heading
        FROM passages p JOIN records r ON r.seq = p.record
        WHERE p.id > ? AND p.id <= ? ORDER BY p.id LIMIT ?
        """,
        (after, last, BATCH_PASSAGES),
    ).fetchall()
    through = rows[-1][3] if len(rows) == BATCH_PASSAGES else last
    keywords.delete_range(db, after, through)
    db.execute("DELETE FROM vectors WHERE passage > ? AND passage <= ?", (after, through))
    texts = read_spans(db, [row[:3] for row in rows])
    for (*_, passage, namespace, heading), text in zip(rows, texts, strict=True):
        keywords.replace(db, namespace, passage, keywords.of(text, heading))
    outbox.requeue(db, {row[0] for row in rows})
    return through, len(rows)


def upgrade_format_1(db: Connection) -> None:
    """Takes encoded data out of format 1's passages, and makes again the keywords that have changed.

    Passages are shortened or dropped, never cut anew, so they keep their ids. An event's first passage gets a
    new vector, since format 1 made it with the end of the event before, which erasing that one would miss.
    """
    records: list[Any] = db.execute("SELECT DISTINCT record FROM passages").fetchall()
    for (record,) in records:
        _upgrade_record(db, record)
    db.execute(
        """
        DELETE FROM vectors WHERE passage IN (
            SELECT min(p.id) FROM passages p JOIN records r ON r.seq = p.record
            WHERE r.position > 1 GROUP BY p.record
        )
        """
    )
    outbox.requeue(db)


def _upgrade_record(db: Connection, record: int) -> None:
    namespace, heading, data = db.execute(
        """
        SELECT namespace, heading, CAST(text AS BLOB) FROM records JOIN bodies ON record = seq WHERE seq = ?
        """,
        (record,),
    ).get
    readable = readable_spans(data)
    rows: list[Any] = db.execute("SELECT id, start, end FROM passages WHERE record = ?", (record,)).fetchall()
    for passage, old_start, old_end in rows:
        start, end = _narrowed(old_start, old_end, readable)
        text = from_bytes(data[start:end])
        if (start, end) != (old_start, old_end):
            db.execute("DELETE FROM vectors WHERE passage = ?", (passage,))
            db.execute("UPDATE passages SET start = ?, end = ? WHERE id = ?", (start, end, passage))
        elif not _NEW_TERMS.search(f"{heading} {text}"):
            continue
        if text.strip():
            keywords.replace(db, namespace, passage, keywords.of(text, heading))
        else:
            keywords.delete_range(db, passage - 1, passage)
            db.execute("DELETE FROM passages WHERE id = ?", (passage,))


def _narrowed(start: int, end: int, readable: list[tuple[int, int]]) -> tuple[int, int]:
    """The span without the encoded data at its two ends."""
    first = bisect_right(readable, start, key=lambda span: span[1])
    last = bisect_right(readable, end - 1, key=lambda span: span[0])
    if not (inside := [span for span in readable[first:last] if span[0] < span[1]]):
        return start, start
    return max(start, inside[0][0]), min(end, inside[-1][1])
