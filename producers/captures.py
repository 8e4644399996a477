"""Stores what hooks captured in the spool as events, in order and once each."""

import math
import time
from pathlib import Path

from library_of_context.core import limits
from library_of_context.core.ids import new_id
from library_of_context.core.records import Event
from library_of_context.core.times import from_micros
from library_of_context.core.values import Message, digest
from library_of_context.producers import spool
from library_of_context.producers.spool import Capture
from library_of_context.store import captures, counters, namespaces, records, threads
from library_of_context.store.connection import Connection, Store
from library_of_context.store.threads import Thread

TRANSACTION_SECONDS = 0.1
PASSAGES_AT_A_TIME = 32
REDELIVERY_SECONDS = 10
"""If hooks are installed twice, both run at the same time, and each ends within half of this."""


def store_waiting(store: Store, seconds: float = math.inf) -> None:
    """Stores waiting captures for up to ``seconds``. The rest stay in the spool.

    A capture is always stored whole. Only its keywords, the slow step, may be left to later calls.
    """
    deadline = time.monotonic() + seconds
    spool.drop_abandoned(store.path)
    paths = spool.waiting(store.path)
    while paths and time.monotonic() < deadline:
        done = []
        # Read the files under the lock, so that a capture erased meanwhile is not stored afterwards.
        with store.writing() as db:
            pause = time.monotonic() + TRANSACTION_SECONDS
            while paths and time.monotonic() < pause:
                done.append(paths.pop(0))
                if capture := spool.read(done[-1]):
                    _store(db, capture, deadline)
        for path in done:
            path.unlink(missing_ok=True)
    while time.monotonic() < deadline:
        with store.reading() as db:
            if not captures.has_due_keywords(db):
                return
        with store.writing() as db:
            captures.add_due_keywords(db, PASSAGES_AT_A_TIME)


def _store(db: Connection, capture: Capture, deadline: float) -> None:
    capture = capture._replace(namespace=namespaces.of_project(db, capture.namespace))
    thread = threads.find(db, capture.namespace, capture.thread)
    if thread is threads.UNBORN:  # Share only a new thread, so that the owner can make it private for good.
        thread = threads.ensure(db, capture.namespace, capture.thread)
        threads.set_shared(db, thread, True)
    namespaces.adopt_project_folder(db, capture.namespace, Path(capture.folder))
    if (key := _key_if_new(db, thread, capture)) is None:
        return
    size = 0
    for position, message in enumerate(capture.messages, thread.length + 1):
        event = _event(capture, message, position)
        most_vectors = limits.VECTORS_PER_RESULT if capture.kind == "tool" else limits.VECTORS_PER_TURN
        draft = records.draft(
            event, most_vectors=most_vectors, key=key, digest=digest(message), deadline=deadline
        )
        records.insert(db, thread.namespace, draft, thread=thread.id)
        size += len(draft.data)
    threads.advance(db, thread, events=len(capture.messages), size=size)
    counters.add(db, thread.namespace, {"events": len(capture.messages)})


def _key_if_new(db: Connection, thread: Thread, capture: Capture) -> str | None:
    """The key for a new capture, or ``None`` for a duplicate. Keys survive erasure, so they hold no text.

    If the host gives no turn id, a duplicate is the same text immediately repeated. So "go on" is stored each
    time that the user says it.
    """
    digests = [digest(message) for message in capture.messages]
    key = f"{capture.kind}:{capture.host_id or thread.length}"
    if capture.host_id is None:
        is_repeat = captures.ends_with(db, thread, digests, capture.at_micros - REDELIVERY_SECONDS * 10**6)
    else:
        stored = [stored_digest for _, stored_digest in threads.keyed(db, thread, key)]
        if capture.kind == "tool":
            is_repeat = None in stored or set(stored).issuperset(digests)
        else:
            is_repeat = stored[-len(digests) :] == digests  # A user can speak several times in one turn.
    if is_repeat:
        return None
    # A capture that another hook has stored, and not yet taken out of the spool, may be from a past turn.
    return None if captures.has_event_at(db, thread, capture.at_micros, f"{capture.kind}:") else key


def _event(capture: Capture, message: Message, position: int) -> Event:
    text = message["content"]
    if "tool_calls" in message:
        from library_of_context.core.formats import FORMATS  # Slow to load, and only a call needs it.

        text = FORMATS["openai"].read(message).text
    return Event(
        id=new_id(),
        text=text,
        at=from_micros(capture.at_micros),
        position=position,
        role=message["role"],
        message=message,
        format="openai" if capture.kind == "tool" else None,
    )
