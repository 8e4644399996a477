"""Before each model call: store what is new, and return a request that fits.

The input and its desk commit together, once. If no desk can be made, the input is stored all the same.
"""

import bisect
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from library_of_context.core.errors import BudgetTooSmall
from library_of_context.core.measures import LATENCY_BOUNDS
from library_of_context.core.request import Request
from library_of_context.core.values import digest
from library_of_context.governor import recording
from library_of_context.governor.desk.budget import Limits
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.lay import TooSmall
from library_of_context.governor.desk.model import Desk
from library_of_context.governor.desk.outcome import Outcome, Swaps
from library_of_context.governor.desk_store import Saved
from library_of_context.governor.next_desk import next_desk
from library_of_context.governor.situation import Asked, ThreadSource
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import records, scope, tallies
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread

_BYTES_PER_TOKEN = 4
"""Only for the metric of tokens saved, since counting a whole thread is the work that we avoid."""


@dataclass(frozen=True, slots=True)
class _Decision:
    saved: Saved
    previous: Saved | None
    calibration: Calibration | None
    drafts: list[turns.Draft]


def prepare(governed: GovernedThread, asked: Asked) -> Request:
    write = partial(_write, governed, asked.batch, time.perf_counter())
    try:
        decision: _Decision = recording.plan_then_write(
            governed,
            partial(_decide, governed, asked),
            write,
            needed=lambda made: made.saved is not made.previous,
        )
    except Exception:
        if asked.batch.arrivals:
            recording.record(governed, asked.batch)
        raise
    return decision.saved.outcome.request(asked.tools)


def preview(governed: GovernedThread, asked: Asked) -> Request:
    with governed.engine.store.reading() as db:
        decision = _decide(governed, asked, db, governed.find(db), storing=False)
    return decision.saved.outcome.request(asked.tools)


def _decide(
    governed: GovernedThread, asked: Asked, db: Connection, thread: Thread, *, storing: bool = True
) -> _Decision:
    planned = turns.plan(db, thread, asked.batch)
    source = ThreadSource(governed, asked, db, thread, planned)
    previous, observed = governed.engine.desks.load(db, thread.id)
    last = previous.outcome.desk if previous else None
    setup, revision, focus = source.setup, records.revision(db), digest(asked.focus).hex()[:16]
    gone, repeated = set(), False
    if previous and last:
        if previous.revision != revision:
            gone = scope.not_holding(db, source.scope, (*last.shown_ids, *last.listed_ids))
        repeated = (last.position, previous.focus_digest) == (source.position, focus)
        if (last.setup.format, last.setup.counter) != (setup.format, setup.counter):
            observed = None
        elif observed and asked.tools and not previous.tools:
            observed = observed.with_first_tools(setup)

    desk, calibration = _within_budget(
        source, observed, partial(next_desk, source, last, gone=gone, repeated=repeated)
    )
    if previous and last and not desk.laid and (desk.position, desk.entries) == (last.position, last.entries):
        return _Decision(previous, previous, observed, [])
    if desk.laid:
        calibration = calibration.for_new_prefix()
    kind = "corrected" if observed else setup.count_kind
    outcome = Outcome(desk, calibration.theirs(desk.tokens), kind, Swaps.between(last, desk))
    saved = Saved(outcome, asked.system_prompt, asked.tools, revision, focus, secrets.token_hex(8))
    drafts = turns.drafts(db, thread, asked.batch, planned) if storing else []
    return _Decision(saved, previous, calibration if observed else None, drafts)


def _within_budget(
    source: ThreadSource, observed: Calibration | None, make_desk: Callable[[Limits], Desk]
) -> tuple[Desk, Calibration]:
    """A correction that would leave the thread no request at all is eased. The next usage renews it."""
    governed, budget = source.governed, source.governed.budget_tokens
    initial = Calibration.initial(source.setup, has_tools=bool(source.asked.tools))
    calibration = observed or initial
    while True:
        laying, appending = calibration.for_new_prefix().limit(budget), calibration.limit(budget)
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
) -> list[int]:
    written = turns.apply(db, thread, decision.drafts, batch.steps)
    governed.engine.desks.save(db, thread.id, decision.saved, decision.calibration)
    _tally(db, thread, decision, time.perf_counter() - started)
    return written


def _tally(db: Connection, thread: Thread, decision: _Decision, seconds: float) -> None:
    outcome, laid = decision.saved.outcome, decision.saved.outcome.desk.laid
    transcript = (thread.size + sum(len(draft.data) for draft in decision.drafts)) // _BYTES_PER_TOKEN
    reused = (
        min(decision.previous.outcome.token_count, outcome.token_count)
        if decision.previous and not laid
        else 0
    )
    amounts = {
        "prepares": 1,
        "prepare_seconds": seconds,
        f"prepare_le:{LATENCY_BOUNDS[bisect.bisect_left(LATENCY_BOUNDS, seconds)]}": 1,
        f"layings:{laid}": bool(laid),
        "swapped_in": len(outcome.swaps.swapped_in),
        "swapped_out": len(outcome.swaps.swapped_out),
        "tokens_sent": outcome.token_count,
        "tokens_reused": reused,
        "tokens_saved": max(0, transcript + outcome.desk.head_tokens - outcome.token_count),
    }
    tallies.add(db, thread.namespace, amounts)
    tallies.put(
        db, thread.namespace, "budget_pressure", outcome.token_count / outcome.desk.setup.budget_tokens
    )
