"""Indexing progress and backlog. Work finishes out of order, so a watermark stops at the first gap."""

from collections.abc import Sequence
from dataclasses import dataclass

from library_of_context.store import outbox
from library_of_context.store.connection import Connection

STALL_SECONDS = 3 * outbox.RENEW_SECONDS

_UNINDEXED = """
    FROM vectors v CROSS JOIN passages p ON p.id = v.passage CROSS JOIN records r ON r.seq = p.record
    WHERE v.namespace = :namespace AND v.seq > :cursor
"""
_BACKLOG = """
    count(*) FILTER (WHERE NOT quarantined),
    count(*) FILTER (WHERE lease IS NOT NULL AND available_at BETWEEN :now AND :latest),
    count(*) FILTER (WHERE quarantined),
    max(0.0, coalesce(:now - min(queued_at) FILTER (WHERE NOT quarantined), 0) / 1e6)
"""


@dataclass(frozen=True, slots=True)
class Watermarks:
    """How many records, without a gap, are stored, have their vectors, and are in this process's index."""

    recorded: int = 0
    embedded: int = 0
    indexed: int = 0


@dataclass(frozen=True, slots=True)
class Backlog:
    """Counts of records. ``depth`` includes the leased, and leaves out the quarantined."""

    depth: int = 0
    leased: int = 0
    quarantined: int = 0
    oldest_age_seconds: float = 0.0

    @classmethod
    def total(cls, backlogs: Sequence["Backlog"]) -> "Backlog":
        return cls(
            sum(each.depth for each in backlogs),
            sum(each.leased for each in backlogs),
            sum(each.quarantined for each in backlogs),
            max((each.oldest_age_seconds for each in backlogs), default=0.0),
        )


def backlog(db: Connection, namespace: int) -> Backlog:
    query = f"SELECT {_BACKLOG} FROM outbox WHERE namespace = :namespace"
    return Backlog(*db.execute(query, {"namespace": namespace} | _times()).get)


def backlogs(db: Connection) -> dict[int, Backlog]:
    """The backlog of every namespace that has one, read in one pass."""
    query = f"SELECT namespace, {_BACKLOG} FROM outbox GROUP BY namespace"
    rows = db.execute(query, _times())
    return {namespace: Backlog(*counts) for namespace, *counts in rows}


def stalled(db: Connection) -> bool:
    """Whether a lease is not being renewed, or work is waiting and no indexer has been active.

    A time far in the future counts as old, because it means that the clock was set back.
    """
    return bool(
        db.execute(
            """
            SELECT EXISTS (SELECT 1 FROM outbox
                           WHERE lease IS NOT NULL AND abs(available_at - :lease - :now) > :stall)
                OR abs(indexing_seen_at - :now) > :stall
                   AND EXISTS (SELECT 1 FROM outbox WHERE NOT quarantined AND abs(queued_at - :now) > :stall)
            FROM library
            """,
            {"stall": STALL_SECONDS * 1e6, "lease": outbox.LEASE_SECONDS * 1e6} | _times(),
        ).get
    )


def first_queued(db: Connection) -> dict[int, int]:
    """By namespace, the first record that lacks a vector."""
    return dict(db.execute("SELECT namespace, min(record) FROM outbox GROUP BY namespace"))


def first_unindexed(db: Connection, namespace: int, cursor: int | None) -> int | None:
    """The first record with a vector past the cursor."""
    query = f"SELECT min(r.seq) {_UNINDEXED}"
    record: int | None = db.execute(query, {"namespace": namespace, "cursor": cursor}).get
    return record


def last_queued(db: Connection) -> int:
    record: int = db.execute("SELECT coalesce(max(record), 0) FROM outbox").get
    return record


def is_queued(db: Connection, namespace: int, *, up_to: int, quarantined: bool) -> bool:
    return bool(
        db.execute(
            "SELECT EXISTS (SELECT 1 FROM outbox WHERE record <= ? AND namespace = ? AND quarantined = ?)",
            (up_to, namespace, quarantined),
        ).get
    )


def quarantine(db: Connection, namespace: int, most: int) -> dict[str, str]:
    """The last error of each quarantined record, by its public id."""
    return dict(
        db.execute(
            """
            SELECT r.id, o.error FROM outbox o JOIN records r ON r.seq = o.record
            WHERE o.quarantined AND o.namespace = ? ORDER BY o.record LIMIT ?
            """,
            (namespace, most),
        )
    )


def namespace_watermarks(db: Connection, namespace: int, cursor: int | None) -> Watermarks:
    """Watermarks in records. ``cursor`` is the index's last vector, or ``None`` if it is not loaded."""
    recorded, embedded, indexed = db.execute(
        f"""
        WITH gaps AS MATERIALIZED (
            SELECT (SELECT min(record) FROM outbox WHERE namespace = :namespace) AS unembedded,
                   (SELECT min(r.seq) {_UNINDEXED}) AS unindexed
        )
        SELECT count(*),
               count(*) FILTER (WHERE unembedded IS NULL OR seq < unembedded),
               count(*) FILTER (WHERE unindexed IS NULL OR seq < unindexed)
        FROM gaps, records WHERE namespace = :namespace
        """,
        {"namespace": namespace, "cursor": cursor},
    ).get
    return Watermarks(recorded, embedded, min(embedded, indexed))


def thread_watermarks(db: Connection, namespace: int, thread_name: str, cursor: int | None) -> Watermarks:
    """Watermarks as positions in the thread. ``cursor`` is as in ``namespace_watermarks``."""
    row = db.execute(
        f"""
        SELECT length,
               coalesce((SELECT min(position) - 1 FROM records r JOIN outbox ON record = r.seq
                         WHERE r.thread = t.id AND position IS NOT NULL), length),
               coalesce((SELECT min(position) - 1 {_UNINDEXED} AND r.thread = t.id), length)
        FROM threads t WHERE namespace = :namespace AND name = :name
        """,
        {"namespace": namespace, "name": thread_name, "cursor": cursor},
    ).get
    recorded, embedded, indexed = row or (0, 0, 0)
    return Watermarks(recorded, embedded, min(embedded, indexed))


def _times() -> dict[str, int]:
    now, latest = outbox.wait_range()
    return {"now": now, "latest": latest}
