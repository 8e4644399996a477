"""Older turns shrink before they leave. Each keeps its start, and the lines with names that the newer
turns do not show, so that a desk reaches several times further back for the same tokens.
"""

from collections.abc import Iterable
from dataclasses import replace

from library_of_context.governor.desk.fitting import Fitter
from library_of_context.governor.desk.layout import Slip, Turn
from library_of_context.governor.desk.units import Leaf, Unit
from library_of_context.text.counting import count_up_to
from library_of_context.text.excerpts import gist, names

# How much of its start each kind of text keeps. What the user said is the task, and the last thing to cut.
USER_TOKENS = 200
REPLY_TOKENS = 40
TOOL_TOKENS = 16
MOST_TOKENS = 400
"""For the start and the lines with names together."""
LEAST_SAVING_TOKENS = 20
"""The marks of a cut cost about as much."""


class Shrinker:
    """Takes units newest first, and remembers which names the desk shows."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._shown: set[str] = set()
        self._unread: list[Slip] = []

    def note(self, slips: Iterable[Slip]) -> None:
        self._unread += slips

    def shrink(self, unit: Unit) -> tuple[list[Slip], bool]:
        """The slips, and whether they show any name that is new."""
        known = len(self._names_shown())
        turns = {leaf.event.id: self._turn(leaf) for leaf in reversed(unit.leaves)}
        return self._fitter.set([unit], turns)[0], len(self._shown) > known

    def _turn(self, leaf: Leaf) -> Turn:
        event, count = leaf.event, self._fitter.typesetter.count
        turn, excerpts = leaf.turn(media=False), []
        for n, slot in reversed(list(enumerate(leaf.reading.slots))):
            text = leaf.slot_text(n)
            words = REPLY_TOKENS if event.role == "assistant" else USER_TOKENS
            head = words if slot.kind == "words" else TOOL_TOKENS
            short = head + LEAST_SAVING_TOKENS
            if len(text) > short and (size := count_up_to(count, text, 2 * MOST_TOKENS)) > short:
                spans = gist(text, self._shown, head, MOST_TOKENS, count)
                kept = "…".join(text[start:end] for start, end in spans)
                if count(kept) + LEAST_SAVING_TOKENS < size:
                    excerpts.append((n, tuple(spans)))
                    text = kept
            self._shown |= names(text)
        return replace(turn, shrunk=True, excerpts=tuple(reversed(excerpts))) if excerpts else turn

    def _names_shown(self) -> set[str]:
        while self._unread:
            self._shown.update(*(names(item.text) for item in self._unread.pop().items))
        return self._shown
