"""Between layings a desk only grows: by the reply, the new input, new protections and new recall."""

import itertools
from dataclasses import replace

from library_of_context.governor.desk.inputs import GO_ON, ending, set_input, split_newest, with_asides
from library_of_context.governor.desk.layout import Desk, Protection, Slip, tokens_of
from library_of_context.governor.desk.occasion import Occasion
from library_of_context.governor.desk.recalling import LEAST_OF_RECALL, NoRoom, Wanted
from library_of_context.governor.desk.shares import Shares
from library_of_context.governor.desk.units import Unit


def append(occasion: Occasion, desk: Desk, *, squeeze: bool = False) -> Desk | None:
    """``None`` if there is not room. With ``squeeze``, what is new is cut down to whatever room there is."""
    typesetter, fitter = occasion.typesetter, occasion.fitter
    held = {slip.entry.id: slip.tokens for slip in desk.slips if isinstance(slip.entry, Protection)}
    shares = Shares(occasion.laying_limit - desk.head_tokens - sum(held.values()), occasion)
    protections = [
        typesetter.protection(Protection(record.id, in_head=False), record)
        for record in occasion.protections
        if record.id not in held
    ]
    left = occasion.appending_limit - desk.tokens - tokens_of(protections)

    def signed(unit: Unit, slips: list[Slip]) -> list[Slip]:
        """Thinking holds only in the reply to this very desk."""
        answers_desk = unit.has_reply and unit.leaves[0].event.position == desk.position + 1
        return fitter.with_thinking(unit, slips) if answers_desk else slips

    newest, older = split_newest(occasion.units(after=desk.position), occasion.input_position)
    between: list[Slip] = []
    for unit in older:
        if not (fitted := fitter.fit([unit], left // 2 if squeeze else shares.excerpted_input, shares.round)):
            return None
        between[:0] = slips = signed(unit, fitted[0])
        if (left := left - tokens_of(slips)) < 0:
            return None

    limit = shares.room
    if squeeze and newest:
        bare = fitter.fit(newest[:1], limit, shares.round) or [[]]
        thinking = tokens_of(signed(newest[0], bare[0])) - tokens_of(bare[0])
        limit = left - thinking - typesetter.remark(GO_ON).tokens
    if (fitted := set_input(newest, shares, limit)) is None:
        return None
    inputs = list(map(signed, newest, fitted))
    end = ending(occasion, newest, inputs) if newest or between else []
    if (left := left - sum(map(tokens_of, inputs)) - tokens_of(end)) < 0:
        return None

    wanted, on_desk = Wanted.of(shares, laying=False), [*desk.slips, *between, *itertools.chain(*inputs)]
    try:
        recall = wanted.slip(on_desk, left, least_part=0 if squeeze else LEAST_OF_RECALL)
    except NoRoom:
        return None
    asides = [*protections, recall] if recall else protections
    slips = [*desk.slips, *between, *with_asides(newest, inputs, asides), *end]
    return replace(desk, slips=tuple(slips), position=occasion.position, laid=None)
