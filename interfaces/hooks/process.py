"""``libctx hook`` as a process. Whatever happens it exits with 0, by its deadline, and records the fault."""

import gc
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from library_of_context.core import settings
from library_of_context.interfaces.hooks import payloads
from library_of_context.ops import hook_faults

DEADLINE_SECONDS = 5
_FLAGS = ("--host", "--db", "--socket")


def run(words: Sequence[str]) -> int:
    gc.disable()  # The process is about to end, so collecting would only slow it.
    flags, understood = _flags(words)
    try:
        database = settings.database_path(flags.get("--db"))
    except RuntimeError:  # There is no such home folder, and so nowhere to record that.
        return 0
    try:
        if understood:
            with _deadline(database):
                _serve(database, flags)
        else:
            hook_faults.record(database, "flags", f"A hook was given flags other than {', '.join(_FLAGS)}.")
    except payloads.BadPayload as error:
        hook_faults.record(database, "input", str(error))
    except (Exception, KeyboardInterrupt) as error:
        hook_faults.record(database, "bug", f"A hook failed with {type(error).__name__} at {_place(error)}.")
    gc.freeze()
    return 0


def _serve(database: Path, flags: dict[str, str]) -> None:
    event = payloads.parse_event(payloads.receive(), flags.get("--host", payloads.HOSTS[0]))
    if event:
        from library_of_context.interfaces.hooks import handler

        handler.respond(event, database, flags.get("--socket"))


def _flags(words: Sequence[str]) -> tuple[dict[str, str], bool]:
    """The flags, and whether all were valid. ``--db`` is read even after a mistake, to record the fault."""
    flags: dict[str, str] = {}
    understood, rest = True, iter(words)
    for word in rest:
        name, joined, value = word.partition("=")
        if name in _FLAGS and (value := value if joined else next(rest, "")):
            flags[name] = value
        else:
            understood = False
    return flags, understood and flags.get("--host") in (None, *payloads.HOSTS)


@contextmanager
def _deadline(database: Path) -> Iterator[None]:
    signal.signal(signal.SIGALRM, lambda *_: _give_up(database))
    signal.alarm(DEADLINE_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


def _give_up(database: Path) -> None:
    """An open transaction is undone, and its captures are still in the spool."""
    hook_faults.record(database, "deadline", f"A hook was stopped after {DEADLINE_SECONDS} s.")
    os._exit(0)


def _place(error: BaseException) -> str:
    """Where the error was raised. Its message is not recorded, because it may quote the conversation."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{Path(frame.filename).name}:{frame.lineno}"
