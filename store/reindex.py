"""Rebuilds keywords and vectors from the records, one batch per transaction.

A batch gets new keywords, loses its vectors and is queued for new ones in one commit. So after an
interruption every record can be found by keyword, and has its vectors or will get them.
"""

from collections.abc import Iterator
from typing import Any

from library_of_context.store import inspection, keywords, outbox, vectors
from library_of_context.store.connection import Connection, Store
from library_of_context.store.spans import read_spans

BATCH_PASSAGES = 200
"""Small enough that other writers wait only briefly."""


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
    db.execute(
        """
        DELETE FROM keywords WHERE rowid > :after AND rowid <= :through;
        DELETE FROM vectors WHERE passage > :after AND passage <= :through
        """,
        {"after": after, "through": through},
    )
    texts = read_spans(db, [row[:3] for row in rows])
    for (*_, passage, namespace, heading), text in zip(rows, texts, strict=True):
        keywords.insert(db, namespace, passage, keywords.of(text, heading))
    outbox.requeue(db, {row[0] for row in rows})
    return through, len(rows)
