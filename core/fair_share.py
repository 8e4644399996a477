"""Lets short calls go before bulk work.

A thread that computes in Python hands the interpreter over only every 5 ms, and a ``prepare`` has to ask for
it back after each of its many queries. Beside an import it would take a hundred times as long. So bulk work
pauses while this process's short calls run. It also writes in smaller batches while there are any, or while
those of another process have had to wait for the write lock.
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
_last_wait = 0.0
"""When a short call of any process last waited for a write lock."""
_own = threading.local()
writers: set[int] = set()
"""The threads that hold a write lock. They never pause, since short calls may be waiting for it."""


@safe_contextmanager
def short_call() -> Iterator[None]:
    """Bulk work in other threads pauses until the block ends, or itself calls ``give_way``."""
    global _last_short_call
    thread = threading.get_ident()
    _last_short_call = {thread: time.time()}
    try:
        _short_calls.add(thread)
        yield
    finally:
        _short_calls.discard(thread)


def is_short_call() -> bool:
    return threading.get_ident() in _short_calls


def note_wait(at: float) -> None:
    global _last_wait
    _last_wait = at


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
    thread, now = threading.get_ident(), time.time()
    times = (_last_wait, *(at for other, at in _last_short_call.items() if other != thread))
    is_busy = any(abs(now - at) < BUSY_SECONDS for at in times)
    return max(1, usual // SMALL_BATCH_DIVISOR) if is_busy else usual


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_short_calls.clear)
