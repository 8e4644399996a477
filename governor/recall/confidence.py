"""Decides whether a passage is about the question at all. Requests and hooks both use this judgement.

The ranker only orders passages, so it has a best one for any question. Confidence is absolute: at 0 or less
nothing shows that the passage is wanted, and at 1 or more that is certain enough to spend recall's share.

Hooks import this module, so it must not import numpy.
"""

import math
import re
from typing import Any, TypeAlias

from library_of_context.text.english import STOP_WORDS
from library_of_context.text.terms import ordered_terms

Value: TypeAlias = Any
"""A number, or an array with one for each passage."""

# Where confidence is 0 and where it is 1.
WITH_MEANING = (1.0, 1.2)
KEYWORDS_ALONE = (0.22, 0.44)
FEW_PASSAGES, BY_CHANCE, MOST_BY_CHANCE = 45, 0.025, 0.08
"""Among many passages, some share terms with any question. So keywords alone need a larger share there."""
CLOSE_BY_CHANCE = (0.3, 0.095)
"""The closest of n unrelated passages seldom passes the first figure plus ln n times the second."""

SHARE = 1.2
"""The weight of a passage's share of the question's terms, where closeness in meaning has 1."""
SPEAKER = 0.25
"""Added to that share if the question names whoever said the passage, or says "I" and the user said it."""
IDENTIFIER, NAME = 0.4, 0.02
"""The least confidence of a passage that has a rare identifier, or a rare name, from the question."""
RARE = 0.55
"""A term is rare from this weight on: it is in at most 22 of 1,000 passages, or 177 of 100,000."""

SURE = 0.3
"""From this confidence on, a passage counts by itself, and not only beside a surer one."""
DEPTH = 7
"""How far below the best score a passage may lie, at full confidence. Scores are log-odds."""

PRIOR_PASSAGES = 100
"""Added to the count, or every word of a small library would look common."""
LEAST_WEIGHT = 0.1
PRIOR_WEIGHT = 1
"""Added to the question's weight, so that one shared word is not taken for a full match."""
MOST_WEIGHT = 8
"""A question counts as no longer than this, since no passage has most of a long text's terms."""
CHARACTER_PAIR = 0.3
"""Scripts without spaces give about three terms for each word."""

_IDENTIFIER = re.compile(r"\w[_./:@]\w|[a-z][A-Z]|[A-Za-z]-?\d|\b(?!19\d\d\b|20\d\d\b)\d{4}")
_ASCII_WORD = re.compile(r"[!-~]+")


def term_weight(term: str, having: int, passages: int) -> float:
    """1 for a term that at most one passage has, and less the more have it."""
    count = passages + PRIOR_PASSAGES
    rarity = max(math.log(count / max(having, 1)) / math.log(count), LEAST_WEIGHT)
    return rarity * (CHARACTER_PAIR if len(term) <= 2 and not term.isascii() else 1)


def share(matched: Value, total: float) -> Value:
    """``matched`` is the weight of the question's terms that a passage has, and ``total`` that of all."""
    return matched / (min(total, MOST_WEIGHT) + PRIOR_WEIGHT)


def by_keywords(term_share: Value, of_speaker: Value, passages: int = 0, support: Value = 0.0) -> Value:
    """``support`` is what a model that hardly knows the language adds to the share, or takes from it."""
    low, high = KEYWORDS_ALONE
    low += min(BY_CHANCE * math.log(max(passages / FEW_PASSAGES, 1)), MOST_BY_CHANCE)
    return _between(term_share + (SPEAKER * of_speaker + support) * (term_share > 0), low, high)


def with_meaning(closeness: Value, term_share: Value, of_speaker: Value) -> Value:
    """``closeness`` is 0 for unrelated texts, and 1 for a typical question and its answer."""
    return _between(closeness + SHARE * (term_share + SPEAKER * of_speaker), *WITH_MEANING)


def among_few(closeness: Value, term_share: Value, passages: int) -> Value:
    """The fewer the passages, the less closeness stands out. Terms count half: they match by chance too."""
    (low, high), (least, rise) = WITH_MEANING, CLOSE_BY_CHANCE
    return _between(closeness + SHARE / 2 * term_share, min(least + rise * math.log(passages), low), high)


def passes(below_best: Value, own: Value, surest: float) -> Value:
    """Whether a passage is worth recalling, given its own confidence and the highest of any passage.

    The surer the surest one is, the more of those that rank near the best are taken with it.
    """
    return (below_best < DEPTH * surest) | ((own > 0) & (below_best < DEPTH * (0.25 + 1.75 * own)))


def exact_terms(text: str, *, is_english: bool) -> dict[str, float]:
    """The terms of identifiers and names, each with the confidence that it gives if it is rare.

    A model knows little about such words. A capital letter marks a name only within an English sentence.
    """
    found, opens_sentence = {}, True
    for word in _ASCII_WORD.findall(text):
        is_name = is_english and word[0].isupper() and not opens_sentence
        gives = IDENTIFIER if _IDENTIFIER.search(word) else NAME * is_name
        if gives and (term := max(ordered_terms(word), key=len, default="")) and term not in STOP_WORDS:
            found[term] = gives
        opens_sentence = word.endswith((".", "!", "?", ":"))
    return found


def _between(value: Value, low: float, high: float) -> Value:
    return (value - low) / (high - low)
