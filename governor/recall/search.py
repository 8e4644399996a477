"""Searches a scope and returns ranked passages. Scope and filters apply before any limit."""

from collections.abc import Iterator, Sequence

import numpy as np

from library_of_context.core.interrupts import safe_contextmanager
from library_of_context.core.records import Passage
from library_of_context.governor.engine import Engine
from library_of_context.governor.recall import confidence
from library_of_context.governor.recall.arrays import Array, best
from library_of_context.governor.recall.backlog import embed_backlog
from library_of_context.governor.recall.candidates import CandidateSearch
from library_of_context.governor.recall.corrections import SHORTEST_BYTES, corrections_of
from library_of_context.governor.recall.cosine_scale import CosineScale, scale_of
from library_of_context.governor.recall.duplicates import DuplicateFilter
from library_of_context.governor.recall.overview import overview
from library_of_context.governor.recall.query import Filters, Question, Ranked
from library_of_context.governor.recall.scores import Scored, scored
from library_of_context.store import passages, sharing
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope

WIDTH = 96
"""Candidates from each source, in a namespace too large to rank whole."""
WIDTH_AMONG_REPEATS = 2_000
MOST_READ = 1_000
"""For a request. In a log of near-duplicates there would be no end to reading."""
LABEL_BYTES = 45
"""What a passage's speaker and date cost in a request, in bytes of ordinary text."""
COST_POWER = 1.5
"""Above 1, because scores overstate the differences in odds."""
SURE_FIRST = 0.5
"""The weight of confidence in packing, so that a sure passage goes before its mere neighbours."""
CORRECTIONS = (6, 2)
"""How many possible corrections come with the best fact, and with the second best."""
CORRECTIONS_SHARE = 0.07
"""Most are no corrections, so together they may take only this much of what is recalled."""
NEAR_MISSES = 5
"""How many passages below the cut are reported."""


