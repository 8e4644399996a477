"""Files that only their owner can read, and that appear whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def owner_only(path: str | Path, flags: int) -> int:
    """An opener for ``open``."""
    return os.open(path, flags, 0o600)


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """An empty file that only its owner can read. It is removed unless it has been moved into place."""
    import tempfile  # Slow to load, and no hook needs it.

    descriptor, name = tempfile.mkstemp(prefix=".libctx-draft-", dir=path.parent)
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Or a power cut could take back a file's new name."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def size(path: Path) -> int:
    """In bytes, and 0 if there is no such file."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
