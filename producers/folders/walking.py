"""The files that a folder offers: no dot-names, nothing that git excludes, and no links.

A link's target is either out of bounds or reached under its own name, so following none loses nothing.
"""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from library_of_context.core.values import well_formed
from library_of_context.producers.folders.places import Root, unreadable
from library_of_context.producers.skipped_files import check_ignore_file, kept_by_git, repository_of

_NOT_UTF8 = "Its path is not UTF-8, so it is not known whether git excludes it. Rename it."


@dataclass(frozen=True, slots=True)
class Found:
    name: str
    """The path relative to the root's folder."""
    path: str
    status: os.stat_result


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A file or subfolder of which nothing is known."""

    name: str
    cause: str


def walk(root: Root, own_files: re.Pattern[str]) -> Iterator[Found | Unreadable]:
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
                if isinstance(entry, Found) and stat.S_ISDIR(entry.status.st_mode):
                    waiting.append((f"{entry.name}/", path, has_rules))
                else:
                    yield entry


def cause_of(error: OSError) -> str:
    return f"It cannot be read: {error.strerror}."


def _look_at(name: str, path: str) -> Iterator[Found | Unreadable]:
    """Nothing for a link, or for what has just gone."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return
    except OSError as error:
        yield Unreadable(name, cause_of(error))
        return
    if not stat.S_ISLNK(status.st_mode):
        yield Found(name, path, status)
