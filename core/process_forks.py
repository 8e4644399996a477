"""Keeps an open library usable on both sides of ``os.fork``.

A child gets all of its parent's memory, but only the thread that forked. What another thread was doing in
SQLite, in a model or in an import would stay half done, with its locks held. So a fork first waits for such
work to end, and the child then resets what belonged to the other threads.
"""

import functools
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from library_of_context.core.interrupts import ctrl_c_deferred, safe_contextmanager

WAIT_SECONDS = 30.0
"""The longest that a fork waits for other threads."""
YIELD_SECONDS = 0.5
"""The longest that new work waits for a fork, since the work that the fork waits for may depend on it."""
POLL_SECONDS = 0.001

_Owner = TypeVar("_Owner")

_process = os.getpid()
_gates: dict[int, threading.RLock] = {}
"""A lock for each process id. It is held during the fork itself, so that no work starts."""
_work: dict[object, tuple[int, float]] = {}
"""The thread of each block that is under way, and how long a fork waits for it."""
_forking: set[int] = set()
_resets: "weakref.WeakKeyDictionary[Any, Callable[[Any], object]]" = weakref.WeakKeyDictionary()


@safe_contextmanager
def fork_delayed(seconds: float | None = None) -> Iterator[None]:
    """A fork in another thread waits for the block to end, but no longer than ``seconds``."""
    block, thread = object(), threading.get_ident()
    if _process != os.getpid():  # A server written in C, such as uWSGI, can fork without telling Python.
        _after_fork_in_child()
    if _forking and all(thread != other for other, _ in _work.copy().values()):
        deadline = time.monotonic() + YIELD_SECONDS
        while _forking and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
    try:
        with _gate():
            _work[block] = thread, WAIT_SECONDS if seconds is None else seconds
        yield
    finally:
        _work.pop(block, None)


@safe_contextmanager
def whole_import() -> Iterator[None]:
    """Wraps the late import of a large package, which would stay broken if it were interrupted."""
    with fork_delayed(), ctrl_c_deferred():
        yield


def reset_in_child(owner: _Owner, reset: Callable[[_Owner], object]) -> None:
    """Call ``reset(owner)`` in each forked child, for as long as the owner exists."""
    _resets[owner] = reset


def fork_safe_lock() -> threading.Lock:
    """A lock that is free in a forked child, whichever thread held it in the parent."""
    lock = threading.Lock()
    reset_in_child(lock, _free)
    return lock


class BackgroundThread:
    """Runs a function in at most one daemon thread at a time. A forked child can start its own."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._running = fork_safe_lock()

    def start(self, function: Callable[[], object]) -> None:
        """Does nothing while the thread runs."""
        if not self._running.locked():
            with suppress(RuntimeError):  # Python is exiting, or has no thread to spare until the next call.
                threading.Thread(target=self._run, args=[function], name=self._name, daemon=True).start()

    def join(self, seconds: float) -> None:
        if self._running.acquire(timeout=seconds):
            self._running.release()

    def _run(self, function: Callable[[], object]) -> None:
        if self._running.acquire(blocking=False):
            try:
                function()
            finally:
                self._running.release()


@functools.cache
def order_fork_hooks() -> None:
    """Call before a model can load in the background.

    Loading imports modules that have their own fork hooks, which take locks that loading needs. So our hook
    must run first, and hooks run in reverse order of registration. Importing the modules now also keeps them
    from registering a hook in the middle of a fork.
    """
    with whole_import(), suppress(ImportError):
        import concurrent.futures.thread  # noqa: F401
        import logging  # noqa: F401

        import filelock  # noqa: F401
    _register_wait()


def _register_wait() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent)


def _gate() -> threading.RLock:
    return _gates.setdefault(os.getpid(), threading.RLock())


def _free(lock: threading.Lock) -> None:
    lock.acquire(blocking=False)
    lock.release()


def _importing_threads() -> Iterator[int]:
    """Threads in which this package is importing a module. A child would wait for that import for ever."""
    for thread, innermost in sys._current_frames().items():
        frame = innermost
        while caller := frame.f_back:
            is_ours = caller.f_globals.get("__name__", "").startswith("library_of_context.")
            if is_ours and frame.f_code.co_filename == "<frozen importlib._bootstrap>":
                yield thread
            frame = caller


def _before_fork() -> None:
    thread, started = threading.get_ident(), time.monotonic()
    _forking.add(thread)
    while True:
        _gate().acquire()
        waited = time.monotonic() - started
        work = [*_work.copy().values(), *((other, WAIT_SECONDS) for other in _importing_threads())]
        if all(other == thread or waited > seconds for other, seconds in work):
            return
        _gate().release()
        time.sleep(POLL_SECONDS)


def _after_fork_in_parent() -> None:
    _forking.discard(threading.get_ident())
    with suppress(RuntimeError):  # Ctrl-C ended the wait.
        _gate().release()


def _after_fork_in_child() -> None:
    global _process
    with _gate():
        if _process != os.getpid():
            _forking.clear()
            _work.clear()
            _gates.pop(_process, None)
            for owner, reset in list(_resets.items()):
                reset(owner)
            _process = os.getpid()


_register_wait()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
