"""Gives the candidates of all namespaces their scores, and says how sure each of them is."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from library_of_context.governor.recall import confidence, rank
from library_of_context.governor.recall.arrays import Array
from library_of_context.governor.recall.candidates import CandidateSearch, TermWeights
from library_of_context.governor.recall.cosine_scale import CosineScale
from library_of_context.governor.recall.query import Question
from library_of_context.text.passages import ASKS

FREQUENT_SPEAKER = 0.05
"""The name of a speaker with this share of passages is not used as a keyword: it is mostly in greetings."""
LEAST_CLOSENESS = 0.3
"""A passage below this is unrelated, whatever its rank, unless a keyword is in it or near it."""
FOREIGN_MEANING = 0.6
FOREIGN_SUPPORT, USUAL_CLOSENESS = 0.25, 0.24
"""In the Latin script, an English model can still tell a true match of words from a chance one, a little."""
LATIN_BYTES = 1.5
"""A text with fewer bytes than this for each character is mostly in that script."""
REFERS_BACK = 0.6
"""Added to closeness if the user says that the subject came up before."""
ECHO_BYTES = 4
CONTEXT_BELOW_BEST = 1


class Scored(NamedTuple):
    """A value for each candidate passage."""

    passage: Array
    size: Array
    signals: Array
    """A row for each of ``query.SIGNALS``."""
    total: Array
    confidence: Array
    has_rare_term: Array
    matches: Array
    """Whether anything in the passage itself could be compared with the question."""
    related: Array
    """Whether it may go into a request at all."""


def scored(
    searches: Sequence[CandidateSearch],
    question: Question,
    query: Array | None,
    scale: CosineScale,
    width: int,
) -> Scored:
    """Rarity and the mean vector are taken over all the namespaces together, so that their scores compare."""
    weights = _weights(searches, question)
    centre = centred = None
    if query is not None and (flat := [s.index.vectors for s in searches if s.index.vectors]):
        centre = rank.shrunk_mean(np.sum([index.total for index in flat], axis=0), sum(map(len, flat)))
        centred = query - centre
    found = rank.Evidence.merged([each.evidence(weights, centred, width, searches) for each in searches])
    signals, cosine = rank.rank(found, float(weights.rarity.sum()), query, centre)

    closeness, understood = scale.closeness(cosine), question.is_english or scale.is_multilingual
    support = np.zeros_like(closeness)
    if question.is_foreign and not understood and query is not None and centre is not None:
        # An English model finds any two texts of another language alike, and is often wrong about them.
        closeness = FOREIGN_MEANING * scale.closeness(cosine, typical=float(query @ centre))
        if len(question.text.encode()) < LATIN_BYTES * len(question.text):
            support = FOREIGN_SUPPORT * (closeness - USUAL_CLOSENESS) * found.has_vector
    closeness = _with_answers(closeness * found.has_vector, found)
    total, count = float(weights.confidence.sum()), sum(each.count for each in searches)
    share = confidence.share(found.matched, total)
    of_speaker, expected = found.is_turn & (found.speaker > 0), REFERS_BACK * question.refers_back
    sure = np.maximum(
        confidence.with_meaning(closeness + expected, share, of_speaker) * found.has_vector,
        confidence.by_keywords(share, of_speaker, count, support) * ~(found.has_vector & understood),
    )
    if understood or not question.is_foreign:
        sure = np.maximum(sure, confidence.among_few(closeness, share, count) * found.has_vector)
    hit = (found.rarity > 0) | (found.time > 0)
    related = hit | (found.rarity_nearby > 0) | (closeness >= LEAST_CLOSENESS)
    if not question.asks and not question.literal:
        # "Go on" matches an earlier "Go on" perfectly, and that adds nothing.
        has_all = found.matched >= 0.99 * total
        related &= ~(has_all & (found.size <= len(question.text.encode()) + ECHO_BYTES))
    sure = np.minimum(np.maximum(sure, found.exact), 1) * related
    return Scored(
        found.passage,
        found.size,
        signals,
        _below_the_others(signals.sum(axis=0), found.is_context),
        sure,
        found.has_rare_term,
        hit | found.has_vector,
        related,
    )


def _with_answers(closeness: Array, found: rank.Evidence) -> Array:
    """A reply such as "Yearly." is about whatever the question before it was about."""
    of_questions = np.where(found.traits & ASKS, closeness, -np.inf)
    raised: Array = np.maximum(closeness, np.append(of_questions, -np.inf)[found.before])
    return raised


def _below_the_others(scores: Array, is_context: Array) -> Array:
    """A follow-up is searched with the turns before it. They match it perfectly, but are not its answer."""
    if is_context.any() and not is_context.all():
        scores[is_context] = np.minimum(scores[is_context], scores[~is_context].max() - CONTEXT_BELOW_BEST)
    return scores


def _weights(searches: Sequence[CandidateSearch], question: Question) -> TermWeights:
    count = sum(each.count for each in searches)
    having = np.sum([each.frequencies for each in searches], axis=0)
    spoken = sum((Counter(each.spoken) for each in searches), Counter[str]())
    names = {name for name, theirs in spoken.items() if theirs >= FREQUENT_SPEAKER * count}
    if len(names) == len(question.terms):
        names.clear()
    given = np.array([weight * (term not in names) for term, weight in question.terms.items()])
    sure = given * [
        confidence.term_weight(term, passages, count) * (term in question.expected)
        for term, passages in zip(question.terms, having.tolist(), strict=True)
    ]
    return TermWeights(
        rarity=np.log1p((count - having + 0.5) / (having + 0.5)) * given * (having > 0),
        confidence=sure,
        exact=(sure >= confidence.RARE) * [question.exact.get(term, 0.0) for term in question.terms],
    )
