"""The outbox: the durable indexing queue, with a row for each record that still needs a vector.

A row is waiting, leased or quarantined. A lease expires unless it is renewed, so work resumes seconds after
its holder dies. A result is accepted only while the row has the same lease, so queueing a record again also
cancels the work in progress on it.
"""

import json
import secrets
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from library_of_context.store.connection import Connection
from library_of_context.store.records import BULK_PRIORITY

LEASE_SECONDS = 5.0
RENEW_SECONDS = 1.0
RETRY_SECONDS = 0.5
"""The wait after a record's first failure. It doubles with each."""
MOST_FAILURES = 3
LONGEST_WAIT_SECONDS = LEASE_SECONDS + 1
"""No lease or retry is further ahead than this. A later time means that the clock was set back."""
WORKER_DIED = "A worker died while embedding it."
"""A record with this error may have caused the crash, so it is next leased alone."""
_UNWATCHED = "unwatched-"
"""The token prefix of a lease whose holder embeds the texts itself. Nobody reports that holder's crash."""

_WANTED = """
    FROM passages p JOIN records r ON r.seq = p.record AND r.state = 'current'
    WHERE p.record = {record} AND p.id >= {first} AND p.wants_vector
    AND NOT EXISTS (SELECT 1 FROM vectors WHERE passage = p.id)
"""
_READY = "FROM outbox WHERE NOT quarantined AND available_at NOT BETWEEN ? AND ?"


@dataclass(frozen=True, slots=True)
class LeasedPassage:
    id: int
    record: int
    start: int
    end: int
    heading: str | None
    author: str | None


def wait_range() -> tuple[int, int]:
    """The first and the last ``available_at`` for which a row is still leased, or still waits for a retry."""
    return _now() + 1, _now(LONGEST_WAIT_SECONDS)


def has_ready(db: Connection, passages: int = 1) -> bool:
    """Whether at least this many passages are ready to be leased. An erased record counts as one."""
    query = f"SELECT 1 FROM (SELECT record {_READY}) LEFT JOIN passages USING (record) LIMIT 1 OFFSET ?"
    return bool(db.execute(query, (*wait_range(), passages - 1)).get)


def lease(db: Connection, most_passages: int, *, watched: bool = True) -> tuple[str, list[LeasedPassage]]:
    """A new lease's token and passages. Of a long record it takes as many as fit.

    If a lease that is not ``watched`` runs out, its holder is taken to have died while embedding.
    """
    ended = f"SELECT DISTINCT lease FROM outbox WHERE lease GLOB '{_UNWATCHED}*' AND available_at <= ?"
    for (abandoned,) in list(db.execute(ended, (_now(),))):
        blame(db, abandoned)
    token = ("" if watched else _UNWATCHED) + secrets.token_hex(12)
    passages: list[LeasedPassage] = []
    query = f"SELECT record, next_passage, error IS ? {_READY} ORDER BY priority, record LIMIT ?"
    for record, first, suspect in list(db.execute(query, (WORKER_DIED, *wait_range(), most_passages))):
        if len(passages) == most_passages or (suspect and passages):
            break
        if wanted := _wanted_passages(db, record, first, most_passages - len(passages)):
            passages += wanted
            db.execute(
                "UPDATE outbox SET lease = ?, available_at = ?, next_passage = ? WHERE record = ?",
                (token, _now(LEASE_SECONDS), wanted[0].id, record),
            )
            if suspect:
                break
        else:  # It was retired or erased while it waited.
            db.execute("DELETE FROM outbox WHERE record = ?", (record,))
    return token, passages


def queued(db: Connection, passages: Iterable[int]) -> list[LeasedPassage]:
    """Those of the passages that wait for a vector and have never failed. It takes no lease."""
    query = "SELECT record FROM passages JOIN outbox USING (record) WHERE id = ? AND error IS NULL"
    records = {passage: db.execute(query, (passage,)).get for passage in passages}
    return [
        wanted
        for passage, record in records.items()
        for wanted in (_wanted_passages(db, record, passage, 1) if record else ())
        if wanted.id == passage
    ]


def renew(db: Connection, tokens: Iterable[str]) -> None:
    until = _now(LEASE_SECONDS)
    db.executemany("UPDATE outbox SET available_at = ? WHERE lease = ?", [(until, t) for t in tokens])
    db.execute("UPDATE library SET indexing_seen_at = ?", (_now(),))


