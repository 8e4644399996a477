"""A log of hooks' faults, since a hook cannot report them itself. It never holds a message's text."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from library_of_context.core import files
from library_of_context.producers import spool

MOST_BYTES = 64_000
"""The size at which the log is rotated. One older file is kept."""
_FILES = ("faults.old", "faults")

Kind: TypeAlias = Literal["flags", "input", "database", "governor", "spool", "deadline", "bug"]


class Fault(NamedTuple):
    at_seconds: float
    kind: Kind
    detail: str


def record(database: Path, kind: Kind, detail: str) -> None:
    """Appends a fault. It never raises, since a hook has nowhere else to report an error."""
    with suppress(OSError):
        older, path = (spool.private_file(database, name) for name in _FILES)
        with open(path, "a", encoding="ascii", opener=files.owner_only) as file:
            file.write(json.dumps(Fault(time.time(), kind, detail)) + "\n")
        if path.stat().st_size > MOST_BYTES:
            path.replace(older)


def since(database: Path, at_seconds: float) -> list[Fault]:
    faults = []
    for name in _FILES:
        with suppress(OSError):
            for line in (spool.hooks_folder(database) / name).read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    if (fault := Fault(*json.loads(line))).at_seconds >= at_seconds:
                        faults.append(fault)
    return faults


def clear(database: Path) -> None:
    for name in _FILES:
        with suppress(FileNotFoundError, NotADirectoryError):
            (spool.hooks_folder(database) / name).unlink()
