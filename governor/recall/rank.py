"""The ranker: a weighted sum of signals, the same for turns, documents and notes. It does no I/O.

The weights were fitted as log-odds on labelled conversations and then rounded. Each is here for a reason
that holds for any conversation, and none looks at a particular wording.
"""

from dataclasses import dataclass, fields

import numpy as np

from library_of_context.governor.recall.arrays import Array, best
from library_of_context.text import passages

# Keywords. "Share" is of the question's terms, each weighted by its rarity.
RARITY = 0.09  # BM25 without term counts: a rare word in a short passage is strong evidence.
SHARE = 0.6  # Having all of the question beats having its rarest word.
LENGTH_NORMALISATION = 0.35

# Meaning, in deviations from the namespace's typical passage.
MEANING = 0.3
LIKE_THE_BEST = 0.3  # For similarity to the best matches, which finds more answers of one kind.
BEST_COUNT = 5

# Neighbours. An answer often has none of the question's words; the turn before it does.
SHARE_NEARBY = 1.8
MEANING_NEARBY = 0.08
LENT = 0.05

# A session, a run of turns with no long pause, usually has one subject and opens with it.
SHARE_IN_SESSION = 1.2
MEANING_OF_SESSION = 0.4
OPENING = 1.5

SPEAKER = 1.8  # People mostly state facts about themselves.
TIME = 1.6  # Multiplied by the rarity of the period, as for a word.
TOLD_LATER = 0.5  # What happened is often told some days later.
DAYS_TO_TELL = 7

# Substance: signals that do not depend on the question.
SIZE = 0.45
ONE_OF_MANY = -1.4  # A long reply's many passages would otherwise crowd out everything else.
MOST_SIBLINGS = 8
FIRST_HAND = 0.45
ENDS_ASKING = -0.4
SPECIFIC = 0.35  # For a name and for a date, since people later ask about such details.

_TYPICAL_BYTES = 200
_DAY_MICROS = 86_400_000_000
_MEAN_PRIOR_ROWS = 30
_TRAITS = np.array([passages.FIRST_HAND, passages.ENDS_ASKING, passages.NAMES, passages.DATES])
_OF_TRAITS = (np.arange(128)[:, None] & _TRAITS > 0) @ np.array([FIRST_HAND, ENDS_ASKING, SPECIFIC, SPECIFIC])
"""The score of each combination of trait bits."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """A row for each candidate passage."""

    passage: Array
    rarity: Array
    """The summed rarity of the question's terms that the passage has."""
    rarity_nearby: Array
    rarity_in_session: Array
    matched: Array
    """The summed ``confidence.term_weight`` of those terms."""
    exact: Array
    """The confidence that it has from the question's rare identifiers and names."""
    has_rare_term: Array
    vectors: Array
    """Zeros for a passage that has none yet."""
    has_vector: Array
    background: Array
    """How many visible passages this row represents in an even sample. It is 0 outside the sample."""
    before: Array
    after: Array
    """Rows of these arrays, or -1."""
    session: Array
    session_size: Array
    place: Array
    """The position in its session, from 0."""
    is_turn: Array
    is_context: Array
    """Whether it is of a turn that a follow-up question is read with."""
    speaker: Array
    """From 0 to 1: how far the question is about whoever said this."""
    time: Array
    size: Array
    siblings: Array
    traits: Array

    @classmethod
    def merged(cls, parts: "list[Evidence]") -> "Evidence":
        if len(parts) == 1:
            return parts[0]
        columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        offsets = np.cumsum([0, *(len(part.passage) for part in parts[:-1])])
        for name in ("before", "after", "session"):
            columns[name] = [
                np.where(rows < 0, rows, rows + n) for rows, n in zip(columns[name], offsets, strict=True)
            ]
        return cls(**{name: np.concatenate(values) for name, values in columns.items()})


