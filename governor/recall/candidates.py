"""Picks one namespace's candidate passages for a question, and gathers the ranker's evidence about them.

In a small namespace every visible passage is a candidate. In a large one only the promising ones are.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from library_of_context.core.records import KINDS
from library_of_context.governor.recall import rank
from library_of_context.governor.recall.arrays import NONE, Array, best, places
from library_of_context.governor.recall.confidence import RARE
from library_of_context.governor.recall.namespace_index import NamespaceIndex
from library_of_context.governor.recall.query import Filters, Question
from library_of_context.store import passages
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope

RANK_ALL_UP_TO = 1_500
TWO_THREADS_FROM = 30_000
"""From this many passages on, keywords are scored on another thread while the vectors are scanned."""
SAMPLE_ROWS = 96
MOST_TERMS = 32
"""Only the rarest terms are used, so that a passage's matches fit in one 32-bit integer."""
ABOUT_ASKER = 0.6
"""The weight of "I" in a question. It is below a name's, since others often answer "How do I…"."""
PART_SIBLINGS = 2
"""Every document part is treated as having this many passages, because part length is arbitrary."""

_First = TypeVar("_First")
_Second = TypeVar("_Second")
_PART = KINDS.index("part")
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float32)


class TermWeights(NamedTuple):
    """A value for each of the question's terms."""

    rarity: Array
    """What the term adds to a score."""
    confidence: Array
    exact: Array
    """The confidence that it gives alone, as a rare identifier or name."""


