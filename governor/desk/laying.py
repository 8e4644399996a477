"""Laying a desk afresh: the head, the user's request and the newest input, then recent turns, then recall."""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from library_of_context.core.errors import BudgetTooSmall
from library_of_context.core.formats import billing
from library_of_context.core.values import Message
from library_of_context.governor.desk.inputs import GO_ON, ending, set_input, split_newest, with_asides
from library_of_context.governor.desk.layout import Desk, Protection, Reason, Remark, Slip, Turn, tokens_of
from library_of_context.governor.desk.occasion import Occasion
from library_of_context.governor.desk.recalling import recall_slip
from library_of_context.governor.desk.shares import P, Shares
from library_of_context.governor.desk.units import Unit

OPENING = Remark("[The conversation begins.]")
LEFT_OUT = "[Earlier turns are left out. They are stored, and {how}.]"


@dataclass(frozen=True, slots=True)
class Essentials:
    """What every laying of this occasion holds."""

    head: list[Message]
    head_tokens: int
    protections: list[Slip]
    notice: Slip
    shares: Shares
    request: Unit | None
    """The user's request, where the newest input is something else."""
    request_slips: list[Slip]
    newest: list[Unit]
    newest_slips: list[list[Slip]]
    older: Iterator[Unit]

    @property
    def tokens(self) -> int:
        return tokens_of(self.request_slips) + sum(map(tokens_of, self.newest_slips))


def lay(occasion: Occasion, reason: Reason) -> Desk:
    """Recent turns get only their share, which leaves room for many requests to be appended."""
    essentials = _essentials(occasion)
    shares, fitter = essentials.shares, occasion.fitter
    allowance = max(shares.recent - essentials.tokens, int(shares.recent * P["minrecent"]))
    allowance = min(allowance, shares.room - essentials.tokens)
    whole_until = allowance - int(allowance * P["whole"])

    def set_unit(unit: Unit, left: int) -> list[Slip] | None:
        for fitted in (fitter.fit([unit], shares.room, shares.fresh) if left > whole_until else None,):
            if fitted and left - tokens_of(fitted[0]) >= whole_until:
                return fitted[0]
        fitted = fitter.fit([unit], left, shares.aged, shrunk=True)
        return fitted[0] if fitted else None

    return _finish(occasion, reason, essentials, *_recent(essentials, allowance, set_unit))


def lay_whole(occasion: Occasion, reason: Reason) -> Desk | None:
    """Every turn of the thread, or ``None`` if they do not all fit."""
    essentials = _essentials(occasion)
    shares = essentials.shares

    def set_unit(unit: Unit, left: int) -> list[Slip] | None:
        fitted = occasion.fitter.fit([unit], shares.room, shares.fresh)
        return fitted[0] if fitted and tokens_of(fitted[0]) <= left else None

    recent, complete = _recent(essentials, shares.room - essentials.tokens, set_unit)
    return _finish(occasion, reason, essentials, recent, complete) if complete else None


def lay_again(occasion: Occasion, reason: Reason, previous: Desk) -> Desk:
    """For a desk that no longer holds but was not full: its turns stay, as far as they fit."""
    essentials = _essentials(occasion)
    shares = essentials.shares
    earlier = {slip.entry.id: slip.entry for slip in previous.slips if isinstance(slip.entry, Turn)}
    allowance = shares.room - essentials.tokens

    def set_unit(unit: Unit, left: int) -> list[Slip] | None:
        turns = [earlier[leaf.event.id] for leaf in unit.leaves if leaf.event.id in earlier]
        if not turns and unit.position <= previous.position:
            left = min(left, shares.recent - (allowance - left))
        if not any(turn.shrunk for turn in turns):
            fitted = occasion.fitter.fit([unit], shares.room, shares.fresh)
            if fitted and tokens_of(fitted[0]) <= left:
                return fitted[0]
        fitted = occasion.fitter.fit([unit], left, shares.aged, shrunk=True)
        return fitted[0] if fitted else None

    return _finish(occasion, reason, essentials, *_recent(essentials, allowance, set_unit))


