"""The files that a folder offers: no dot-names, nothing that ``.gitignore`` excludes, and no links.

A link's target is either out of bounds or reached under its own name, so following none loses nothing.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pathspec import GitIgnoreSpec

from library_of_context.producers.folders.places import Root, unreadable

Rules: TypeAlias = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each ``.gitignore`` in force with its folder's path, the innermost first."""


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
    waiting = [("", str(root.folder), _rules_above(root.folder))]
    while waiting:
        prefix, folder, rules = waiting.pop()
        try:
            names = sorted(os.listdir(folder))
            rules = _rules_in(folder) + rules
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
                if not (isinstance(entry, Found) and stat.S_ISDIR(entry.status.st_mode)):
                    if not _excluded(path, rules):
                        yield entry
                elif not _excluded(path + os.sep, rules):
                    waiting.append((f"{entry.name}/", path, rules))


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


def _excluded(path: str, rules: Rules) -> bool:
    for base, spec in rules:
        if (verdict := spec.check_file(path.removeprefix(base)).include) is not None:
            return verdict
    return False


def _rules_in(folder: str) -> Rules:
    file = Path(folder, ".gitignore")
    if file.is_symlink() or not file.is_file():
        return ()
    patterns = []
    for line in file.read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError, re.error):  # Like git, pass over a malformed pattern.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return ((os.path.join(folder, ""), GitIgnoreSpec(patterns)),)


def _rules_above(folder: Path) -> Rules:
    """Those of the enclosing repository, unless they exclude the very folder that was asked for."""
    rules: Rules = ()
    with suppress(OSError):
        for place in (folder, *folder.parents):
            if place != folder:
                rules += _rules_in(str(place))
            if (place / ".git").exists():
                return () if _excluded(os.path.join(folder, ""), rules) else rules
    return ()
