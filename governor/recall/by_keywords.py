"""Recall for hooks, which exit too soon to load a model or an index. It uses SQLite's keywords only.

The user did not ask for a search, so a passage is returned only if it has many of the question's rare terms.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from library_of_context.core.records import Passage
from library_of_context.store import captures, keywords, passages
from library_of_context.store.captures import Held
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope
from library_of_context.text.english import STOP_WORDS
from library_of_context.text.passages import asks
from library_of_context.text.terms import ordered_terms, terms

END_CHARACTERS = 600
"""Of a longer text the two ends are used, since that is where people put the question."""
MOST_TERMS = 40
MOST_POSTINGS = 500
MOST_COUNTED = 10_000
MOST_PASSAGES = 30
PRIOR_PASSAGES = 100
"""Added to the count, or every word of a small library would look common."""
UNKNOWN_WEIGHT = 0.5
"""The weight of a term that no passage has. It lowers every match, but less than a term found elsewhere."""

LEAST_RARITY = 3.5
LEAST_SHARE = 0.35
AMPLE_RARITY = 16.0
"""A score this high is always enough, however long the question."""


def telling_terms(text: str) -> list[str]:
    return [term for term in ordered_terms(ends_of(text)) if term not in STOP_WORDS][:MOST_TERMS]


def ends_of(text: str) -> str:
    return text if len(text) <= 2 * END_CHARACTERS else f"{text[-END_CHARACTERS:]}\n{text[:END_CHARACTERS]}"


def matches(db: Connection, scope: Scope, text: str, *, generous: bool) -> list[int]:
    """Matching passage ids, best first, not yet filtered by visibility.

    ``generous`` accepts any shared word.
    """
    count = captures.count_passages(db, scope, MOST_COUNTED) + PRIOR_PASSAGES
    scores: defaultdict[int, float] = defaultdict(float)
    words: defaultdict[int, int] = defaultdict(int)
    total = 0.0
    for term in telling_terms(text):
        having = [p for space in scope.namespaces for p in keywords.newest(db, space, term, MOST_POSTINGS)]
        frequency = len(having) if len(having) < MOST_POSTINGS else max(len(having), count // 4)
        rarity = math.log(count / max(frequency, 1))
        total += rarity if having else UNKNOWN_WEIGHT * rarity
        for passage in having:
            scores[passage] += rarity
            words[passage] += 1 if term.isalpha() else 2  # An identifier or a code is enough alone.
    least = 0.0 if generous else min(max(LEAST_RARITY, LEAST_SHARE * total), AMPLE_RARITY)
    least_words = 1 if generous or asks(text[-END_CHARACTERS:]) else 2
    enough = [p for p, score in scores.items() if score >= least and words[p] >= least_words]
    return sorted(enough, key=lambda passage: (-scores[passage], -passage))


def read(db: Connection, scope: Scope, held: Held, text: str, ranked: Sequence[int]) -> list[Passage]:
    """Reads the visible passages that the agent does not have yet, each followed by its answer.

    A passage that adds no word to ``text`` is left out.
    """
    best = captures.recallable(db, scope, held, ranked, MOST_PASSAGES)
    paired = dict.fromkeys(each for p in best for each in (p, captures.answer_to(db, p)) if each is not None)
    ids = captures.recallable(db, scope, held, list(paired), len(paired))
    found, known = passages.by_id(db, ids), terms(ends_of(text)) | STOP_WORDS
    return [found[n] for n in ids if not terms(found[n].text) <= known]
