"""Changes which events a thread holds, and their order. No text is changed or deleted."""

import json
from collections.abc import Collection, Mapping

from library_of_context.core.ids import new_id
from library_of_context.core.records import Role, State
from library_of_context.store import outbox, records
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread

_AT = "thread = :thread AND position IN (SELECT value FROM json_each(:positions))"


def set_state(db: Connection, thread: Thread, positions: Collection[int], state: State) -> None:
    """Retire the thread's own events at these positions, or bring them back. Erased ones stay erased."""
    if not positions:
        return
    chosen = {"thread": thread.id, "positions": json.dumps(list(positions))}
    ids = dict(db.execute(f"SELECT seq, id FROM records WHERE {_AT} AND state != 'erased'", chosen))
    records.set_state(db, ids.values(), state)
    if state == "current":
        db.execute(f"UPDATE records SET taken_back = 0 WHERE {_AT} AND state = 'current'", chosen)
        outbox.requeue(db, ids)


def take_back(db: Connection, thread: Thread, positions: Collection[int]) -> list[str]:
    """Takes the thread's own events at these positions out of it, erased ones too. Returns their ids."""
    set_state(db, thread, positions, "retired")
    note_edit(db, thread)
    chosen = {"thread": thread.id, "positions": json.dumps(list(positions))}
    rows = db.execute(f"UPDATE records SET taken_back = 1 WHERE {_AT} RETURNING id", chosen)
    return [record_id for (record_id,) in rows]


def move(db: Connection, thread: Thread, moves: Mapping[int, int]) -> None:
    """Moves events from old positions to new, in two steps, since positions must always be unique."""
    db.executemany(
        "UPDATE records SET position = ? WHERE thread = ? AND position = ?",
        [(-new, thread.id, old) for old, new in moves.items()],
    )
    if moves:  # The revision tells indexes in memory to read the positions again.
        db.execute(
            "UPDATE records SET position = -position, revision = ? WHERE thread = ? AND position < 0",
            (records.next_revision(db), thread.id),
        )


def note_edit(db: Connection, thread: Thread) -> None:
    """Counts an edit, so that work planned before it starts again."""
    db.execute("UPDATE threads SET edits = edits + 1, version = version + 1 WHERE id = ?", (thread.id,))


def rename(db: Connection, thread: Thread, name: str) -> bool:
    """False if the thread was changed or shared since it was read."""
    db.execute(
        "UPDATE threads SET name = ?, version = version + 1 WHERE id = ? AND version = ? AND shared = ?",
        (name, thread.id, thread.version, thread.shared),
    )
    return bool(db.changes())


def note_client(db: Connection, thread: Thread, run_start: int, first_tool: bytes | None) -> None:
    db.execute(
        "UPDATE threads SET run_start = ?, first_tool = ? WHERE id = ?", (run_start, first_tool, thread.id)
    )


def link_copy(db: Connection, thread: Thread, copy: int, original: int) -> None:
    """Links two events, given by position, so that erasing the original erases the copy."""
    db.execute(
        """
        INSERT OR IGNORE INTO links SELECT a.seq, 'copy_of', b.seq FROM records a, records b
        WHERE a.thread = ?1 AND a.position = ?2 AND b.thread = ?1 AND b.position = ?3
        """,
        (thread.id, copy, original),
    )


def add_tombstone(db: Connection, thread: Thread, position: int, role: Role, like: int) -> int:
    """An erased event with the time of the record ``like``. Returns its ``seq``."""
    db.execute(
        """
        INSERT INTO records (id, namespace, kind, state, at, thread, position, role)
        SELECT ?, ?, 'event', 'erased', at, ?, ?, ? FROM records WHERE seq = ?
        """,
        (new_id(), thread.namespace, thread.id, position, role, like),
    )
    return db.last_insert_rowid()


def ids_of(db: Connection, seqs: Collection[int]) -> list[str]:
    query = "SELECT id FROM records WHERE seq IN (SELECT value FROM json_each(?))"
    return [record_id for (record_id,) in db.execute(query, (json.dumps(list(seqs)),))]


def forks_that_see(db: Connection, thread: Thread, position: int) -> list[int]:
    query = "SELECT id FROM threads WHERE parent = ? AND fork_position >= ?"
    return [id_ for (id_,) in db.execute(query, (thread.id, position))]


def set_fork_position(db: Connection, fork: Thread, position: int) -> None:
    db.execute(
        "UPDATE threads SET fork_position = ?, version = version + 1 WHERE id = ?", (position, fork.id)
    )
    records.next_revision(db)


def drop_desk(db: Connection, thread: Thread) -> None:
    db.execute("DELETE FROM desks WHERE thread = ?", (thread.id,))
