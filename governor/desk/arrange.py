"""Puts the selected steps in time order, with our additions inside the user's turns.

Strict chat templates require the user and the assistant to alternate, and refuse a user's message after a
tool's result. Leaving steps out must not cause either.
"""

from collections.abc import Sequence
from typing import NamedTuple

from library_of_context.governor.desk.chosen import Selection
from library_of_context.governor.desk.model import Remark, RenderedEntry
from library_of_context.governor.desk.steps import Step

_JOIN = RenderedEntry(Remark(""), None, 0)
"""Joins the messages on either side of it, where there is no room for a mark."""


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
