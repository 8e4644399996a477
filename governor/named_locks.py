"""Locks for the threads of one process, by name. A lock exists while someone holds it or waits for it."""

import os
import threading
from collections.abc import Hashable
from weakref import WeakValueDictionary


class _Locks:
    def __init__(self) -> None:
        self.reset()
        # A child inherits locks that are held, and none of the threads that would release them.
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def get(self, name: Hashable) -> threading.Lock:
        with self._guard:
            return self._locks.setdefault(name, threading.Lock())


lock_for = _Locks().get
