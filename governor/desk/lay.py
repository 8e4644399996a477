"""Lays a new desk: selects its steps, adds the brief, the step list and recall, and puts them in order.

What we add goes inside the user's turns. Strict chat templates require the user and the assistant to
alternate, and refuse a user's message after a tool's result. Leaving steps out must not cause either.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from library_of_context.core import limits as core_limits
from library_of_context.core.briefs import Line, size
from library_of_context.governor.desk import budget, step_list
from library_of_context.governor.desk.budget import Limits
from library_of_context.governor.desk.chosen import DoesNotFit, Selection
from library_of_context.governor.desk.fit import Fitter
from library_of_context.governor.desk.head import Head
from library_of_context.governor.desk.history import History
from library_of_context.governor.desk.model import Brief, Remark, RenderedEntry, tokens_of
from library_of_context.governor.desk.recall import LEAST_OF_RECALL, NoRoom, Recalled
from library_of_context.governor.desk.select import select, select_all
from library_of_context.governor.desk.steps import Step

_JOIN = RenderedEntry(Remark(""), None, 0)
"""Joins the messages on either side of it, where there is no room for a mark."""


GO_ON = Remark("Continue.")
OPENING = Remark("[The conversation begins.]")
GAP = Remark("[turns omitted]")

BriefLines: TypeAlias = Callable[[int], Sequence[Line]]
"""Lays out a brief that was already read, in at most this many bytes."""


class Additions(NamedTuple):
    opening: list[RenderedEntry]
    gap: RenderedEntry
    step_list: list[RenderedEntry]
    recall: list[RenderedEntry]
    spare_tokens: int


class _Placed(NamedTuple):
    step: Step
    shown: list[RenderedEntry]
    marks: list[RenderedEntry]
    """Our own lines before it."""
    after_gap: bool
    is_input: bool


def arrange(selection: Selection, additions: Additions, *, strict: bool) -> list[RenderedEntry]:
    """The step list stands at the last gap. Recall stands before the user's new words, or with the list."""
    placed = _placed(selection, additions, strict)
    gaps = [n for n, each in enumerate(placed) if each.after_gap]
    list_place = gaps[-1] if gaps else len(placed)
    if placed and list_place == len(placed) and placed[-1].step.must_be_last:
        list_place -= 1
    while (strict or not gaps) and _after_results(placed, list_place):
        list_place -= 1
    new_words = (n for n, each in enumerate(placed) if each.is_input and each.step.kind == "said")
    recall_place = next(new_words, list_place)

    entries = list(additions.opening)
    for n in range(len(placed) + 1):
        entries += placed[n].marks if n < len(placed) else []
        entries += additions.step_list * (n == list_place) + additions.recall * (n == recall_place)
        entries += placed[n].shown if n < len(placed) else []
    return entries


def _placed(selection: Selection, additions: Additions, strict: bool) -> list[_Placed]:
    """Orders the steps. A user's message that a gap would put after a result moves before those calls."""
    placed: list[_Placed] = []
    last, user_turn, moving, spare = None, 0, False, additions.spare_tokens
    for n, shown in selection.shown.items():
        step, after_results = selection.steps[n], _after_results(placed, len(placed))
        after_gap = n > 0 if last is None else last in selection.gaps_after
        in_users_role = not step.is_system and (step.quoted or not step.has_reply)
        moving = strict and after_results and in_users_role and n < selection.newest and (moving or after_gap)
        if moving:
            mark = additions.gap if (spare := spare - additions.gap.tokens * after_gap) >= 0 else _JOIN
            placed.insert(user_turn, _Placed(step, shown, [mark] * after_gap, False, False))
            user_turn += 1
        else:
            marks = [additions.gap] * (after_gap and not after_results)
            if step.ends_on_results and not after_results:
                user_turn = len(placed)
            placed.append(_Placed(step, shown, marks if placed else [], after_gap, n >= selection.newest))
        last = n
    return placed


def _after_results(placed: Sequence[_Placed], place: int) -> bool:
    earlier = (placed[n].step for n in reversed(range(place)))
    return next((step.ends_on_results for step in earlier if not step.is_system), False)


class TooSmall(Exception):
    """The parts that every request needs exceed the budget. It carries the tokens of each."""

    def __init__(self, parts: dict[str, int], has_attachments: bool) -> None:
        self.parts, self.has_attachments = parts, has_attachments
        self.tokens = sum(parts.values())

    def explained(self, budget_tokens: int, least_budget: int) -> str:
        parts = self.parts | {"the margin for the provider's count": least_budget - self.tokens}
        sizes = ", ".join(f"{part} {tokens:,}" for part, tokens in parts.items() if tokens)
        remedy = "send fewer or smaller attachments" if self.has_attachments else "shorten some of these"
        return (
            f"The budget of {budget_tokens:,} tokens is too small for what a request must hold: {sizes}. "
            f"Raise token_budget to {least_budget:,} or more, or {remedy}. The input is stored."
        )


