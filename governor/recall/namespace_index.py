"""One namespace in memory. All of it is rebuilt from SQLite, and follows what any process commits."""

import itertools

import numpy as np

from library_of_context.governor.recall.arrays import Array, best, places
from library_of_context.governor.recall.catalog import ROW_BYTES, Catalog
from library_of_context.governor.recall.flat_index import QUANTISED_FROM_ROWS, FlatIndex
from library_of_context.governor.recall.postings import Postings
from library_of_context.store import passages
from library_of_context.store.connection import Connection

MOST_PASSAGES_NOTED = 200
"""After more new passages than this, it is quicker to read postings again than to bring them up to date."""
RESCORED = 64
_CHUNK_VECTORS = 512


class NamespaceIndex:
    def __init__(self, namespace: int) -> None:
        self.namespace = namespace
        self.catalog = Catalog()
        self.postings = Postings(namespace)
        self.vectors: FlatIndex | None = None
        self.last_vector = 0
        self._revision = self.generation = -1

    @property
    def bytes(self) -> int:
        return (
            len(self.catalog) * ROW_BYTES + self.postings.bytes + (self.vectors.bytes if self.vectors else 0)
        )

    def catch_up(self, db: Connection) -> bool:
        """``False`` if something was erased. Memory must not keep it, so the caller starts a new index."""
        revision, generation, last_passage, last_vector = passages.news(db, self.namespace)
        catalog, threads_seen = self.catalog, self.catalog.threads_seen
        if revision != self._revision and len(catalog):
            states = passages.states_since(db, self.namespace, self._revision)
            if "erased" in states.values():
                return False
            catalog.set_states(states)
            catalog.shared_threads, threads_seen = set(), 0
        if last_passage > catalog.last_passage:
            self._read_passages(db)
        if catalog.threads_seen > threads_seen:
            shared = passages.shared_threads(db, self.namespace, threads_seen, catalog.threads_seen)
            catalog.shared_threads.update(shared)
        if generation != self.generation:  # Reindexing rebuilds the keywords too.
            self.postings = Postings(self.namespace)
        quantised = len(catalog) >= QUANTISED_FROM_ROWS
        if generation != self.generation or (self.vectors and self.vectors.quantised != quantised):
            self.vectors, self.last_vector = None, 0
        if last_vector > self.last_vector:
            self._read_vectors(db, quantised)
        if self.vectors:
            self.vectors.cover(len(catalog))
        self._revision, self.generation, self.last_vector = revision, generation, last_vector
        return True

    def vectors_of(self, db: Connection, rows: Array, query: Array | None) -> tuple[Array, Array]:
        """The vectors of ascending rows, with zeros where there is none yet, and which have one.

        Those nearest the query are exact, even from a quantised index.
        """
        if query is None or not self.vectors:
            shape = len(rows), 0 if query is None else len(query)
            return np.zeros(shape, np.float32), np.zeros(len(rows), np.bool_)
        vectors, held = self.vectors.vectors(rows)
        if self.vectors.quantised:
            ids = self.catalog.passage.values[rows]
            if exact := passages.vectors_of(db, ids[best(vectors @ query, RESCORED)].tolist()):
                data = np.frombuffer(b"".join(exact.values()), "<f4").reshape(len(exact), -1)
                vectors[places(ids, np.array(list(exact)))] = data
        return vectors, held

    def _read_passages(self, db: Connection) -> None:
        known, last = len(self.catalog), self.catalog.last_passage
        self.catalog.extend(passages.facts_after(db, self.namespace, last))
        if len(self.catalog) - known > MOST_PASSAGES_NOTED:
            self.postings = Postings(self.namespace)
        elif self.postings:
            self.postings.note(known, passages.terms_after(db, self.namespace, last))

    def _read_vectors(self, db: Connection, quantised: bool) -> None:
        stored = passages.vectors_after(db, self.namespace, self.last_vector)
        while chunk := list(itertools.islice(stored, _CHUNK_VECTORS)):
            ids, data = zip(*chunk, strict=True)
            vectors = np.frombuffer(b"".join(data), "<f4").reshape(len(chunk), -1)
            if self.vectors is None:
                self.vectors = FlatIndex(vectors.shape[1], quantised=quantised)
            self.vectors.add(np.searchsorted(self.catalog.passage.values, ids), vectors)
