"""Making units fit. Text is excerpted first, then media go, and last the messages become plain text."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from library_of_context.core.formats.reading import Slot, SlotKind
from library_of_context.governor.desk.layout import Slip, StandIn, Turn, tokens_of
from library_of_context.governor.desk.typesetting import Typesetter
from library_of_context.governor.desk.units import Leaf, Unit
from library_of_context.text.counting import count_up_to
from library_of_context.text.excerpts import choose_spans

SMALLEST_EXCERPT = 44
"""Tokens: a first line, and a mark that names the record."""
_ID_TOKENS = 10
_LONGEST_TOKEN = 8
"""Characters. Text that is longer than its limit times this is not counted whole."""

Allowances = Mapping[SlotKind, int]
"""Tokens that all the slots of a kind may take together."""


@dataclass(frozen=True)
class Fitter:
    typesetter: Typesetter
    task: Callable[[], Sequence[str]]
    """Clues to the lines that an excerpt should keep. It is called only when there is one to make."""

    def fit(
        self, units: Sequence[Unit], limit: int, allowances: Allowances, *, shrunk: bool = False
    ) -> list[list[Slip]] | None:
        """The slips of each unit, as they are or with excerpts. ``None`` if that is not enough."""
        return self._squeeze(units, limit, allowances, media=not shrunk, shrunk=shrunk)

    def force(self, units: Sequence[Unit], limit: int, allowances: Allowances) -> list[list[Slip]] | None:
        """Like ``fit``, for units that a request cannot do without."""
        return (
            self._squeeze(units, limit, allowances, media=True, shrunk=False)
            or self._squeeze(units, limit, allowances, media=False, shrunk=False)
            or self._squeeze(
                [unit.as_plain() for unit in units], limit, allowances, media=False, shrunk=False
            )
        )

    def with_thinking(self, unit: Unit, slips: list[Slip]) -> list[Slip]:
        leaves = {leaf.event.id: leaf for leaf in unit.leaves if leaf.event.role == "assistant"}
        return [
            self.typesetter.turn(replace(slip.entry, thinking=True), leaves[slip.entry.id])
            if isinstance(slip.entry, Turn) and not slip.entry.plain and slip.entry.id in leaves
            else slip
            for slip in slips
        ]

    def _squeeze(
        self, units: Sequence[Unit], limit: int, allowances: Allowances, *, media: bool, shrunk: bool
    ) -> list[list[Slip]] | None:
        leaves = [leaf for unit in units for leaf in unit.leaves]
        turns = {
            leaf.event.id: Turn(
                leaf.event.id, leaf.event.position, leaf.plain, media or not leaf.reading.media
            )
            for leaf in leaves
        }
        tightest = min([limit, *allowances.values()])
        if sum(len(leaf.event.text) for leaf in leaves) <= tightest * _LONGEST_TOKEN:
            slips = self._set(units, turns)
            if sum(map(tokens_of, slips)) <= tightest:
                return slips

        sizes = {
            (leaf.event.id, slot): count_up_to(self.typesetter.count, _text(leaf, slot), limit)
            for leaf in leaves
            for slot in leaf.reading.slots
        }
        wanted = dict(sizes)
        for kind, allowance in allowances.items():
            level = _level([size for (_, slot), size in sizes.items() if slot.kind == kind], allowance)
            level = max(level, SMALLEST_EXCERPT)
            # An excerpt has to save more than its mark costs.
            wanted |= {
                k: level for k, size in sizes.items() if k[1].kind == kind and size > level + _ID_TOKENS
            }

        # Escaping and marks cost a little more than the text that was measured, so the first try can miss.
        available = limit - self._frames(units, turns)
        for attempt in range(1, 10):
            level = _level(list(wanted.values()), available)
            if available < 0 or (level < SMALLEST_EXCERPT and any(size > level for size in wanted.values())):
                break
            cuts = {key: min(size, level) for key, size in wanted.items() if min(size, level) < sizes[key]}
            slips = self._set(units, {leaf.event.id: self._cut(leaf, turns, cuts, shrunk) for leaf in leaves})
            if (excess := sum(map(tokens_of, slips)) - limit) <= 0:
                return slips
            available = min(available, sum(min(size, level) for size in wanted.values())) - excess * attempt
        return None

    def _cut(
        self, leaf: Leaf, turns: dict[str, Turn], cuts: dict[tuple[str, Slot], int], shrunk: bool
    ) -> Turn:
        excerpts = tuple(
            (
                n,
                tuple(
                    choose_spans(_text(leaf, slot), self.task(), tokens - _ID_TOKENS, self.typesetter.count)
                ),
            )
            for n, slot in enumerate(leaf.reading.slots)
            if (tokens := cuts.get((leaf.event.id, slot)))
        )
        return replace(turns[leaf.event.id], excerpts=excerpts, shrunk=shrunk and bool(excerpts))

    def _set(self, units: Sequence[Unit], turns: dict[str, Turn]) -> list[list[Slip]]:
        return [
            [
                *(self.typesetter.turn(turns[leaf.event.id], leaf) for leaf in unit.leaves),
                *self._stand_ins(unit),
            ]
            for unit in units
        ]

    def _stand_ins(self, unit: Unit) -> list[Slip]:
        return [self.typesetter.stand_in(StandIn(c.id, c.type, unit.result_erased)) for c in unit.unanswered]

    def _frames(self, units: Sequence[Unit], turns: dict[str, Turn]) -> int:
        """What the units cost with next to nothing in their slots."""
        hollow = (
            self.typesetter.turn_message(
                turns[leaf.event.id], leaf, dict.fromkeys(range(len(leaf.reading.slots)), "x")
            )
            for unit in units
            for leaf in unit.leaves
        )
        slots = sum(len(leaf.reading.slots) for unit in units for leaf in unit.leaves)
        stand_ins = sum(tokens_of(self._stand_ins(unit)) for unit in units)
        return sum(map(self.typesetter.tokens, hollow)) - slots + stand_ins


def _text(leaf: Leaf, slot: Slot) -> str:
    return leaf.event.text[slot.start : slot.end]


def _level(sizes: list[int], total: int) -> int:
    """The highest ceiling under which the sizes come to at most the total, so that small ones stay whole."""
    for n, size in enumerate(sorted(sizes)):
        if size > (share := total / (len(sizes) - n)):
            return math.floor(share)
        total -= size
    return max(sizes, default=0)
