"""Namespaces, and the project folder in which each one's checks run.

A namespace's row is made by its first write, never by a read. Callers pass folders as absolute paths with
links resolved.
"""

import os
from pathlib import Path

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


def project_folder(db: Connection, namespace: str) -> Path | None:
    query = "SELECT folder FROM projects JOIN namespaces ON id = namespace WHERE name = ?"
    folder: bytes | None = db.execute(query, (namespace,)).get
    return None if folder is None else Path(os.fsdecode(folder))


def adopt_project_folder(db: Connection, namespace: str, folder: Path) -> Path:
    """Take this folder unless the namespace has one already. Returns the one that it has now."""
    if held := project_folder(db, namespace):
        return held
    db.execute("INSERT INTO projects VALUES (?, ?)", (ensure(db, namespace), os.fsencode(folder)))
    return folder


def replace_project_folder(db: Connection, namespace: str, folder: Path | None) -> None:
    """A change drops the namespace's approvals: the same command does something else in another folder."""
    if project_folder(db, namespace) == folder:
        return
    db.execute("DELETE FROM projects WHERE namespace = ?", (find(db, namespace),))
    if folder:
        adopt_project_folder(db, namespace, folder)
