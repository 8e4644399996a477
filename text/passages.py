"""Splits text into passages, the spans that are indexed and recalled, and finds each one's traits.

Boundaries depend on no model. Sizes are in bytes of UTF-8, which track tokens across scripts better
than characters do. Traits are a few bits, stored for the ranker, that tell what kind of thing a passage says.
"""

import re

from library_of_context.core import fair_share
from library_of_context.text.encoded import readable_spans, without_encoded
from library_of_context.text.english import FIRST_PERSON, REQUESTS
from library_of_context.text.terms import terms as terms_of

PASSAGE_BYTES = 800

_BREAKS = [
    re.compile(pattern.encode())
    for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|。|！|？|।", r"[,;]\s?|，|、|；", r"\s")
]
_INK = re.compile(rb"\S")


ASKS = 1
"""The passage has a question, so the next one is probably the answer."""
ENDS_ASKING = 2
"""The passage ends with a question, so it probably states less."""
FIRST_HAND = 4
"""The speaker writes in the first person."""
NAMES = 8
"""It has a proper name within a sentence."""
DATES = 16
"""It says when something happened."""

END_CHARACTERS = 600
QUESTION_MARKS = ("?", "？", "؟")

_NAME = re.compile(r"\b[a-z]+ [A-Z][a-z]")
_OPENING = re.compile(
    r"(?:^|[.!:,;]\s|\n)\W*(?:(?:please|and|so|now|(?:can|could|do) you|i (?:forgot|wonder))\W+)*(\w+)",
    re.IGNORECASE,
)
_WHEN = terms_of("yesterday today tonight tomorrow ago recently week weekend month year")


def cut_passages(data: bytes, longest: int = PASSAGE_BYTES) -> list[tuple[int, int]]:
    """Spans in order, each ending at the largest break in its second half.

    Blank ones and encoded data are left out.
    """
    return [span for start, stop in readable_spans(data) for span in _cut(data, start, stop, longest)]


def _cut(data: bytes, start: int, stop: int, longest: int) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    while start < stop:
        if len(spans) % 64 == 63:
            fair_share.give_way()
        left = stop - start
        if left <= longest:
            end = stop
        else:
            reach = min(longest, left - longest // 4)  # Avoids a very short last passage.
            end = _last_break(data, start + longest // 2, start + reach)
        if _INK.search(data, start, end):
            spans.append((start, end))
        start = end
    return spans


def _last_break(data: bytes, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(data, earliest, latest)]:
            return ends[-1]
    while data[latest] & 0xC0 == 0x80:  # Inside a character.
        latest -= 1
    return latest


def traits(text: str, terms: set[str]) -> int:
    return (
        ASKS * asks(text)
        | ENDS_ASKING * text.rstrip().endswith(QUESTION_MARKS)
        | FIRST_HAND * (not FIRST_PERSON.isdisjoint(terms))
        | NAMES * bool(_NAME.search(text))
        | DATES * (not _WHEN.isdisjoint(terms))
    )


def ends_of(text: str) -> str:
    """What is searched for: of a long input its two ends, since that is where people put the question."""
    text = without_encoded(text)
    return text if len(text) <= 2 * END_CHARACTERS else f"{text[-END_CHARACTERS:]}\n{text[:END_CHARACTERS]}"


def asks(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


def wants_an_answer(text: str) -> bool:
    """Whether the text has a question mark, or a sentence that opens as a question or a request does."""
    return asks(text) or any(opening.lower() in REQUESTS for opening in _OPENING.findall(text))
