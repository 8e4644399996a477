"""The queue that writers stand in.

SQLite makes a blocked writer sleep and retry, so a busy neighbour can starve it for seconds. Waiting on
a file lock first wakes it as soon as the file is free. Windows has no such lock, and relies on SQLite's.
"""

import os
import sys
import threading
import time
from pathlib import Path

from library_of_context.core.errors import StorageError

if sys.platform != "win32":
    import fcntl

RETRY_SECONDS = 0.002


class WriteLock:
    def __init__(self, path: Path, patience_seconds: float | None = None) -> None:
        self._path, self._patience_seconds = path, patience_seconds
        self._threads = threading.Lock()
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def __enter__(self) -> None:
        self._threads.acquire()
        try:
            if sys.platform != "win32" and self._file >= 0:
                self._wait()
        except BaseException:
            self._threads.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if sys.platform != "win32" and self._file >= 0:
                fcntl.flock(self._file, fcntl.LOCK_UN)
        finally:
            self._threads.release()

    def close(self) -> None:
        with self._threads:
            if self._file >= 0:
                os.close(self._file)
                self._file = -1

    def _wait(self) -> None:
        if self._patience_seconds is None:
            return fcntl.flock(self._file, fcntl.LOCK_EX)
        deadline = time.monotonic() + self._patience_seconds
        while True:
            try:
                return fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"{self._path} was locked by another writer for {self._patience_seconds:g} s. "
                        "Let it finish, or close it."
                    ) from None
            time.sleep(RETRY_SECONDS)