def rank(
    found: Evidence, total_rarity: float, query: Array | None, centre: Array | None
) -> tuple[Array, Array]:
    """The candidates' signals, with a row for each of ``query.SIGNALS``, and their cosines.

    ``centre`` is the mean vector, subtracted to remove what all passages share.
    """
    typical_size = found.size @ found.background / found.background.sum()
    bm25 = (
        RARITY * found.rarity / (1 - LENGTH_NORMALISATION + LENGTH_NORMALISATION / typical_size * found.size)
    )
    siblings = np.minimum(found.siblings, MOST_SIBLINGS)
    cosine: Array = np.zeros(len(bm25), np.float32)
    meaning = likeness = cosine
    if query is not None and centre is not None:
        cosine = found.vectors @ query
        typical = found.vectors @ centre
        meaning = _deviations(cosine - typical, found)
    first_look = np.maximum(meaning + bm25 * (0.5 / RARITY), 0) / np.sqrt(siblings)
    if query is not None and centre is not None:
        leaders = found.vectors[best(first_look, BEST_COUNT)].mean(axis=0)
        likeness = _deviations(found.vectors @ leaders - typical, found) * _trust(found)

    share = 1 / max(total_rarity, 1e-6)
    session_meaning = np.bincount(found.session, meaning)[found.session] / found.session_size
    padded = np.append(meaning, 0)  # The last is for no neighbour.
    opening = np.where(found.is_turn, 1 / (1 + found.place), 0.5)
    signals = np.array(
        [
            bm25 + SHARE * share * found.rarity,
            MEANING * meaning + LIKE_THE_BEST * likeness,
            SHARE_NEARBY * share * found.rarity_nearby
            + MEANING_NEARBY * (padded[found.before] + padded[found.after])
            + LENT * _lent(first_look, found),
            SHARE_IN_SESSION * share * found.rarity_in_session + MEANING_OF_SESSION * session_meaning,
            SPEAKER * found.speaker,
            TIME * found.time,
            _trust(found) * _substance(found, opening, siblings),
        ]
    )
    return signals, cosine


def timeliness(at: Array, periods: Array) -> Array:
    """1 within any of the periods, fading over the days after it."""
    late = (at[:, None] - periods[:, 1]) / (DAYS_TO_TELL * _DAY_MICROS)
    fading = np.where(late < 0, 1, TOLD_LATER * np.exp(-np.clip(late, 0, 3)))
    near: Array = np.where((at[:, None] < periods[:, 0]) | (late > 3), 0, fading).max(axis=1)
    return near


def of_traits(traits: Array) -> Array:
    scores: Array = _OF_TRAITS.take(traits)
    return scores


def shrunk_mean(total: Array, count: int) -> Array:
    """The mean vector, shrunk toward zero when there are few vectors, so that it does not cancel them out."""
    return (total / (count + _MEAN_PRIOR_ROWS)).astype(np.float32)


def _trust(found: Evidence) -> float:
    """A weight from 0 to 1 for statistical signals. It is low when there are few passages."""
    visible = float(found.background.sum())
    return visible / (visible + _MEAN_PRIOR_ROWS / 3)


def _deviations(values: Array, found: Evidence) -> Array:
    """Standard scores against the visible passages. One with no vector yet counts as typical."""
    weights = found.background * found.has_vector
    if not (count := weights.sum()):
        weights, count = found.has_vector, max(found.has_vector.sum(), 1)
    values = values - values @ weights / count
    least = 0.5 / np.sqrt(found.vectors.shape[1])  # Half the deviation between random unit vectors.
    scores: Array = values * found.has_vector / max(np.sqrt(values**2 @ weights / count), least)
    return scores


def _lent(first_look: Array, found: Evidence) -> Array:
    """The score that a passage gets from two turns on each side, and most from a question just before it."""
    scores, asking = np.append(first_look, 0), np.append(found.traits & passages.ASKS, 0)
    before, after = np.append(found.before, -1), np.append(found.after, -1)
    around = (
        scores[found.before] + scores[found.after] + scores[before[found.before]] + scores[after[found.after]]
    )
    lent: Array = around / 2 + scores[found.before] * asking[found.before]
    return lent


def _substance(found: Evidence, opening: Array, siblings: Array) -> Array:
    substance: Array = (
        OPENING * opening
        + SIZE * np.log(found.size / _TYPICAL_BYTES)
        + ONE_OF_MANY * np.log(siblings)
        + of_traits(found.traits)
    )
    return substance
