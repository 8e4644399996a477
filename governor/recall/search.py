"""Searches a scope and returns ranked passages. Scope and filters apply before any limit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from library_of_context.core.records import Passage
from library_of_context.core.values import to_bytes
from library_of_context.governor.engine import Engine
from library_of_context.governor.recall import rank
from library_of_context.governor.recall.arrays import Array
from library_of_context.governor.recall.candidates import CandidateSearch
from library_of_context.governor.recall.query import Filters, Question, Ranked
from library_of_context.store import passages, sharing
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope

SAME_WORDS = 0.75
"""Two passages are near-duplicates if they share this fraction of their words."""
KEYS = 2
GROUPS_PER_KEY = 4
"""The most groups indexed under one word. A commoner word, such as a log prefix, does not help."""

_BLURRED = bytes.maketrans(b"0123456789.,;:!?", b" " * 16)


WIDTH = 96
"""Candidates from each source, in a namespace too large to rank whole."""
WIDTH_AMONG_REPEATS = 2_000
FREQUENT_SPEAKER = 0.05
"""The name of a speaker with this share of passages is not used as a keyword: it is mostly in greetings."""
LABEL_BYTES = 45
"""What a passage's id and speaker cost in a request, in bytes of ordinary text."""


@dataclass(slots=True, eq=False)
class _Group:
    words: frozenset[bytes]
    best: Ranked
    newest_at: int | None = None
    """The index in ``kept`` of the group's newest other member."""


class DuplicateFilter:
    """Keeps near-duplicates from crowding out other passages. Add passages best first.

    Of passages that differ only in a word or in their numbers, two are kept: the best, and the newest, which
    has the current value if a figure was changed.
    """

    def __init__(self) -> None:
        self.kept: list[Ranked] = []
        self.repeats: list[Ranked] = []
        self._groups: defaultdict[bytes, list[_Group]] = defaultdict(list)
        self._by_words: dict[frozenset[bytes], _Group] = {}

    def add(self, ranked: Ranked) -> None:
        """Near-duplicates almost surely share their longest words, so only those are looked up.

        A new group is filed under the longest that still have room. So a passage is compared with a bounded
        number of groups, however many were kept.
        """
        words = frozenset(ordered := _words(ranked.passage.text))
        if group := self._by_words.get(words):
            return self._join(group, ranked)
        with_room: list[list[_Group]] = []
        compared: set[_Group] = set()
        for key in dict.fromkeys(sorted(ordered, key=len)[::-1]):
            for group in (filed := self._groups[key]):
                if group not in compared and _alike(words, group.words):
                    return self._join(group, ranked)
                compared.add(group)
            if len(filed) < GROUPS_PER_KEY:
                with_room.append(filed)
                if len(with_room) == KEYS:
                    break
        group = _Group(words, ranked)
        for filed in with_room:
            filed.append(group)
        if words:
            self._by_words[words] = group
        return self.kept.append(ranked)

    def _join(self, group: _Group, ranked: Ranked) -> None:
        if group.newest_at is None:
            group.newest_at = len(self.kept)
            self.kept.append(ranked)
            return
        other = self.kept[group.newest_at]
        if _age(ranked) > max(_age(other), _age(group.best)):
            self.kept[group.newest_at], ranked = ranked, other
        self.repeats.append(ranked)


def _alike(ours: frozenset[bytes], theirs: frozenset[bytes]) -> bool:
    common = len(ours & theirs)
    return common >= SAME_WORDS * (len(ours) + len(theirs) - common)


def _words(text: str) -> list[bytes]:
    """Splits into words as bytes, because ``bytes.translate`` is ten times as fast as ``str.translate``."""
    return to_bytes(text.lower().replace("，", " ").replace("。", " ")).translate(_BLURRED).split()


def _age(ranked: Ranked) -> tuple[int, int]:
    return ranked.passage.at_micros, ranked.passage.order


def search(engine: Engine, scope: Scope, question: Question, filters: Filters, limit: int) -> list[Ranked]:
    """The best passages. Near-duplicates come after all the others."""
    unique = _find(engine, scope, question, filters, most=limit, for_desk=False)
    by_score = sorted(unique.kept[:limit], key=lambda ranked: -ranked.score)
    return [*by_score, *unique.repeats][:limit]


