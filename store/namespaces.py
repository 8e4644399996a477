"""Namespaces, the project folder in which each one's checks run, and those of projects that have moved.

A namespace's row is made by its first write, never by a read. Callers pass folders as absolute paths with
links resolved. ``by_path`` is a name from ``core.projects``.
"""

import os
import re
from pathlib import Path

from library_of_context.core.scopes import LIBRARY_WIDE as LIBRARY_WIDE
from library_of_context.core.scopes import NamespaceSummary
from library_of_context.core.times import from_micros
from library_of_context.store.connection import Connection

ERASED_NAME = "'[erased ' || lower(hex(randomblob(8))) || ']'"
"""SQL for the new name of an erased namespace or thread, which frees its old name."""
ERASED_PATTERN = f"'[[]erased {'[0-9a-f]' * 16}]'"
"""SQL for a GLOB pattern that matches such a name."""


def is_erased(name: str) -> bool:
    return bool(re.fullmatch(r"\[erased [0-9a-f]{16}\]", name))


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


def summaries(db: Connection, limit: int | None, offset: int) -> list[NamespaceSummary]:
    """The most recently used first."""
    rows = db.execute(
        f"""
        WITH page AS MATERIALIZED (
            SELECT id, name, (
                SELECT at FROM records WHERE namespace = n.id AND state != 'erased' ORDER BY at DESC LIMIT 1
            ) AS last_at
            FROM namespaces n WHERE name NOT GLOB {ERASED_PATTERN} OR last_at NOT NULL
            ORDER BY last_at DESC NULLS LAST, name LIMIT ? OFFSET ?
        )
        SELECT page.name,
               (SELECT count(*) FROM threads WHERE namespace = page.id AND name NOT GLOB {ERASED_PATTERN}),
               count(b.record), ifnull(sum(octet_length(b.text)), 0), last_at
        FROM page LEFT JOIN records r ON r.namespace = page.id LEFT JOIN bodies b ON b.record = r.seq
        GROUP BY page.id ORDER BY last_at DESC NULLS LAST, page.name
        """,
        (-1 if limit is None else limit, offset),
    )
    return [
        NamespaceSummary(
            name=name,
            threads=threads,
            records=records,
            bytes=size,
            last_at=None if at is None else from_micros(at),
        )
        for name, threads, records, size, at in rows
    ]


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


def of_project(db: Connection, by_path: str) -> str:
    found: str | None = db.execute("SELECT namespace FROM moved_projects WHERE by_path = ?", (by_path,)).get
    return found or by_path


def assign_project(db: Connection, by_path: str, name: str) -> None:
    db.execute("INSERT OR REPLACE INTO moved_projects VALUES (?, ?)", (by_path, name))
