"""The namespaces that this process has in memory. One loads on first use, and idle ones make way."""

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
class _Shelf:
    lock: threading.Lock = field(default_factory=fork_safe_lock)
    index: "NamespaceIndex | None" = None


class Indexes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._most_bytes = settings.index_megabytes() * 2**20
        self._lock = fork_safe_lock()
        self._shelves: OrderedDict[int, _Shelf] = OrderedDict()

    @safe_contextmanager
    def using(self, namespaces: Sequence[int]) -> Iterator[tuple[Connection, list["NamespaceIndex"]]]:
        """The indexes, locked, and the snapshot of the file that they now match."""
        with self._lock:
            shelves = {n: self._shelves.setdefault(n, _Shelf()) for n in sorted(namespaces)}
            for namespace in shelves:
                self._shelves.move_to_end(namespace)
        loads = any(shelf.index is None for shelf in shelves.values())
        with fork_delayed(), _locked(list(shelves.values())), self._store.reading() as db:
            yield db, [_caught_up(db, namespace, shelf) for namespace, shelf in shelves.items()]
        if loads:
            self._drop_idle(keep=len(shelves))

    def have_vectors(self, namespaces: Sequence[int]) -> bool:
        """Whether a query is worth embedding. Only a no needs a look at the file."""
        if any(map(self.cursor, namespaces)):
            return True
        with self.using(namespaces) as (_, indexes):
            return any(index.vectors for index in indexes)

    def refresh(self, namespace: int) -> None:
        with self.using([namespace]):
            pass

    def refresh_loaded(self) -> None:
        """Between requests, so that the next one has less to catch up on."""
        with self._lock:
            shelves = list(self._shelves.items())
        for namespace, shelf in shelves:
            with fork_delayed(), shelf.lock, self._store.reading() as db:
                if shelf.index:
                    _caught_up(db, namespace, shelf)
        self._drop_idle(keep=1)

    def cursor(self, namespace: int) -> int | None:
        """The last vector that the namespace's index holds, or ``None`` if it is not in memory."""
        index = (self._shelves.get(namespace) or _Shelf()).index
        return index.last_vector if index else None

    def bytes(self, namespace: int) -> int:
        """The memory that the namespace's index takes, or 0 if it is not in memory."""
        index = (self._shelves.get(namespace) or _Shelf()).index
        return index.bytes if index else 0

    def close(self) -> None:
        with self._lock:
            self._shelves.clear()

    def _drop_idle(self, keep: int) -> None:
        with self._lock:
            sizes = {n: index.bytes if (index := shelf.index) else 0 for n, shelf in self._shelves.items()}
            total = sum(sizes.values())
            for namespace in list(sizes)[:-keep]:
                if total > self._most_bytes:
                    total -= sizes[namespace]
                    del self._shelves[namespace]


@safe_contextmanager
def _locked(shelves: Sequence[_Shelf]) -> Iterator[None]:
    """Takes all the locks in one call and releases them in one, so that Ctrl-C cannot come in between."""
    held: list[bool] = []
    releases = map(methodcaller("release"), compress([shelf.lock for shelf in shelves], held))
    try:
        held.extend(map(methodcaller("acquire"), [shelf.lock for shelf in shelves]))
        yield
    finally:
        list(releases)


def _caught_up(db: Connection, namespace: int, shelf: _Shelf) -> "NamespaceIndex":
    index, shelf.index = shelf.index, None  # If catching up fails halfway, the next use starts afresh.
    if index is None or not index.catch_up(db):
        with whole_import():
            from library_of_context.governor.recall.namespace_index import NamespaceIndex

        index = NamespaceIndex(namespace)
        index.catch_up(db)
    shelf.index = index
    return index
