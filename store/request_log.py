"""The request log's rows. The migration that makes the table describes each column."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from library_of_context.core.briefs import Line
from library_of_context.store import ephemeral
from library_of_context.store.connection import Connection
from library_of_context.store.pages import ERASED
from library_of_context.store.records import STORED_AT
from library_of_context.store.threads import NAMED, Thread


class Row(NamedTuple):
    number: int
    at: int
    snapshot: int
    snapshot_at: int
    bytes: int
    snapshot_bytes: int
    stamp: str
    revision: int
    position: int
    laid: str | None
    token_count: int
    token_budget: int
    count_kind: str
    prefix: int
    whole: int
    whole_prefix: int
    event_tokens: int
    text_bytes: int
    retired_bytes: int
    sections: str
    swaps: str
    earlier_cost: str
    cost: str | None = None
    model: str | None = None


_COLUMNS = ", ".join(Row._fields)
_SELECT = f"SELECT {_COLUMNS} FROM request_log WHERE thread = ?"
_LAST = f"{_SELECT} ORDER BY number DESC LIMIT 1"
_INSERT = f"INSERT INTO request_log (thread, changes, {_COLUMNS}) VALUES (?, ?{', ?' * len(Row._fields)})"


def insert(db: Connection, thread: int, row: Row, changes: str) -> None:
    db.execute(_INSERT, (thread, changes, *row))


def set_cost(db: Connection, thread: int, number: int, cost: str, model: str | None) -> bool:
    """Returns whether the entry is still there and had no cost yet."""
    query = "UPDATE request_log SET cost = ?, model = ? WHERE thread = ? AND number = ? AND cost IS NULL"
    db.execute(query, (cost, model, thread, number))
    return db.changes() > 0


def last(db: Connection, thread: int) -> Row | None:
    row = db.execute(_LAST, (thread,)).get
    return Row(*row) if row else None


def rows(db: Connection, thread: int, after: int, limit: int) -> list[Row]:
    query = f"{_SELECT} AND number > ? ORDER BY number LIMIT ?"
    return [Row(*row) for row in db.execute(query, (thread, after, limit))]


def first_since(db: Connection, thread: int, micros: int) -> Row | None:
    row = db.execute(f"{_SELECT} AND at >= ? ORDER BY number LIMIT 1", (thread, micros)).get
    return Row(*row) if row else None


def pruned(db: Connection, thread: int) -> int:
    """The number of the thread's last request that was pruned."""
    return int(db.execute("SELECT pruned_requests FROM threads WHERE id = ?", (thread,)).get or 0)


def changes(db: Connection, thread: int, first: int, last: int) -> list[tuple[int, Any]]:
    query = "SELECT number, changes FROM request_log WHERE thread = ? AND number BETWEEN ? AND ? ORDER BY 1"
    return [(number, json.loads(stored)) for number, stored in db.execute(query, (thread, first, last))]


def last_swap(db: Connection, thread: int, through: int, record_id: str) -> Row | None:
    """The latest entry, up to a number, in which the record came or went."""
    query = f"{_SELECT} AND number <= ? AND instr(swaps, ?) ORDER BY number DESC LIMIT 1"
    row = db.execute(query, (thread, through, json.dumps(record_id))).get
    return Row(*row) if row else None


def position_in(db: Connection, thread: Thread, record_id: str) -> int | None:
    """The record's position, if it is an event of the thread or of an ancestor."""
    owner, position = db.execute("SELECT thread, position FROM records WHERE id = ?", (record_id,)).get
    return position if owner in dict(thread.lineage) else None


def state_at(db: Connection, thread: int, number: int, record_id: str) -> str:
    """What a record that is not erased was at this request: ``unwritten``, ``retired`` or ``current``.

    An edit renews the time of all of a file's parts, so their order is compared too.
    """
    query = f"""
        SELECT CASE
            WHEN {STORED_AT} > log.at AND r.seq > ifnull(input.seq, 0) THEN 'unwritten'
            WHEN r.state = 'retired' AND r.revision <= log.revision THEN 'retired'
            ELSE 'current' END
        FROM records r CROSS JOIN request_log log
        LEFT JOIN records input ON input.thread = log.thread AND input.position = log.position
        WHERE r.id = ? AND log.thread = ? AND log.number = ?
    """
    return str(db.execute(query, (record_id, thread, number)).get)


