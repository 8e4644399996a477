"""Writes a thread's events. Work is planned on a snapshot, and applied if the thread has not changed."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from library_of_context.core.errors import Conflict
from library_of_context.core.ids import derived_id, new_id
from library_of_context.core.inputs import InputMessage
from library_of_context.core.limits import VECTORS_PER_RESULT, VECTORS_PER_TURN
from library_of_context.core.records import Event
from library_of_context.core.validation import shown
from library_of_context.core.values import digest
from library_of_context.store import counters, pages, records, threads, transcript_hashes
from library_of_context.store.connection import Connection
from library_of_context.store.records import Draft as Draft
from library_of_context.store.threads import Thread

# An excerpt names its event's id, so a preview has to know the id that the event would get.
_ID_SECRET = secrets.token_bytes(16)


@dataclass(frozen=True, slots=True)
class Batch:
    """Messages that are stored together or not at all."""

    thread_key: tuple[str, str, str]
    """The library, namespace and thread."""
    arrivals: Sequence[InputMessage]
    at: datetime
    event_id: str | None = None
    may_repeat: bool = False
    """Whether this may be a retry of input that is stored and not yet answered."""
    after: tuple[int, int] | None = None
    """The ``state`` that the thread has to be in, or ``ThreadChanged`` is raised."""
    steps: Sequence[transcript_hashes.Hashes] = ()
    """For messages from a transcript, the hashes by which each is recognised later."""


class ThreadChanged(Conflict):
    """Someone else wrote to the thread first."""


@dataclass(frozen=True, slots=True)
class Plan:
    first: int
    last: int
    """The positions of the batch's events, stored or not."""
    new: list[Event]
    """The new events as they will be read back. A paging answer lacks quotes that were erased meanwhile."""
    hollow: Sequence[Event] = ()
    """The same events as they are stored, with placeholders for paging answers."""


def plan(db: Connection, thread: Thread, batch: Batch, *, attempt: int = 0) -> Plan:
    if batch.after not in (None, thread.state):
        raise ThreadChanged("The thread has changed since it was read. Read it again.")
    if batch.event_id is not None and (stored := threads.keyed(db, thread, batch.event_id, retired=False)):
        _check_same(batch, [stored_digest for _, stored_digest in stored])
        return Plan(stored[0][0], stored[-1][0], [])
    known = _already_stored(db, thread, batch.arrivals) if batch.may_repeat and batch.event_id is None else []
    new = [
        _event(derived_id(_ID_SECRET, batch.thread_key, position, attempt), arrival, batch.at, position)
        for position, arrival in enumerate(batch.arrivals[len(known) :], thread.length + 1)
    ]
    if new and records.any_exists(db, [event.id for event in new]):
        # An erased thread of this name used these ids. Each erasure raises the revision, so use that.
        return plan(db, thread, batch, attempt=max(attempt + 1, records.revision(db)))
    hollow = [pages.hollowed(db, batch.thread_key[1], thread.id, event) for event in new]
    first = known[0] if known else thread.length + 1
    return Plan(first, thread.length + len(new), [pages.filled(db, event) for event in hollow], hollow)


def drafts(db: Connection, thread: Thread, batch: Batch, planned: Plan) -> list[records.Draft]:
    arrivals = batch.arrivals[len(batch.arrivals) - len(planned.hollow) :]
    return [
        draft(event, key=batch.event_id, message_digest=digest(arrival.message))
        for event, arrival in zip(planned.hollow, arrivals, strict=True)
    ]


def draft(event: Event, *, key: str | None = None, message_digest: bytes | None = None) -> records.Draft:
    return records.draft(
        event,
        searchable="pages" not in event.details or len(event.text) > 2 * len(event.details["pages"]),
        most_vectors=VECTORS_PER_RESULT if event.role == "tool" else VECTORS_PER_TURN,
        key=key,
        digest=message_digest,
    )


def drafts_at(db: Connection, thread: Thread, batch: Batch, positions: Sequence[int]) -> list[records.Draft]:
    """Drafts for messages at given positions. The caller must free the positions before ``apply``."""
    hollow = [
        pages.hollowed(db, batch.thread_key[1], thread.id, _event(new_id(), arrival, batch.at, position))
        for arrival, position in zip(batch.arrivals, positions, strict=True)
    ]
    return drafts(db, thread, batch, Plan(0, 0, [], hollow))


def apply(
    db: Connection,
    thread: Thread,
    new: Sequence[records.Draft],
    steps: Sequence[transcript_hashes.Hashes] = (),
) -> None:
    new = [replace(each, record=pages.adopted(db, thread.id, each.record)) for each in new]
    seqs = [records.insert(db, thread.namespace, each, thread=thread.id) for each in new]
    if steps:
        transcript_hashes.save(db, zip(seqs, steps, strict=True))
    threads.advance(db, thread, events=len(new), size=sum(len(each.data) for each in new))
    counters.add(db, thread.namespace, {"events": len(new)})


def _event(event_id: str, arrival: InputMessage, at: datetime, position: int) -> Event:
    return Event(
        id=event_id,
        text=arrival.reading.text,
        at=at,
        author=arrival.author,
        position=position,
        role=arrival.reading.role,
        message=arrival.message,
        format=arrival.format,
    )


def _check_same(batch: Batch, stored: Sequence[bytes | None]) -> None:
    """An erased event has no digest, and matches anything: a retry must not bring it back."""
    given = [digest(arrival.message) for arrival in batch.arrivals]
    if len(given) != len(stored) or any(
        old not in (new, None) for old, new in zip(stored, given, strict=True)
    ):
        raise Conflict(
            f"event_id {shown(batch.event_id)} is already stored with other content. "
            "Give this event its own id."
        )


def _already_stored(db: Connection, thread: Thread, arrivals: Sequence[InputMessage]) -> list[int]:
    """The positions of those first messages that the thread already ends with, unanswered."""
    last = threads.last_digests(db, thread, len(arrivals))
    stored = [stored_digest for _, stored_digest in last]
    given = [digest(arrival.message) for arrival in arrivals[: len(stored)]]
    for count in range(len(stored), 0, -1):
        if stored[-1] == given[count - 1] and stored[-count:] == given[:count]:
            return [position for position, _ in last[-count:]]
    return []
