"""``prepare``: stores the new input, and returns a request that fits the budget.

The request extends the previous desk if that is still valid and has room. Otherwise a new desk is laid.
The input and its desk commit together. If no desk can be made, the input is still stored.
"""

import bisect
import secrets
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from library_of_context.core.errors import BudgetTooSmall
from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import is_deferred
from library_of_context.core.ids import new_id
from library_of_context.core.request import Request
from library_of_context.core.values import digest
from library_of_context.governor import thread_writes
from library_of_context.governor.desk import append, ephemeral
from library_of_context.governor.desk.budget import Limits
from library_of_context.governor.desk.calibration import SPARE, Calibration
from library_of_context.governor.desk.fit import Fitter
from library_of_context.governor.desk.head import Head
from library_of_context.governor.desk.history import read_history
from library_of_context.governor.desk.lay import Laying, TooSmall
from library_of_context.governor.desk.model import Desk, Ephemeral, Protection, Reason, tokens_of
from library_of_context.governor.desk.outcome import Outcome, Swaps
from library_of_context.governor.desk.recall import FENCE_TOKENS, Recalled
from library_of_context.governor.desk.render import Renderer, conversation
from library_of_context.governor.desk.steps import Step, steps_backwards
from library_of_context.governor.desk_store import Saved
from library_of_context.governor.paging_tools import READ, SEARCH, offered_as
from library_of_context.governor.request_log import writer as request_log
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.thread_source import PrepareInput, ThreadSource, saving_checks
from library_of_context.producers import turns
from library_of_context.store import counters, records, scope, staleness
from library_of_context.store import ephemeral as ephemeral_texts
from library_of_context.store.connection import Connection
from library_of_context.store.counters import LATENCY_BOUNDS
from library_of_context.store.request_log import Row
from library_of_context.store.threads import Thread


@dataclass(frozen=True, slots=True)
class _Decision:
    saved: Saved
    previous: Saved | None
    calibration: Calibration | None
    drafts: list[turns.Draft]
    ephemeral: tuple[str, str] | None = None
    """The id and text of the ephemeral text, if the desk has a new one."""


def prepare(governed: GovernedThread, asked: PrepareInput) -> Request:
    write = partial(_write, governed, asked.batch, time.perf_counter())

    def decide_and_write() -> _Decision:
        decide = partial(_decide, governed, asked)
        decision: _Decision = thread_writes.plan_then_write(
            governed, decide, write, needed=lambda made: made.saved is not made.previous
        )
        return decision

    try:
        decision = saving_checks(governed, asked, decide_and_write)
    except Exception:
        if asked.batch.arrivals:
            thread_writes.record(governed, asked.batch)
        raise
    return decision.saved.outcome.request(asked.tools)


def preview(governed: GovernedThread, asked: PrepareInput) -> Request:
    def decide() -> _Decision:
        with governed.engine.store.reading() as db:
            return _decide(governed, asked, db, governed.find(db), storing=False)

    return saving_checks(governed, asked, decide).saved.outcome.request(asked.tools)


def _decide(
    governed: GovernedThread, asked: PrepareInput, db: Connection, thread: Thread, *, storing: bool = True
) -> _Decision:
    planned = turns.plan(db, thread, asked.batch)
    source = ThreadSource(governed, asked, db, thread, planned)
    previous, observed = governed.engine.desks.load(db, thread.id)
    last = previous.outcome.desk if previous else None
    setup, revision = source.setup, records.revision(db)
    focus = digest([asked.focus, *asked.labels]).hex()[:16]
    gone, repeated = set(), False
    if previous and last:
        if previous.revision != revision:
            gone = scope.not_holding(db, source.scope, (*last.shown_ids, *last.listed_ids))
            gone |= staleness.changed_since(db, last.shown_ids, previous.revision)
        repeated = previous.focus_digest == focus and next(source.events(last.position), None) is None
        if (last.setup.format, last.setup.counter) != (setup.format, setup.counter):
            observed = None
        elif observed and asked.tools and not previous.tools:
            observed = observed.with_first_tools(setup)

    make_desk = partial(next_desk, source, last, gone=gone, repeated=repeated)
    given = Ephemeral(new_id())
    if asked.ephemeral:
        make_desk = partial(_with_ephemeral, source, given, make_desk, last, is_whole=not gone)
    desk, calibration = _within_budget(source, observed, make_desk)
    if previous and last and not desk.laid and (desk.position, desk.entries) == (last.position, last.entries):
        return _Decision(previous, previous, observed, [])
    if desk.laid:
        calibration = calibration.for_new_prefix()
    kind = "corrected" if observed else setup.count_kind
    outcome = Outcome(desk, calibration.theirs(desk.tokens), kind, Swaps.between(last, desk))
    saved = Saved(outcome, asked.system_prompt, asked.tools, revision, focus, secrets.token_hex(8))
    drafts = turns.drafts(db, thread, asked.batch, planned) if storing else []
    is_new = bool(asked.ephemeral) and any(each.entry == given for each in desk.entries)
    text = (given.id, asked.ephemeral) if is_new else None
    return _Decision(saved, previous, calibration if observed else None, drafts, text)


