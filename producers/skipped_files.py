"""The files that are not read unasked: hidden ones, those that git excludes, and the library's own."""

import errno
import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_ANY_ENDING = r"[-.][^/\\]+"
_OWN_ENDING = r"(?:-(?:wal|shm|journal|lock|shelves|redis|draft|proxy)|\.(?:run|hooks|replaced))\b[^/\\]*"


def own_files(library: Path) -> re.Pattern[str]:
    """Matches the real path of the library's file, and of all that is kept beside it.

    They hold other namespaces' text. Opening the library's file would also drop this process's locks.
    """
    places = (library.resolve(), library.parent.resolve() / library.name)
    names = "|".join(re.escape(str(place)) for place in places)
    # A library that is named "notes" must not hide "notes.md".
    return re.compile(rf"(?:{names})(?:{_ANY_ENDING if library.suffix else _OWN_ENDING})?(?:[/\\]|\Z)")


def repository_of(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def kept_by_git(folder: Path, only: Path | None = None) -> set[str]:
    """The paths in a folder that git does not exclude. With ``only``, just those on the way to that path.

    A folder that its own repository excludes was asked for by name, so the rules above it do not count.
    Raises ``OSError`` if one of those rules cannot be read.
    """
    top = repository_of(folder)
    inherits = top is not None and (top == folder or str(folder) in _walk(top, True, _off_the_way_to(folder)))
    for parent in folder.parents:
        if top and inherits and parent.is_relative_to(top):
            check_ignore_file(parent)
    kept = _walk(folder, inherits, _off_the_way_to(only) if only else None)
    paths, repository = defaultdict(list), functools.cache(lambda parent: repository_of(Path(parent)))
    for path in kept - {str(folder)}:
        paths[repository(os.path.dirname(path))].append(path)
    return kept.difference(
        *(_excluded_by_setting(each, paths[each]) for each in paths if each and (inherits or each != top))
    )


def is_skipped(path: Path, folder: Path) -> bool:
    """Whether a path in the folder is hidden or excluded, or a rule for it cannot be read."""
    inner = path.relative_to(folder)
    try:
        for parent in inner.parents:
            check_ignore_file(folder / parent)
        return any(name.startswith(".") for name in inner.parts) or str(path) not in kept_by_git(folder, path)
    except OSError:
        return True


def check_ignore_file(folder: Path) -> None:
    """Raises ``OSError`` where rignore would misread the rules in silence."""
    if (file := folder / ".gitignore").is_file():
        try:
            lines = file.read_text(encoding="utf-8").splitlines()
        except UnicodeError:
            raise OSError(errno.EILSEQ, "Its .gitignore has to be saved as UTF-8", str(folder)) from None
        if "!" in map(str.rstrip, lines):
            raise OSError(errno.EINVAL, "Its .gitignore has a ! with no pattern after it", str(folder))


def _excluded_by_setting(repository: Path, paths: list[str]) -> list[str]:
    """Asks git where rignore can miss rules: in a worktree, or with a repository's ``core.excludesFile``."""
    import subprocess

    # Otherwise git could run a command that the repository names.
    git = ["git", "-C", str(repository), "-c", "core.fsmonitor=false"]
    run = functools.partial(subprocess.run, capture_output=True, check=False)
    with suppress(FileNotFoundError):
        is_linked = (repository / ".git").is_file()
        if is_linked or run([*git, "config", "--local", "core.excludesFile"], input=b"").stdout:
            given = os.fsencode("\0".join(paths))
            excluded = run([*git, "check-ignore", "--no-index", "--stdin", "-z"], input=given).stdout
            return os.fsdecode(excluded).split("\0")
    return []


def _off_the_way_to(target: Path) -> Callable[[Path], bool]:
    way = {target, *target.parents}
    return lambda path: path not in way


def _walk(folder: Path, in_repository: bool, skips: Callable[[Path], bool] | None) -> set[str]:
    import rignore  # A hook seldom needs it.

    walker = rignore.walk(
        folder,
        ignore_hidden=skips is None,
        read_ignore_files=False,
        read_parents_ignores=in_repository,
        require_git=in_repository,
        should_exclude_entry=skips,
    )
    found: set[str] = set()
    while True:
        # It raises for a bad pattern, an unreadable folder or a name that is not UTF-8, and can go on.
        with suppress(OSError, ValueError):
            found.update(map(str, walker))
            return found
