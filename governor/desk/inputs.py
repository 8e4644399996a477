"""The newest input, which no request goes without."""

import itertools
from collections.abc import Iterator, Sequence

from library_of_context.governor.desk.layout import Remark, Slip
from library_of_context.governor.desk.occasion import Occasion
from library_of_context.governor.desk.shares import Shares
from library_of_context.governor.desk.units import Unit

MOST_NEWEST_UNITS = 32
GO_ON = Remark("Continue.")


def split_newest(units: Iterator[Unit], input_position: int) -> tuple[list[Unit], Iterator[Unit]]:
    """The units of the input, oldest first, and the rest, newest first. Results bring their reply."""
    newest: list[Unit] = []
    for unit in units:
        if not unit.ends_on_input or (newest and unit.position < input_position):
            # A late result stands with its call, behind whatever was said while it was awaited.
            behind = _back_to_reply(unit, units)
            if behind[-1].ends_on_input and behind[-1].position >= input_position:
                return [*reversed(behind), *newest], units
            return newest, itertools.chain(behind, units)
        newest.insert(0, unit)
        if unit.has_reply or len(newest) == MOST_NEWEST_UNITS:
            break
    return newest, units


def set_input(units: Sequence[Unit], shares: Shares, limit: int) -> list[list[Slip]] | None:
    """Words whole if they fit at all. If not, excerpts that leave room for the conversation to go on."""
    fitter = shares.occasion.fitter
    slips = fitter.fit(units, limit, shares.round)
    if slips is not None and not _words_were_cut(units, slips):
        return slips
    roomy = min(limit, shares.excerpted_input)
    return fitter.fit(units, roomy, shares.round) or slips or fitter.force(units, limit, shares.round)


def with_asides(units: Sequence[Unit], slips: Sequence[list[Slip]], asides: Sequence[Slip]) -> list[Slip]:
    """The input with other slips before the user's words, but never between a call and its results."""
    split = 1 if units and units[0].has_reply else 0
    return [*itertools.chain(*slips[:split]), *asides, *itertools.chain(*slips[split:])]


def ending(occasion: Occasion, units: Sequence[Unit], slips: Sequence[list[Slip]]) -> list[Slip]:
    """A request has to end on input, so where there is none it gets a word of ours."""
    last = slips[-1][-1].message if units else None
    return [] if last and last.get("role") != "assistant" else [occasion.typesetter.remark(GO_ON)]


def _back_to_reply(unit: Unit, older: Iterator[Unit]) -> list[Unit]:
    """This unit and those before it, newest first, as far as the nearest reply."""
    units = [unit]
    while not units[-1].has_reply and len(units) < MOST_NEWEST_UNITS and (earlier := next(older, None)):
        units.append(earlier)
    return units


def _words_were_cut(units: Sequence[Unit], slips: Sequence[list[Slip]]) -> bool:
    return any(
        leaf.reading.slots[n].kind == "words"
        for unit, unit_slips in zip(units, slips, strict=True)
        for leaf, slip in zip(unit.leaves, unit_slips, strict=False)
        for n, _ in getattr(slip.entry, "excerpts", ())
    )
