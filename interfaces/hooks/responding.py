"""One run of a hook: spool what happened, say what is worth saying, and store what waits.

Each step goes ahead if the one before it failed. A hook always writes to the file itself, so no governor,
running or hung, can lose a capture. Whoever has the library open makes the vectors.
"""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from library_of_context.core.errors import StorageError
from library_of_context.interfaces.hooks import wording
from library_of_context.interfaces.hooks.payloads import Happening
from library_of_context.ops import hook_faults
from library_of_context.producers import captures, spool
from library_of_context.store.connection import Store

PATIENCE_SECONDS = 1.0
STORING_SECONDS = 0.5


def respond(happening: Happening, database: Path, socket: str | None) -> None:
    with _noting_faults(database):
        spooled = happening.capture is None or spool.put(database, happening.capture)
        with _noting_faults(database), closing(Store(database, patience_seconds=PATIENCE_SECONDS)) as store:
            if happening.event == "SessionStart" or not spooled:
                _store_waiting(store)
            if happening.capture and not spooled:
                spooled = spool.put(database, happening.capture)
            # A prompt is stored after its recall, or it would be its own best match.
            if happening.event in ("SessionStart", "UserPromptSubmit") or happening.from_library:
                with _noting_faults(database):
                    _remind(happening, store, socket)
            if happening.event != "SessionStart":
                _store_waiting(store)
        if not spooled:
            hook_faults.record(database, "spool", "The spool was full, and a capture was lost.")


def _store_waiting(store: Store) -> None:
    with _noting_faults(store.path):
        captures.store_waiting(store, STORING_SECONDS)


def _remind(happening: Happening, store: Store, socket: str | None) -> None:
    # Most runs only store a tool's result, and need none of these.
    from library_of_context.interfaces.hooks.reminding import Reminder
    from library_of_context.interfaces.hooks.sessions import Session
    from library_of_context.interfaces.http.addresses import socket_path

    session = Session(store.path, happening.thread)
    reminder = Reminder(store, socket_path(socket, store.path), happening, session)
    if happening.event == "SessionStart":
        session.drop_idle_others()
        if happening.source in ("compact", "clear"):
            session.empty()
        said = reminder.after_compaction() if happening.source == "compact" else reminder.at_start()
    else:
        session.show_records_in(happening.from_library)
        capture = happening.capture
        said = wording.Reminders(reminder.on_prompt(capture.messages[0]["content"]) if capture else [])
    if said.data:
        output = {"hookEventName": happening.event, "additionalContext": wording.fenced(said)}
        line = json.dumps({"hookSpecificOutput": output}, ensure_ascii=False) + "\n"
        with suppress(OSError), open(os.dup(1), "wb") as host:  # It may have stopped listening.
            host.write(line.encode())
    session.save()


@contextmanager
def _noting_faults(database: Path) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        hook_faults.record(database, "database", str(error))
    except OSError as error:
        hook_faults.record(database, "spool", f"A hook could not use {error.filename}: {error.strerror}.")