def _with_ephemeral(
    source: ThreadSource,
    entry: Ephemeral,
    make_desk: Callable[[Limits], Desk],
    previous: Desk | None,
    limits: Limits,
    *,
    is_whole: bool,
) -> Desk:
    """Makes a desk with room to spare, and adds the text. ``is_whole`` means that nothing was taken back."""
    governed = source.governed
    rendered = Renderer(governed.format, governed.counter.count, None).ephemeral(
        entry, source.asked.ephemeral
    )
    is_shown = previous and is_whole and ephemeral.is_newest(rendered, previous.entries)
    appending = limits.appending - (0 if is_shown else rendered.tokens)
    try:
        desk = make_desk(replace(limits, laying=limits.laying - rendered.tokens, appending=appending))
    except TooSmall as error:
        raise TooSmall(error.parts | {"the ephemeral text": rendered.tokens}, error.has_attachments) from None
    return ephemeral.placed(rendered, desk, previous)


def _within_budget(
    source: ThreadSource, observed: Calibration | None, make_desk: Callable[[Limits], Desk]
) -> tuple[Desk, Calibration]:
    """Makes a desk within the budget.

    If the calibration leaves no room for any request, it is relaxed. The next reported usage sets it again.
    """
    governed, budget = source.governed, source.governed.budget_tokens
    initial = Calibration.initial(source.setup, has_tools=bool(source.asked.tools))
    calibration = observed or initial
    while True:
        usable = budget - int(budget * SPARE) * (calibration.scale > initial.scale)
        laying, appending = calibration.for_new_prefix().limit(usable), calibration.limit(usable)
        try:
            return make_desk(
                Limits(laying, appending, governed.recent_tokens, governed.recall_tokens)
            ), calibration
        except TooSmall as error:
            if calibration == (calibration := calibration.eased(initial, error.tokens, budget)):
                raise BudgetTooSmall(error.explained(budget, initial.theirs(error.tokens))) from None


def _write(
    governed: GovernedThread,
    batch: turns.Batch,
    started: float,
    db: Connection,
    thread: Thread,
    decision: _Decision,
) -> None:
    turns.apply(db, thread, decision.drafts, batch.steps)
    if decision.ephemeral:
        ephemeral_texts.save(db, thread.id, *decision.ephemeral, batch.at)
    governed.engine.desks.save(db, thread.id, decision.saved, decision.calibration)
    if decision.saved is not decision.previous:
        text_bytes = thread.size + sum(len(draft.data) for draft in decision.drafts)
        logged = request_log.add(db, thread, text_bytes, decision.saved, decision.previous)
        _tally(db, thread, decision.saved.outcome, logged, time.perf_counter() - started)


def _tally(db: Connection, thread: Thread, outcome: Outcome, logged: Row, seconds: float) -> None:
    laid, ours = outcome.desk.laid, outcome.desk.tokens
    amounts = {
        "prepares": 1,
        "prepare_seconds": seconds,
        f"prepare_le:{LATENCY_BOUNDS[bisect.bisect_left(LATENCY_BOUNDS, seconds)]}": 1,
        f"layings:{laid}": bool(laid),
        "swapped_in": len(outcome.swaps.swapped_in),
        "swapped_out": len(outcome.swaps.swapped_out),
        "tokens_sent": outcome.token_count,
        "tokens_reused": logged.prefix * outcome.token_count // ours,
        "tokens_saved": max(0, logged.whole - ours) * outcome.token_count // ours,
    }
    counters.add(db, thread.namespace, amounts)
    counters.put(
        db, thread.namespace, "budget_pressure", outcome.token_count / outcome.desk.setup.budget_tokens
    )


