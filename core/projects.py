"""Which project a folder belongs to, and the namespace that follows from it."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

NAME_CHARACTERS = 64


def root_of(folder: str | os.PathLike[str]) -> Path:
    """The project's folder. For a git worktree, that is the repository which it was made from."""
    checkout = checkout_of(folder)
    with suppress(OSError, ValueError):
        entry = _linked(checkout / ".git", "gitdir:")
        # Only a repository's own record makes a worktree, or a download could claim any project's memory.
        if _linked(entry / "gitdir") == checkout / ".git":
            common = _linked(entry / "commondir")
            if entry.parent.parent == common:
                return common.parent if common.name in (".git", ".bare") else common
    return checkout


def checkout_of(folder: str | os.PathLike[str]) -> Path:
    """The top of the git checkout that holds the folder, or else the folder itself. It need not exist.

    A repository at the home folder holds dotfiles, and does not make one project of everything under it.
    """
    start = Path(os.path.realpath(folder))
    home = Path(os.path.realpath(os.path.expanduser("~")))
    for candidate in (start, *start.parents):
        if candidate != home and os.path.exists(candidate / ".git"):
            return candidate
    return start


def namespace_of(root: Path) -> str:
    """The folder's name with a hash of its path, so that folders with the same name differ."""
    name = re.sub(r"[^\w.]+", "-", root.name).strip("-.")[:NAME_CHARACTERS] or "project"
    return f"{name}-{hashlib.blake2b(os.fsencode(root), digest_size=4).hexdigest()}"


def _linked(file: Path, prefix: str = "") -> Path:
    """The path that one of git's small files holds. It may be relative to the file."""
    if not file.is_file():
        raise FileNotFoundError(file)
    return Path(os.path.realpath(file.parent / os.fsdecode(file.read_bytes()).removeprefix(prefix).strip()))
