"""Text that stays on every desk of a thread. It leaves only when it is released or replaced."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from library_of_context.core.checks import shown
from library_of_context.core.errors import BudgetTooSmall, NotFound
from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.governor.thread import GovernedThread
from library_of_context.store import records, threads
from library_of_context.store.connection import Connection
from library_of_context.text.counting import count_up_to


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


def inherit(db: Connection, fork: threads.Thread, protections: Sequence[Record]) -> None:
    """A fork gets copies, so that either thread can release its own."""
    for original in protections:
        copy = records.draft(replace(original, id=new_id()), searchable=False)
        records.link(db, records.insert(db, fork.namespace, copy, thread=fork.id), "copy_of", original.id)
