"""A thread's next desk: the previous one with more on it if that holds and fits, and otherwise a new one."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from library_of_context.core.formats import FORMATS
from library_of_context.governor.desk import append
from library_of_context.governor.desk.budget import Limits
from library_of_context.governor.desk.fit import Fitter
from library_of_context.governor.desk.head import Head
from library_of_context.governor.desk.history import read_history
from library_of_context.governor.desk.lay import Laying
from library_of_context.governor.desk.model import Desk, Protection, Reason, tokens_of
from library_of_context.governor.desk.recall import FENCE_TOKENS, Recalled
from library_of_context.governor.desk.render import Renderer, conversation
from library_of_context.governor.desk.steps import Step, steps_backwards
from library_of_context.governor.paging_tools import READ, SEARCH, offered
from library_of_context.governor.situation import ThreadSource


def next_desk(
    source: ThreadSource, previous: Desk | None, limits: Limits, *, gone: Collection[str], repeated: bool
) -> Desk:
    """``gone`` has the previous desk's records that were retired, erased or put out of scope since.

    A ``repeated`` call was recalled for already. Raises ``TooSmall``.
    """
    governed = source.governed
    read_tool = READ if offered(READ, source.asked.tools) else None
    fitter = Fitter(Renderer(governed.format, governed.counter.count, read_tool), source.task)
    if previous is None:
        return _lay(source, fitter, limits, None, "start")
    reason = source.setup.change_from(previous.setup)
    if not (reason := reason or append.why_stale(previous, source.protected, _steps(source))):
        base = append.taken_back(previous, gone) if gone else replace(previous, laid=None)
        appended = _append(source, fitter, limits, base, repeated=repeated and not gone) if base else "record"
        if isinstance(appended, Desk):
            return appended
        reason = "record" if gone else appended

    desk = _lay(source, fitter, limits, previous, reason)
    if reason == "room" and _starts_with(desk, previous):
        # Nothing could be cleared, so the provider would expect the reply's thinking.
        base, steps = replace(previous, laid=None), list(_steps(source, previous.position))[::-1]
        room = min(limits.appending - previous.tokens, desk.tokens - previous.tokens + limits.appending // 10)
        if new := append.cut_steps(base, steps, fitter, room):
            cut = append.append(
                base, new, source.protected, Recalled(fitter.renderer), fitter, limits.appending
            )
            return replace(cut, position=source.position) if isinstance(cut, Desk) else desk
    return desk


def _append(
    source: ThreadSource, fitter: Fitter, limits: Limits, desk: Desk, *, repeated: bool
) -> Desk | Reason:
    limit = limits.laying if desk.laid else limits.appending
    new = append.new_steps(desk, _steps(source, desk.position), fitter, limit - desk.tokens)
    # A desk that quoted a call for its size may have left out the steps before it.
    if new is None or (new and any(turn.why == "too large" and turn.role == "tool" for turn in desk.turns)):
        return "room"
    head = desk.head_tokens + tokens_of(each for each in desk.entries if isinstance(each.entry, Protection))
    wanted = source.cue and not source.cue.only_at_laying and not repeated
    recalled = _recall(source, fitter, limits, limits.laying - head) if wanted else Recalled(fitter.renderer)
    appended = append.append(desk, new, source.protected, recalled, fitter, limit)
    return replace(appended, position=source.position) if isinstance(appended, Desk) else appended


def _lay(source: ThreadSource, fitter: Fitter, limits: Limits, previous: Desk | None, reason: Reason) -> Desk:
    governed, asked = source.governed, source.asked
    head = Head.of(fitter.renderer, asked.system_prompt, asked.tools, source.protected)
    history = read_history(
        source.events(),
        source.landmarks(previous),
        governed.format,
        system_prompt=source.system_text,
        input_position=source.input_position,
        budget_tokens=limits.laying,
    )
    laying = Laying(
        head,
        history,
        fitter,
        limits,
        _recall(source, fitter, limits, limits.laying - head.tokens),
        source.brief.lines if governed.brief else None,
        SEARCH if offered(SEARCH, asked.tools) else None,
    )
    may_fill = reason != "room" and limits.recent is None
    entries = (may_fill and laying.whole()) or laying.selected()
    head_tokens = head.prompt_tokens + head.tool_tokens
    return Desk(source.setup, head.messages, head_tokens, tuple(entries), source.position, reason)


def _recall(source: ThreadSource, fitter: Fitter, limits: Limits, room: int) -> Recalled:
    cue = source.cue
    if cue is None or (tokens := limits.for_recall(room, looking_up=cue.looking_up)) <= FENCE_TOKENS:
        return Recalled(fitter.renderer)
    return Recalled.of(fitter.renderer, source.candidates(tokens), tokens, looking_up=cue.looking_up)


def _steps(source: ThreadSource, after: int = 0) -> Iterator[Step]:
    return steps_backwards(source.events(after), source.governed.format, source.system_text)


def _starts_with(desk: Desk, previous: Desk) -> bool:
    now, before = (conversation(each.entries, FORMATS[each.setup.format]) for each in (desk, previous))
    return desk.head == previous.head and now[: len(before)] == before