class CandidateSearch:
    """The passages of a namespace that a reader may see, and which of them have the question's terms."""

    def __init__(
        self, db: Connection, index: NamespaceIndex, scope: Scope, filters: Filters, question: Question
    ) -> None:
        self._db, self.index, self._question = db, index, question
        self._own_threads = [thread for thread, _ in scope.lineage]
        catalog = index.catalog
        self.visible = _filtered(db, index, catalog.visible(scope.lineage), filters)
        self.count = int(np.count_nonzero(self.visible))
        lists = [index.postings.rows(db, term, catalog.passage.values) for term in question.terms]
        self._lists = [rows[self.visible.take(rows)] for rows in lists]
        self.frequencies = np.array([len(rows) for rows in self._lists], np.int64)
        self._named = {term: codes for term in question.terms if (codes := catalog.speakers_called(term))}

    def admits(self, record: int) -> bool:
        start, end = np.searchsorted(self.index.catalog.record.values, (record, record + 1))
        return bool(self.visible[start:end].any())

    def having_rare(self, term: str, most: int) -> list[int] | None:
        """The ids of the visible passages with the term, or ``None`` if it is in more than ``most``."""
        ids = self.index.catalog.passage.values
        rows = self.index.postings.rare_rows(self._db, term, ids, most)
        return None if rows is None else ids[rows[self.visible[rows]]].tolist()

    def row_of(self, passage: int) -> int:
        return int(places(self.index.catalog.passage.values, np.array([passage]))[0])

    @cached_property
    def spoken(self) -> dict[str, int]:
        """For each term that names a speaker, how many visible passages are theirs."""
        if not self._named:
            return {}
        spoken = np.bincount(
            self.index.catalog.author.values[self.visible], minlength=len(self.index.catalog.authors)
        )
        return {term: int(spoken[codes].sum()) for term, codes in self._named.items()}

    def evidence(
        self, weights: TermWeights, query: Array | None, width: int, among: Sequence["CandidateSearch"]
    ) -> rank.Evidence:
        """The evidence for this namespace's candidates.

        ``width`` is how many candidates to take from each source. ``among`` is every namespace in the search,
        since rarity is measured over all of them.
        """
        catalog, rarities = self.index.catalog, weights.rarity
        terms = best(rarities, MOST_TERMS)
        rarity_of, time = _RarityOfBits(rarities[terms]), self._time(among)
        if self.count <= max(RANK_ALL_UP_TO, 4 * width):
            has, session_has = self._term_bits(terms, rarities)
            rows, background = np.flatnonzero(self.visible), np.ones(self.count, np.float32)
        else:

            def by_keywords() -> tuple[Array, list[Array]]:
                bits = self._term_bits(terms, rarities)
                return bits, self._best_by_keywords(bits[0], rarity_of, time, width)

            by_meaning = partial(self._best_by_meaning, query, time, width)
            if query is not None and self.count >= TWO_THREADS_FROM:
                of_keywords, nearest = _at_once(by_keywords, by_meaning)
            else:
                of_keywords, nearest = by_keywords(), by_meaning()
            (has, session_has), sources = of_keywords
            rows, background = self._with_surroundings([*sources, *nearest], width)

        before, after = catalog.before.values[rows], catalog.after.values[rows]
        two_before = np.where(before == NONE, NONE, catalog.before.values[before])
        sessions = catalog.session.values[rows]
        own = has[rows]
        rarity = rarity_of(
            np.concatenate((own, own | has[before] | has[after] | has[two_before], session_has[sessions]))
        )
        vectors, has_vector = self.index.vectors_of(self._db, rows, query)
        is_turn = catalog.thread.values[rows] > 0
        return rank.Evidence(
            passage=catalog.passage.values[rows],
            rarity=rarity[: len(rows)],
            rarity_nearby=rarity[len(rows) : 2 * len(rows)],
            rarity_in_session=rarity[2 * len(rows) :],
            matched=_RarityOfBits(weights.confidence[terms])(own),
            exact=np.minimum(_RarityOfBits(weights.exact[terms])(own), weights.exact.max(initial=0)),
            has_rare_term=_RarityOfBits(weights.confidence[terms] >= RARE)(own) > 0,
            vectors=vectors,
            has_vector=has_vector,
            background=background,
            before=places(rows, before),
            after=places(rows, after),
            session=np.unique(sessions, return_inverse=True)[1],
            session_size=catalog.session_size.values[sessions],
            place=catalog.place.values[rows],
            is_turn=is_turn,
            is_context=self._is_context(rows),
            speaker=self._speaker(rows, is_turn, among),
            time=np.zeros(len(rows)) if time is None else time[rows],
            size=catalog.size.values[rows],
            siblings=np.where(
                catalog.kind.values[rows] == _PART, PART_SIBLINGS, catalog.siblings.values[rows]
            ),
            traits=catalog.traits.values[rows],
        )

    def _is_context(self, rows: Array) -> Array:
        if not self._question.context:
            return np.zeros(len(rows), np.bool_)
        catalog = self.index.catalog
        is_own = np.isin(catalog.thread.values[rows], self._own_threads)
        return is_own & np.isin(catalog.position.values[rows], list(self._question.context))

    def _term_bits(self, terms: Array, rarities: Array) -> Array:
        """A bit for each of the terms: for every row whether it has it, and the same for every session."""
        catalog = self.index.catalog
        has, session_has = bits = np.zeros((2, len(catalog) + 1), "<u4")  # The last is for NONE.
        for bit, term in enumerate(terms.tolist()):
            if rarities[term] and len(rows := self._lists[term].astype(np.intp)):
                has[rows] |= 1 << bit
                session_has[catalog.session.values[rows].astype(np.intp)] |= 1 << bit
        return bits

    def _best_by_keywords(
        self, has: Array, rarity_of: "_RarityOfBits", time: Array | None, width: int
    ) -> list[Array]:
        """The best rows by keyword and, if the question names a time, the best of that time."""
        catalog = self.index.catalog
        hits = np.flatnonzero(has != 0)  # Much faster on booleans.
        # Ties go to the later passage.
        scores = rarity_of(has[hits]) / np.sqrt(np.minimum(catalog.siblings.values[hits], 4)) + hits / (
            1e3 * len(has)
        )
        top = best(scores, width)
        sources = [hits[top[np.argsort(-scores[top])]]]
        if time is not None:
            then = time > 0
            sources += [hits[then[hits]][best(scores[then[hits]], width // 2)], best(time, width // 2)]
        return sources

    def _best_by_meaning(self, query: Array | None, time: Array | None, width: int) -> list[Array]:
        if query is None or not (index := self.index.vectors):
            return []
        sources = [index.nearest(query, width, self.visible)]
        return sources if time is None else [*sources, index.nearest(query, width // 2, time > 0)]

    def _with_surroundings(self, sources: list[Array], width: int) -> tuple[Array, Array]:
        """The sources' rows, the turns around the very best, and an even sample, with ``background``."""
        catalog = self.index.catalog
        near = np.concatenate([rows[: width // 3] for rows in sources])
        for links in (catalog.before.values, catalog.after.values):
            first = links[near]
            sources += [first, links[first[first != NONE]]]
        sample = np.flatnonzero(self.visible)[:: self.count // SAMPLE_ROWS]
        rows = np.unique(np.concatenate([*sources, sample]))
        rows = rows[(rows != NONE) & self.visible[rows]]
        background = np.zeros(len(rows), np.float32)
        background[places(rows, sample)] = self.count / len(sample)
        return rows, background

    def _time(self, among: Sequence["CandidateSearch"]) -> Array | None:
        """For every row, how well its time matches the question, weighted by how rare such a match is."""
        if self._timeliness is None:
            return None
        suited = sum(each._timeliness.sum() for each in among if each._timeliness is not None)
        count = sum(each.count for each in among)
        weighted: Array = self._timeliness * max(np.log((count + 2) / (suited + 1)), 0.01)
        return weighted

    @cached_property
    def _timeliness(self) -> Array | None:
        if not self._question.periods:
            return None
        at, periods = self.index.catalog.at.values, np.array(self._question.periods)
        periods = periods[periods[:, 0] <= at.max()]
        if not len(periods):
            return None
        time = np.zeros(len(at), np.float32)
        later = np.flatnonzero(self.visible & (at >= periods[:, 0].min()))
        time[later] = rank.timeliness(at[later], periods)
        return time

    def _speaker(self, rows: Array, is_turn: Array, among: Sequence["CandidateSearch"]) -> Array:
        """How far the question is about each row's speaker. A record that is not a turn gets 0.5."""
        catalog = self.index.catalog
        named_elsewhere = any(any(other.spoken.values()) for other in among if other is not self)
        if self._named or named_elsewhere:
            named = np.zeros(len(catalog.authors), np.float32)
            named[[code for codes in self._named.values() for code in codes]] = 1
            if (speaker := named[catalog.author.values[rows]]).any() or named_elsewhere:
                return np.where(is_turn, speaker, np.maximum(speaker, 0.5))
        return np.where(is_turn, catalog.by_user.values[rows], 0.5) * (
            ABOUT_ASKER * self._question.about_asker
        )


class _RarityOfBits:
    """Sums the rarities of the terms whose bits are set, a byte at a time."""

    def __init__(self, rarities: Array) -> None:
        padded = np.zeros(max(-(-len(rarities) // 8), 1) * 8, np.float32)
        padded[: len(rarities)] = rarities
        self._tables = padded.reshape(-1, 8) @ _BITS.T

    def __call__(self, bits: Array) -> Array:
        octets = bits.view(np.uint8).reshape(-1, 4)
        total: Array = self._tables[0].take(octets[:, 0])
        for n in range(1, len(self._tables)):
            total += self._tables[n].take(octets[:, n])
        return total


def _at_once(first: Callable[[], _First], second: Callable[[], _Second]) -> tuple[_First, _Second]:
    """Runs ``first`` on another thread. After Ctrl-C it may outlast the lock, so it must only read."""
    results: list[_First] = []
    helper = threading.Thread(target=lambda: results.append(first()), name="libctx-keywords", daemon=True)
    helper.start()
    own = second()
    helper.join()
    return results[0] if results else first(), own  # If it failed there, the caller gets the error here.


def _filtered(db: Connection, index: NamespaceIndex, visible: Array, filters: Filters) -> Array:
    catalog = index.catalog
    visible &= catalog.of_kinds(filters.kinds)
    if filters.since_micros is not None:
        visible &= catalog.at.values >= filters.since_micros
    if filters.until_micros is not None:
        visible &= catalog.at.values < filters.until_micros
    if filters.labels:
        labelled = passages.matching(db, index.namespace, filters.labels, len(catalog))
        exempt = np.isin(catalog.thread.values, filters.unlabelled_threads)
        visible &= np.isin(catalog.record.values, labelled) | exempt
    return visible
