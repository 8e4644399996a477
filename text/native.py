"""Calls into a model's native code. Neither an exit nor a fork may happen in the middle of one.

If Python ends while a daemon thread is in such a call, the process aborts.
"""

import atexit
import os
import threading
import time
from collections.abc import Iterator

from library_of_context.core.errors import Unavailable
from library_of_context.core.interrupts import safe_contextmanager
from library_of_context.core.process_forks import POLL_SECONDS, fork_delayed

_calls: set[object] = set()
_exiting = threading.Event()


@safe_contextmanager
def native_call() -> Iterator[None]:
    """Python waits for the block before it exits, so nothing in it may wait for the network."""
    call = object()
    with fork_delayed():
        try:
            _calls.add(call)
            if _exiting.is_set() and threading.current_thread().daemon:
                raise Unavailable("The program is exiting, so the model was not run.")
            yield
        finally:
            _calls.discard(call)


@atexit.register
def _wait_for_calls() -> None:
    _exiting.set()
    while _calls:
        time.sleep(POLL_SECONDS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_calls.clear)  # The threads that made the calls are not copied.
