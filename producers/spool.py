"""The spool: where a hook saves a capture before it opens the library, so that a lock loses nothing.

Each capture is one file that only its owner can read. It is deleted once the library has stored it.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from library_of_context.core import files
from library_of_context.core.values import Message

MOST_FILES = 2_000
MOST_BYTES = 64 * 2**20
ABANDONED_SECONDS = 60


class Capture(NamedTuple):
    """A prompt, a reply, or a tool's call and result, as Chat Completions messages."""

    namespace: str
    folder: str
    thread: str
    kind: Literal["prompt", "reply", "tool"]
    host_id: str | None
    """The host's name for the call or the turn, if it gave one."""
    at_micros: int
    messages: list[Message]


def hooks_folder(database: Path) -> Path:
    """The folder for everything that hooks keep outside the library's file."""
    return Path(f"{os.path.realpath(database)}.hooks")


def private_file(database: Path, *parts: str) -> Path:
    """A path in that folder. The folders on the way are made, for the owner alone."""
    path = hooks_folder(database)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for part in parts:
        path.mkdir(mode=0o700, exist_ok=True)
        path /= part
    return path


def put(database: Path, capture: Capture) -> bool:
    """Saves a capture. Returns ``False`` if the spool is full."""
    data = json.dumps(capture._asdict()).encode()
    held = waiting(database)
    if len(held) >= MOST_FILES or len(data) + sum(map(files.size, held)) > MOST_BYTES:
        return False
    draft = private_file(database, "spool", f"{capture.at_micros:020}-{os.getpid()}.draft")
    with files.atomic_write(draft.with_suffix(".json"), draft=draft) as file:
        file.write(data)
    return True


def waiting(database: Path) -> list[Path]:
    """The oldest first."""
    return _listed(database, ".json")


def unfinished(database: Path) -> list[Path]:
    """The files that hooks are still writing, or were writing when they were killed."""
    return _listed(database, ".draft")


def read(path: Path) -> Capture | None:
    """``None`` if it is gone, or a power cut left only part of it."""
    try:
        return Capture(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def drop_abandoned(database: Path) -> None:
    """Deletes the unfinished files of hooks that were killed."""
    for draft in unfinished(database):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                draft.unlink()


def _listed(database: Path, suffix: str) -> list[Path]:
    folder = hooks_folder(database) / "spool"
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(suffix)]
    except (FileNotFoundError, NotADirectoryError):
        return []
