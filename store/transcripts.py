"""Finding the turns that earlier imports of a transcript wrote."""

from dataclasses import dataclass

from library_of_context.store import namespaces, threads
from library_of_context.store.connection import Connection

KEY_PREFIX = "import:"
"""How the key of every imported turn begins."""

_SELECT = """
    SELECT r.thread, r.position, r.state = 'erased'
    FROM namespaces n JOIN threads t ON t.namespace = n.id JOIN records r ON r.thread = t.id
    WHERE n.name = ? AND r.kind = 'event'
"""


@dataclass(frozen=True, slots=True)
class Place:
    thread: int
    position: int
    erased: bool


def by_id(db: Connection, namespace: str, record_id: str, key: str) -> Place | None:
    """The key tells the turn from a record that has its id by chance. Erasing a thread drops its keys."""
    query = f"{_SELECT} AND r.id = ? AND (r.key = ? OR r.key IS NULL AND r.state = 'erased')"
    row = db.execute(query, (namespace, record_id, key)).get
    return Place(*row) if row else None


def by_key(db: Connection, namespace: str, thread: str, key: str) -> Place | None:
    row = db.execute(f"{_SELECT} AND t.name = ? AND r.key = ? LIMIT 1", (namespace, thread, key)).get
    return Place(*row) if row else None


def has_other_events(db: Connection, thread: int) -> bool:
    """Whether it has any that no import wrote."""
    query = """
        SELECT 1 FROM records
        WHERE thread = ? AND position IS NOT NULL AND ifnull(key, '') NOT GLOB ? LIMIT 1
    """
    return bool(db.execute(query, (thread, f"{KEY_PREFIX}*")).get)


def add_shared_thread(db: Connection, namespace: str, name: str) -> threads.Thread:
    """Nothing has seen it private, so the library's revision stays as it is."""
    query = "INSERT INTO threads (namespace, name, shared) VALUES (?, ?, 1)"
    db.execute(query, (namespaces.ensure(db, namespace), name))
    return threads.find(db, namespace, name)


def set_branch_of(db: Connection, branch: int, thread: int) -> None:
    """Nobody asked for the branch, so it is shared and erased with the thread that has the name."""
    db.execute("UPDATE threads SET branch_of = nullif(?, 0) WHERE id = ?", (thread, branch))
