"""Lets short calls go before bulk work in the same process.

A thread that computes in Python hands the interpreter over only every 5 ms, and a ``prepare`` has to ask for
it back after each of its many queries. Beside an import it would take a hundred times as long. So bulk work
pauses while short calls run, and writes in smaller batches while there are any.
"""

import os
import threading
import time
from collections.abc import Iterator

from library_of_context.core.interrupts import safe_contextmanager

LONGEST_PAUSE_SECONDS = 0.1
TURN_SECONDS = 0.025
"""How long bulk work runs after the longest pause, so that a busy process cannot starve it."""
POLL_SECONDS = 0.002
BUSY_SECONDS = 5.0
"""For this long after a short call, more are expected."""
SMALL_BATCH_DIVISOR = 16

_short_calls: set[int] = set()
_last_short_call: dict[int, float] = {}
"""The thread that last began one, and when."""
_own = threading.local()
writers: set[int] = set()
"""The threads that hold a write lock. They never pause, since short calls may be waiting for it."""


@safe_contextmanager
def short_call() -> Iterator[None]:
    """Bulk work in other threads pauses until the block ends, or itself calls ``give_way``."""
    global _last_short_call
    thread = threading.get_ident()
    _last_short_call = {thread: time.monotonic()}
    try:
        _short_calls.add(thread)
        yield
    finally:
        _short_calls.discard(thread)


def give_way() -> None:
    """Bulk work calls this between small pieces."""
    thread = threading.get_ident()
    _short_calls.discard(thread)
    if not _short_calls or thread in writers or (now := time.monotonic()) < getattr(_own, "runs_until", 0):
        return
    while _short_calls:
        if time.monotonic() > now + LONGEST_PAUSE_SECONDS:
            _own.runs_until = time.monotonic() + TURN_SECONDS
            return
        time.sleep(POLL_SECONDS)


def batch_size(usual: int) -> int:
    """How much bulk work should put in one transaction now."""
    thread, recent = threading.get_ident(), time.monotonic() - BUSY_SECONDS
    is_busy = any(other != thread and at > recent for other, at in _last_short_call.items())
    return max(1, usual // SMALL_BATCH_DIVISOR) if is_busy else usual


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_short_calls.clear)
