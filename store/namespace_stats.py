"""Counts of each namespace's records and vectors, for metrics.

Counting a million rows at every scrape is too slow, so only new rows are counted. The count starts again when
rows have been deleted.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from library_of_context.store import erasure, progress, records
from library_of_context.store.connection import Connection


@dataclass(frozen=True, slots=True)
class NamespaceCounts:
    records: int
    """Erased records are not counted here, though the watermarks count them."""
    vectors: int
    watermarks: progress.Watermarks

    @classmethod
    def total(cls, counts: Sequence["NamespaceCounts"]) -> "NamespaceCounts":
        marks = [each.watermarks for each in counts]
        return cls(
            sum(each.records for each in counts),
            sum(each.vectors for each in counts),
            progress.Watermarks(
                sum(each.recorded for each in marks),
                sum(each.embedded for each in marks),
                sum(each.indexed for each in marks),
            ),
        )


class NamespaceStats:
    """Not thread-safe. Each call's snapshot must be no older than the one before."""

    def __init__(self) -> None:
        self._revision: int | None = None
        self._forget()

    def take(self, db: Connection, cursors: Mapping[int, int | None]) -> dict[int, NamespaceCounts]:
        """``cursors`` has each namespace to report on, with the last vector in its index, if loaded."""
        self._count_new(db)
        if self._has_lost_rows(db):
            self._forget()
            self._count_new(db)
        self._revision = records.revision(db)
        unembedded = progress.first_queued(db)
        holdings = {}
        for namespace, cursor in cursors.items():
            recorded = self._recorded[namespace]
            embedded = self._before(db, namespace, "embedded", unembedded.get(namespace))
            unindexed = None if cursor is None else progress.first_unindexed(db, namespace, cursor)
            indexed = self._before(db, namespace, "indexed", unindexed)
            holdings[namespace] = NamespaceCounts(
                recorded - self._erased[namespace],
                self._vectors[namespace],
                progress.Watermarks(recorded, embedded, min(embedded, indexed)),
            )
        return holdings

    def _forget(self) -> None:
        self._last_record = self._last_vector = 0
        self._recorded: Counter[int] = Counter()
        self._erased: Counter[int] = Counter()
        self._vectors: Counter[int] = Counter()
        self._gaps: dict[tuple[int, str], tuple[int, int]] = {}
        """By namespace and stage: where the gap last was, and how many records came before it."""

    def _count_new(self, db: Connection) -> None:
        # Without NOT INDEXED, SQLite would scan a whole index to avoid a sort.
        new_records = """
            SELECT namespace, count(*), sum(state = 'erased'), max(seq)
            FROM records NOT INDEXED WHERE seq > ? GROUP BY namespace
        """
        for namespace, count, erased, last in db.execute(new_records, (self._last_record,)):
            self._recorded[namespace] += count
            self._erased[namespace] += erased
            self._last_record = max(self._last_record, last)
        # Here the index is the quicker way, since the table's rows are wide.
        new_vectors = """
            SELECT n.id, count(*), max(seq) FROM namespaces n CROSS JOIN vectors ON namespace = n.id
            WHERE seq > ? GROUP BY n.id
        """
        for namespace, count, last in db.execute(new_vectors, (self._last_vector,)):
            self._vectors[namespace] += count
            self._last_vector = max(self._last_vector, last)

    def _has_lost_rows(self, db: Connection) -> bool:
        if self._revision is not None and erasure.erased_since(db, self._revision):
            return True
        # A bare count(*) adds up the pages of an index, and decodes no row.
        totals = db.execute("SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM vectors)").get
        return bool(totals != (self._recorded.total(), self._vectors.total()))

    def _before(self, db: Connection, namespace: int, stage: str, gap: int | None) -> int:
        """The namespace's records before the gap, counted from the nearest place where that is known."""
        recorded = self._recorded[namespace]
        if gap is None:
            return recorded
        end = self._last_record + 1, recorded
        place, count = min(end, self._gaps.get((namespace, stage), end), key=lambda at: abs(at[0] - gap))
        way = "NOT INDEXED" if abs(place - gap) < recorded else "INDEXED BY records_by_time"
        between: int = db.execute(
            f"SELECT count(*) FROM records {way} WHERE namespace = ? AND seq >= ? AND seq < ?",
            (namespace, *sorted((place, gap))),
        ).get
        count += between if gap > place else -between
        self._gaps[namespace, stage] = gap, count
        return count
