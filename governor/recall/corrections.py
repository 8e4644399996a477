"""Finds the later passages that may correct a recalled fact.

A correction seldom resembles the question, but it does resemble the fact: "Priya has left" shares a name
with "Priya is on call". So the fact is searched for in what came after it. No wording is assumed.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from library_of_context.core.records import KINDS, Passage
from library_of_context.governor.recall import confidence
from library_of_context.governor.recall.arrays import NONE, Array, best, places
from library_of_context.governor.recall.candidates import CandidateSearch
from library_of_context.governor.recall.cosine_scale import CosineScale
from library_of_context.governor.recall.flat_index import FlatIndex
from library_of_context.text.english import STOP_WORDS
from library_of_context.text.terms import ordered_terms

# A score is closeness in meaning, from 0 to about 1, plus these.
SHARE = 1.5
SAME_SPEAKER = 0.13
OTHER_SIZE = -0.13  # A short fact is seldom corrected inside a long text.
LEAST_SCORE = 0.25

MOST_TERMS = 5
MOST_HAVING = 30
"""A term in more passages than this does not link a correction to its fact."""
NEAREST = 64
NEXT_ROWS, NEWEST_ROWS = 500, 1_000
"""In a large index, only this many passages after the fact, and the newest, are compared by meaning."""
SHORTEST_BYTES = 13

_PART = KINDS.index("part")


def corrections_of(
    searches: Sequence[CandidateSearch],
    passage_id: int,
    fact: Passage,
    query: Array | None,
    scale: CosineScale,
    most: int,
) -> list[int]:
    """The ids of the passages after ``fact`` that are most like it, best first."""
    shares = _term_shares(searches, fact)
    home, row = next((each, row) for each in searches if (row := each.row_of(passage_id)) != NONE)
    sought = None if query is None else _sought(home, row, query)
    scored: list[tuple[float, int]] = []
    for search in searches:
        catalog, index = search.index.catalog, search.index.vectors
        rows = places(catalog.passage.values, np.fromiter(shares, np.int64))
        rows = _later(search, fact, rows[rows != NONE])
        scores = np.zeros(len(rows))
        if sought is not None and index:
            rows = np.union1d(rows, _nearest_later(search, index, fact, sought))
            scores = scale.closeness(index.products(sought, rows)) * index.has(rows)
        ids = catalog.passage.values[rows].tolist()
        scores += SHARE * np.array([shares[each] for each in ids])
        scores += OTHER_SIZE * np.abs(np.log((catalog.size.values[rows] + 50) / (fact.end - fact.start + 50)))
        if search is home:
            author, by_user = catalog.author.values, catalog.by_user.values
            scores += SAME_SPEAKER * ((author[rows] == author[row]) & (by_user[rows] == by_user[row]))
        scored += [(float(scores[n]), ids[n]) for n in best(scores, most).tolist()]
    scored.sort(reverse=True)
    return [passage for score, passage in scored[:most] if score >= LEAST_SCORE]


def _term_shares(searches: Sequence[CandidateSearch], fact: Passage) -> Counter[int]:
    """For each passage that has any of the fact's rare terms, its share of them. Names are tried first."""
    exact = confidence.exact_terms(fact.text, is_english=True)
    terms = [term for term in ordered_terms(fact.text) if term not in STOP_WORDS]
    terms.sort(key=lambda term: (term not in exact, -len(term)))
    count, matched, total = sum(each.count for each in searches), Counter[int](), 0.0
    for term in terms[:MOST_TERMS]:
        having = [each.having_rare(term, MOST_HAVING) for each in searches]
        if all(ids is not None for ids in having):
            ids = [passage for each in having for passage in each or ()]
            total += (weight := confidence.term_weight(term, len(ids), count))
            matched.update(dict.fromkeys(ids, weight))
    return Counter({passage: confidence.share(weight, total) for passage, weight in matched.items()})


def _sought(home: CandidateSearch, row: int, query: Array) -> Array:
    """Halfway between the fact and the question, which says what part of the fact matters."""
    if not (index := home.index.vectors):
        return query
    sought: Array = (index.vectors(np.array([row]))[0][0] + query) / 2
    return sought


def _nearest_later(search: CandidateSearch, index: FlatIndex, fact: Passage, sought: Array) -> Array:
    count = len(catalog := search.index.catalog)
    if not index.quantised:
        later = np.zeros(count, np.bool_)
        later[_later(search, fact, np.arange(count))] = True
        return index.nearest(sought, NEAREST, later)
    start, newest = np.searchsorted(catalog.record.values, fact.order, "right"), count - NEWEST_ROWS
    rows = _later(search, fact, np.r_[start : min(start + NEXT_ROWS, newest), newest:count])
    nearest: Array = rows[best(index.products(sought, rows), NEAREST)]
    return nearest


def _later(search: CandidateSearch, fact: Passage, rows: Array) -> Array:
    """Those of the rows that could correct the fact.

    A file's time does not say when its text was written, so files do not correct each other.
    """
    catalog = search.index.catalog
    later = catalog.at.values[rows] + (catalog.record.values[rows] > fact.order) > fact.at_micros
    later &= search.visible[rows] & (catalog.size.values[rows] >= SHORTEST_BYTES)
    if fact.file:
        later &= catalog.kind.values[rows] != _PART
    kept: Array = rows[later]
    return kept
