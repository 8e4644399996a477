"""Adds the reply, the new input, newly protected text and new recall to the previous desk.

The new request then starts with the previous one, so the provider's prompt cache hits.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from library_of_context.core.formats.parser import COMPACTION
from library_of_context.governor.desk.fit import Fitter, Shown
from library_of_context.governor.desk.head import Protected
from library_of_context.governor.desk.lay import GO_ON
from library_of_context.governor.desk.model import (
    Desk,
    Ephemeral,
    Protection,
    Reason,
    Recall,
    Remark,
    RenderedEntry,
    StandIn,
    StepList,
    Turn,
    tokens_of,
)
from library_of_context.governor.desk.recall import LEAST_OF_RECALL, NoRoom, Recalled
from library_of_context.governor.desk.steps import Step

_SAME_STEP = {"tool": ("tool", "assistant"), "assistant": ("assistant",)}
"""For each role, the roles that can stand before it in one step."""


def new_steps(
    desk: Desk, steps: Iterable[Step], fitter: Fitter, room: int
) -> list[tuple[Step, Shown]] | None:
    """The steps after the desk, whole and oldest first, or ``None`` if they do not fit."""
    taken = []
    for step in steps:
        if (shown := fitter.whole(step, "recent turn", room)) is None:
            return None
        taken.append((step, shown := _signed(desk, step, shown, fitter)))
        if (room := room - tokens_of(shown)) < 0:
            return None
    return taken[::-1]


def cut_steps(
    desk: Desk, steps: Sequence[Step], fitter: Fitter, room: int
) -> list[tuple[Step, Shown]] | None:
    """Like ``new_steps``, but cuts results to fit. It is for when a new laying would free no room."""
    bare = fitter.smallest(steps, "recent turn")
    thinking = sum(
        tokens_of(_signed(desk, s, b, fitter)) - tokens_of(b) for s, b in zip(steps, bare, strict=True)
    )
    if (cut := fitter.cut(steps, "recent turn", room - thinking)) is None:
        return None
    return [(step, _signed(desk, step, shown, fitter)) for step, shown in zip(steps, cut, strict=True)]


def append(
    desk: Desk,
    new: Sequence[tuple[Step, Shown]],
    protected: Sequence[Protected],
    recalled: Recalled,
    fitter: Fitter,
    limit: int,
) -> Desk | Reason:
    """The longer desk, or the reason why it has to be laid afresh."""
    renderer = fitter.renderer
    held = {each.entry.id for each in desk.entries if isinstance(each.entry, Protection)}
    additions = [each.rendered(renderer, in_head=False) for each in protected if each.id not in held]
    # What we add stands before the user's new words. Without any, it goes last.
    replies = max((n + 1 for n, (step, _) in enumerate(new) if step.has_reply), default=0)
    place = next((n for n in range(replies, len(new)) if new[n][0].kind == "said"), len(new))
    before = [*desk.entries, *(each for _, shown in new[:place] for each in shown)]
    after = [each for _, shown in new[place:] for each in shown]
    if new and not new[-1][0].may_end_request:
        after.append(renderer.remark(GO_ON))
    is_closed = bool(new) and not after and new[-1][0].must_be_last
    after_results = not after and not renderer.format.results_are_user_turns and _ends_on_results(before)
    if additions and (is_closed or after_results):
        return "protection"  # There is no user's turn to carry it.
    if any(each.reading.setting == COMPACTION for step, _ in new for each in step.events) and any(
        isinstance(each.entry, Protection) and not each.entry.in_head for each in desk.entries
    ):
        return "protection"  # The provider will ignore the turn that carries it.

    if (left := limit - desk.head_tokens - tokens_of([*before, *additions, *after])) < 0:
        return "room"
    if is_closed:
        return replace(desk, entries=tuple(before))
    try:
        recall = recalled.entries([*before, *additions, *after], left, least_part=LEAST_OF_RECALL)
    except NoRoom:
        return "room"
    return replace(desk, entries=(*before, *additions, *recall, *after))


def why_stale(desk: Desk, protected: Sequence[Protected], steps: Iterable[Step]) -> Reason | None:
    """Why the desk must be laid again although its records are current. ``steps`` come newest first."""
    ids = {each.id for each in protected}
    if any(isinstance(each.entry, Protection) and each.entry.id not in ids for each in desk.entries):
        return "protection"
    if not any(isinstance(each.entry, StandIn) for each in desk.entries):
        return None
    shown = {turn.id for turn in desk.turns if not turn.plain}
    for step in steps:
        if step.has_reply and (first := step.events[0].event).position <= desk.position:
            late = (each for each in step.events if each.event.position > desk.position)
            return "late_result" if first.id in shown and any(each.reading.results for each in late) else None
    return None


def taken_back(desk: Desk, gone: Collection[str]) -> Desk | None:
    """Rolls the desk back to before the turns that are gone, so that its start is still cached.

    Returns ``None`` if anything but a turn is gone, if the step list would be removed too, or if the smaller
    part of a desk with gaps is left. A laying then has room for turns that this desk lacks.
    """
    entries = desk.entries
    turns = {n: each.entry for n, each in enumerate(entries) if isinstance(each.entry, Turn)}
    first = min((n for n, turn in turns.items() if turn.id in gone), default=None)
    if first is None:
        return None
    # Results are read again with their reply, and a reply with all of its parts.
    while first - 1 in turns and turns[first - 1].role in _SAME_STEP.get(turns[first].role, ()):
        first -= 1
    position = min(turn.position for n, turn in turns.items() if n >= first) - 1
    while first and isinstance(entries[first - 1].entry, Recall | Ephemeral):
        first -= 1
    earlier = replace(desk, entries=entries[:first], position=position, laid="record")
    loses_list = any(isinstance(each.entry, StepList) for each in entries[first:])
    still_there = any(id_ in gone for id_ in (*earlier.shown_ids, *earlier.listed_ids))
    overlaps = any(turn.position > position for turn in earlier.turns)
    has_gaps = any(isinstance(each.entry, Remark | StepList) for each in earlier.entries)
    is_thin = not earlier.turns or (has_gaps and 2 * tokens_of(earlier.entries) < tokens_of(entries))
    return None if loses_list or still_there or overlaps or is_thin else earlier


def _signed(desk: Desk, step: Step, shown: Shown, fitter: Fitter) -> Shown:
    """Keeps a reply's thinking only if it answers this exact desk. Providers refuse it elsewhere."""
    answers_desk = step.has_reply and not desk.laid and step.events[0].event.position == desk.position + 1
    return fitter.with_thinking(step, shown) if answers_desk else shown


def _ends_on_results(entries: Sequence[RenderedEntry]) -> bool:
    last = next((each for each in reversed(entries) if isinstance(each.entry, Turn | StandIn)), None)
    return last is not None and (not isinstance(last.entry, Turn) or last.entry.role == "tool")
