"""The one place that opens the file. Any number of threads and processes can share it."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TypeAlias

import apsw

from library_of_context.core.errors import StorageError
from library_of_context.store import migrations
from library_of_context.store.lock import WriteLock

Connection: TypeAlias = apsw.Connection

BUSY_SECONDS = 60
SCRUB_SECONDS = 5.0
"""How long a scrub waits for readers of the WAL."""
SCRUB_TRY_SECONDS = 0.1
WAL_KEPT_BYTES = 64 * 2**20

_REMEDIES: dict[type[apsw.Error], str] = {
    apsw.NotADBError: "is not a library. Choose another path.",
    apsw.CorruptError: "is damaged. Restore it from a backup.",
    apsw.FullError: "cannot grow, and the write was undone. Free some disk space.",
    apsw.IOError: "could not be read or written. Check the disk and its free space.",
    apsw.BusyError: "was locked by another program for {seconds:g} s. Close that program and try again.",
    apsw.ReadOnlyError: "is read-only. Check its permissions and its folder's.",
    apsw.CantOpenError: "cannot be opened. Check that it is a file, and its permissions.",
}


class Store:
    """A library's file. Work on it happens inside ``reading()`` or ``writing()``.

    With ``patience_seconds``, no wait for another process is longer, even for one of our own writers.
    """

    def __init__(self, path: Path, *, patience_seconds: float | None = None) -> None:
        self.path = path
        self._busy_seconds = BUSY_SECONDS if patience_seconds is None else patience_seconds
        self._idle: list[Connection] = []
        self._closed = False
        self._process = os.getpid()
        try:
            create_private(path)
            with self.reading() as db:
                outdated = bool(migrations.pending(db))
                logs_ahead = db.pragma("journal_mode") == "wal"
            self._lock = WriteLock(Path(f"{path.resolve()}-lock"), patience_seconds)
        except OSError as error:
            self._close_idle()
            raise StorageError(f"{path} cannot be opened: {error.strerror}. Choose another path.") from error
        except StorageError:
            self._close_idle()
            raise
        if not logs_ahead:
            with self._lock, self.connection() as db:
                db.pragma("journal_mode", "wal")
        if outdated:
            with self.writing() as db:
                migrations.migrate(db)
        with self.reading() as db:
            self.library_id = identify(db)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent snapshot. It blocks no writer."""
        with self.connection() as db, db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends and undone if it raises. It does not nest."""
        with self.connection() as db, self._lock:
            db.execute("BEGIN IMMEDIATE")
            try:
                yield db
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection outside any transaction, for the few statements that need that."""
        if self._closed:
            raise StorageError(f"The library at {self.path} is closed. Open it again.")
        if os.getpid() != self._process:
            raise StorageError(f"{self.path} was opened before this process forked. Open it after the fork.")
        db = None
        try:
            db = self._take()
            yield db
        except apsw.Error as error:
            _explain(error, self.path, self._busy_seconds)
        finally:
            if db is not None:
                self._idle.append(db)
            if self._closed:
                self._close_idle()

    def scrub(self) -> None:
        """Leave nothing that was deleted in the file or its WAL."""
        deadline = time.monotonic() + SCRUB_SECONDS
        while not self._empty_wal():
            if time.monotonic() > deadline:
                raise StorageError(
                    f"Another reader kept an old snapshot of {self.path} for {SCRUB_SECONDS:g} s. "
                    "Let it finish, or close it."
                )
            time.sleep(SCRUB_TRY_SECONDS)

    def close(self) -> None:
        """Connections that are in use close as they come back."""
        self._closed = True
        self._lock.close()
        self._close_idle()

    def _empty_wal(self) -> bool:
        """Writers wait while this waits for readers, so it gives up soon."""
        with self.connection() as db, self._lock, suppress(apsw.BusyError):
            db.set_busy_timeout(int(SCRUB_TRY_SECONDS * 1000))
            try:
                db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            finally:
                db.set_busy_timeout(int(self._busy_seconds * 1000))
            return True
        return False

    def _take(self) -> Connection:
        try:
            return self._idle.pop()  # The one used last has the warmest cache.
        except IndexError:
            db = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
        db.set_busy_timeout(int(self._busy_seconds * 1000))
        db.pragma("synchronous", "full")
        db.pragma("fullfsync", True)  # On macOS a plain fsync does not reach the disk.
        db.pragma("foreign_keys", True)
        db.pragma("secure_delete", True)
        db.pragma("journal_size_limit", WAL_KEPT_BYTES)
        return db

    def _close_idle(self) -> None:
        while True:
            try:
                self._idle.pop().close()
            except IndexError:
                return


def identify(db: Connection) -> str:
    """The library's name in Redis. A copy has the same row but is another file, and so gets another name."""
    recorded = db.execute("SELECT id FROM library").get
    return hashlib.sha256(f"{recorded} {os.stat(db.filename).st_ino}".encode()).hexdigest()[:16]


@contextmanager
def explained(path: Path, busy_seconds: float = 0) -> Iterator[None]:
    """Turns SQLite's errors about a file into ours."""
    try:
        yield
    except apsw.Error as error:
        _explain(error, path, busy_seconds)


def _explain(error: apsw.Error, path: Path, busy_seconds: float) -> NoReturn:
    if remedy := _REMEDIES.get(type(error)):
        raise StorageError(f"{path} {remedy.format(seconds=busy_seconds)}") from error
    raise error


def create_private(path: Path) -> None:
    """SQLite gives the WAL the file's own mode, so this keeps both from other users."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Closing any descriptor of a file drops this process's locks on it, so an existing one is left alone.
    if not path.exists():
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
