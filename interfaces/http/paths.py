"""Paths that a client sends to a governor."""

import os
from pathlib import Path


def absolute(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """The governor works elsewhere. What is no path is sent as it is, for the governor to refuse."""
    if path and isinstance(path, str | os.PathLike):
        return str(Path(os.path.expanduser(path)).absolute())
    return path
