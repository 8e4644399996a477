"""Where a setting comes from: the caller, else the environment, else the default."""

import os
from pathlib import Path

from library_of_context.core.errors import InvalidInput

PREFIX = "LIBRARY_OF_CONTEXT_"
DEFAULT_NAMESPACE = "default"


def from_environment(name: str) -> str | None:
    return os.environ.get(PREFIX + name) or None


def database_path(given: str | os.PathLike[str] | None = None) -> Path:
    if chosen := given or from_environment("DB"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("library-of-context", appauthor=False) / "library.sqlite"


def namespace(given: str | None = None) -> str:
    return given if given is not None else from_environment("NAMESPACE") or DEFAULT_NAMESPACE


def index_megabytes() -> int:
    """Memory for search indexes, past which those of idle namespaces are dropped."""
    given = from_environment("INDEX_MEGABYTES") or "2048"
    if not given.isdecimal():
        raise InvalidInput(f"{PREFIX}INDEX_MEGABYTES is {given!r}; set it to a whole number.")
    return int(given)


def redis_url(given: str | None = None) -> str:
    """The empty string means embedded mode."""
    return given if given is not None else from_environment("REDIS_URL") or ""