@dataclass(frozen=True)
class Laying:
    head: Head
    history: History
    fitter: Fitter
    limits: Limits
    recalled: Recalled
    brief: BriefLines | None
    search_tool: str | None

    def whole(self) -> list[RenderedEntry] | None:
        """Every step as it is, or ``None`` if they do not all fit beside what is recalled."""
        room = self.limits.laying - self.head.tokens - tokens_of(self._ending(self.history.steps))
        room -= self._remark(OPENING).tokens * self._needs_opening(self.history.steps)
        if (selection := select_all(self.history, self.fitter, room)) is None:
            return None
        brief = self._brief(int(room * budget.BRIEF))
        if (left := room - selection.tokens - tokens_of(brief)) < 0:
            return None
        try:
            return self._arranged(selection, brief, left, least_of_recall=LEAST_OF_RECALL)
        except NoRoom:
            return None

    def selected(self) -> list[RenderedEntry]:
        """The entries of a desk that shows a selection of the steps. Raises ``TooSmall``."""
        marks = self._notice().tokens + tokens_of(self._ending(self.history.steps))
        room = self.limits.laying - self.head.tokens - marks
        try:
            selection = self._select(room)
        except DoesNotFit as error:
            parts = {
                "the system prompt": self.head.prompt_tokens,
                "tools and prompt variables" if self.head.has_variables else "tools": self.head.tool_tokens,
                "protected text and standing instructions": tokens_of(self.head.protections),
                "instructions in the thread": error.instructions,
                "the input at its shortest": error.newest + marks,
            }
            raise TooSmall(parts, error.has_attachments) from None
        brief = self._brief(min(int(room * budget.BRIEF), room - selection.essential_tokens))
        recall = self.recalled.wanted_tokens(self._on_desk(selection, brief))
        if brief or recall:
            selection = self._select(room - tokens_of(brief), recall)
        return self._arranged(selection, brief, room - selection.tokens - tokens_of(brief))

    def _on_desk(self, selection: Selection, brief: list[RenderedEntry]) -> list[RenderedEntry]:
        return [*self.head.protections, *brief, *itertools.chain(*selection.shown.values())]

    def _select(self, room: int, recall: int = 0) -> Selection:
        gap = self._remark(GAP).tokens
        return select(self.history, self.fitter, room, self.limits, gap_tokens=gap, recall_tokens=recall)

    def _arranged(
        self, selection: Selection, brief: list[RenderedEntry], left: int, least_of_recall: float = 0
    ) -> list[RenderedEntry]:
        listed = self._step_list(selection, min(left, selection.list_tokens))
        on_desk = self._on_desk(selection, brief)
        recall = self.recalled.entries(on_desk, left - tokens_of(listed), least_part=least_of_recall)
        if min(selection.shown, default=0) > 0 or not self.history.complete:
            opening = [self._notice()]
        else:
            opening = [self._remark(OPENING)] * self._needs_opening(selection.steps)
        body = arrange(
            selection,
            Additions(opening, self._remark(GAP), listed, recall, left - tokens_of([*listed, *recall])),
            strict=not self.fitter.renderer.format.results_are_user_turns,
        )
        return [*self.head.protections, *brief, *body, *self._ending(selection.steps)]

    def _step_list(self, selection: Selection, tokens: int) -> list[RenderedEntry]:
        renderer, steps = self.fitter.renderer, selection.steps
        readings = {each.event.id: each.as_written for step in steps if step.calls for each in step.events}
        aim = tokens
        while entry := step_list.of(
            steps, selection.shown, aim, renderer.count, with_ids=bool(renderer.read_tool)
        ):
            if (rendered := renderer.step_list(entry, readings)).tokens <= tokens:
                return [rendered]
            aim -= rendered.tokens - tokens + 10
        return []

    def _brief(self, tokens: int) -> list[RenderedEntry]:
        """The brief, shortened to fit ``tokens``, or nothing if none of it fits."""
        renderer, max_bytes = self.fitter.renderer, core_limits.USUAL_BRIEF_BYTES
        while self.brief and tokens > 0 and (lines := tuple(self.brief(max_bytes))):
            rendered = renderer.brief(Brief(lines, tuple(renderer.count(line.text) for line in lines)))
            if rendered.tokens <= tokens:
                return [rendered]
            # The fence does not shrink with the text, so a cut in exact proportion would miss again.
            max_bytes = int(size(lines) * tokens / rendered.tokens * 0.95)
        return []

    def _notice(self) -> RenderedEntry:
        how = f"{self.search_tool} finds them" if self.search_tool else "recalled when relevant"
        return self._remark(Remark(f"[Earlier turns are stored, and {how}.]"))

    def _needs_opening(self, steps: Sequence[Step]) -> bool:
        first = next((step for step in steps if not step.is_system), None)
        message_format = self.fitter.renderer.format
        if (
            first
            and not first.events[0].plain
            and message_format.split_opening(first.events[0].event.message)
        ):
            return False
        return message_format.opens_with_user and (first is None or first.has_reply)

    def _ending(self, steps: Sequence[Step]) -> list[RenderedEntry]:
        return [] if steps and steps[-1].may_end_request else [self._remark(GO_ON)]

    def _remark(self, remark: Remark) -> RenderedEntry:
        return self.fitter.renderer.remark(remark)
