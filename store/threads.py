"""Threads, their events and their protections. A fork reads its ancestors' events and copies none."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, cast

from library_of_context.core.records import Event, Record, ThreadSummary
from library_of_context.core.times import from_micros
from library_of_context.store import namespaces, pages, records
from library_of_context.store.connection import Connection

_PAGE_EVENTS = 16

NAMED = f"t.name NOT GLOB {namespaces.ERASED_PATTERN}"
_RETIRED = "(state = 'retired' OR taken_back)"
"""SQL: whether an event has left its thread. One that ``rewind`` took back stays out when it is erased."""


@dataclass(frozen=True, slots=True)
class Thread:
    id: int
    namespace: int
    shared: bool
    length: int
    size: int
    version: int
    lineage: tuple[tuple[int, int], ...]
    """The thread and then each ancestor, as (id, last position that this thread sees)."""
    edits: int = 0
    run_start: int = 0
    first_tool: bytes | None = None

    @property
    def state(self) -> tuple[int, int]:
        """A value that changes whenever an event is added, retired, restored or moved."""
        return self.length, self.edits


UNBORN = Thread(0, 0, False, 0, 0, 0, ())
"""A thread that nothing has been written to."""


def find(db: Connection, namespace: str, name: str) -> Thread:
    row = db.execute(
        """
        SELECT t.id, t.namespace, shared, length, size, version, parent, fork_position,
               edits, run_start, first_tool
        FROM threads t JOIN namespaces n ON n.id = t.namespace WHERE n.name = ? AND t.name = ?
        """,
        (namespace, name),
    ).get
    if row is None:
        return UNBORN
    id_, namespace_id, shared, length, size, version, parent, seen, *client = row
    lineage = [(id_, length)]
    while parent is not None:
        lineage.append((parent, seen))
        parent, forked = db.execute("SELECT parent, fork_position FROM threads WHERE id = ?", (parent,)).get
        seen = min(seen, forked)
    return Thread(id_, namespace_id, bool(shared), length, size, version, tuple(lineage), *client)


def name_of(db: Connection, thread: int) -> tuple[str, str]:
    """The names of the thread's namespace and of the thread."""
    query = "SELECT n.name, t.name FROM threads t JOIN namespaces n ON n.id = t.namespace WHERE t.id = ?"
    return cast(tuple[str, str], db.execute(query, (thread,)).get)


def ensure(db: Connection, namespace: str, name: str) -> Thread:
    if (thread := find(db, namespace, name)) is not UNBORN:
        return thread
    db.execute(
        "INSERT INTO threads (namespace, name) VALUES (?, ?)", (namespaces.ensure(db, namespace), name)
    )
    return find(db, namespace, name)


def fork(db: Connection, parent: Thread, name: str, position: int) -> int:
    db.execute(
        """
        INSERT INTO threads (namespace, name, shared, parent, fork_position, length, size)
        VALUES (:namespace, :name, :shared, :parent, :position, :position, :size)
        """,
        {
            "namespace": parent.namespace,
            "name": name,
            "shared": parent.shared,
            "parent": parent.id,
            "position": position,
            "size": parent.size * position // max(parent.length, 1),
        },
    )
    return db.last_insert_rowid()


def advance(db: Connection, thread: Thread, *, events: int = 0, size: int = 0) -> None:
    db.execute(
        "UPDATE threads SET length = length + ?, size = size + ?, version = version + 1 WHERE id = ?",
        (events, size, thread.id),
    )


def set_shared(db: Connection, thread: Thread, shared: bool) -> None:
    db.execute("UPDATE threads SET shared = ? WHERE id = ?", (shared, thread.id))
    records.next_revision(db)


def with_branches(db: Connection, names_by_id: Mapping[int, str]) -> dict[int, str]:
    """These threads, and the branches that an import or format 1's proxy made of them automatically."""
    rows = db.execute(
        f"SELECT id, name FROM threads t WHERE branch_of IN (SELECT value FROM json_each(?)) AND {NAMED}",
        (json.dumps(list(names_by_id)),),
    )
    return {**names_by_id, **dict(rows)}


def last_used_branch(db: Connection, namespace: str, name: str) -> str:
    """The thread that continues a named conversation: that of the name, unless format 1 branched it."""
    newest: str | None = db.execute(
        f"""
        SELECT t.name FROM threads t JOIN records r ON r.thread = t.id AND r.position = t.length
        WHERE (t.id = ?1 OR t.branch_of = ?1) AND {NAMED} ORDER BY t.edits > 0 DESC, r.seq DESC LIMIT 1
        """,
        (find(db, namespace, name).id,),
    ).get
    return newest or name


