"""A cache of namespace indexes. Each loads on first use, and the least recently used are evicted."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress, product
from operator import methodcaller
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.errors import LibraryError
from library_of_context.core.interrupts import safe_contextmanager
from library_of_context.core.process_forks import fork_delayed, fork_safe_lock, whole_import
from library_of_context.store import vectors
from library_of_context.store.connection import Connection, Store

if TYPE_CHECKING:
    from library_of_context.governor.recall.namespace_index import NamespaceIndex

READ_AHEAD_FROM_BYTES = 8 * 2**20
MOST_INDEXES, SMALL_INDEX_BYTES = 256, 2**20
"""Past this many indexes, idle small ones are dropped. Such a one loads again in a few milliseconds."""


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=fork_safe_lock)
    index: "NamespaceIndex | None" = None
    bytes: int = 0
    """The index's size when it was last counted."""


class Indexes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._most_bytes = settings.index_megabytes() * 2**20
        self._lock = fork_safe_lock()
        self._slots: OrderedDict[int, _Slot] = OrderedDict()
        self._bytes = 0
        self._last_vector: int | None = None

    @safe_contextmanager
    def using(self, namespaces: Sequence[int]) -> Iterator[tuple[Connection, list["NamespaceIndex"]]]:
        """Locks the indexes and brings them up to date. Yields them with the snapshot that they match."""
        with self._lock:
            slots = {n: self._slots.get(n) or _Slot() for n in sorted(namespaces)}
            self._slots.update(slots)
            for namespace in slots:
                self._slots.move_to_end(namespace)
        with fork_delayed():
            if len(slots) > 1:  # One user's long load must not keep a team's index locked.
                for namespace, slot in slots.items():
                    self._refresh(namespace, slot, load=True)
            with _locked(list(slots.values())), self._store.reading() as db:
                yield db, [_caught_up(db, namespace, slot) for namespace, slot in slots.items()]
        self._drop_idle(slots)

    @safe_contextmanager
    def reading_ahead(self, namespaces: Sequence[int], terms: Collection[str]) -> Iterator[None]:
        """Reads the terms' passage lists on another thread, while the caller embeds its question.

        In a large namespace the two take about equally long, and neither needs the interpreter's lock.
        """

        def read() -> None:
            with suppress(LibraryError), self.using(namespaces) as (db, indexes):  # The search reports it.
                for index, term in product(indexes, terms):
                    index.postings.rows(db, term, index.catalog.passage.values)

        if terms and sum(map(self.bytes, namespaces)) >= READ_AHEAD_FROM_BYTES:
            (reader := threading.Thread(target=read, name="libctx-keywords", daemon=True)).start()
            yield
            reader.join()
        else:
            yield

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
        """Updates the loaded indexes that have new vectors, so that the next request has less to read."""
        with self._store.reading() as db:
            seen, self._last_vector = self._last_vector, vectors.last(db)
            changed = None if seen is None else vectors.namespaces_with_newer(db, seen)
        for namespace in list(self._slots) if changed is None else changed:
            if slot := self._slots.get(namespace):
                with fork_delayed():
                    self._refresh(namespace, slot, load=False)
                self._drop_idle({namespace: slot})

    def cursor(self, namespace: int) -> int | None:
        """The last vector that the namespace's index holds, or ``None`` if it is not in memory."""
        index = (self._slots.get(namespace) or _Slot()).index
        return index.last_vector if index else None

    def bytes(self, namespace: int) -> int:
        """The memory that the namespace's index takes, or 0 if it is not in memory."""
        index = (self._slots.get(namespace) or _Slot()).index
        return index.bytes if index else 0

    def drop(self, namespaces: Iterable[int]) -> None:
        with self._lock:
            for namespace in namespaces:
                self._remove(namespace)

    def close(self) -> None:
        self.drop(list(self._slots))

    def _refresh(self, namespace: int, slot: _Slot, *, load: bool) -> None:
        with slot.lock, self._store.reading() as db:
            if load or slot.index:
                _caught_up(db, namespace, slot)

    def _drop_idle(self, used: Mapping[int, _Slot]) -> None:
        """Counts the indexes that were just used, and drops the least recently used of the others."""
        with self._lock:
            for namespace, slot in used.items():
                if self._slots.get(namespace) is slot and (index := slot.index):
                    self._bytes, slot.bytes = self._bytes + index.bytes - slot.bytes, index.bytes
            while self._bytes > self._most_bytes or len(self._slots) > MOST_INDEXES:
                is_full = self._bytes > self._most_bytes
                idle = (n for n, slot in self._slots.items() if is_full or slot.bytes < SMALL_INDEX_BYTES)
                if (oldest := next((n for n in idle if n not in used), None)) is None:
                    return
                self._remove(oldest)

    def _remove(self, namespace: int) -> None:
        if slot := self._slots.get(namespace):
            self._bytes -= slot.bytes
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
