"""Storing what is said, with no request to build."""

from collections.abc import Callable
from typing import TypeVar

from library_of_context.core.records import Event
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import desks, threads
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread

OPTIMISTIC_TRIES = 3

Work = TypeVar("Work")


def plan_then_write(
    governed: GovernedThread,
    plan: Callable[[Connection, Thread], Work],
    write: Callable[[Connection, Thread, Work], list[int]],
    *,
    needed: Callable[[Work], bool],
) -> Work:
    """Plan outside the write lock, and write if the thread has not moved meanwhile.

    A caller that keeps losing to other writers plans under the lock, so it cannot starve.
    """
    store = governed.engine.store
    for tries in range(OPTIMISTIC_TRIES + 1):
        if optimistic := tries < OPTIMISTIC_TRIES:
            with store.reading() as db:
                seen = governed.find(db)
                work = plan(db, seen)
            if not needed(work):
                return work
        with store.writing() as db:
            thread = governed.ensure(db)
            if not optimistic:
                work = plan(db, thread)
            elif (thread.version, thread.length) != (seen.version, seen.length):
                continue
            written = write(db, thread, work)
        break
    governed.engine.notify(written)
    return work


def record(governed: GovernedThread, batch: turns.Batch, prompt_tokens: int | None = None) -> list[Event]:
    """The batch's events, whether they are new or were stored before.

    ``prompt_tokens`` is the provider's count of the request that the batch replies to.
    """

    def plan(db: Connection, thread: Thread) -> tuple[list[Event], list[turns.Draft]]:
        planned = turns.plan(db, thread, batch)
        stored = threads.events_backwards(db, thread, planned.first - 1, planned.last - len(planned.new))
        return [*reversed(list(stored)), *planned.new], turns.drafts(db, thread, batch, planned)

    def write(db: Connection, thread: Thread, work: tuple[list[Event], list[turns.Draft]]) -> list[int]:
        if prompt_tokens and not any(each.reading.used_server_tools for each in batch.arrivals):
            _calibrate(governed, db, thread, prompt_tokens)
        return turns.apply(db, thread, work[1], batch.steps)

    events, _ = plan_then_write(governed, plan, write, needed=lambda work: bool(work[1]))
    return events


def _calibrate(governed: GovernedThread, db: Connection, thread: Thread, prompt_tokens: int) -> None:
    saved, _ = governed.engine.desks.load(db, thread.id)
    if saved and (desk := saved.outcome.desk).position == thread.length:
        observed = Calibration.observed(desk.setup, desk.tokens, prompt_tokens)
        desks.calibrate(db, thread.id, (observed.scale, observed.offset))
