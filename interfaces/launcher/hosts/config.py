"""Reads a host's configuration. Nothing here writes to it."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dotenv

from library_of_context.core.errors import InvalidInput


def read(path: Path, parse: Callable[[str], object]) -> dict[str, Any]:
    """A missing file is empty. A broken one is an error, since it may name the upstream."""
    try:
        return parsed(path.read_text(encoding="utf-8-sig", errors="replace"), parse, str(path))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return {}
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}. Check that file.") from None


def read_dotenv(path: Path) -> dict[str, str]:
    values = read(path, lambda text: dotenv.dotenv_values(stream=io.StringIO(text)))
    return {name: value for name, value in values.items() if value is not None}


def parsed(text: str, parse: Callable[[str], object], source: str) -> dict[str, Any]:
    try:
        return table(parse(text)) if text.strip() else {}
    except Exception:  # Each parser has its own errors, and their messages may quote a key.
        raise InvalidInput(f"{source} cannot be parsed, so the upstream is unknown. Fix it first.") from None


def is_on(variable: str | None) -> bool:
    return (variable or "").lower() in ("1", "true", "yes", "on")


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}
