"""What kind of thing a passage says, in a few bits that are stored with it for the ranker."""

from library_of_context.text.english import FIRST_PERSON

ASKS = 1
"""It holds a question, so what follows it is likely the answer."""
ENDS_ASKING = 2
"""It ends on a question, so it tells less than it seems to."""
FIRST_HAND = 4
"""Its speaker tells of themselves."""

QUESTION_MARKS = ("?", "？", "؟")


def traits(text: str, terms: set[str]) -> int:
    return (
        ASKS * asks(text)
        | ENDS_ASKING * text.rstrip().endswith(QUESTION_MARKS)
        | FIRST_HAND * (not FIRST_PERSON.isdisjoint(terms))
    )


def asks(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)
