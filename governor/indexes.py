"""A cache of namespace indexes. Each loads on first use, and the least recently used are evicted."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import methodcaller
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.interrupts import safe_contextmanager
from library_of_context.core.process_forks import fork_delayed, fork_safe_lock, whole_import
from library_of_context.store.connection import Connection, Store

if TYPE_CHECKING:
    from library_of_context.governor.recall.namespace_index import NamespaceIndex


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=fork_safe_lock)
    index: "NamespaceIndex | None" = None


class Indexes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._most_bytes = settings.index_megabytes() * 2**20
        self._lock = fork_safe_lock()
        self._slots: OrderedDict[int, _Slot] = OrderedDict()

    @safe_contextmanager
    def using(self, namespaces: Sequence[int]) -> Iterator[tuple[Connection, list["NamespaceIndex"]]]:
        """Locks the indexes and brings them up to date. Yields them with the snapshot that they match."""
        with self._lock:
            slots = {n: self._slots.setdefault(n, _Slot()) for n in sorted(namespaces)}
            for namespace in slots:
                self._slots.move_to_end(namespace)
        loads = any(slot.index is None for slot in slots.values())
        with fork_delayed(), _locked(list(slots.values())), self._store.reading() as db:
            yield db, [_caught_up(db, namespace, slot) for namespace, slot in slots.items()]
        if loads:
            self._drop_idle(keep=len(slots))

    def have_vectors(self, namespaces: Sequence[int]) -> bool:
        """Whether any of the namespaces has vectors. If none has, the query need not be embedded."""
        if any(map(self.cursor, namespaces)):
            return True
        with self.using(namespaces) as (_, indexes):
            return any(index.vectors for index in indexes)

    def refresh(self, namespace: int) -> None:
        with self.using([namespace]):
            pass

    def refresh_loaded(self) -> None:
        """Updates the loaded indexes between requests, so that the next request has less to read."""
        with self._lock:
            slots = list(self._slots.items())
        for namespace, slot in slots:
            with fork_delayed(), slot.lock, self._store.reading() as db:
                if slot.index:
                    _caught_up(db, namespace, slot)
        self._drop_idle(keep=1)

    def cursor(self, namespace: int) -> int | None:
        """The last vector that the namespace's index holds, or ``None`` if it is not in memory."""
        index = (self._slots.get(namespace) or _Slot()).index
        return index.last_vector if index else None

    def bytes(self, namespace: int) -> int:
        """The memory that the namespace's index takes, or 0 if it is not in memory."""
        index = (self._slots.get(namespace) or _Slot()).index
        return index.bytes if index else 0

    def close(self) -> None:
        with self._lock:
            self._slots.clear()

    def _drop_idle(self, keep: int) -> None:
        with self._lock:
            sizes = {n: index.bytes if (index := slot.index) else 0 for n, slot in self._slots.items()}
            total = sum(sizes.values())
            for namespace in list(sizes)[:-keep]:
                if total > self._most_bytes:
                    total -= sizes[namespace]
                    del self._slots[namespace]


@safe_contextmanager
def _locked(slots: Sequence[_Slot]) -> Iterator[None]:
    """Takes all the locks in one call and releases them in one, so that Ctrl-C cannot come in between."""
    held: list[bool] = []
    releases = map(methodcaller("release"), compress([slot.lock for slot in slots], held))
    try:
        held.extend(map(methodcaller("acquire"), [slot.lock for slot in slots]))
        yield
    finally:
        list(releases)


def _caught_up(db: Connection, namespace: int, slot: _Slot) -> "NamespaceIndex":
    index, slot.index = slot.index, None  # If catching up fails halfway, the next use starts afresh.
    if index is None or not index.catch_up(db):
        with whole_import():
            from library_of_context.governor.recall.namespace_index import NamespaceIndex

        index = NamespaceIndex(namespace)
        index.catch_up(db)
    slot.index = index
    return index
