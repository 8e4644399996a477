"""Making units fit. Text is excerpted first, then media go, and last the messages become plain text."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from library_of_context.core.formats.reading import SlotKind
from library_of_context.governor.desk.layout import Slip, StandIn, Turn, tokens_of
from library_of_context.governor.desk.typesetting import Typesetter
from library_of_context.governor.desk.units import Leaf, Unit
from library_of_context.text.counting import count_up_to
from library_of_context.text.excerpts import excerpt

SMALLEST_EXCERPT = 44
"""Tokens: a first line, and a mark that names the record."""
_ID_TOKENS = 10
_LONGEST_TOKEN = 8
"""Characters. Text that is longer than its limit times this is not counted whole."""
_TRIES = 9

Allowances: TypeAlias = Mapping[SlotKind, int]
"""Tokens that all the slots of a kind may take together."""
_Sizes: TypeAlias = dict[tuple[str, int], int]
"""Tokens, by event and slot."""


@dataclass(frozen=True)
class Fitter:
    """Each method gives the slips of each unit, or ``None`` if it cannot keep to the limit."""

    typesetter: Typesetter
    task: Callable[[], Sequence[str]]
    """Clues to the lines that an excerpt should keep. It is called only when there is one to make."""

    def whole(self, unit: Unit, limit: int) -> list[Slip] | None:
        slips = self._uncut([unit], _turns(unit.leaves, media=True), limit)
        return slips[0] if slips else None

    def fit(
        self, units: Sequence[Unit], limit: int, allowances: Allowances, *, media: bool = True
    ) -> list[list[Slip]] | None:
        """As they are, or with their largest texts excerpted."""
        leaves = [leaf for unit in units for leaf in unit.leaves]
        turns = _turns(leaves, media=media)
        if (slips := self._uncut(units, turns, min([limit, *allowances.values()]))) is not None:
            return slips

        sizes = {
            (leaf.event.id, n): count_up_to(self.typesetter.count, leaf.slot_text(n), limit)
            for leaf in leaves
            for n in range(len(leaf.reading.slots))
        }
        wanted = _allowed(leaves, sizes, allowances)
        available = limit - self._frame_tokens(units, turns)
        # Escaping and marks cost a little more than the text that was measured, so the first try can miss.
        for attempt in range(1, _TRIES + 1):
            level = _level(list(wanted.values()), available)
            if available < 0 or (level < SMALLEST_EXCERPT and any(size > level for size in wanted.values())):
                break
            granted = {key: min(size, level) for key, size in wanted.items()}
            cuts = {key: size for key, size in granted.items() if size < sizes[key]}
            slips = self.set(units, {leaf.event.id: self._cut(leaf, turns, cuts) for leaf in leaves})
            if (excess := sum(map(tokens_of, slips)) - limit) <= 0:
                return slips
            available = min(available, sum(granted.values())) - excess * attempt
        return None

    def force(self, units: Sequence[Unit], limit: int, allowances: Allowances) -> list[list[Slip]] | None:
        """For units that do not fit even with excerpts, and that a request cannot do without."""
        plain = [unit.as_plain() for unit in units]
        return self.fit(units, limit, allowances, media=False) or self.fit(plain, limit, allowances)

    def set(self, units: Sequence[Unit], turns: Mapping[str, Turn]) -> list[list[Slip]]:
        return [
            [self.typesetter.turn(turns[leaf.event.id], leaf) for leaf in unit.leaves] + self._stand_ins(unit)
            for unit in units
        ]

    def with_thinking(self, unit: Unit, slips: list[Slip]) -> list[Slip]:
        leaves = {leaf.event.id: leaf for leaf in unit.leaves if leaf.event.role == "assistant"}
        return [
            self.typesetter.turn(replace(slip.entry, thinking=True), leaves[slip.entry.id])
            if isinstance(slip.entry, Turn) and not slip.entry.plain and slip.entry.id in leaves
            else slip
            for slip in slips
        ]

    def _uncut(self, units: Sequence[Unit], turns: Mapping[str, Turn], limit: int) -> list[list[Slip]] | None:
        if sum(len(leaf.event.text) for unit in units for leaf in unit.leaves) > limit * _LONGEST_TOKEN:
            return None
        slips = self.set(units, turns)
        return slips if sum(map(tokens_of, slips)) <= limit else None

    def _cut(self, leaf: Leaf, turns: Mapping[str, Turn], cuts: _Sizes) -> Turn:
        excerpts = []
        for n in range(len(leaf.reading.slots)):
            if tokens := cuts.get((leaf.event.id, n)):
                spans = excerpt(leaf.slot_text(n), self.task(), tokens - _ID_TOKENS, self.typesetter.count)
                excerpts.append((n, tuple(spans)))
        return replace(turns[leaf.event.id], excerpts=tuple(excerpts))

    def _stand_ins(self, unit: Unit) -> list[Slip]:
        return [self.typesetter.stand_in(StandIn(c.id, c.type, unit.result_erased)) for c in unit.unanswered]

    def _frame_tokens(self, units: Sequence[Unit], turns: Mapping[str, Turn]) -> int:
        """What the units cost apart from the text in their slots."""
        tokens = sum(tokens_of(self._stand_ins(unit)) for unit in units)
        for leaf in (leaf for unit in units for leaf in unit.leaves):
            one_token_each = dict.fromkeys(range(len(leaf.reading.slots)), "x")
            message = self.typesetter.turn_message(turns[leaf.event.id], leaf, one_token_each)
            tokens += self.typesetter.tokens(message) - len(one_token_each)
        return tokens


def _turns(leaves: Sequence[Leaf], *, media: bool) -> dict[str, Turn]:
    return {leaf.event.id: leaf.turn(media=media) for leaf in leaves}


def _allowed(leaves: Sequence[Leaf], sizes: _Sizes, allowances: Allowances) -> _Sizes:
    allowed = dict(sizes)
    for kind, allowance in allowances.items():
        keys = [
            (leaf.event.id, n)
            for leaf in leaves
            for n, slot in enumerate(leaf.reading.slots)
            if slot.kind == kind
        ]
        level = max(_level([sizes[key] for key in keys], allowance), SMALLEST_EXCERPT)
        # An excerpt has to save more than its mark costs.
        allowed |= {key: level for key in keys if sizes[key] > level + _ID_TOKENS}
    return allowed


def _level(sizes: list[int], total: int) -> int:
    """The highest ceiling under which the sizes come to at most the total, so that small ones stay whole."""
    for n, size in enumerate(sorted(sizes)):
        if size > (share := total / (len(sizes) - n)):
            return math.floor(share)
        total -= size
    return max(sizes, default=0)
