"""The brief on a desk. It shrinks to the room that it is given, and is left out rather than raise."""

from library_of_context.core import limits
from library_of_context.core.briefs import size
from library_of_context.governor.desk.layout import Brief, Slip
from library_of_context.governor.desk.occasion import Occasion

_SHRINKS_FURTHER = 0.95
"""The fence does not shrink with the text, so a cut in exact proportion would miss again."""


def set_brief(occasion: Occasion, limit: int) -> list[Slip]:
    """One slip of at most ``limit`` tokens, or none."""
    typesetter, max_bytes = occasion.typesetter, limits.USUAL_BRIEF_BYTES
    while occasion.setup.brief and limit > 0 and (lines := tuple(occasion.brief(max_bytes))):
        slip = typesetter.brief(Brief(lines, tuple(typesetter.count(line.text) for line in lines)))
        if slip.tokens <= limit:
            return [slip]
        max_bytes = int(size(lines) * limit / slip.tokens * _SHRINKS_FURTHER)
    return []
