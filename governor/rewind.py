"""``rewind``: takes back a thread's last events. They and their promoted copies are retired, not erased."""

import itertools
from dataclasses import replace

from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import FORMATS
from library_of_context.core.records import Event
from library_of_context.core.validation import check_count
from library_of_context.governor import thread_writes
from library_of_context.governor.desk.steps import steps_backwards
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import forks
from library_of_context.store import sharing, thread_edits, threads
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread


def rewind(governed: GovernedThread, to: int | None) -> list[Event]:
    """Returns the events that were taken back, oldest first."""

    def plan(db: Connection, thread: Thread) -> list[Event]:
        if to is None:
            newest_first = threads.events_backwards(db, thread, 0, thread.length)
            going = list(itertools.takewhile(lambda event: event.role == "assistant", newest_first))
        else:
            check_count(to, "to", 0, thread.length)
            going = list(threads.events_backwards(db, thread, to, thread.length))
            if going:
                _refuse_inside_step(governed, db, thread, to, going)
        return going[::-1]

    def write(db: Connection, thread: Thread, going: list[Event]) -> None:
        if going:
            forks.separate(db, thread, going[0].position)
            sharing.retire_copies(db, thread_edits.take_back(db, thread, [event.position for event in going]))

    taken = thread_writes.plan_then_write(governed, plan, write, needed=bool)
    return [replace(event, state="retired") for event in taken if event.state == "current"]


def _refuse_inside_step(
    governed: GovernedThread, db: Connection, thread: Thread, to: int, going: list[Event]
) -> None:
    """A call must not lose its results, nor a reply some of its items."""
    # The caller may have opened the thread in another format than it was written in.
    written_in = next((event.format for event in reversed(going) if event.format), governed.format.name)
    newest_first = itertools.chain(going, threads.events_backwards(db, thread, 0, to))
    for step in steps_backwards(newest_first, FORMATS[written_in]):
        if step.has_reply and (first := step.events[0].event.position) <= to:
            if step.position > to:
                raise InvalidInput(
                    f"to is {to:,}, inside a {'tool round' if step.calls else 'reply'} that runs from "
                    f"position {first:,} to {step.position:,}. Pass {first - 1:,} to take it back, or "
                    f"{step.position:,} to keep it. Nothing was changed."
                )
            return
