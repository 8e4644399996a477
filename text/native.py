"""Exiting safely. If Python ends while a daemon thread is in a model's native code, the process aborts."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from library_of_context.core.errors import Unavailable

_inside: set[object] = set()
_changed = threading.Condition()
_exiting = threading.Event()


@contextmanager
def native_call() -> Iterator[None]:
    """Python waits for the block before it exits, so nothing in it may wait for the network."""
    call = object()
    with _changed:
        if _exiting.is_set() and threading.current_thread().daemon:
            raise Unavailable("The program is exiting, so the model was not run.")
        _inside.add(call)
    try:
        yield
    finally:
        with _changed:
            _inside.discard(call)
            _changed.notify_all()


@atexit.register
def _wait_for_calls() -> None:
    with _changed:
        _exiting.set()
        _changed.wait_for(lambda: not _inside)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_changed.acquire, after_in_parent=_changed.release, after_in_child=_changed.release
    )
    os.register_at_fork(after_in_child=_inside.clear)  # The threads that made the calls are not copied.
