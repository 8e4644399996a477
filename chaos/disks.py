"""A disk that can be full for a while. The machine's own is never filled."""

import errno
import os
import resource
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

TMPFS_BYTES = 2**30
"""A ceiling: a tmpfs takes only the memory that its files need."""


class Disk(Protocol):
    name: str

    def fill(self) -> None: ...

    def free(self) -> None: ...

    def govern(self, pids: Iterable[int]) -> None:
        """Call after either, and whenever a process starts."""


class Tmpfs:
    """Shrinks to what it holds, so that any file's growth fails with ENOSPC."""

    name = "a tmpfs"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ballast = folder / "ballast"

    def fill(self) -> None:
        found = os.statvfs(self._folder)
        self._resize((found.f_blocks - found.f_bfree) * found.f_frsize + 2**24)
        with self._ballast.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self) -> None:
        self._ballast.unlink()
        self._resize(TMPFS_BYTES)

    def govern(self, pids: Iterable[int]) -> None:
        """It is full for every process alike."""

    def _resize(self, size: int) -> None:
        subprocess.run(["mount", "-o", f"remount,size={size}", self._folder], check=True)


class SizeLimit:
    """Any write past a file's first page fails with EFBIG."""

    name = "a file-size limit"

    def __init__(self) -> None:
        self._limits = self._usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(self) -> None:
        self._limits = 4_096, self._usual[1]

    def free(self) -> None:
        self._limits = self._usual

    def govern(self, pids: Iterable[int]) -> None:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, self._limits)


@contextmanager
def disk_at(folder: Path, *, may_mount: bool) -> Iterator[Disk]:
    folder.mkdir(mode=0o700)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={TMPFS_BYTES},mode=700", "chaos", str(folder)]
    if not may_mount or subprocess.run(mount, capture_output=True).returncode:
        yield SizeLimit()
        return
    try:
        yield Tmpfs(folder)
    finally:
        try:  # The copy is for a look at what went wrong.
            kept = shutil.copytree(folder, folder.with_suffix(".kept"), ignore=_sockets)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
        kept.replace(folder)


def _sockets(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_socket()]
