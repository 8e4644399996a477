"""Finds and names the files to ingest. A file is identified by its absolute path.

Hidden files, editors' backups, files that git excludes and links are left out. A link's target is either
outside the folder or found under its own name.
"""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.validation import shown
from library_of_context.core.values import well_formed
from library_of_context.producers.skipped_files import check_ignore_file, kept_by_git, repository_of

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_BACKUP = re.compile(
    r"(?is).*(?:~|\.(?:bak\d*|orig|sw[nop]|crswap|autosave|asd|wbk|xlk)|___jb_(?:old|tmp)___)"
    r"|#.*#|~\$.*|~.*\.tmp|.+\.[a-z]+\.(?:save(?:\.\d+)?|old|backup|tmp|rej)"
)
"""The backups, swap files and lock files of Emacs, Vim, nano, Office, JetBrains and merge tools."""

_NOT_UTF8 = "Its path is not UTF-8, so it is not known whether git excludes it. Rename it."


@dataclass(frozen=True, slots=True)
class Root:
    """The path that was given to ``ingest``: a folder, or one file."""

    path: Path
    folder: Path
    """What paths are relative to. For one file, its parent."""
    key: str
    prefix: str
    """The start of the key of each file in the folder."""

    @classmethod
    def at(cls, given: Path) -> "Root":
        try:
            path = Path(os.path.realpath(given, strict=True))
            folder = path if stat.S_ISDIR(path.stat().st_mode) else path.parent
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(
                f"{shown(str(given))} does not exist. Check the path, and that its disk is mounted."
            ) from None
        except OSError as error:
            raise unreadable(given, error) from None
        return cls(path, folder, path.as_uri(), folder.as_uri().removesuffix("/") + "/")

    def key_of(self, name: str) -> str:
        return self.prefix + quote_from_bytes(os.fsencode(name))

    def name_of(self, key: str) -> str:
        return os.fsdecode(unquote_to_bytes(key.removeprefix(self.prefix)))

    def lies_within(self, key: str) -> bool:
        """Whether the folder with this key is an ancestor of this root."""
        return self.key != key and self.key.startswith(key.removesuffix("/") + "/")

    def mount_of(self, name: str) -> str | None:
        """The innermost mount point that holds the file, if that is the folder or lies within it."""
        mounts = (self.folder / parent for parent in Path(name).parents)
        return next((str(mount) for mount in mounts if os.path.ismount(mount)), None)


def path_of(key: str) -> str:
    return os.fsdecode(unquote_to_bytes(key.removeprefix("file://")))


def is_unmounted(details: Mapping[str, Any]) -> bool:
    """Whether the file with these details is on a disk that is not mounted now."""
    return (mount := details["mount"]) is not None and not os.path.ismount(mount)


def unreadable(path: Path, error: OSError) -> InvalidInput:
    remedy = " Check its permissions." if isinstance(error, PermissionError) else ""
    return InvalidInput(f"{shown(str(path))} cannot be read: {error.strerror}.{remedy}")


def spelt(name: str) -> str:
    """The name with control characters and undecodable bytes escaped, so that a label can hold it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1].replace("udc", "x"), name)


@dataclass(frozen=True, slots=True)
class FoundFile:
    name: str
    """The path relative to the root's folder."""
    path: str
    status: os.stat_result


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A file or subfolder that could not be read."""

    name: str
    cause: str


def walk(root: Root, own_files: re.Pattern[str]) -> Iterator[FoundFile | Unreadable]:
    """Raises if the root itself cannot be read."""
    if own_files.match(str(root.path)):
        return
    if root.path != root.folder:
        yield from _look_at(root.path.name, str(root.path))
        return
    try:
        kept = kept_by_git(root.folder)
    except OSError as error:
        raise unreadable(Path(error.filename or root.folder), error) from None
    waiting = [("", str(root.folder), repository_of(root.folder) is not None)]
    while waiting:
        prefix, folder, has_rules = waiting.pop()
        try:
            names = sorted(os.listdir(folder))
            check_ignore_file(Path(folder))
        except OSError as error:
            if not prefix:
                raise unreadable(Path(error.filename or folder), error) from None
            yield Unreadable(prefix[:-1], cause_of(error))
            continue
        has_rules = has_rules or ".gitignore" in names or ".git" in names
        for name in names:
            if name.startswith(".") or own_files.match(path := os.path.join(folder, name)):
                continue
            if path not in kept and path == well_formed(path):
                continue
            if path not in kept and has_rules:
                yield Unreadable(prefix + name, _NOT_UTF8)
                continue
            for entry in _look_at(prefix + name, path):
                if isinstance(entry, FoundFile) and stat.S_ISDIR(entry.status.st_mode):
                    waiting.append((f"{entry.name}/", path, has_rules))
                elif not _BACKUP.fullmatch(name):
                    yield entry


def cause_of(error: OSError) -> str:
    return f"It cannot be read: {error.strerror}."


def _look_at(name: str, path: str) -> Iterator[FoundFile | Unreadable]:
    """Yields nothing for a link, or for a file that was just deleted."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return
    except OSError as error:
        yield Unreadable(name, cause_of(error))
        return
    if not stat.S_ISLNK(status.st_mode):
        yield FoundFile(name, path, status)