def events_backwards(
    db: Connection, thread: Thread, after: int, through: int, *, retired: bool = False
) -> Iterator[Event]:
    """Events newest first. They are read a few at a time, so a caller that stops early reads little.

    Retired events are left out unless they are asked for, so positions may have gaps.
    """
    query = f"""
        {records.SELECT} WHERE r.thread = ? AND r.position > ? AND r.position <= ?
        AND (? OR NOT {_RETIRED}) ORDER BY r.position DESC LIMIT {_PAGE_EVENTS}
    """
    for owner, seen in thread.lineage:
        through = min(through, seen)
        while through > after and (rows := db.execute(query, (owner, after, through, retired)).fetchall()):
            for row in rows:
                yield (event := cast(Event, pages.filled(db, records.from_row(row))))
            through = event.position - 1


def page_end(db: Connection, thread: Thread, after: int, limit: int) -> int:
    """The position through which to read, to get ``limit`` events that are not retired."""
    query = f"""
        SELECT position FROM records INDEXED BY retired_events
        WHERE thread = ? AND position <= ? AND position > ? AND {_RETIRED} ORDER BY position
    """
    end = after + limit
    for owner in reversed(thread.lineage):
        for (position,) in db.execute(query, (*owner, after)):
            end += position <= end
    return end


def positions_of(
    db: Connection, thread: Thread, role: Literal["user", "system"], limit: int, *, oldest: bool = False
) -> list[int]:
    """The positions of the newest events with this role, or of the oldest."""
    query = f"""
        SELECT position FROM records INDEXED BY {"requests" if role == "user" else "instructions"}
        WHERE thread = ? AND role = '{role}' AND position <= ? AND state = 'current'
        ORDER BY position {"ASC" if oldest else "DESC"} LIMIT ?
    """
    found = [position for owner in thread.lineage for (position,) in db.execute(query, (*owner, limit))]
    return sorted(found, reverse=not oldest)[:limit]


def last_digests(db: Connection, thread: Thread, count: int) -> list[tuple[int, bytes | None]]:
    """The position and digest of each of the thread's last events that are not retired, in order."""
    query = f"""
        SELECT position, digest FROM records WHERE thread = ? AND position <= ? AND NOT {_RETIRED}
        ORDER BY position DESC LIMIT ?
    """
    found: list[tuple[int, bytes | None]] = []
    for owner in thread.lineage:
        found += db.execute(query, (*owner, count - len(found)))
    return found[::-1]


def keyed(
    db: Connection, thread: Thread, key: str, *, retired: bool = True
) -> list[tuple[int, bytes | None]]:
    """The position and digest of each event that was written under an ``event_id``."""
    for owner, seen in thread.lineage:
        rows = db.execute(
            f"""
            SELECT position, digest FROM records INDEXED BY records_by_key
            WHERE thread = ? AND key = ? AND position <= ? AND (? OR NOT {_RETIRED}) ORDER BY seq
            """,
            (owner, key, seen, retired),
        ).fetchall()
        if rows:
            return cast(list[tuple[int, bytes | None]], rows)
    return []


def protections(db: Connection, thread: Thread) -> list[Record]:
    rows = db.execute(
        f"""
        {records.SELECT} WHERE r.thread = ? AND r.kind = 'protection' AND r.state = 'current'
        ORDER BY r.seq
        """,
        (thread.id,),
    )
    return [records.from_row(row) for row in rows]


def protection_state(db: Connection, thread: Thread, record_id: str) -> str | None:
    state: str | None = db.execute(
        "SELECT state FROM records WHERE id = ? AND thread = ? AND kind = 'protection'",
        (record_id, thread.id),
    ).get
    return state


def names(db: Connection, namespace: int) -> dict[int, str]:
    return dict(db.execute(f"SELECT id, name FROM threads t WHERE namespace = ? AND {NAMED}", (namespace,)))


def listing(db: Connection, namespace: str, limit: int, offset: int) -> list[ThreadSummary]:
    """The most recently active first."""
    rows = db.execute(
        f"""
        SELECT t.name, t.length - (
                   SELECT count(*) FROM records INDEXED BY retired_events
                   WHERE thread = t.id AND {_RETIRED} AND position IS NOT NULL
               ), t.shared, parent.name, last.at
        FROM threads t
        JOIN namespaces n ON n.id = t.namespace
        LEFT JOIN threads parent ON parent.id = t.parent
        LEFT JOIN records last ON last.thread = t.id AND last.position = t.length
        WHERE n.name = ? AND {NAMED} ORDER BY last.at DESC NULLS LAST, t.id DESC LIMIT ? OFFSET ?
        """,
        (namespace, limit, offset),
    )
    return [
        ThreadSummary(
            id=name,
            events=length,
            shared=bool(shared),
            forked_from=parent,
            last_at=None if at is None else from_micros(at),
        )
        for name, length, shared, parent, at in rows
    ]
