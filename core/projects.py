"""Which project a folder belongs to, and the namespace that follows from it."""

import hashlib
import os
import re
from pathlib import Path

NAME_CHARACTERS = 64


def root_of(folder: str | os.PathLike[str]) -> Path:
    """The root of the repository that holds the folder, or else the folder itself. It need not exist.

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
