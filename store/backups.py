"""Backup and restore through SQLite's backup API, so each copy is a snapshot with no stale WAL."""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import apsw

from library_of_context.core.errors import Conflict, StorageError
from library_of_context.store import erasure, inspection, migrations, outbox
from library_of_context.store.connection import Connection, create_private, explained, identify

_UNREADABLE = (apsw.NotADBError, apsw.CorruptError)
_KEPT_TIME = "%Y%m%dT%H%M%S.%f"


def kept_path(library: Path) -> Path:
    """Where a restore that starts now keeps the library that it replaces."""
    return Path(f"{library}.replaced-{datetime.now(UTC):{_KEPT_TIME}}")


def kept_paths(library: Path) -> list[Path]:
    """The libraries that earlier restores kept. A path is listed even if only its WAL or shelves remain."""
    prefix, digit = f"{os.path.realpath(library)}.replaced-", "[0-9]"
    pattern = f"{glob.escape(prefix)}{digit * 8}T{digit * 6}.{digit * 6}"
    suffixes = ("", "-wal", "-journal", "-shelves")
    return sorted({Path(name.removesuffix(end)) for end in suffixes for name in glob.glob(pattern + end)})


def copy_verified(source: Connection, origin: Path, copy: Path) -> int:
    """Fill the empty file ``copy``, and check all of it. Returns its number of records."""
    with explained(copy), closing(_open(copy)) as db:
        try:
            _copy(source, db)
            sound = db.pragma("integrity_check", 1) == "ok" and not db.pragma("foreign_key_check")
        except _UNREADABLE:
            sound = False
        if not sound:
            raise StorageError(f"{origin} is damaged, so nothing was changed. Use an earlier backup.")
        records: int = db.execute("SELECT count(*) FROM records").get
        return records


def renew(copy: Path) -> int:
    """Prepares a restored copy for use as the library. Returns the number of approvals revoked."""
    with explained(copy), closing(_open(copy)) as db:
        with db:
            migrations.migrate(db)
            # Passage ids will be reused. A new library id keeps old results in Redis from applying.
            db.execute("UPDATE library SET id = lower(hex(randomblob(8))); DELETE FROM shelf_files")
            outbox.void_leases(db)
        db.execute("DELETE FROM approvals")  # They may have been revoked since, or be another machine's.
        return db.changes()


def still_held(copy: Path, erased: Mapping[str, int]) -> list[str]:
    """The ids of the erased records whose text the copy holds."""
    with explained(copy), closing(_open(copy)) as db:
        return list(erasure.unerased(db, erased))


def erase_again(copy: Path, erased: Mapping[str, int]) -> None:
    with explained(copy), closing(_open(copy)) as db:
        db.pragma("foreign_keys", True)
        db.pragma("secure_delete", True)
        with db:
            erasure.erase_again(db, erased)


class LockedLibrary:
    """A library's file that no other connection has open, or can open."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self.is_empty = not db.pragma("application_id")

    def library_id(self) -> str | None:
        with suppress(apsw.SQLError, *_UNREADABLE):
            return identify(self._db)
        return None

    def erased_ids(self) -> dict[str, int] | None:
        """``None`` if there is no library here, or it is too damaged to say."""
        with suppress(apsw.SQLError, *_UNREADABLE):
            return erasure.erased_ids(self._db)
        return None

    def keep_as(self, kept: Path) -> None:
        """Copies the file without checking it, since a damaged library may hold data that no backup has."""
        create_private(kept)
        try:
            with explained(kept), closing(_open(kept)) as db:
                _copy(self._db, db)
        except BaseException:
            kept.unlink()
            raise

    def replace_with(self, copy: Path) -> None:
        """Replaces the library with the copy in one transaction, so a crash leaves it all old or all new."""
        with closing(_open(copy)) as source, self._db.backup("main", source, "main") as backup:
            backup.step()


@contextmanager
def locked_exclusively(path: Path, kept: Path) -> Iterator[LockedLibrary]:
    """Locks the library exclusively, or refuses if it is open. Unreadable files are moved to ``kept``."""
    with explained(path):
        try:
            db = _seize(path) if path.exists() and path.stat().st_size else None
        except _UNREADABLE:
            if not inspection.was_opened(path):
                raise
            db = None
        if db is None:
            _move_remains(path, kept)
            create_private(path)
            db = _seize(path)
        with closing(db):
            yield LockedLibrary(db)


def _seize(path: Path) -> Connection:
    """Takes an exclusive lock.

    In WAL mode even an idle connection holds a shared lock, so this detects it.
    """
    db = _open(path)
    try:
        db.pragma("locking_mode", "exclusive")
        db.execute("BEGIN EXCLUSIVE")
        migrations.pending(db)
        db.execute("ROLLBACK")
        _make_durable(db)
    except apsw.BusyError:
        db.close()
        raise _in_use(path) from None
    except BaseException:
        db.close()
        raise
    return db


def _check_unlocked(path: Path) -> None:
    """Checks the lock of a file so damaged that SQLite fails before locking it."""
    file = apsw.VFSFile("", str(path), [apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READWRITE, 0])
    try:
        file.xLock(apsw.SQLITE_LOCK_SHARED)
        file.xLock(apsw.SQLITE_LOCK_EXCLUSIVE)
    except apsw.BusyError:
        raise _in_use(path) from None
    finally:
        file.xClose()


def _in_use(path: Path) -> Conflict:
    return Conflict(
        f"{path} is open in another program, so nothing was changed. "
        "Stop its servers, its dispatcher and your agents, and try again."
    )


def _move_remains(path: Path, kept: Path) -> None:
    if path.exists():
        _check_unlocked(path)
    for suffix in ("", "-wal", "-journal"):
        if (remnant := Path(f"{path}{suffix}")).exists() and remnant.stat().st_size:
            os.rename(remnant, f"{kept}{suffix}")
    Path(f"{path}-shm").unlink(missing_ok=True)


def _copy(source: Connection, target: Connection) -> None:
    _make_durable(target)
    with target.backup("main", source, "main") as backup:
        backup.step()  # In one step, or each write to the source would start it again.
    # Leave WAL mode, so that the copy is a single file that can be read anywhere.
    with suppress(*_UNREADABLE):
        target.pragma("schema_version")
        target.pragma("journal_mode", "delete")


def _make_durable(db: Connection) -> None:
    db.pragma("synchronous", "full")
    db.pragma("fullfsync", True)


def _open(path: Path) -> Connection:
    return Connection(str(path))