def _essentials(occasion: Occasion) -> Essentials:
    typesetter = occasion.typesetter
    head = typesetter.format.head(occasion.system_prompt, [record.text for record in occasion.protections])
    protections = [typesetter.protection(Protection(r.id, in_head=True), r) for r in occasion.protections]
    tool_tokens = sum(
        typesetter.count(json.dumps(t, ensure_ascii=False)) + billing.TOOL_TOKENS for t in occasion.tools
    )
    fixed = sum(map(typesetter.tokens, head)) + tool_tokens + billing.REPLY_TOKENS
    how = f"{occasion.search_tool} finds them" if occasion.search_tool else "recalled when relevant"
    notice = typesetter.remark(Remark(LEFT_OUT.format(how=how)))
    shares = Shares.of(
        occasion, occasion.laying_limit - fixed - notice.tokens - typesetter.remark(GO_ON).tokens
    )

    newest, older = split_newest(occasion.units(), occasion.input_position)
    asked = occasion.request()
    while shares.room >= 0:
        pinned = []
        if asked and not any(unit.holds(asked) for unit in newest):
            pinned = [
                unit
                for unit in itertools.islice(occasion.units(through=asked.position), 1)
                if unit.holds(asked)
            ]
        if (slips := set_input(occasion, pinned + newest, shares, shares.room)) is not None:
            request, request_slips = (pinned[0], slips.pop(0)) if pinned else (None, [])
            head_tokens = fixed - tokens_of(protections)
            return Essentials(
                head, head_tokens, protections, notice, shares, request, request_slips, newest, slips, older
            )
        if not (smaller := _without_oldest(newest)):
            break
        newest, older = smaller, iter([None])  # type: ignore[list-item]

    protected = tokens_of(protections)
    raise BudgetTooSmall(
        f"The budget of {occasion.setup.budget_tokens:,} tokens leaves no room for the input: the system prompt "
        f"takes {fixed - tool_tokens - protected:,}, tools {tool_tokens:,}, protected text {protected:,}, and the "
        f"margin for the provider's count {occasion.setup.budget_tokens - occasion.laying_limit:,}. "
        "Raise token_budget, or shorten or release some of these."
    )


def _without_oldest(newest: list[Unit]) -> list[Unit]:
    """For input of so many messages that even a line of each is too much: the later half of them."""
    leaves = [leaf for unit in newest for leaf in unit.as_plain().leaves]
    return [Unit((leaf,)) for leaf in leaves[len(leaves) // 2 :]] if len(leaves) > 1 else []


def _recent(
    essentials: Essentials, allowance: int, set_unit: Callable[[Unit, int], list[Slip] | None]
) -> tuple[list[Slip], bool]:
    """The turns before the input, oldest first, and whether they are all that there are."""
    recent: list[Slip] = []
    request, complete = essentials.request, True
    for unit in essentials.older:
        if unit is not None and request and unit.holds(request.leaves[-1].event):
            recent[:0], request = essentials.request_slips, None
            continue
        if unit is None or allowance <= 0 or (slips := set_unit(unit, allowance)) is None:
            complete = False
            break
        recent[:0] = slips
        allowance -= tokens_of(slips)
    return [*(essentials.request_slips if request else []), *recent], complete


def _finish(
    occasion: Occasion, reason: Reason, essentials: Essentials, recent: list[Slip], complete: bool
) -> Desk:
    typesetter, shares, newest = occasion.typesetter, essentials.shares, essentials.newest
    turns = [*recent, *itertools.chain(*essentials.newest_slips)]
    recall = recall_slip(
        occasion.candidates(shares.recall, True),
        turns,
        shares.recall,
        typesetter,
        room=shares.room - tokens_of(turns),
    )
    asides = [recall] if recall else []
    if newest and newest[-1].has_reply:  # In a tool loop, the request should end on the results.
        body = [*asides, *turns]
    else:
        body = [*recent, *with_asides(newest, essentials.newest_slips, asides)]
    body += ending(occasion, newest, essentials.newest_slips)

    first = next(slip.message for slip in body if slip.message)
    if not complete:
        body.insert(0, essentials.notice)
    elif typesetter.format.opens_with_user and first["role"] != "user":
        body.insert(0, typesetter.remark(OPENING))
    slips = (*essentials.protections, *body)
    return Desk(occasion.setup, essentials.head, essentials.head_tokens, slips, occasion.position, reason)