def active_threads(db: Connection, namespace: str, since: int) -> dict[int, str]:
    """The namespace's threads that have an entry from this time on, the most recently used first."""
    query = f"""
        SELECT id, name FROM (
            SELECT t.id, t.name,
                   (SELECT at FROM request_log WHERE thread = t.id ORDER BY number DESC LIMIT 1) AS last_at
            FROM namespaces n JOIN threads t ON t.namespace = n.id WHERE n.name = ? AND {NAMED}
        ) WHERE last_at >= ? ORDER BY last_at DESC
    """
    return dict(db.execute(query, (namespace, since)))


def retired(db: Connection, thread: Thread) -> tuple[int, int]:
    """How many of the events that the thread sees are retired, and the bytes of their text."""
    query = """
        SELECT count(*), total(octet_length(text))
        FROM records INDEXED BY retired_events JOIN bodies ON record = seq
        WHERE thread = ? AND position <= ? AND state = 'retired'
    """
    found = [db.execute(query, owner).get for owner in thread.lineage]
    return sum(count for count, _ in found), int(sum(size for _, size in found))


def save_brief(db: Connection, thread: int, number: int, lines: Sequence[Line]) -> None:
    """A line whose record has been erased meanwhile is stored without text."""
    db.executemany(
        """
        INSERT INTO request_briefs SELECT ?1, ?2, ?3, seq, iif(state IS 'erased', NULL, ?4)
        FROM (SELECT 1) LEFT JOIN records ON id = ?5
        """,
        [(thread, number, place, line.text, line.record_id) for place, line in enumerate(lines)],
    )


def brief(db: Connection, thread: int, number: int) -> list[str]:
    query = "SELECT ifnull(text, ?) FROM request_briefs WHERE thread = ? AND number = ? ORDER BY place"
    return [text for (text,) in db.execute(query, (ERASED, thread, number))]


def unlogged_prompt_bytes(db: Connection, digests: Iterable[str]) -> int:
    """The size of those of these prompts that no entry uses yet."""
    query = """
        SELECT octet_length(body) FROM prompts
        WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM request_prompts WHERE digest = ?1)
    """
    return sum(db.execute(query, (digest,)).get or 0 for digest in digests)


def keep_prompts(db: Connection, thread: int, snapshot: int, digests: Iterable[str]) -> None:
    uses = [(thread, snapshot, digest) for digest in digests]
    db.executemany("INSERT OR IGNORE INTO request_prompts VALUES (?, ?, ?)", uses)


def prune_expired(db: Connection, micros: int, most_snapshots: int) -> None:
    """Prunes the oldest snapshots before a time, of any thread. The limit bounds what the caller pays."""
    query = """
        SELECT thread, number FROM request_log INDEXED BY request_snapshots
        WHERE number = snapshot AND at < ? ORDER BY at LIMIT ?
    """
    for thread, snapshot in list(db.execute(query, (micros, most_snapshots))):
        _prune_through(db, thread, snapshot)


def prune_to_size(db: Connection, thread: int, newest: Row, most_bytes: int) -> None:
    """Prunes the thread's oldest snapshots until the rest fit. The newest always stays."""
    while (first := rows(db, thread, 0, 1)[0]).snapshot < newest.snapshot:
        if newest.bytes - first.snapshot_bytes <= most_bytes:
            return
        _prune_through(db, thread, first.snapshot)


def prune_before(db: Connection, namespace: int, micros: int, thread: int | None) -> None:
    """Prunes every entry before a time, and the later ones that depend on those."""
    query = """
        SELECT t.id, max(snapshot) FROM threads t JOIN request_log ON thread = t.id
        WHERE t.namespace = ?1 AND (?2 IS NULL OR t.id = ?2) AND at < ?3 GROUP BY t.id
    """
    for found, snapshot in list(db.execute(query, (namespace, thread, micros))):
        _prune_through(db, found, snapshot)


def _prune_through(db: Connection, thread: int, snapshot: int) -> None:
    """Prunes a snapshot, the entries that depend on it, and all before it."""
    query = "SELECT number FROM request_log WHERE thread = ? AND snapshot > ? ORDER BY number LIMIT 1"
    newest = last(db, thread)
    assert newest is not None
    kept = db.execute(query, (thread, snapshot)).get or newest.number + 1
    db.execute(
        """
        DELETE FROM request_log WHERE thread = :thread AND number < :kept;
        UPDATE threads SET pruned_requests = :kept - 1 WHERE id = :thread
        """,
        {"thread": thread, "kept": kept},
    )
    # An ephemeral text is on a desk from its own request on, so only the first desk can show an older one.
    query = "SELECT at, changes FROM request_log WHERE thread = ? AND number = ?"
    at, first_desk = db.execute(query, (thread, kept)).get or (newest.at + 1, "")
    ephemeral.prune(db, thread, at, first_desk)
