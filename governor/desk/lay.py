"""Lays a desk afresh: selects its steps, and puts them in time order with our own additions."""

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

GO_ON = Remark("Continue.")
OPENING = Remark("[The conversation begins.]")
GAP = Remark("[turns omitted]")

BriefLines: TypeAlias = Callable[[int], Sequence[Line]]
"""Lays out a brief that was already read, in at most this many bytes."""


class TooSmall(Exception):
    """The tokens of each part that no request can go without."""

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
        """Raises ``TooSmall``."""
        marks = self._notice().tokens + tokens_of(self._ending(self.history.steps))
        room = self.limits.laying - self.head.tokens - marks
        try:
            selection, brief = self._select(room), []
        except DoesNotFit as error:
            parts = {
                "the system prompt": self.head.prompt_tokens,
                "tools": self.head.tool_tokens,
                "protected text and standing instructions": tokens_of(self.head.protections),
                "instructions in the thread": error.instructions,
                "the input at its shortest": error.newest + marks,
            }
            raise TooSmall(parts, error.has_attachments) from None
        if brief := self._brief(min(int(room * budget.BRIEF), room - selection.essential_tokens)):
            selection = self._select(room - tokens_of(brief))
        return self._arranged(selection, brief, room - selection.tokens - tokens_of(brief))

    def _select(self, room: int) -> Selection:
        gap, recall = self._remark(GAP).tokens, self.recalled.expected_tokens
        return select(self.history, self.fitter, room, self.limits, gap_tokens=gap, recall_tokens=recall)

    def _arranged(
        self, selection: Selection, brief: list[RenderedEntry], left: int, least_of_recall: float = 0
    ) -> list[RenderedEntry]:
        steps, shown = selection.steps, selection.shown
        listed = self._step_list(selection, min(left, selection.list_tokens))
        on_desk = [*self.head.protections, *brief, *(each for step in shown.values() for each in step)]
        recall = self.recalled.entries(on_desk, left - tokens_of(listed), least_part=least_of_recall)

        parts = self._with_marks(selection)
        strict = not self.fitter.renderer.format.results_are_user_turns
        if strict:
            parts = _alternating(parts)

        # The step list stands at the last gap, and recall before the user's new words or with the list.
        gaps = [n for n, part in enumerate(parts) if part.after_gap]
        list_place = gaps[-1] if gaps else len(parts)
        while list_place and (strict or not gaps) and _after_results(parts, list_place):
            list_place -= 1
        words = (n for n, part in enumerate(parts) if part.is_input and part.step.kind == "said")
        recall_place = next(words, list_place)

        body = []
        for n in range(len(parts) + 1):
            body += parts[n].marks if n < len(parts) else []
            body += listed * (n == list_place) + recall * (n == recall_place)
            body += parts[n].shown if n < len(parts) else []
        return [*self.head.protections, *brief, *body, *self._ending(steps)]

    def _with_marks(self, selection: Selection) -> list["_Part"]:
        parts: list[_Part] = []
        last = None
        for n, shown in selection.shown.items():
            marks = []
            if last is None:
                after_gap = n > 0 or not self.history.complete
                opening = [self._remark(OPENING)] * self._needs_opening(selection.steps)
                marks = [self._notice()] if after_gap else opening
            elif (after_gap := last in selection.gaps_after) and not _after_results(parts, len(parts)):
                marks = [self._remark(GAP)]
            parts.append(_Part(selection.steps[n], shown, marks, after_gap, n >= selection.newest))
            last = n
        return parts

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
        """It shrinks to the room that it is given, and is left out if nothing of it fits."""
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
        return self.fitter.renderer.format.opens_with_user and (first is None or first.has_reply)

    def _ending(self, steps: Sequence[Step]) -> list[RenderedEntry]:
        return [] if steps and steps[-1].may_end_request else [self._remark(GO_ON)]

    def _remark(self, remark: Remark) -> RenderedEntry:
        return self.fitter.renderer.remark(remark)


class _Part(NamedTuple):
    """A step in its place on the desk."""

    step: Step
    shown: list[RenderedEntry]
    marks: list[RenderedEntry]
    """Our own lines before it."""
    after_gap: bool
    is_input: bool


def _after_results(parts: Sequence[_Part], place: int) -> bool:
    earlier = (parts[n].step for n in reversed(range(place)))
    return next((step.ends_on_results for step in earlier if not step.is_system), False)


def _alternating(parts: Sequence[_Part]) -> list[_Part]:
    """Strict chat templates refuse a user's message after a result.

    Where a gap would cause that, the message moves up to the user's turn before those calls.
    """
    arranged: list[_Part] = []
    user_turn, moving = 0, False
    for part in parts:
        in_users_role = not part.step.is_system and not (part.step.has_reply and not part.step.quoted)
        moving = in_users_role and not part.is_input and (moving or part.after_gap)
        if moving and _after_results(arranged, len(arranged)):
            arranged.insert(user_turn, part._replace(after_gap=False))
            user_turn += 1
            continue
        if part.step.ends_on_results and not _after_results(arranged, len(arranged)):
            user_turn = len(arranged)
        # A mark between calls would be a user's message too.
        between_calls = _after_results(arranged, len(arranged))
        arranged.append(part._replace(marks=[]) if between_calls else part)
    return arranged
