"""Each namespace's project folder, where its checks run. Callers pass absolute paths with links resolved."""

import os
from pathlib import Path

from library_of_context.store import namespaces
from library_of_context.store.connection import Connection


def folder_of(db: Connection, namespace: str) -> Path | None:
    query = "SELECT folder FROM projects JOIN namespaces ON id = namespace WHERE name = ?"
    folder: bytes | None = db.execute(query, (namespace,)).get
    return None if folder is None else Path(os.fsdecode(folder))


def adopt(db: Connection, namespace: str, folder: Path) -> Path:
    """Take this folder unless the namespace has one already. Returns the one that it has now."""
    if held := folder_of(db, namespace):
        return held
    db.execute("INSERT INTO projects VALUES (?, ?)", (namespaces.ensure(db, namespace), os.fsencode(folder)))
    return folder


def replace(db: Connection, namespace: str, folder: Path | None) -> None:
    """A change drops the namespace's approvals: the same command does something else in another folder."""
    if folder_of(db, namespace) == folder:
        return
    db.execute("DELETE FROM projects WHERE namespace = ?", (namespaces.find(db, namespace),))
    if folder:
        adopt(db, namespace, folder)
