"""Looking a library over. Each check gives findings, each fault a remedy, and none waits long for a lock."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from library_of_context.core.errors import StorageError
from library_of_context.ops import hook_faults
from library_of_context.producers import spool
from library_of_context.store.connection import Store

PATIENCE_SECONDS = 1.0
RECENT_HOURS = 24

_HOOK_REMEDIES: dict[hook_faults.Kind, str] = {
    "flags": "Run `libctx install` again, which rewrites the hook's command.",
    "input": "Check that only Claude Code or Codex runs `libctx hook`.",
    "database": "See to the library's file. What was captured waits in the spool for the next hook.",
    "governor": "Restart `libctx serve`. Until it answers, hooks recall by keywords.",
    "spool": "Check the free space and the permissions beside the library's file.",
    "deadline": "Check whether the machine or its disk is overloaded.",
    "bug": "Please report it.",
}


@dataclass(frozen=True, slots=True)
class Patient:
    database: Path
    socket: Path


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    ok: bool
    message: str
    remedy: str | None = None


def examine(patient: Patient) -> list[Finding]:
    return [finding for check in CHECKS for finding in check(patient)]


def _database(patient: Patient) -> Iterator[Finding]:
    path = patient.database
    if not path.exists():
        yield Finding("database", True, f"{path} does not exist yet. The first write makes it.")
        return
    try:
        with closing(Store(path, patience_seconds=PATIENCE_SECONDS)) as store:
            with store.writing():
                pass
            sound = store.is_sound()
    except StorageError as error:
        problem, _, remedy = str(error).rpartition(". ")
        yield Finding("database", False, f"{problem}.", remedy)
        return
    if sound:
        yield Finding("database", True, f"{path} is sound, and can be written.")
    else:
        yield Finding("database", False, f"{path} is damaged.", "Restore it from a backup.")


def _hooks(patient: Patient) -> Iterator[Finding]:
    faults = hook_faults.since(patient.database, time.time() - RECENT_HOURS * 3_600)
    for kind, remedy in _HOOK_REMEDIES.items():
        if alike := [fault for fault in faults if fault.kind == kind]:
            last = datetime.fromtimestamp(alike[-1].at_seconds, UTC)
            message = f"{alike[-1].detail} Times: {len(alike):,}, last at {last:%Y-%m-%d %H:%M} UTC."
            yield Finding("hooks", False, message, remedy)
    if not faults:
        yield Finding("hooks", True, f"No fault in the last {RECENT_HOURS} hours.")
    if waiting := spool.waiting(patient.database):
        yield Finding("hooks", True, f"Captures that the next hook will store: {len(waiting):,}.")
    if not patient.socket.exists():
        yield Finding("hooks", True, f"No governor runs at {patient.socket}, so hooks recall by keywords.")


CHECKS: tuple[Callable[[Patient], Iterator[Finding]], ...] = (_database, _hooks)
