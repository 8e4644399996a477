"""What no desk goes without: the head, the user's request, the newest input and any brief that fits."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass

from library_of_context.core.errors import BudgetTooSmall
from library_of_context.core.formats import billing
from library_of_context.core.values import Message
from library_of_context.governor.desk.briefing import set_brief
from library_of_context.governor.desk.inputs import GO_ON, set_input, split_newest
from library_of_context.governor.desk.layout import Protection, Remark, Slip, tokens_of
from library_of_context.governor.desk.occasion import Occasion
from library_of_context.governor.desk.shares import Shares
from library_of_context.governor.desk.units import Unit


@dataclass(frozen=True, slots=True)
class Head:
    """The system prompt with the protected text, and what else is the same on every laying."""

    messages: list[Message]
    protections: list[Slip]
    notice: Slip
    gaps_notice: Slip
    """In its place, where rounds are missing between the turns shown."""
    prompt_tokens: int
    tool_tokens: int

    @classmethod
    def of(cls, occasion: Occasion) -> "Head":
        typesetter, protected = occasion.typesetter, occasion.protections
        messages = typesetter.format.head(occasion.system_prompt, [record.text for record in protected])
        protections = [
            typesetter.protection(Protection(record.id, in_head=True), record) for record in protected
        ]
        how = f"{occasion.search_tool} finds them" if occasion.search_tool else "recalled when relevant"
        stored = f"Earlier turns are stored, and {how}."
        tools = (json.dumps(tool, ensure_ascii=False) for tool in occasion.tools)
        return cls(
            messages,
            protections,
            notice=typesetter.remark(Remark(f"[{stored}]")),
            gaps_notice=typesetter.remark(Remark(f"[{stored} Some tool calls are left out below.]")),
            prompt_tokens=sum(map(typesetter.tokens, messages))
            + billing.REPLY_TOKENS
            - tokens_of(protections),
            tool_tokens=sum(typesetter.count(tool) + billing.TOOL_TOKENS for tool in tools),
        )

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.tool_tokens + tokens_of(self.protections)


@dataclass(frozen=True, slots=True)
class Essentials:
    head: Head
    brief: list[Slip]
    shares: Shares
    """Of the room that the head and the brief leave."""
    request: Unit | None
    """The user's request, where the newest input is something else."""
    request_slips: list[Slip]
    newest: list[Unit]
    newest_slips: list[list[Slip]]
    older: Iterator[Unit] | None
    """The rest of the thread, newest first. ``None`` if part of the input had to be left out."""

    @classmethod
    def of(cls, occasion: Occasion) -> "Essentials":
        head = Head.of(occasion)
        reserved = head.tokens + head.notice.tokens + occasion.typesetter.remark(GO_ON).tokens
        shares = Shares(occasion.laying_limit - reserved, occasion)
        all_newest, older = split_newest(occasion.units(), occasion.input_position)
        for newest in _ever_fewer(all_newest) if shares.room >= 0 else ():
            request = _request_unit(occasion, newest)
            if (
                slips := set_input([request, *newest] if request else newest, shares, shares.room)
            ) is not None:
                brief = set_brief(occasion, min(shares.brief, shares.room - sum(map(tokens_of, slips))))
                request_slips = slips.pop(0) if request else []
                return cls(
                    head,
                    brief,
                    Shares(shares.room - tokens_of(brief), occasion),
                    request,
                    request_slips,
                    newest,
                    slips,
                    older if newest is all_newest else None,
                )
        budget = occasion.setup.budget_tokens
        raise BudgetTooSmall(
            f"The budget of {budget:,} tokens leaves no room for the input: the system prompt takes "
            f"{head.prompt_tokens:,}, tools {head.tool_tokens:,}, "
            f"protected text {tokens_of(head.protections):,}, "
            f"and the margin for the provider's count {budget - occasion.laying_limit:,}. "
            "Raise token_budget, or shorten or release some of these."
        )

    @property
    def slips(self) -> list[Slip]:
        return [*self.request_slips, *itertools.chain(*self.newest_slips)]


def _request_unit(occasion: Occasion, newest: list[Unit]) -> Unit | None:
    request = occasion.request()
    if request is None or any(unit.holds(request) for unit in newest):
        return None
    unit = next(occasion.units(through=request.position), None)
    return unit if unit and unit.holds(request) else None


def _ever_fewer(newest: list[Unit]) -> Iterator[list[Unit]]:
    """The input, and in case even a line for each message is too much, later and later halves of it."""
    yield newest
    leaves = sorted(
        (leaf.as_plain() for unit in newest for leaf in unit.leaves), key=lambda leaf: leaf.event.position
    )
    while len(leaves) > 1:
        leaves = leaves[len(leaves) // 2 :]
        yield [Unit((leaf,)) for leaf in leaves]
