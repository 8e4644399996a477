"""``.gitignore`` files, read as git reads them.

To git, a pattern judges one entry as the walk reaches it. To pathspec, a pattern that matches a folder also
matches all below it, which goes wrong after ``!*/``. So patterns and paths both end in a mark that no name
can hold, and a pattern can then match only a path's last name.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from pathspec import GitIgnoreSpec

Rules: TypeAlias = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each ``.gitignore`` in force with its folder's path, the innermost first."""

_FOLDER, _FILE, _EITHER = "\0d", "\0f", "\0?"
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")


def excludes(rules: Rules, path: str, *, is_folder: bool) -> bool:
    marked = path + (_FOLDER if is_folder else _FILE)
    for base, spec in rules:
        if (verdict := spec.check_file(marked.removeprefix(base)).include) is not None:
            return verdict
    return False


def rules_in(folder: str) -> Rules:
    file = Path(folder, ".gitignore")
    if file.is_symlink() or not file.is_file():
        return ()
    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError, re.error):  # Like git, pass over a malformed pattern.
            patterns += GitIgnoreSpec.from_lines([_marked(line)] if line else []).patterns
    return ((os.path.join(folder, ""), GitIgnoreSpec(patterns)),)


def rules_above(folder: Path) -> Rules:
    """Those of the enclosing repository, unless they exclude the very folder that was asked for."""
    rules: Rules = ()
    with suppress(OSError):
        for place in (folder, *folder.parents):
            if place != folder:
                rules += rules_in(str(place))
            if (place / ".git").exists():
                return () if excludes(rules, str(folder), is_folder=True) else rules
    return ()


def _marked(line: str) -> str:
    pattern = _TRAILING_SPACES.sub("", line)
    body = pattern.removesuffix("/")
    return body + ("/*" if body.endswith("/**") else "") + (_EITHER if body == pattern else _FOLDER)
