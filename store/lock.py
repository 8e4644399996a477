"""A file lock that queues writers fairly.

SQLite makes a blocked writer sleep and retry, so a busy neighbour can starve it for seconds. Waiting on
a file lock first wakes it as soon as the file is free. Windows has no such lock, and relies on SQLite's.

A short call that has to wait touches the lock file. Bulk work in any process then writes in smaller batches.
"""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from library_of_context.core import fair_share
from library_of_context.core.errors import StorageError
from library_of_context.core.files import owner_only
from library_of_context.core.interrupts import safe_contextmanager
from library_of_context.core.process_forks import fork_delayed, reset_in_child

if sys.platform != "win32":
    import fcntl

RETRY_SECONDS = 0.002


class WriteLock:
    """Each writer opens the lock file itself, so the lock also works between threads."""

    def __init__(self, path: Path, patience_seconds: float | None = None) -> None:
        self._path, self._patience_seconds = path, patience_seconds
        self._files: set[io.FileIO] = set()
        with self._open() as file:
            self._touched_at = os.fstat(file.fileno()).st_mtime
        reset_in_child(self, WriteLock._close_inherited)

    @safe_contextmanager
    def held(self) -> Iterator[None]:
        file = None
        try:
            with fork_delayed():
                file = self._open()
                self._files.add(file)
            self._wait(file)
            if (touched_at := os.fstat(file.fileno()).st_mtime) != self._touched_at:
                self._touched_at = touched_at
                fair_share.note_wait(touched_at)
            yield
        finally:
            if file is not None:
                try:
                    # A child that is forked during the close keeps a descriptor that it takes for closed.
                    if sys.platform != "win32" and not file.closed:
                        fcntl.flock(file, fcntl.LOCK_UN)
                finally:
                    file.close()
                    self._files.discard(file)

    def _open(self) -> io.FileIO:
        try:
            return io.FileIO(self._path, "a", opener=owner_only)
        except OSError as error:
            raise StorageError(
                f"{self._path} cannot be opened: {error.strerror}. Check its permissions and its folder's."
            ) from error

    def _wait(self, file: io.FileIO) -> None:
        if sys.platform == "win32":
            return None
        if fair_share.is_short_call():
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(OSError):
                os.utime(file.fileno())
        if self._patience_seconds is None:
            return fcntl.flock(file, fcntl.LOCK_EX)
        deadline = time.monotonic() + self._patience_seconds
        while True:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"{self._path} was locked by another writer for {self._patience_seconds:g} s. "
                        "Let it finish, or close it."
                    ) from None
            time.sleep(RETRY_SECONDS)

    def _close_inherited(self) -> None:
        """A child's copy of the descriptor would keep the parent's lock held."""
        while self._files:
            self._files.pop().close()
