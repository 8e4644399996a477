"""Reads files for checks: only regular files inside the project's folder, and in pieces."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_path, shown
from library_of_context.producers.skipped_files import is_skipped, own_files
from library_of_context.store import namespaces
from library_of_context.store.connection import Store

LARGEST_FILE_BYTES = 64 * 2**20
PIECE_BYTES = 2**20

NO_FOLDER = "The namespace has no project folder. The owner sets one with `libctx project FOLDER`."

# In case a link or a FIFO takes the file's place after it was looked at.
_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def check_folder(value: object) -> Path:
    """The folder's real path. Raises ``InvalidInput`` if it is not a folder."""
    folder = Path(os.path.realpath(check_path(value, "The project's folder")))
    if not os.path.isdir(folder):
        raise InvalidInput(f"{shown(str(folder))} is not a folder. Name the project's folder.")
    return folder


@dataclass(frozen=True, slots=True)
class Project:
    """A project's folder. A forbidden read raises ``InvalidInput``, and a failed one ``OSError``."""

    folder: Path
    library: Path

    def check_present(self) -> None:
        if not os.path.isdir(self.folder) or Path(os.path.realpath(self.folder)) != self.folder:
            raise InvalidInput(
                f"The project's folder {shown(str(self.folder))} is missing or has moved. "
                "The owner sets it with `libctx project FOLDER`."
            )

    def locate(self, target: str) -> Path:
        path = Path(os.path.realpath(self.folder / target))
        if not path.is_relative_to(self.folder):
            raise InvalidInput(f"{shown(target)} leads out of the project's folder. Name a path within it.")
        return path

    def is_private(self, target: str) -> bool:
        """Whether the file is hidden or git excludes it, so that only the owner may test what it holds."""
        path = self.locate(target)
        return os.path.lexists(path) and is_skipped(path, self.folder)

    def contains(self, target: str, text: str) -> bool:
        """Windows line ends match Unix ones."""
        wanted, seen = text.encode().replace(b"\r\n", b"\n"), b""
        for piece in self._pieces(target):
            seen = seen[-2 * len(wanted) :] + piece
            if wanted in seen.replace(b"\r\n", b"\n"):
                return True
        return False

    def sha256(self, target: str) -> str:
        digest = hashlib.sha256()
        for piece in self._pieces(target):
            digest.update(piece)
        return digest.hexdigest()

    def _pieces(self, target: str) -> Iterator[bytes]:
        path = self.locate(target)
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise InvalidInput(f"{shown(target)} is not a regular file. Use path_exists, or name a file.")
        if own_files(self.library).match(str(path)) or self._is_the_library(status):
            raise InvalidInput(f"{shown(target)} is one of the library's own files. Name another.")
        if status.st_size > LARGEST_FILE_BYTES:
            raise InvalidInput(
                f"{shown(target)} has {status.st_size:,} bytes; the limit is {LARGEST_FILE_BYTES:,}. "
                "Use a shell check."
            )
        left = status.st_size  # A file that keeps growing is not followed.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _OPEN_FLAGS)) as file:
            while piece := file.read(min(left, PIECE_BYTES)):
                left -= len(piece)
                yield piece

    def _is_the_library(self, status: os.stat_result) -> bool:
        """The library must not be read: it has other scopes' text, and closing it would release our locks."""
        library = os.path.realpath(self.library)
        for suffix in ("", "-wal", "-shm", "-lock"):
            with suppress(OSError):
                if os.path.samestat(status, os.stat(library + suffix)):
                    return True
        return False


def project_folder(store: Store, namespace: str) -> Path | None:
    with store.reading() as db:
        return namespaces.project_folder(db, namespace)


def adopt_project_folder(store: Store, namespace: str, folder: Path) -> None:
    """Give the namespace this folder, unless it already has one."""
    with store.writing() as db:
        namespaces.adopt_project_folder(db, namespace, folder)


def set_project_folder(store: Store, namespace: str, path: object) -> None:
    folder = None if path is None else check_folder(path)
    with store.writing() as db:
        namespaces.replace_project_folder(db, namespace, folder)
