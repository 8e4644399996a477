"""Writes files that only their owner can read, and replaces a file in one step."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def owner_only(path: str | Path, flags: int) -> int:
    """An opener for ``open``. Only the owner can read a file that it creates."""
    return os.open(path, flags, 0o600)


@contextmanager
def atomic_write(target: Path, *, draft: Path | None = None, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """A file that replaces ``target`` when the block ends. After an error, ``target`` is as it was.

    Until then the file is at ``draft``, which has to be in the same folder.
    """
    from boltons.fileutils import atomic_save

    name = draft.name if draft else f".libctx-draft-{os.urandom(8).hex()}"
    try:
        with atomic_save(str(target), part_file=name, overwrite_part=True, file_perms=mode) as file:
            yield file
    finally:
        target.with_name(name).unlink(missing_ok=True)  # boltons leaves it if the disk is full.


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Writes a folder's entries to the disk, so that a new file name survives a power cut."""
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
