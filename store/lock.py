"""The queue that writers stand in.

SQLite makes a blocked writer sleep and retry, so a busy neighbour can starve it for seconds. Waiting on
a file lock first wakes it as soon as the file is free. Windows has no such lock, and relies on SQLite's.
"""

import os
import sys
import threading
from pathlib import Path

if sys.platform != "win32":
    import fcntl


class WriteLock:
    def __init__(self, path: Path) -> None:
        self._threads = threading.Lock()
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def __enter__(self) -> None:
        self._threads.acquire()
        try:
            if sys.platform != "win32" and self._file >= 0:
                fcntl.flock(self._file, fcntl.LOCK_EX)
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
