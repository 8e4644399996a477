"""Inspects a file that may be a backup, damaged or not a library, without creating or upgrading anything."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import apsw

from library_of_context.core.errors import StorageError
from library_of_context.store import migrations
from library_of_context.store.connection import Connection, explained


@dataclass(frozen=True, slots=True)
class FileCounts:
    """Counts for one namespace. ``records`` are the current ones."""

    namespace: str
    threads: int
    records: int
    vectors: int
    queued: int
    quarantined: int


@contextmanager
def looking_at(path: Path, patience_seconds: float) -> Iterator[Connection]:
    """One snapshot. Raises ``StorageError`` unless the file is a library."""
    if not path.is_file():
        raise StorageError(f"{path} is not a file. Choose another path.")
    # Opened read-only, SQLite would make a WAL and leave it behind.
    with (
        explained(path, patience_seconds),
        closing(Connection(str(path))) as db,
    ):
        db.set_busy_timeout(int(patience_seconds * 1000))
        db.pragma("query_only", True)
        with db:
            if migrations.pending(db) == migrations.scripts():
                raise StorageError(f"{path} is empty, and not a library. Choose another path.")
            yield db


def was_opened(path: Path) -> bool:
    """Whether a library was ever opened at this path, judging by its lock file."""
    return Path(f"{path.resolve()}-lock").exists()


def is_database(path: Path) -> bool:
    """Whether the file is a SQLite database. An opened library is not read: that would release our locks."""
    if not path.is_file():
        return False
    if was_opened(path):
        return True
    with open(path, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def is_sound(db: Connection, table: str | None = None) -> bool:
    """Runs SQLite's quick check, which reads the whole table or the whole file."""
    try:
        verdict = db.execute("SELECT * FROM pragma_quick_check(?) LIMIT 1", (table or 1,)).get
    except apsw.CorruptError:
        return False
    return bool(verdict == "ok")


def holdings(db: Connection) -> list[FileCounts]:
    rows = db.execute(
        """
        SELECT n.name,
               (SELECT count(*) FROM threads t WHERE t.namespace = n.id AND EXISTS
                (SELECT 1 FROM records WHERE thread = t.id AND position > 0 AND state != 'erased')),
               (SELECT count(*) FROM records WHERE namespace = n.id AND state = 'current'),
               (SELECT count(*) FROM vectors WHERE namespace = n.id),
               ifnull(o.queued, 0), ifnull(o.quarantined, 0)
        FROM namespaces n LEFT JOIN (
            SELECT namespace, sum(NOT quarantined) AS queued, sum(quarantined) AS quarantined
            FROM outbox GROUP BY namespace
        ) o ON o.namespace = n.id
        ORDER BY n.name
        """
    )
    return [FileCounts(*row) for row in rows]
