"""The files that a folder offers: no dot-names, nothing that ``.gitignore`` excludes, and no links.

A link's target is either out of bounds or reached under its own name, so following none loses nothing.
"""

import os
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from library_of_context.producers.folders.ignoring import excludes, rules_above, rules_in
from library_of_context.producers.folders.places import Root, unreadable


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


def walk(root: Root, skipped: Collection[str]) -> Iterator[Found | Unreadable]:
    """``skipped`` holds absolute paths. Raises if the root itself cannot be read."""
    if root.path != root.folder:
        if str(root.path) not in skipped:
            yield from _look_at(root.path.name, str(root.path))
        return
    waiting = [("", str(root.folder), rules_above(root.folder))]
    while waiting:
        prefix, folder, rules = waiting.pop()
        try:
            names = sorted(os.listdir(folder))
            rules = rules_in(folder) + rules
        except OSError as error:
            if not prefix:
                raise unreadable(Path(error.filename or folder), error) from None
            yield Unreadable(prefix[:-1], cause_of(error))
            continue
        base = os.path.join(folder, "")
        for name in names:
            if name.startswith(".") or (path := base + name) in skipped:
                continue
            for entry in _look_at(prefix + name, path):
                is_folder = isinstance(entry, Found) and stat.S_ISDIR(entry.status.st_mode)
                if excludes(rules, path, is_folder=is_folder):
                    continue
                if is_folder:
                    waiting.append((f"{entry.name}/", path, rules))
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
