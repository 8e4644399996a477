"""The in-memory index of one namespace: facts about its passages, their keywords and their vectors.

It is built from SQLite, and catches up with what any process has committed.
"""

import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from library_of_context.core.records import KINDS, UNLISTED, Kind
from library_of_context.governor.recall.arrays import NONE, Array, Column, best, places
from library_of_context.governor.recall.flat_index import QUANTISED_FROM_ROWS, FlatIndex
from library_of_context.store import keywords, passages
from library_of_context.store.connection import Connection
from library_of_context.text.terms import ordered_terms, root

SESSION_GAP_MICROS = 30 * 60 * 1_000_000
ROW_BYTES = 68
ALL_ROWS = slice(None)
MOST_BYTES = 64 * 2**20
MOST_PASSAGES_NOTED = 200
"""After more new passages than this, it is quicker to read postings again than to bring them up to date."""
RESCORED = 64

_BYTES_PER_TERM = 250
_CHUNK_ROWS, _CHUNK_VECTORS = 50_000, 512
_KIND_CODES = {kind: code for code, kind in enumerate(KINDS)}

Stored: TypeAlias = bytes
"""A vector as SQLite holds it."""


class Catalog:
    def __init__(self) -> None:
        self.passage, self.record, self.at = Column(np.int64), Column(np.int64), Column(np.int64)
        self.size, self.position = Column(np.int32), Column(np.int32)
        self.thread = Column(np.intp)
        """It is used as an index, and numpy would convert any other type each time."""
        self.current, self.by_user, self.traits = Column(np.bool_), Column(np.bool_), Column(np.int8)
        self.kind = Column(np.int8)
        """An index into ``KINDS``."""
        self.author = Column(np.int32)
        """A value of ``authors``."""
        self.siblings = Column(np.int32)
        """How many passages the record has."""
        self.before, self.after = Column(np.int32), Column(np.int32)
        """The neighbouring rows in the same session."""
        self.session = Column(np.int32)
        """The first row of this row's session: a run of turns with no long pause, or one other record."""
        self.place = Column(np.int32)
        """The row's position in its session, from 0."""
        self.session_size = Column(np.int32)
        """The number of rows in a session, stored in its first row."""
        self.authors: dict[str | None, int] = {None: 0}
        self.shared_threads: set[int] = set()
        self.threads_seen = 0
        self._called: defaultdict[str, list[int]] = defaultdict(list)
        self._last_row_of_thread: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.passage.values)

    @property
    def last_passage(self) -> int:
        return int(self.passage.values[-1]) if len(self) else 0

    def extend(self, facts: Iterator[tuple[Any, ...]]) -> None:
        """``facts`` are the rows of ``store.passages.facts_after``."""
        first = len(self)
        numeric: tuple[Column, ...] = (
            self.passage,
            self.record,
            self.size,
            self.thread,
            self.position,
            self.at,
        )
        numeric += (self.current, self.by_user, self.traits)
        while chunk := list(itertools.islice(facts, _CHUNK_ROWS)):
            *numbers, authors, kinds = zip(*chunk, strict=True)
            for column, values in zip(numeric, numbers, strict=True):
                column.extend(np.array(values, np.int64))
            self.kind.extend(np.fromiter(map(_KIND_CODES.__getitem__, kinds), np.int8, len(kinds)))
            for author in dict.fromkeys(authors):
                if author not in self.authors:
                    self.authors[author] = code = len(self.authors)
                    for first_name in ordered_terms(author)[:1]:
                        self._called[first_name].append(code)
            self.author.extend(np.fromiter(map(self.authors.__getitem__, authors), np.int32, len(authors)))
        if len(self) > first:
            records = self.record.values[first:]
            self.siblings.extend(
                np.searchsorted(records, records, "right") - np.searchsorted(records, records)
            )
            self._link(first)

    def speakers_called(self, term: str) -> list[int]:
        return self._called.get(term, [])

    def set_states(self, states: Mapping[int, tuple[str, int, int | None]]) -> None:
        for record, (state, at, position) in states.items():
            start, end = np.searchsorted(self.record.values, (record, record + 1))
            self.current.values[start:end] = state == "current"
            self.at.values[start:end] = at
            if position is not None:
                self.position.values[start:end] = position

    def has_file_among(self, records: Iterable[int]) -> bool:
        rows = places(self.record.values, np.fromiter(records, np.int64))
        return bool((self.kind.values[rows[rows != NONE]] == _KIND_CODES["file"]).any())

    def visible(self, lineage: Sequence[tuple[int, int]], rows: Array | slice = ALL_ROWS) -> Array:
        """The same rule as ``store.scope.VISIBLE``, for current records."""
        # Zeros cost nothing until they are read, however many threads other namespaces have.
        hidden_from = np.zeros(self.threads_seen + 1, np.uint32)
        hidden_from[[0, *self.shared_threads]] = np.iinfo(np.uint32).max
        for own, position in lineage:
            if own <= self.threads_seen:
                hidden_from[own] = max(0, position + 1)
        positions, threads = self.position.values[rows].view(np.uint32), self.thread.values[rows]
        visible: Array = (positions < hidden_from.take(threads, mode="clip")) & self.current.values[rows]
        return visible

    def of_kinds(self, kinds: Sequence[Kind]) -> Array:
        matching = np.zeros(len(self), np.bool_)
        for kind in kinds or UNLISTED:
            matching |= self.kind.values == _KIND_CODES[kind]
        return matching if kinds else ~matching

    def _link(self, first: int) -> None:
        """Give each new row its neighbours and session. Threads interleave, so rows are sorted by thread."""
        threads = self.thread.values[first:]
        self.threads_seen = max(self.threads_seen, int(threads.max()))
        streams = np.where(threads > 0, threads, -self.record.values[first:])
        order = np.argsort(streams, kind="stable")
        rows, streams = order + first, streams[order]
        opens = np.concatenate(([True], streams[1:] != streams[:-1]))
        closes = np.concatenate((opens[1:], [True]))

        before = np.concatenate(([NONE], rows[:-1]))
        before[opens] = [self._last_row_of_thread.get(stream, NONE) for stream in streams[opens].tolist()]
        closes &= streams > 0
        self._last_row_of_thread.update(zip(streams[closes].tolist(), rows[closes].tolist(), strict=True))
        at = self.at.values
        before[np.abs(at[rows] - at[before]) > SESSION_GAP_MICROS] = NONE

        for column in (self.before, self.after, self.session, self.place, self.session_size):
            column.extend(np.full(len(rows), NONE))
        linked = before != NONE
        self.before.values[rows] = before
        self.after.values[before[linked]] = rows[linked]
        sessions = np.where(linked, self.session.values[before], rows)
        run_starts = np.maximum.accumulate(np.where(opens | ~linked, np.arange(len(rows)), 0))
        places = (
            np.where(linked, self.place.values[before] + 1, 0)[run_starts] + np.arange(len(rows)) - run_starts
        )
        self.session.values[rows], self.place.values[rows] = sessions[run_starts], places
        np.maximum.at(self.session_size.values, sessions[run_starts], (places + 1).astype(np.int32))


