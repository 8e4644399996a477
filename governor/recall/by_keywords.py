"""Recall for hooks, which exit too soon to load a model or an index. It uses SQLite's keywords only.

The user did not ask for a search, so a passage is returned only if it is sure by itself: see ``confidence``.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from library_of_context.core.records import Passage
from library_of_context.governor.recall import confidence
from library_of_context.store import captures, keywords, passages
from library_of_context.store.captures import Held
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope
from library_of_context.text.english import STOP_WORDS
from library_of_context.text.passages import ends_of, wants_an_answer
from library_of_context.text.terms import ordered_terms, terms

MOST_TERMS = 40
MOST_POSTINGS = 500
MOST_COUNTED = 10_000
MOST_PASSAGES = 30


def telling_terms(text: str) -> list[str]:
    return [term for term in ordered_terms(ends_of(text)) if term not in STOP_WORDS][:MOST_TERMS]


def matches(db: Connection, scope: Scope, text: str, least: float) -> list[int]:
    """The ids of the passages with at least this confidence, best first, not yet filtered by visibility.

    A ``least`` of 0 accepts any shared word.
    """
    count, text = captures.count_passages(db, scope, MOST_COUNTED), ends_of(text)
    exact = confidence.exact_terms(text, is_english=False)
    matched: defaultdict[int, float] = defaultdict(float)
    words, with_identifier, total = Counter[int](), set(), 0.0
    for term in telling_terms(text):
        having = [p for space in scope.namespaces for p in keywords.newest(db, space, term, MOST_POSTINGS)]
        frequency = len(having) if len(having) < MOST_POSTINGS else max(len(having), count // 4)
        total += (weight := confidence.term_weight(term, frequency, count))
        words.update(having)
        for passage in having:
            matched[passage] += weight
        if term in exact and weight >= confidence.RARE:
            with_identifier.update(having)

    def is_enough(passage: int) -> bool:
        sure = confidence.by_keywords(confidence.share(matched[passage], total), 0.0)
        return passage in with_identifier or (sure >= least and words[passage] >= least_words)

    least_words = 1 if wants_an_answer(text) else 2
    return sorted(filter(is_enough, matched) if least else matched, key=lambda p: (-matched[p], -p))


def read(db: Connection, scope: Scope, held: Held, text: str, ranked: Sequence[int]) -> list[Passage]:
    """Reads the visible passages that the agent does not have yet, each followed by its answer.

    A passage that adds no word to ``text`` is left out.
    """
    best = captures.recallable(db, scope, held, ranked, MOST_PASSAGES)
    paired = dict.fromkeys(each for p in best for each in (p, captures.answer_to(db, p)) if each is not None)
    ids = captures.recallable(db, scope, held, list(paired), len(paired))
    found, known = passages.by_id(db, ids), terms(ends_of(text)) | STOP_WORDS
    return [found[n] for n in ids if not terms(found[n].text) <= known]