def next_desk(
    source: ThreadSource, previous: Desk | None, limits: Limits, *, gone: Collection[str], repeated: bool
) -> Desk:
    """Extends the previous desk if it can, and otherwise lays a new one. Raises ``TooSmall``.

    ``gone`` has the ids on the previous desk that have since been retired, erased, put out of scope, or
    given another warning or date.
    ``repeated`` means that recall has already run for this input.
    """
    governed = source.governed
    read_tool = offered_as(READ, source.asked.tools, source.asked.system_prompt)
    deferred = {str(tool.get("name")): tool for tool in source.asked.tools if is_deferred(tool)}
    fitter = Fitter(Renderer(governed.format, governed.counter.count, read_tool, deferred), source.task)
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
        # The new desk only extends the old one, so the provider expects the reply's thinking blocks.
        base, steps = replace(previous, laid=None), list(_steps(source, previous.position))[::-1]
        room = min(limits.appending - previous.tokens, desk.tokens - previous.tokens + limits.appending // 10)
        if new := append.cut_steps(base, steps, fitter, room):
            cut = append.append(
                base, new, source.protected, Recalled(fitter.renderer), fitter, limits.appending
            )
            return replace(cut, position=source.position, considered=()) if isinstance(cut, Desk) else desk
    return desk


def _append(
    source: ThreadSource, fitter: Fitter, limits: Limits, desk: Desk, *, repeated: bool
) -> Desk | Reason:
    limit = limits.laying if desk.laid else limits.appending
    new = append.new_steps(desk, _steps(source, desk.position), fitter, limit - desk.tokens)
    # A desk that quoted a call for its size may have left out the steps before it.
    if new is None or (new and any(turn.why == "too large" and turn.role == "tool" for turn in desk.turns)):
        return "room"
    if desk.laid and not new and desk.turns[-1].role == "assistant":
        return "record"  # It was taken back to a reply, which a request cannot end on.
    head = desk.head_tokens + tokens_of(each for each in desk.entries if isinstance(each.entry, Protection))
    # Recall for each tool result was measured to cost a fifth more and to gain nothing. But a laying removes
    # what was recalled for the user's request, so recall runs again then.
    wanted = source.cue and not source.cue.resumed and not repeated
    recalled = _recall(source, fitter, limits, limits.laying - head) if wanted else Recalled(fitter.renderer)
    appended = append.append(desk, new, source.protected, recalled, fitter, limit)
    if not isinstance(appended, Desk):
        return appended
    return replace(appended, position=source.position, considered=recalled.considered)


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
        offered_as(SEARCH, asked.tools, asked.system_prompt),
    )
    may_fill = reason != "room" and limits.recent is None
    entries = (may_fill and laying.whole()) or laying.selected()
    head_tokens = head.prompt_tokens + head.tool_tokens
    desk = Desk(source.setup, head.messages, head_tokens, tuple(entries), source.position, reason)
    return replace(desk, considered=laying.recalled.considered)


def _recall(source: ThreadSource, fitter: Fitter, limits: Limits, room: int) -> Recalled:
    cue, tokens = source.cue, limits.for_recall(room)
    if cue is None or tokens.most <= FENCE_TOKENS:
        return Recalled(fitter.renderer)
    candidates = source.candidates(tokens.during_work if cue.resumed else tokens.most)
    return Recalled(fitter.renderer, cue, candidates, tokens)


def _steps(source: ThreadSource, after: int = 0) -> Iterator[Step]:
    return steps_backwards(source.events(after), source.governed.format, source.system_text)


def _starts_with(desk: Desk, previous: Desk) -> bool:
    now, before = (conversation(each.entries, FORMATS[each.setup.format]) for each in (desk, previous))
    return desk.head == previous.head and now[: len(before)] == before
