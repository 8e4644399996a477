"""One run of a hook: put the event in the spool, add context for the agent, and store the spool.

Each step runs even if the one before it failed. A hook always writes to the file itself, so no governor,
running or hung, can lose a capture. The next process to open the library makes the vectors.
"""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from library_of_context.core.errors import StorageError
from library_of_context.governor.hooks import HookLibrary
from library_of_context.interfaces.hooks.payloads import HookEvent
from library_of_context.ops import hook_faults
from library_of_context.producers import spool


def respond(event: HookEvent, database: Path, socket: str | None) -> None:
    with _recording_faults(database):
        spooled = event.capture is None or spool.put(database, event.capture)
        with (
            _recording_faults(database),
            closing(HookLibrary(database, event.namespace, event.thread)) as library,
        ):
            if event.name == "SessionStart" or not spooled:
                _store_captures(library)
            if event.capture and not spooled:
                spooled = spool.put(database, event.capture)
            # A prompt is stored after its recall, or it would be its own best match.
            if event.name in ("SessionStart", "UserPromptSubmit") or event.from_library:
                with _recording_faults(database):
                    _remind(event, library, socket)
            if event.name != "SessionStart":
                _store_captures(library)
        if not spooled:
            hook_faults.record(database, "spool", "The spool was full, and a capture was lost.")


def _store_captures(library: HookLibrary) -> None:
    with _recording_faults(library.path):
        library.store_captures()


def _remind(event: HookEvent, library: HookLibrary, socket: str | None) -> None:
    # Most runs only store a tool's result, and need none of these.
    from library_of_context.interfaces.hooks.reminders import AddedContext, Reminder, fenced
    from library_of_context.interfaces.hooks.sessions import Session
    from library_of_context.interfaces.http.addresses import socket_path

    session = Session(library.path, event.thread)
    reminder = Reminder(library, socket_path(socket, library.path), session)
    if event.name == "SessionStart":
        session.delete_idle_sessions()
        if event.source in ("compact", "clear"):
            session.forget_shown()
        added = reminder.after_compaction() if event.source == "compact" else reminder.at_start()
    else:
        session.add_records_in(event.from_library)
        last = event.capture.messages[-1] if event.capture else {}
        added = AddedContext(reminder.on_prompt(last["content"]) if last.get("role") == "user" else [])
    if added.data:
        output = {"hookEventName": event.name, "additionalContext": fenced(added)}
        line = json.dumps({"hookSpecificOutput": output}, ensure_ascii=False) + "\n"
        with suppress(OSError), open(os.dup(1), "wb") as host:  # It may have stopped listening.
            host.write(line.encode())
    session.save()


@contextmanager
def _recording_faults(database: Path) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        hook_faults.record(database, "database", str(error))
    except OSError as error:
        hook_faults.record(database, "spool", f"A hook could not use {error.filename}: {error.strerror}.")