def give_back(db: Connection, token: str) -> None:
    """End a lease without blaming its records."""
    db.execute("UPDATE outbox SET lease = NULL, available_at = 0 WHERE lease = ?", (token,))


def blame(db: Connection, token: str) -> None:
    """Ends a lease whose worker died. Its records become suspects; one that already was gets a failure."""
    suspects = db.execute("SELECT record FROM outbox WHERE lease = ? AND error = ?", (token, WORKER_DIED))
    _fail(db, {record: WORKER_DIED for (record,) in suspects})
    db.execute("UPDATE outbox SET error = ? WHERE lease = ?", (WORKER_DIED, token))
    give_back(db, token)


def void_leases(db: Connection) -> None:
    """Ends every lease. All must go, since a job can hold a text after losing that record's lease."""
    _make_ready(db, "UPDATE outbox SET lease = NULL, available_at = 0 WHERE lease IS NOT NULL")


def leases(db: Connection) -> set[str]:
    return {token for (token,) in db.execute("SELECT lease FROM outbox WHERE lease IS NOT NULL")}


def held(db: Connection, token: str, passages: Iterable[int]) -> dict[int, tuple[int, int]]:
    """The record and namespace of each of these passages that the lease still covers."""
    rows = db.execute(
        """
        SELECT p.id, p.record, p.namespace
        FROM json_each(?) CROSS JOIN passages p ON p.id = value
        JOIN outbox o ON o.record = p.record JOIN records r ON r.seq = p.record
        WHERE o.lease = ? AND r.state = 'current'
        """,
        (json.dumps(list(passages)), token),
    )
    return {passage: (record, namespace) for passage, record, namespace in rows}


def settle(db: Connection, token: str, errors: Mapping[int, str]) -> None:
    """End a lease whose vectors are stored. Records with an error wait, or go into quarantine."""
    _fail(db, errors)
    db.execute(
        "UPDATE outbox SET error = NULL, failures = 0 WHERE lease = ? AND error = ?", (token, WORKER_DIED)
    )
    wanted = _WANTED.format(record="outbox.record", first="outbox.next_passage")
    db.execute(f"DELETE FROM outbox WHERE lease = ? AND NOT EXISTS (SELECT 1 {wanted})", (token,))
    give_back(db, token)
    db.execute("UPDATE library SET indexing_seen_at = ?", (_now(),))


def requeue(db: Connection, records: Collection[int] | None = None) -> int:
    """Queues again those of these records, or of all, that lack a vector. Returns how many."""
    chosen = "true" if records is None else "seq IN (SELECT value FROM json_each(:records))"
    return _make_ready(
        db,
        f"""
        INSERT OR REPLACE INTO outbox (record, namespace, priority, queued_at)
        SELECT seq, namespace, :priority, :now FROM records queued
        WHERE {chosen} AND EXISTS (SELECT 1 {_WANTED.format(record="queued.seq", first=0)})
        """,
        {"records": json.dumps(list(records or ())), "priority": BULK_PRIORITY, "now": _now()},
    )


def retry_quarantined(db: Connection) -> int:
    return _make_ready(
        db,
        "UPDATE outbox SET quarantined = 0, failures = 0, available_at = 0, error = NULL, queued_at = ?"
        " WHERE quarantined",
        (_now(),),
    )


def _make_ready(db: Connection, statement: str, bindings: Any = ()) -> int:
    """Run a statement that makes rows ready to be leased. Returns how many."""
    ready = [record for (record,) in db.execute(f"{statement} RETURNING record", bindings)]
    db.queued += ready
    return len(ready)


def _fail(db: Connection, errors: Mapping[int, str]) -> None:
    db.executemany(
        """
        UPDATE outbox SET lease = NULL, error = ?, failures = failures + 1, quarantined = failures + 1 >= ?,
                          available_at = ? + (? << failures)
        WHERE record = ?
        """,
        [
            (error, MOST_FAILURES, _now(), int(RETRY_SECONDS * 1e6), record)
            for record, error in errors.items()
        ],
    )


def _wanted_passages(db: Connection, record: int, first: int, most: int) -> list[LeasedPassage]:
    query = f"""
        SELECT p.id, p.record, p.start, p.end, r.heading, r.author
        {_WANTED.format(record="?", first="?")} ORDER BY p.id LIMIT ?
    """
    return [LeasedPassage(*row) for row in db.execute(query, (record, first, most))]


def _now(plus_seconds: float = 0) -> int:
    return time.time_ns() // 1000 + int(plus_seconds * 1e6)
