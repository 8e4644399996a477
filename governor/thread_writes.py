"""Writes to a thread that build no request: record, protect, release, fork and share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from library_of_context.core import fair_share
from library_of_context.core.errors import BudgetTooSmall, Conflict, NotFound
from library_of_context.core.ids import new_id
from library_of_context.core.records import Event, Record
from library_of_context.core.validation import check_count, shown
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.request_log import writer as request_log
from library_of_context.governor.request_log.usage import Usage
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import desks, records, sharing, threads
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread
from library_of_context.text.tokens import count_up_to

OPTIMISTIC_TRIES = 3

Work = TypeVar("Work")


class _Recording(NamedTuple):
    events: list[Event]
    drafts: list[turns.Draft]
    answered: request_log.Answered | None


def plan_then_write(
    governed: GovernedThread,
    plan: Callable[[Connection, Thread], Work],
    write: Callable[[Connection, Thread, Work], None],
    *,
    needed: Callable[[Work], bool],
) -> Work:
    """Plans outside the write lock, and writes if the thread has not changed meanwhile.

    After ``OPTIMISTIC_TRIES`` conflicts it plans under the lock, so that it cannot starve.
    """
    store = governed.engine.store
    with fair_share.short_call():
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
                write(db, thread, work)
            break
    return work


def record(governed: GovernedThread, batch: turns.Batch, usage: Usage | None = None) -> list[Event]:
    """Stores a batch, and returns its events, including any that were already stored.

    ``usage`` is given if the batch is a reply. It is what the provider said about the request.
    """
    if usage and any(each.reading.used_server_tools for each in batch.arrivals):
        usage = Usage(usage.model)  # Its figures add up several passes.

    def plan(db: Connection, thread: Thread) -> _Recording:
        planned = turns.plan(db, thread, batch)
        stored = threads.events_backwards(db, thread, planned.first - 1, planned.last - len(planned.new))
        events, drafts = [*reversed(list(stored)), *planned.new], turns.drafts(db, thread, batch, planned)
        return _Recording(events, drafts, request_log.answered(db, thread, usage) if usage else None)

    def write(db: Connection, thread: Thread, work: _Recording) -> None:
        if usage and usage.prompt_tokens:
            _calibrate(governed, db, thread, usage.prompt_tokens)
        if work.answered:
            request_log.save_cost(db, thread, work.answered)
        turns.apply(db, thread, work.drafts, batch.steps)

    return plan_then_write(governed, plan, write, needed=lambda work: bool(work.drafts)).events


def _calibrate(governed: GovernedThread, db: Connection, thread: Thread, prompt_tokens: int) -> None:
    saved, _ = governed.engine.desks.load(db, thread.id)
    if saved and (desk := saved.outcome.desk).position == thread.length:
        observed = Calibration.observed(desk.setup, desk.tokens, prompt_tokens)
        desks.calibrate(db, thread.id, (observed.scale, observed.offset))


def protect(governed: GovernedThread, text: str, label: str | None) -> Record:
    """Protecting the same text again changes nothing, so a program can do it at every start."""
    count, share = governed.counter.count, governed.protected_tokens
    labels = (f"protection:{label}",) if label else ()
    needed = count_up_to(count, text, 100 * share)
    with governed.engine.store.writing() as db:
        thread = governed.ensure(db)
        current = threads.protections(db, thread)
        if same := [record for record in current if (record.text, record.labels) == (text, labels)]:
            return same[0]
        replaced = [record.id for record in current if labels and record.labels == labels]
        held = sum(count(record.text) for record in current if record.id not in replaced)
        if held + needed > share:
            raise BudgetTooSmall(
                f"This text needs {needed:,} tokens and protected text already takes {held:,} of {share:,}. "
                "Release some, or raise protected_token_budget."
            )
        if replaced:
            records.set_state(db, replaced, "retired")
        record = Record(id=new_id(), kind="protection", text=text, at=datetime.now(UTC), labels=labels)
        records.insert(db, thread.namespace, records.draft(record, searchable=False), thread=thread.id)
        threads.advance(db, thread)
    return record


def release(governed: GovernedThread, record_id: str) -> None:
    with governed.engine.store.writing() as db:
        thread = governed.find(db)
        state = threads.protection_state(db, thread, record_id)
        if state is None:
            raise NotFound(
                f"The thread {shown(governed.name)} protects nothing with the id {shown(record_id)}. "
                "Pass the id of the record that protect returned."
            )
        if state == "current":
            records.set_state(db, [record_id], "retired")
            threads.advance(db, thread)


def inherit_protections(db: Connection, fork: threads.Thread, protections: Sequence[Record]) -> None:
    """A fork gets copies, so that either thread can release its own."""
    for original in protections:
        copy = records.draft(replace(original, id=new_id()), searchable=False)
        records.link(db, records.insert(db, fork.namespace, copy, thread=fork.id), "copy_of", original.id)


def fork(governed: GovernedThread, name: str, position: int | None) -> None:
    with governed.engine.store.writing() as db:
        if (parent := governed.find(db)) is threads.UNBORN:
            raise NotFound(f"The thread {shown(governed.name)} is empty, so it cannot fork. Open a new one.")
        position = parent.length if position is None else check_count(position, "position", 0, parent.length)
        if threads.find(db, governed.namespace, name) is not threads.UNBORN:
            raise Conflict(f"A thread named {shown(name)} exists. Open it, or give the fork another name.")
        branch(db, governed.namespace, parent, name, position)


def branch(
    db: Connection, namespace: str, parent: threads.Thread, name: str, position: int
) -> threads.Thread:
    threads.fork(db, parent, name, position)
    inherit_protections(db, forked := threads.find(db, namespace, name), threads.protections(db, parent))
    return forked


def share(governed: GovernedThread, shared: bool) -> None:
    """Shares a thread or makes it private.

    A format 1 library can have branches that the proxy made of the thread. Sharing also applies to the one in
    use, and making it private applies to all of them.
    """
    store, namespace = governed.engine.store, governed.namespace

    def affected(db: Connection) -> list[str]:
        family = threads.with_branches(db, {governed.find(db).id: governed.name}).values()
        names = {governed.name, threads.last_used_branch(db, namespace, governed.name)} if shared else family
        return [name for name in names if threads.find(db, namespace, name).shared != shared]

    with store.reading() as db:
        if not affected(db):
            return
    with store.writing() as db:
        for name in affected(db):
            threads.set_shared(db, thread := threads.ensure(db, namespace, name), shared)
            if not shared:
                sharing.withdraw_thread_text(db, thread.id)
