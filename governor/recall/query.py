"""The input and output of recall: a question, its filters, and a ranked passage."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from library_of_context.core.records import Event, Kind, Passage
from library_of_context.core.times import to_micros
from library_of_context.core.values import well_formed
from library_of_context.governor.recall.confidence import exact_terms
from library_of_context.text import english
from library_of_context.text.dates import periods, time_phrases
from library_of_context.text.passages import asks, ends_of, wants_an_answer
from library_of_context.text.terms import ordered_terms, root
from library_of_context.text.terms import terms as terms_of

MOST_TERMS = 96
FOLLOW_UP_TERMS = 3
"""A question with more terms than this is not treated as a follow-up."""
ENGLISH_STOP_WORDS = 0.2
"""A text with a smaller share of stop words may not be English, so word roots are searched too."""
KEYWORDS_ONLY = 4
"""A text of this many words may lack stop words in any language."""
ROOT_WEIGHT = 0.7
CONTEXT_WEIGHT = 0.6
CONTEXT_CHARACTERS = 240
MOST_ASKING = 0.6
"""If the sentences that ask are less than this share of the text, they are searched for alone too."""


About: TypeAlias = Literal["subject", "past", "last time", "asker"]

_NO_SUBJECT, _CONVERSATION = terms_of(english.NO_SUBJECT), terms_of("conversation")
_PAST_MARKERS, _LAST_TIME = terms_of(english.PAST_MARKERS), terms_of(english.LAST_TIME)
_RESUMING = terms_of(english.RESUMING)
_PLEASANTRIES = terms_of(english.PLEASANTRIES)
_GENERAL = english.STOP_WORDS | _PLEASANTRIES | _NO_SUBJECT | terms_of(english.ANY_QUESTION)
_SENTENCE_END = re.compile(r"(?<=[.!?:;])\s+|(?<=[。！？])|\n")
_ABOUT_ASKER = re.compile(r"\b(?:about (?:me|myself)|who (?:am i|i am))\b", re.IGNORECASE)
_REFERS_BACK = re.compile(
    r"""\b(?: (?:i|we|you)(?:['’]ve)? \s+ (?:\w+\s+)? (?:told|said|mentioned|discussed|talked)
          | did \s+ (?:i|we|you) \s+ (?:\w+\s+)? (?:tell|say|mention|discuss|talk) )\b""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    """What is embedded."""
    terms: dict[str, float]
    """Each term's weight, before rarity is applied."""
    expected: Collection[str]
    """The terms that an answer may be expected to have. Those that name a time are not among them."""
    exact: dict[str, float]
    """As ``confidence.exact_terms`` gives them."""
    periods: Sequence[tuple[int, int]]
    now_micros: int
    about_asker: bool
    refers_back: bool
    """Whether it asks what was said on its subject, as "What did I tell you about the trip?" does."""
    about: About
    """Anything but ``subject`` means that it asks about the past itself."""
    is_english: bool
    is_foreign: bool
    """A few keywords are neither English nor foreign, since they show no language."""
    asks: bool
    literal: bool
    context: Collection[int] = ()
    """For a follow-up: the positions, in the reader's thread, of the turns that it is read with."""

    @classmethod
    def of(
        cls, text: str, now: datetime, *, earlier: Sequence[Event] = (), literal: bool = False
    ) -> "Question | None":
        """Parses a question. Returns ``None`` if it has nothing to search for, as in small talk.

        ``earlier`` is the preceding turns, which explain a follow-up. With ``literal``, the text is an
        explicit search, so it may consist of stop words.
        """
        words = ordered_terms(text := ends_of(text))
        telling = [word for word in words if word not in english.STOP_WORDS]
        terms = dict.fromkeys(telling or (words if literal else ()), 1.0)
        is_english = len(words) - len(telling) >= ENGLISH_STOP_WORDS * len(words)
        if not is_english:
            terms |= dict.fromkeys(filter(None, map(root, telling)), ROOT_WEIGHT)
        times = [(to_micros(start), to_micros(end)) for start, end in periods(text, now)]
        of_time = terms_of(" ".join(time_phrases(text))) if times else set()
        exact, is_foreign = exact_terms(text, is_english=is_english), not is_english and _is_sentence(text)
        wants_answer = wants_an_answer(text)
        resumes = not _RESUMING.isdisjoint(words) and english.SECOND_PERSON.isdisjoint(words)
        about = _about(text, words, resumes, of_time) if wants_answer or resumes else "subject"
        if follows_up := about == "subject" and earlier and _is_follow_up(text, words, len(telling)):
            context = "\n".join(turn.text[:CONTEXT_CHARACTERS] for turn in earlier)
            for word in ordered_terms(context):
                if word not in english.STOP_WORDS:
                    terms.setdefault(word, CONTEXT_WEIGHT)
            text = f"{context}\n{text}"
        if about == "subject" and (
            not terms or not (literal or wants_answer or set(telling) - _PLEASANTRIES)
        ):
            return None
        return cls(
            text=well_formed(text),
            terms=dict(list(terms.items())[:MOST_TERMS]),
            expected=terms.keys() - of_time,
            exact=exact,
            periods=times,
            now_micros=to_micros(now),
            about_asker=not english.FIRST_PERSON.isdisjoint(words)
            and english.SECOND_PERSON.isdisjoint(words),
            refers_back=wants_answer and bool(_REFERS_BACK.search(text)),
            about=about,
            is_english=is_english,
            is_foreign=is_foreign,
            asks=wants_answer,
            literal=literal,
            context=[turn.position for turn in earlier] if follows_up else (),
        )


def readings(text: str, now: datetime, earlier: Sequence[Event]) -> list[Question]:
    """The input with its context and, if that is much more, the sentences that ask, by themselves.

    One vector cannot hold both. A question on a new subject would be lost among the words around it.
    """
    if not (whole := Question.of(text, now, earlier=earlier)):
        return []
    sentences = _SENTENCE_END.split(ends_of(text).strip())
    ends = sentences[0], sentences[-1]  # Elsewhere, "When …" with no question mark is seldom a request.
    asking = [each for each in sentences if asks(each) or (each in ends and wants_an_answer(each))]
    specific = [sentence for sentence in asking if terms_of(sentence) - _GENERAL]
    short = " ".join(specific or asking)
    alone = Question.of(short, now) if len(short) < MOST_ASKING * len(whole.text) else None
    return [whole, alone] if alone and (specific or alone.about != "subject") else [whole]


def _is_sentence(text: str) -> bool:
    return not text.isascii() or len(text.split()) > KEYWORDS_ONLY


def _about(text: str, words: Sequence[str], resumes: bool, of_time: set[str]) -> About:
    if set(words) - english.STOP_WORDS - _NO_SUBJECT - _RESUMING - of_time:
        return "subject"
    if _ABOUT_ASKER.search(text):
        return "asker"
    is_ours = not english.FIRST_PERSON.isdisjoint(words) or not _CONVERSATION.isdisjoint(words)
    if text.lstrip().lower().startswith(english.CONTINUATIONS) or "it" in words or "that" in words:
        return "subject"
    if of_time:
        return "past"
    if resumes and not _LAST_TIME.isdisjoint(words):
        return "last time"
    if is_ours and not _PAST_MARKERS.isdisjoint(words):
        return "past" if _LAST_TIME.isdisjoint(words) else "last time"
    return "subject"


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
    confidence: float = 0
    """From 0 to 1: how sure it is, from the passage alone, that it is about the question."""
    has_rare_term: bool = False
    """Whether it has a rare word or identifier from the question."""
    below_cut: bool = False
    """Whether it is too weak for a request. It is then listed only to show what was considered."""
    corrects: Passage | None = None
    """The recalled fact that it may correct."""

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
        if not self.signals:
            return "recalled as a possible correction"
        parts = dict(zip(SIGNALS[:-1], self.signals, strict=False))
        if not self.passage.thread:  # A document's neighbours and session are its own text.
            del parts["neighbours"], parts["session"], parts["speaker"]
        first, second = sorted(parts, key=parts.__getitem__)[:-3:-1]
        names = [first, second] if parts[second] > 0 else [first]
        return "recalled by " + " and ".join(_IN_WORDS.get(name, name) for name in names)


SIGNALS = ("keywords", "meaning", "neighbours", "session", "speaker", "time", "substance")
_IN_WORDS = {"neighbours": "nearby turns", "session": "its session"}
