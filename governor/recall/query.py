"""The input and output of recall: a question, its filters, and a ranked passage."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from library_of_context.core.records import Kind, Passage
from library_of_context.core.times import to_micros
from library_of_context.core.values import well_formed
from library_of_context.text import english
from library_of_context.text.dates import periods
from library_of_context.text.passages import asks
from library_of_context.text.terms import ordered_terms, root

MOST_TERMS = 96
LONGEST_TEXT = 1_200
"""Characters. Of a longer input the two ends are used, since that is where people put the question."""
FOLLOW_UP_TERMS = 3
"""A question with more terms than this is not treated as a follow-up."""
ENGLISH_STOP_WORDS = 0.2
"""A text with a smaller share of stop words may not be English, so word roots are searched too."""
ROOT_WEIGHT = 0.7
CONTEXT_WEIGHT = 0.6
CONTEXT_CHARACTERS = 240


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    """What is embedded."""
    terms: dict[str, float]
    """Each term's weight, before rarity is applied."""
    periods: Sequence[tuple[int, int]]
    about_asker: bool

    @classmethod
    def of(
        cls, text: str, now: datetime, *, earlier: Sequence[str] = (), literal: bool = False
    ) -> "Question | None":
        """Parses a question. Returns ``None`` if it has nothing to search for, as in small talk.

        ``earlier`` is the preceding turns, which explain a follow-up. With ``literal``, the text is an
        explicit search, so it may consist of stop words.
        """
        if len(text) > LONGEST_TEXT:
            text = f"{text[-LONGEST_TEXT // 2 :]}\n{text[: LONGEST_TEXT // 2]}"
        words = ordered_terms(text)
        telling = [word for word in words if word not in english.STOP_WORDS]
        terms = dict.fromkeys(telling or (words if literal else ()), 1.0)
        if len(words) - len(telling) < ENGLISH_STOP_WORDS * len(words):
            terms |= dict.fromkeys(filter(None, map(root, telling)), ROOT_WEIGHT)
        times = [(to_micros(start), to_micros(end)) for start, end in periods(text, now)]
        if _is_follow_up(text, words, len(telling)) and earlier:
            context = "\n".join(turn[:CONTEXT_CHARACTERS] for turn in earlier)
            for word in ordered_terms(context):
                if word not in english.STOP_WORDS:
                    terms.setdefault(word, CONTEXT_WEIGHT)
            text = f"{context}\n{text}"
        if not terms:
            return None
        about_asker = not english.FIRST_PERSON.isdisjoint(words) and english.SECOND_PERSON.isdisjoint(words)
        return cls(well_formed(text), dict(list(terms.items())[:MOST_TERMS]), times, about_asker)


def _is_follow_up(text: str, words: Sequence[str], telling: int) -> bool:
    if telling > FOLLOW_UP_TERMS:
        return False
    if text.lstrip().lower().startswith(english.CONTINUATIONS):
        return True
    return asks(text) and (not telling or not english.BACK_REFERENCES.isdisjoint(words))


@dataclass(frozen=True, slots=True)
class Filters:
    labels: Sequence[str] = ()
    since_micros: int | None = None
    until_micros: int | None = None
    kinds: Sequence[Kind] = ()
    """Empty means every kind except those in ``UNLISTED``."""
    unlabelled_threads: Sequence[int] = ()
    """The threads whose turns pass without the ``labels``."""


class Ranked(NamedTuple):
    passage: Passage
    score: float
    """Roughly the log of the odds that the passage is wanted. Only differences mean anything."""
    signals: Sequence[float]
    """The parts of the score, in the order of ``SIGNALS``."""

    @property
    def why(self) -> dict[str, float]:
        return {
            name: round(part, 2)
            for name, part in zip(SIGNALS, self.signals, strict=True)
            if abs(part) >= 0.005
        }

    @property
    def reason(self) -> str:
        """Names the two signals that added most to the score."""
        first, second = sorted(range(len(SIGNALS) - 1), key=self.signals.__getitem__)[:-3:-1]
        return f"recalled by {SIGNALS[first]}" + (
            f" and {SIGNALS[second]}" if self.signals[second] > 0 else ""
        )


SIGNALS = ("keywords", "meaning", "neighbours", "sitting", "speaker", "time", "substance")