def search(engine: Engine, scope: Scope, question: Question, filters: Filters, limit: int) -> list[Ranked]:
    """The best passages. Near-duplicates come after all the others."""
    with _opened(engine, scope, question, filters) as opened:
        if opened is None:
            return []
        unique = DuplicateFilter()
        for found in opened.rankings(max(WIDTH, 2 * limit)):
            order = np.argsort(-found.total, kind="stable")
            unique = opened.read(found, order[found.matches[order]], np.ones(len(order), np.int32), limit)
            if len(unique.repeats) < max(WIDTH // 2, limit):
                break
    by_score = sorted(unique.kept[:limit], key=lambda ranked: -ranked.score)
    return [*by_score, *unique.repeats][:limit]


def recall(
    engine: Engine, scope: Scope, question: Question, size: int, labels: Sequence[str] = ()
) -> list[Ranked]:
    """About ``size`` bytes of passages that are about the question, in the order in which to take them.

    The best passage and its possible corrections come first, and then the best score for each byte.
    The list ends with a few passages that are ``below_cut``.
    """
    filters = Filters(labels, unlabelled_threads=[thread for thread, _ in scope.lineage])
    with _opened(engine, scope, question, filters) as opened:
        if opened is None:
            return []
        width, unique = max(WIDTH, size // 125), DuplicateFilter()
        for found in opened.rankings(width):
            costs, passes = found.size + LABEL_BYTES, _passes(found, question)
            order = _packing_order(found.total, found.confidence, costs)
            unique = opened.read(found, order[passes[order]][: max(MOST_READ, 4 * width)], costs, size)
            if not width // 2 <= len(unique.repeats) < MOST_READ // 2:
                break
        chosen = unique.kept
        if variants := list(unique.variants()):
            chosen = _best_for_size([*chosen, *variants], size)
        if chosen and question.about == "subject":
            chosen = opened.with_corrections(chosen, int(size * CORRECTIONS_SHARE))
        failed = np.flatnonzero(~passes)
        misses = opened.ranked(found, failed[best(found.total[failed], NEAR_MISSES)])
    taken = {_place(ranked.passage) for ranked in chosen}
    return chosen + [each._replace(below_cut=True) for each in misses if _place(each.passage) not in taken]


def _passes(found: Scored, question: Question) -> Array:
    below = found.total.max(where=found.related, initial=-np.inf) - found.total
    surest = 1 if question.literal else found.confidence.max()
    passes: Array = confidence.passes(below, found.confidence, surest) & found.related
    return passes


def _packing_order(scores: Array, sure: Array, costs: Array) -> Array:
    """Odds over cost is the order that packs the most evidence into a budget."""
    return np.argsort(COST_POWER * np.log(costs) - scores - SURE_FIRST * np.maximum(sure, 0), kind="stable")


def _best_for_size(ranked: Sequence[Ranked], size: int) -> list[Ranked]:
    costs = np.array([each.passage.end - each.passage.start + LABEL_BYTES for each in ranked])
    scores, sure = np.array([(each.score, each.confidence) for each in ranked]).T
    order = _packing_order(scores, sure, costs)
    return [ranked[n] for n in order[: np.searchsorted(np.cumsum(costs[order]), size) + 1].tolist()]


def _place(passage: Passage) -> tuple[int, int]:
    return passage.order, passage.start


@safe_contextmanager
def _opened(engine: Engine, scope: Scope, question: Question, filters: Filters) -> Iterator["_Search | None"]:
    """Embeds the question, and then locks the indexes. Gives ``None`` if there is nothing to search."""
    # No lock is held while the model runs, or loads.
    model = engine.model.load() if engine.indexes.have_vectors(scope.namespaces) else None
    with engine.indexes.reading_ahead(scope.namespaces, question.terms if model else ()):
        query = engine.model.embed_query(question.text) if model else None
    scale = CosineScale()
    if model and query is not None:
        scale = scale_of(model)
        embed_backlog(engine.indexes, model, scope, question.terms)
    with engine.indexes.using(scope.namespaces) as (db, indexes):
        if model is None or any(index.generation != model.generation for index in indexes):
            query = None
        searches = [
            each for index in indexes if (each := CandidateSearch(db, index, scope, filters, question)).count
        ]
        yield _Search(db, searches, scope, question, query, scale) if searches else None


class _Search:
    def __init__(
        self,
        db: Connection,
        searches: Sequence[CandidateSearch],
        scope: Scope,
        question: Question,
        query: Array | None,
        scale: CosineScale,
    ) -> None:
        self._db, self._searches, self._scope = db, searches, scope
        self._question, self._query, self._scale = question, query, scale
        self._ids: dict[tuple[int, int], int] = {}

    def rankings(self, width: int) -> Iterator[Scored]:
        """A ranking, and then a wider one in case the first has too many repeats."""
        if self._question.about != "subject":
            own = [thread for thread, _ in self._scope.lineage]
            if len((found := overview(self._searches, self._question, own)).passage):
                yield found
                return
        yield (found := scored(self._searches, self._question, self._query, self._scale, width))
        if len(found.passage) < sum(each.count for each in self._searches):
            yield scored(self._searches, self._question, self._query, self._scale, WIDTH_AMONG_REPEATS)

    def read(self, found: Scored, order: Array, costs: Array, most: int) -> DuplicateFilter:
        """Reads text a batch at a time, until what is not a repeat costs ``most``."""
        unique, spent, cost_of = DuplicateFilter(), 0, dict[tuple[int, int], int]()
        while len(order) and spent < most:
            wanted = (most - spent) * (1 + len(unique.repeats) // 8)
            count = np.searchsorted(np.cumsum(costs[order]), wanted) + 1
            batch, order = order[:count], order[count:]
            for ranked, cost in zip(self.ranked(found, batch), costs[batch].tolist(), strict=True):
                if (place := _place(ranked.passage)) not in cost_of:
                    cost_of[place] = cost
                    unique.add(ranked)
            spent = sum(cost_of[_place(ranked.passage)] for ranked in unique.kept)
        return unique

    def ranked(self, found: Scored, rows: Array) -> list[Ranked]:
        texts = self._passages(found.passage[rows].tolist())
        columns = found.total, found.signals.T, found.confidence, found.has_rare_term
        return list(map(Ranked, texts, *(column[rows].tolist() for column in columns)))

    def with_corrections(self, chosen: Sequence[Ranked], size: int) -> list[Ranked]:
        """Puts the best passage first, and what may correct the best facts right after each of them."""
        by_score = sorted(chosen, key=lambda ranked: -ranked.score)
        known = {_place(ranked.passage): ranked for ranked in chosen}
        texts = {ranked.passage.text: place for place, ranked in known.items()}
        first = {_place(by_score[0].passage): by_score[0]}
        facts = (ranked for ranked in by_score[: len(CORRECTIONS) + 1] if _states_a_fact(ranked))
        for fact, most in zip(facts, CORRECTIONS, strict=False):
            first.setdefault(place := _place(fact.passage), fact)
            ids = corrections_of(
                self._searches, self._ids[place], fact.passage, self._query, self._scale, most
            )
            for passage in self._passages(ids):
                cost = passage.end - passage.start
                is_repeat = texts.setdefault(passage.text, _place(passage)) != _place(passage)
                if cost <= size and not passage.in_tool_step and not is_repeat:
                    size -= cost
                    ranked = known.get(_place(passage)) or Ranked(passage, fact.score - confidence.DEPTH, ())
                    first.setdefault(_place(passage), ranked._replace(corrects=fact.passage))
        return list((first | known | first).values())

    def _passages(self, ids: Sequence[int]) -> list[Passage]:
        found = _at_source(self._db, self._searches, passages.by_id(self._db, ids)) if ids else {}
        self._ids.update((_place(passage), id_) for id_, passage in found.items())
        return [found[id_] for id_ in ids]


def _states_a_fact(ranked: Ranked) -> bool:
    passage = ranked.passage
    return (
        ranked.confidence > 0 and not passage.in_tool_step and passage.end - passage.start >= SHORTEST_BYTES
    )


def _at_source(
    db: Connection, searches: Sequence[CandidateSearch], found: dict[int, Passage]
) -> dict[int, Passage]:
    """Replaces each promoted copy by the earliest visible record with the same text.

    The text then has the same id in every search, so a desk can tell that it already shows it.
    """
    sources: dict[int, str] = {}
    for copy, twin, twin_id in sharing.earlier_twins(db, [passage.order for passage in found.values()]):
        if copy not in sources and any(each.admits(twin) for each in searches):
            sources[copy] = twin_id
    if not sources:
        return found
    spans = {n: (sources[p.order], p.start, p.end) for n, p in found.items() if p.order in sources}
    twins = zip(spans, passages.at_spans(db, list(spans.values())), strict=True)
    return found | {n: twin for n, twin in twins if twin.text == found[n].text}
