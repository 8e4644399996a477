"""Namespaces. A row appears with the first write, so reading leaves no trace."""

from library_of_context.core.scopes import LIBRARY_WIDE as LIBRARY_WIDE
from library_of_context.store.connection import Connection


def find(db: Connection, name: str) -> int | None:
    found: int | None = db.execute("SELECT id FROM namespaces WHERE name = ?", (name,)).get
    return found


def ensure(db: Connection, name: str) -> int:
    if (found := find(db, name)) is not None:
        return found
    db.execute("INSERT INTO namespaces (name) VALUES (?)", (name,))
    return db.last_insert_rowid()


def names(db: Connection) -> dict[int, str]:
    return dict(db.execute("SELECT id, name FROM namespaces ORDER BY name"))


def readable_from(db: Connection, name: str) -> tuple[int, ...]:
    """The namespace itself, the teams that it has joined, and what is library-wide."""
    rows = db.execute(
        """
        SELECT id FROM namespaces WHERE name IN (:name, :wide)
        UNION
        SELECT team FROM memberships JOIN namespaces ON id = member WHERE name = :name
        """,
        {"name": name, "wide": LIBRARY_WIDE},
    )
    return tuple(namespace for (namespace,) in rows)
