"""The one place that opens the file. Any number of threads and processes can share it.

SQLite keeps one table of file locks for the whole process, and a forked child inherits that table without
the locks. So a child closes every connection that it inherited before it opens one of its own.
"""

import copy
import hashlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TypeAlias

import apsw

from library_of_context.core import fair_share
from library_of_context.core.errors import StorageError
from library_of_context.core.interrupts import safe_contextmanager
from library_of_context.core.process_forks import fork_delayed, reset_in_child
from library_of_context.store import keywords, migrations
from library_of_context.store.lock import WriteLock

BUSY_SECONDS = 60
SCRUB_SECONDS = 5.0
"""How long a scrub waits for readers of the WAL."""
SCRUB_TRY_SECONDS = 0.1
WAL_KEPT_BYTES = 64 * 2**20
_WAL_SUFFIXES = ("-wal", "-shm")

_FileId: TypeAlias = tuple[int, int] | None
"""A file's device and inode, or ``None`` if there is no such file."""
_forked_in_use: set[_FileId] = set()
"""Files that this process cannot use, because it was forked while a connection to them was in use."""

_REMEDIES: dict[type[apsw.Error], str] = {
    apsw.NotADBError: "is not a library. Choose another path.",
    apsw.CorruptError: "is damaged. Restore it from a backup.",
    apsw.FullError: "cannot grow, and the write was undone. Free some disk space.",
    apsw.IOError: "could not be read or written. Check the disk and its free space.",
    apsw.BusyError: "was locked by another program for {seconds:g} s. Close that program and try again.",
    apsw.ReadOnlyError: "is read-only. Check its permissions and its folder's.",
    apsw.CantOpenError: "cannot be opened. Check that it is a file, and its permissions.",
}