class Postings:
    def __init__(self, namespace: int) -> None:
        self._namespace = namespace
        self._rows: OrderedDict[str, Array] = OrderedDict()
        self._later: dict[str, list[int]] = {}
        self.bytes = 0

    def __bool__(self) -> bool:
        return bool(self._rows)

    def rows(self, db: Connection, term: str, passages: Array) -> Array:
        """``passages`` is the catalog's column, as of the same snapshot as ``db``."""
        rows = self._rows.pop(term, None)
        if rows is None:
            ids = np.fromstring(keywords.postings(db, self._namespace, term), np.int64, sep=",")
            rows = _rows_of(ids, passages).astype(np.int32)
            self.bytes += rows.nbytes + _BYTES_PER_TERM
        elif later := self._later.pop(term, None):
            rows = np.concatenate((rows, np.array(later, np.int32)))
        self._rows[term] = rows
        while self.bytes > MOST_BYTES and len(self._rows) > 1:
            oldest, dropped = self._rows.popitem(last=False)
            self.bytes -= dropped.nbytes + 4 * len(self._later.pop(oldest, ())) + _BYTES_PER_TERM
        return rows

    def rare_rows(self, db: Connection, term: str, passages: Array, most: int) -> Array | None:
        """Like ``rows``, but ``None`` if more than ``most`` have the term. It reads no long list."""
        if term in self._rows or len(passages) < QUANTISED_FROM_ROWS:
            rows = self.rows(db, term, passages)
        else:
            rows = places(passages, np.array(keywords.some(db, self._namespace, term, most + 1), np.int64))
        return rows[rows != NONE] if len(rows) <= most else None

    def note(self, first_row: int, terms_of_rows: Sequence[set[str]]) -> None:
        for row, terms in enumerate(terms_of_rows, first_row):
            for term in terms.union(filter(None, map(root, terms))):
                if term in self._rows:
                    self._later.setdefault(term, []).append(row)
                    self.bytes += 4


def _rows_of(ids: Array, passages: Array) -> Array:
    """The rows that have these passage ids. If the namespace's ids have no gaps, that needs no search."""
    if len(passages) and passages[-1] - passages[0] == len(passages) - 1:
        rows: Array = ids[(ids >= passages[0]) & (ids <= passages[-1])] - passages[0]
    else:
        rows = places(passages, ids)
        rows = rows[rows != NONE]
    return rows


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
        """Reads what is new.

        Returns ``False`` after an erasure, and the caller must then build a new index.
        """
        revision, generation, last_passage, last_vector = passages.news(db, self.namespace)
        catalog, threads_seen = self.catalog, self.catalog.threads_seen
        if revision != self._revision and len(catalog):
            states = passages.states_since(db, self.namespace, self._revision)
            if any(state == "erased" for state, *_ in states.values()):
                return False
            catalog.set_states(states)
            if catalog.has_file_among(states):  # A file's keywords change when it is renamed.
                self.postings = Postings(self.namespace)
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
            self._read_vectors(db)
        if self.vectors:
            self.vectors.cover(len(catalog))
        self._revision, self.generation, self.last_vector = revision, generation, last_vector
        return True

    def add_vectors(self, passage_ids: Sequence[int], stored: Sequence[Stored]) -> None:
        """Passages that the catalog lacks are skipped."""
        vectors = np.frombuffer(b"".join(stored), "<f4").reshape(len(passage_ids), -1)
        rows = places(self.catalog.passage.values, np.array(passage_ids))
        if (known := rows != NONE).any():
            if self.vectors is None:
                self.vectors = FlatIndex(vectors.shape[1], quantised=len(self.catalog) >= QUANTISED_FROM_ROWS)
                self.vectors.cover(len(self.catalog))
            self.vectors.add(rows[known], vectors[known])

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

    def _read_vectors(self, db: Connection) -> None:
        stored = passages.vectors_after(db, self.namespace, self.last_vector)
        while chunk := list(itertools.islice(stored, _CHUNK_VECTORS)):
            ids, data = zip(*chunk, strict=True)
            self.add_vectors(ids, data)