def recall(
    engine: Engine, scope: Scope, question: Question, size: int, labels: Sequence[str] = ()
) -> list[Ranked]:
    """About ``size`` bytes of related passages, chosen for the best score per byte."""
    filters = Filters(labels, unlabelled_threads=[thread for thread, _ in scope.lineage])
    return _find(engine, scope, question, filters, most=size, for_desk=True).kept


def _find(
    engine: Engine, scope: Scope, question: Question, filters: Filters, *, most: int, for_desk: bool
) -> DuplicateFilter:
    unique = DuplicateFilter()
    has_vectors = engine.indexes.have_vectors(scope.namespaces)
    # No lock is held while the model runs, or loads.
    model = engine.model.load() if has_vectors else None
    query = engine.model.embed_query(question.text) if model else None
    with engine.indexes.using(scope.namespaces) as (db, indexes):
        if model is None or any(index.generation != model.generation for index in indexes):
            query = None
        searches = [
            each for index in indexes if (each := CandidateSearch(db, index, scope, filters, question)).count
        ]
        wanted = most // 250 if for_desk else most
        for width in (max(WIDTH, 2 * wanted), WIDTH_AMONG_REPEATS) if searches else ():
            evidence, scores = _ranked(searches, question, query, width)
            unique = _read_best(db, searches, evidence, scores, most, for_desk)
            if len(unique.repeats) < width // 2 or len(evidence.passage) == sum(s.count for s in searches):
                break
    return unique


def _ranked(
    searches: Sequence[CandidateSearch], question: Question, query: Array | None, width: int
) -> tuple[rank.Evidence, rank.Scores]:
    """Rarity and the mean vector are taken over all the namespaces together, so that their scores compare."""
    count = sum(each.count for each in searches)
    frequencies = sum(each.frequencies for each in searches)
    spoken = sum((Counter(each.spoken) for each in searches), Counter[str]())
    names = {name for name, theirs in spoken.items() if theirs >= FREQUENT_SPEAKER * count}
    weights = [
        weight * (term not in names or len(names) == len(question.terms))
        for term, weight in question.terms.items()
    ]
    rarities = np.log1p((count - frequencies + 0.5) / (frequencies + 0.5)) * weights * (frequencies > 0)

    centre = centred = None
    if query is not None and (flat := [s.index.vectors for s in searches if s.index.vectors]):
        centre = rank.shrunk_mean(np.sum([index.total for index in flat], axis=0), sum(map(len, flat)))
        centred = query - centre
    evidence = rank.Evidence.merged([each.evidence(rarities, centred, width, searches) for each in searches])
    return evidence, rank.rank(evidence, float(rarities.sum()), query, centre)


def _read_best(
    db: Connection,
    searches: Sequence[CandidateSearch],
    evidence: rank.Evidence,
    scores: rank.Scores,
    most: int,
    for_desk: bool,
) -> DuplicateFilter:
    """Text is read a batch at a time, until there is enough that is not a repeat."""
    totals = scores.signals.sum(axis=0)
    costs = evidence.size + LABEL_BYTES if for_desk else np.ones(len(totals), np.int32)
    # Odds over cost is the order that packs the most evidence into a budget.
    order = np.argsort(np.log(costs) - totals, kind="stable")
    order = order[(scores.related if for_desk else scores.matches)[order]]
    unique, spent = DuplicateFilter(), 0
    taken: set[tuple[int, int]] = set()
    while len(order) and spent < most:
        batch, order = np.split(
            order,
            [np.searchsorted(np.cumsum(costs[order]), (most - spent) * (1 + len(unique.repeats) // 8)) + 1],
        )
        ids = evidence.passage[batch].tolist()
        found = _at_source(db, searches, passages.by_id(db, ids))
        for passage, score, signals in zip(
            ids, totals[batch].tolist(), scores.signals[:, batch].T.tolist(), strict=True
        ):
            if (place := (found[passage].order, found[passage].start)) not in taken:
                taken.add(place)
                unique.add(Ranked(found[passage], score, signals))
        spent = (
            sum(kept.passage.end - kept.passage.start + LABEL_BYTES for kept in unique.kept)
            if for_desk
            else len(unique.kept)
        )
    return unique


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
