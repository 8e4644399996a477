"""What is known of a namespace's passages, a row each in the order of their ids, without their text."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from library_of_context.core.records import KINDS, UNLISTED, Kind
from library_of_context.governor.recall.arrays import NONE, Array, Column
from library_of_context.text.terms import ordered_terms

SITTING_GAP_MICROS = 30 * 60 * 1_000_000
ROW_BYTES = 64
_CHUNK_ROWS = 50_000
_KIND_CODES = {kind: code for code, kind in enumerate(KINDS)}


class Catalog:
    def __init__(self) -> None:
        self.passage, self.record, self.at = Column(np.int64), Column(np.int64), Column(np.int64)
        self.size, self.thread, self.position = Column(np.int32), Column(np.int32), Column(np.int32)
        self.current, self.by_user, self.traits = Column(np.bool_), Column(np.bool_), Column(np.int8)
        self.kind = Column(np.int8)
        """A place in ``KINDS``."""
        self.author = Column(np.int32)
        """A value of ``authors``."""
        self.siblings = Column(np.int32)
        """How many passages the record has."""
        self.before, self.after = Column(np.int32), Column(np.int32)
        """The neighbouring rows in the same sitting."""
        self.sitting = Column(np.int32)
        """The first row of a run of turns with no long pause, or of a record that is not a turn."""
        self.place = Column(np.int32)
        """In its sitting, from 0."""
        self.sitting_size = Column(np.int32)
        """Kept in a sitting's first row."""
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

    def set_states(self, states: Mapping[int, str]) -> None:
        for record, state in states.items():
            start, end = np.searchsorted(self.record.values, (record, record + 1))
            self.current.values[start:end] = state == "current"

    def visible(self, lineage: Sequence[tuple[int, int]]) -> Array:
        """The same rule as ``store.scope.VISIBLE``, for current records."""
        thread = self.thread.values
        last_seen = np.full(self.threads_seen + 1, NONE, np.int32)
        last_seen[[0, *self.shared_threads]] = np.iinfo(np.int32).max
        for own, position in lineage:
            if own <= self.threads_seen:
                last_seen[own] = position
        visible: Array = (self.position.values <= last_seen.take(thread)) & self.current.values
        return visible

    def of_kinds(self, kinds: Sequence[Kind]) -> Array:
        wanted = np.array([kind in kinds if kinds else kind not in UNLISTED for kind in KINDS])
        return wanted.take(self.kind.values)

    def _link(self, first: int) -> None:
        """Give each new row its neighbours and sitting. Threads interleave, so rows are sorted by thread."""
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
        before[np.abs(at[rows] - at[before]) > SITTING_GAP_MICROS] = NONE

        for column in (self.before, self.after, self.sitting, self.place, self.sitting_size):
            column.extend(np.full(len(rows), NONE))
        linked = before != NONE
        self.before.values[rows] = before
        self.after.values[before[linked]] = rows[linked]
        sittings = np.where(linked, self.sitting.values[before], rows)
        run_starts = np.maximum.accumulate(np.where(opens | ~linked, np.arange(len(rows)), 0))
        places = (
            np.where(linked, self.place.values[before] + 1, 0)[run_starts] + np.arange(len(rows)) - run_starts
        )
        self.sitting.values[rows], self.place.values[rows] = sittings[run_starts], places
        np.maximum.at(self.sitting_size.values, sittings[run_starts], (places + 1).astype(np.int32))
