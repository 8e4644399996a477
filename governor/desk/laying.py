"""Laying a desk afresh: the essentials, then recent turns from the newest back, then recall."""

import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from library_of_context.governor.desk.essentials import Essentials
from library_of_context.governor.desk.inputs import ending, with_asides
from library_of_context.governor.desk.layout import Desk, Reason, Remark, Slip, Turn, tokens_of
from library_of_context.governor.desk.occasion import Occasion
from library_of_context.governor.desk.recalling import LEAST_OF_RECALL, NoRoom, Wanted
from library_of_context.governor.desk.shares import Shares
from library_of_context.governor.desk.shrinking import Shrinker
from library_of_context.governor.desk.units import Unit

OPENING = Remark("[The conversation begins.]")
UNBROKEN = 0.4
"""The part of the recent share in which no round is left out. Past it, a round must bring a new name."""
FURTHEST_EVENTS = 600
"""How far back a laying looks for rounds that are worth keeping."""

Setter: TypeAlias = Callable[[Unit, int], list[Slip] | None]
"""Sets a unit, given the tokens that the newer ones took. ``[]`` leaves it out; ``None`` ends the turns."""


class _Recent(NamedTuple):
    slips: list[Slip]
    """The turns before the input, oldest first."""
    complete: bool
    """Whether they are all that there are."""
    has_gaps: bool
    """Whether any is missing between two that are shown."""


def lay(occasion: Occasion, reason: Reason) -> Desk:
    """The newest turns as they were and older ones shrunk, up to their share."""
    essentials = Essentials.of(occasion)
    shares, wanted = essentials.shares, Wanted.of(essentials.shares, laying=True)
    taken, share = tokens_of(essentials.slips), shares.recent(wanted.expected_tokens)
    # A huge input must not take the whole conversation's place.
    allowance = min(max(share - taken, share // 3), shares.room - taken)
    shrinker = Shrinker(occasion.fitter)
    shrinker.note(essentials.slips)

    def set_unit(unit: Unit, spent: int) -> list[Slip] | None:
        unshrunk = min(allowance, shares.unshrunk) if spent else allowance * 2 // 3
        slips = occasion.fitter.whole(unit, unshrunk - spent)
        if not slips and not spent and unit.has_reply and not unit.is_round:
            # The input answers this reply, and its first lines alone would not say what is meant.
            slips = next(iter(occasion.fitter.fit([unit], unshrunk, shares.round) or ()), None)
        if slips:
            shrinker.note(slips)
            return slips
        slips, brings_names = shrinker.shrink(unit)
        if spent > allowance * UNBROKEN and unit.is_round and not brings_names:
            return [] if occasion.position - unit.position < FURTHEST_EVENTS else None
        return _within(slips, allowance - spent)

    return _desk(essentials, wanted, reason, _recent(essentials, set_unit))


def lay_whole(occasion: Occasion, reason: Reason) -> Desk | None:
    """Every turn of the thread, or ``None`` if they do not all fit."""
    essentials = Essentials.of(occasion)
    shares = essentials.shares
    allowance = shares.room - tokens_of(essentials.slips)
    recent = _recent(essentials, lambda unit, spent: _as_recent(shares, unit, allowance - spent))
    return _desk(essentials, Wanted.of(shares, laying=True), reason, recent) if recent.complete else None


def lay_again(occasion: Occasion, reason: Reason, previous: Desk) -> Desk:
    """For a desk that no longer holds but was not full: its turns stay as they were, as far as they fit.

    If they would crowd out what is recalled, the desk was full after all.
    """
    essentials = Essentials.of(occasion)
    shares, wanted = essentials.shares, Wanted.of(essentials.shares, laying=True)
    taken, shrinker = tokens_of(essentials.slips), Shrinker(occasion.fitter)
    shrinker.note(essentials.slips)
    earlier = {slip.entry.id: slip.entry for slip in previous.slips if isinstance(slip.entry, Turn)}
    oldest = min((turn.position for turn in earlier.values()), default=previous.position)

    def set_unit(unit: Unit, spent: int) -> list[Slip] | None:
        turns = [earlier[leaf.event.id] for leaf in unit.leaves if leaf.event.id in earlier]
        was_left_out = not turns and unit.position <= previous.position
        if (
            was_left_out
            and unit.is_round
            and max(oldest, previous.position - FURTHEST_EVENTS) < unit.position
        ):
            return []
        left = (
            (min(shares.room, shares.recent(wanted.expected_tokens)) if was_left_out else shares.room)
            - taken
            - spent
        )
        if not any(turn.shrunk for turn in turns) and (slips := _as_recent(shares, unit, left)):
            shrinker.note(slips)
            return slips
        return _within(shrinker.shrink(unit)[0], left)

    try:
        return _desk(essentials, wanted, reason, _recent(essentials, set_unit), LEAST_OF_RECALL)
    except NoRoom:
        return lay(occasion, reason)


def _as_recent(shares: Shares, unit: Unit, limit: int) -> list[Slip] | None:
    """The unit as it would stand if it had been appended."""
    fitted = shares.occasion.fitter.fit([unit], shares.room, shares.round)
    return _within(fitted[0], limit) if fitted else None


def _within(slips: list[Slip], limit: int) -> list[Slip] | None:
    return slips if tokens_of(slips) <= limit else None


def _recent(essentials: Essentials, set_unit: Setter) -> _Recent:
    backwards: list[list[Slip]] = []
    request, spent, complete = essentials.request, 0, essentials.older is not None
    for unit in essentials.older or ():
        if request and unit.holds(request.leaves[-1].event):
            backwards.append(essentials.request_slips)
            request = None
            continue
        slips = set_unit(unit, spent)
        complete = complete and bool(slips)
        backwards.append(slips or [])
        if slips is None:
            break
        spent += tokens_of(slips)
    if request:
        backwards.append(essentials.request_slips)
    from_oldest_shown = list(itertools.dropwhile(lambda slips: not slips, reversed(backwards)))
    return _Recent(list(itertools.chain(*from_oldest_shown)), complete, has_gaps=not all(from_oldest_shown))


def _desk(
    essentials: Essentials, wanted: Wanted, reason: Reason, recent: _Recent, least_of_recall: float = 0
) -> Desk:
    occasion, head, newest = essentials.shares.occasion, essentials.head, essentials.newest
    turns = [*recent.slips, *itertools.chain(*essentials.newest_slips)]
    left = essentials.shares.room - tokens_of(turns) + head.notice.tokens
    # A reply whose calls are gone reads as if the model had made its facts up.
    notice = head.gaps_notice if recent.has_gaps and head.gaps_notice.tokens <= left else head.notice
    recall = wanted.slip([*essentials.brief, *turns], left - notice.tokens, least_part=least_of_recall)
    asides = [recall] if recall else []
    if newest and newest[-1].has_reply:  # A tool loop's request should end on the results.
        body = [*asides, *turns]
    else:
        body = [*recent.slips, *with_asides(newest, essentials.newest_slips, asides)]
    body += ending(occasion, newest, essentials.newest_slips)

    first = next(slip.message for slip in body if slip.message)
    if not recent.complete:
        body.insert(0, notice)
    elif occasion.typesetter.format.opens_with_user and first["role"] != "user":
        body.insert(0, occasion.typesetter.remark(OPENING))
    slips = (*head.protections, *essentials.brief, *body)
    return Desk(
        occasion.setup, head.messages, head.prompt_tokens + head.tool_tokens, slips, occasion.position, reason
    )
