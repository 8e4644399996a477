"""What kind of thing a passage says, in a few bits that are stored with it for the ranker."""

import re

from library_of_context.text.english import FIRST_PERSON, REQUESTS
from library_of_context.text.terms import terms as terms_of

ASKS = 1
"""It holds a question, so what follows it is likely the answer."""
ENDS_ASKING = 2
"""It ends on a question, so it tells less than it seems to."""
FIRST_HAND = 4
"""Its speaker tells of themselves."""
NAMES = 8
"""It has a proper name within a sentence."""
DATES = 16
"""It says when something happened."""

QUESTION_MARKS = ("?", "？", "؟")

_NAME = re.compile(r"\b[a-z]+ [A-Z][a-z]")
_WHEN = terms_of("yesterday today tonight tomorrow ago recently week weekend month year")


def traits(text: str, terms: set[str]) -> int:
    return (
        ASKS * asks(text)
        | ENDS_ASKING * text.rstrip().endswith(QUESTION_MARKS)
        | FIRST_HAND * (not FIRST_PERSON.isdisjoint(terms))
        | NAMES * bool(_NAME.search(text))
        | DATES * (not _WHEN.isdisjoint(terms))
    )


def asks(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


def wants_an_answer(text: str) -> bool:
    return asks(text) or not REQUESTS.isdisjoint(text.lower().split())