class Connection(apsw.Connection):
    def __init__(self, path: str) -> None:
        super().__init__(path, flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
        self.queued: list[int] = []
        """The ``seq`` of each record that the open transaction has made ready to be embedded."""
        self.keywords_to_move: Counter[int] = Counter()
        """By namespace, how many passages the open transaction has staged that are not to stay staged."""


class Store:
    """A library's file. Work on it happens inside ``reading()`` or ``writing()``.

    With ``patience_seconds``, no wait for another process is longer, even for one of our own writers.
    """

    def __init__(self, path: Path, *, patience_seconds: float | None = None) -> None:
        self._given_path = path
        self._real_path = os.path.realpath(path)  # The process's folder, or a link, may change later.
        self._busy_seconds = BUSY_SECONDS if patience_seconds is None else patience_seconds
        self._open: dict[Connection, list[_FileId]] = {}
        """Every connection, with the WAL's files as it found them."""
        self._idle: list[Connection] = []
        self._in_use: set[Connection] = set()
        self._closed = False
        self.library_id = ""
        self.durable = True
        """Whether a commit waits for the disk. Only a file that is about to be deleted may do without."""
        self.on_queued: Callable[[Sequence[int]], None] = lambda records: None
        """Called after each commit that made records ready to be embedded. It must not wait or fail."""
        reset_in_child(self, Store._drop_inherited)
        try:
            with fork_delayed():
                self._set_up(patience_seconds)
        except BaseException:
            self.close()
            raise

    @property
    def path(self) -> Path:
        """The path as it was given, unless a link in it has changed and it now leads elsewhere."""
        is_same = os.path.realpath(self._given_path) == self._real_path
        return self._given_path if is_same else Path(self._real_path)

    def closed_copy(self) -> "Store":
        """A store that refuses all work as a closed one does. This one stays open."""
        closed = copy.copy(self)
        closed._closed = True
        return closed

    @safe_contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent snapshot. It blocks no writer."""
        with self.connection() as db, db:
            yield db

    @safe_contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends and undone if it raises. It does not nest."""
        self.check_file()
        thread = threading.get_ident()
        with self._lock.held(), self.connection() as db:
            try:
                fair_share.writers.add(thread)
                if not self.durable:
                    db.pragma("synchronous", "off")
                db.execute("BEGIN IMMEDIATE")
                yield db
                self.check_file()
                db.execute("COMMIT")
            finally:
                fair_share.writers.discard(thread)
                if db in self._open and db.in_transaction:
                    db.execute("ROLLBACK")
                queued, db.queued = db.queued, []
                staged, db.keywords_to_move = db.keywords_to_move, Counter()
        if queued:
            self.on_queued(queued)
        for namespace, count in staged.items():
            with suppress(StorageError):  # The write has succeeded, and staged keywords are found too.
                keywords.move_staged(self, namespace, count)

    @safe_contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection outside any transaction, for the few statements that need that."""
        with fork_delayed():
            self._check_open()
            db = None
            try:
                db = self._take()
                self._in_use.add(db)
                yield db
            except apsw.Error as error:
                _explain(error, self.path, self._busy_seconds)
            finally:
                if db is not None:
                    self._in_use.discard(db)
                    self._give_back(db)

    def check_file(self) -> None:
        """Raises ``StorageError`` if a write would not reach the library that is now at the path."""
        self._check_open()
        if _file_id(self._real_path) != self._file:
            raise self._replaced(self.path)
        for found in list(self._open.values())[:1]:
            for suffix, known in zip(_WAL_SUFFIXES, found, strict=True):
                if known and known != _file_id(self._real_path + suffix):
                    raise self._replaced(f"{self.path}{suffix}")

    def scrub(self) -> None:
        """Leave nothing that was deleted in the file or its WAL."""
        with self.connection() as db, suppress(apsw.BusyError):
            db.wal_checkpoint()  # Most of the copying, while writers go on.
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
        with fork_delayed():
            self._close_idle()

    def _set_up(self, patience_seconds: float | None) -> None:
        try:
            create_private(self.path)
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be opened: {error.strerror}. Choose another path."
            ) from error
        self._file = _file_id(self._real_path)
        with self.reading() as db:
            outdated = bool(migrations.pending(db))
            logs_ahead = db.pragma("journal_mode") == "wal"
        self._lock = WriteLock(Path(f"{self._real_path}-lock"), patience_seconds)
        if not logs_ahead:
            with self._lock.held(), self.connection() as db:
                db.pragma("journal_mode", "wal")
        if outdated:
            with self.writing() as db:
                migrations.migrate(db)
        with self.reading() as db:
            self.library_id = identify(db)
            self._open[db] = self._wal_files()

    def _check_open(self) -> None:
        if self._closed:
            raise StorageError(f"The library at {self.path} is closed. Open it again.")
        if self._file in _forked_in_use:
            raise StorageError(
                f"This process was forked in the middle of a call on {self.path}, so it cannot use that "
                'file. Fork between calls, or start the process with the "spawn" method.'
            )

    def _replaced(self, path: object) -> StorageError:
        return StorageError(
            f"{path} was deleted, moved or replaced while the library was open, so nothing more is stored. "
            "Close the library and open it again."
        )

    def _wal_files(self) -> list[_FileId]:
        return [_file_id(self._real_path + suffix) for suffix in _WAL_SUFFIXES]

    def _empty_wal(self) -> bool:
        """Writers wait while this waits for readers, so it gives up soon."""
        with self._lock.held(), self.connection() as db, suppress(apsw.BusyError):
            try:
                db.set_busy_timeout(int(SCRUB_TRY_SECONDS * 1000))
                db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            finally:
                db.set_busy_timeout(int(self._busy_seconds * 1000))
            return True
        return False

    def _take(self) -> Connection:
        try:
            return self._idle.pop()  # The one used last has the warmest cache.
        except IndexError:
            self.check_file()
        db = Connection(self._real_path)
        try:
            db.set_busy_timeout(int(self._busy_seconds * 1000))
            # Plans then ignore bound values. Otherwise SQLite compiles many statements again for each use.
            db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
            db.pragma("synchronous", "full")
            db.pragma("fullfsync", True)  # On macOS a plain fsync does not reach the disk.
            db.pragma("foreign_keys", True)
            db.pragma("secure_delete", True)
            db.pragma("journal_size_limit", WAL_KEPT_BYTES)
            # A backup can be restored into the same file while a forked child has no connection to it.
            if self.library_id and identify(db) != self.library_id:
                raise self._replaced(self.path)
            self._open[db] = self._wal_files()
        except BaseException:
            db.close()
            raise
        return db

    def _give_back(self, db: Connection) -> None:
        if db not in self._open:  # It is the parent's.
            return
        if db.txn_state() == apsw.SQLITE_TXN_NONE:
            self._idle.append(db)
        else:  # A traceback keeps an unfinished query, and so its old snapshot.
            self._close(db)
        if self._closed:
            self._close_idle()

    def _close(self, db: Connection) -> None:
        try:
            del self._open[db]
        finally:
            db.close(force=True)

    def _close_idle(self) -> None:
        while True:
            try:
                self._close(self._idle.pop())
            except IndexError:
                return

    def _drop_inherited(self) -> None:
        """Closing an idle connection changes no file. Closing one that is in use could undo its write."""
        for db in self._open:
            if db in self._in_use:
                import ctypes

                ctypes.pythonapi.Py_IncRef(ctypes.py_object(db))  # So that not even an exit closes it.
                _forked_in_use.add(self._file)
            else:
                db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                db.close(force=True)
        self._open, self._idle, self._in_use = {}, [], set()


def _file_id(path: str) -> _FileId:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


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
