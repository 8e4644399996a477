"""Temporary files for exports, backups and restores. They hold the library's text, so erasure must find them.

A draft is a hidden file next to its target, in any folder. A pointer file next to the library names that
folder, and the writer holds a lock on the pointer. A pointer without a lock belongs to a killed writer.
"""

import glob
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from library_of_context.core.files import owner_only

if sys.platform != "win32":
    import fcntl

_SQLITE_SUFFIXES = ("", "-journal", "-wal", "-shm")


@contextmanager
def beside(target: Path, library: Path) -> Iterator[Path]:
    """An empty file that only its owner can read. It is removed unless it has been moved into place."""
    remove_abandoned(library)
    pointer = Path(_pointer_prefix(library) + secrets.token_hex(8))
    draft = _draft(pointer, target.parent)
    pointer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # A deleted library can still be saved.
    try:
        with open(pointer, "xb", opener=owner_only) as file:
            _lock(file, wait=True)
            file.write(os.fsencode(target.parent))
            file.flush()
            draft.touch(0o600, exist_ok=False)
            yield draft
    finally:
        with suppress(OSError):  # The pointer then stays, and the next erasure tries again.
            _remove(draft)
            pointer.unlink()


def remove_abandoned(library: Path) -> list[Path]:
    """Removes the drafts of killed writers. Returns those that are in use or cannot be removed."""
    staying = []
    for pointer in map(Path, sorted(glob.glob(glob.escape(_pointer_prefix(library)) + "[0-9a-f]" * 16))):
        draft = pointer
        try:
            with open(pointer, "rb") as file:
                if not (folder := file.read()):  # Its writer has made no draft yet.
                    continue
                draft = _draft(pointer, Path(os.fsdecode(folder)))
                _lock(file, wait=False)
            _remove(draft)
            pointer.unlink()
        except FileNotFoundError:
            continue
        except OSError:
            staying.append(draft)
    return staying


def _pointer_prefix(library: Path) -> str:
    return f"{os.path.realpath(library)}-draft-"


def _draft(pointer: Path, folder: Path) -> Path:
    return folder / f".libctx-draft-{pointer.name.rpartition('-')[2]}"


def _lock(file: IO[bytes], *, wait: bool) -> None:
    """Windows needs no lock, since it refuses to remove a file that is open."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _remove(draft: Path) -> None:
    for suffix in _SQLITE_SUFFIXES:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(f"{draft}{suffix}")
