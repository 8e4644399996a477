"""Edits a thread in one transaction, so that its current events equal a client's transcript."""

import bisect
import itertools
import os
import threading
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias
from weakref import WeakValueDictionary

from library_of_context.governor import thread_writes, transcript_diff, transcript_lookup
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.transcript import Transcript
from library_of_context.governor.transcript_diff import Edit, Match
from library_of_context.producers import forks, turns
from library_of_context.store import thread_edits, transcript_hashes
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread
from library_of_context.store.transcript_hashes import Entry, Hashes

Covers: TypeAlias = Literal["conversation", "run", "unknown"]
"""What a transcript holds: the whole conversation, the current run, or (unknown) that run or a new one."""

_BULK_MESSAGES = 64
"""Transcripts with more new messages than this are stored one at a time, so short requests wait less."""


class _Locks:
    def __init__(self) -> None:
        self.reset()
        # A child inherits locks that are held, and none of the threads that would release them.
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def get(self, name: Hashable) -> threading.Lock:
        with self._guard:
            return self._locks.setdefault(name, threading.Lock())


lock_for = _Locks().get


@dataclass
class _Work:
    """A planned edit of a thread, ready to be written."""

    edit: Edit
    drafts: list[turns.Draft]
    rows: list[Hashes]
    rehashed: list[Entry]
    client: tuple[int, bytes | None] | None
    """The thread's ``run_start`` and ``first_tool``, if either changes."""
    spoils_desk: bool
    tokens: int
    edits: int

    @property
    def is_needed(self) -> bool:
        return bool(self.drafts or self.rehashed or self.client or self.edit.first_changed)


def update(
    governed: GovernedThread, transcript: Transcript, covers: Covers, first_tool: bytes | None
) -> tuple[turns.Batch, int]:
    """Stores all but the new input. Returns the input as a batch, and the transcript's token count.

    History is stored first because recall reads only what is stored.
    """

    def plan(db: Connection, thread: Thread) -> _Work:
        entries, rehashed = transcript_lookup.hashed_entries(db, thread)
        start, matched = _covered(entries, thread, transcript, covers)
        covered = _after(entries, start)
        edit = transcript_diff.edit(covered, thread.length, transcript.hashes, matched, transcript.role)
        for index in (*edit.added, *edit.input):
            transcript.arrival(index)  # Validate first, so that bad input changes nothing.
        rehashed += [
            entry._replace(key=transcript.hashes[index].key)
            for index, entry in matched.erased.items()
            if entry.key != transcript.hashes[index].key
        ]
        batch = batch_of(governed, transcript, list(edit.added), None)
        drafts = turns.drafts_at(db, thread, batch, list(edit.added.values()))
        stored = (e.tokens for index, e in matched.paired.items() if index not in edit.added)
        tokens = sum(stored) + sum(transcript.row(index).tokens for index in (*edit.added, *edit.input))
        client = start, first_tool or thread.first_tool
        # The stored desk does not include the replies at the thread's end.
        replies = itertools.takewhile(
            lambda e: (e.role, e.state) == ("assistant", "current"), reversed(entries)
        )
        spoils = edit.inserted_at is not None and edit.inserted_at <= thread.length - len(list(replies))
        changed = client if client != (thread.run_start, thread.first_tool) else None
        edits = thread.edits + (edit.first_changed is not None)
        return _Work(edit, drafts, list(batch.steps), rehashed, changed, spoils, tokens, edits)

    with governed.engine.store.reading() as db:
        unseen = len(transcript.messages) - governed.find(db).length
    with lock_for("bulk") if unseen > _BULK_MESSAGES else nullcontext():
        work = thread_writes.plan_then_write(governed, plan, _write, needed=lambda work: work.is_needed)
    return batch_of(governed, transcript, work.edit.input, (work.edit.length, work.edits)), work.tokens


def _write(db: Connection, thread: Thread, work: _Work) -> None:
    edit = work.edit
    transcript_hashes.save(db, [(e.seq, Hashes(e.key, e.form, e.tokens)) for e in work.rehashed])
    if edit.first_changed is not None:
        forks.separate(db, thread, edit.first_changed)
        thread_edits.set_state(db, thread, edit.retired, "retired")
        thread_edits.set_state(db, thread, edit.restored, "current")
        thread_edits.move(db, thread, edit.moves)
        thread_edits.note_edit(db, thread)
    if work.spoils_desk:
        thread_edits.drop_desk(db, thread)
    if work.client:
        thread_edits.note_client(db, thread, *work.client)
    turns.apply(db, thread, work.drafts, work.rows)
    for copy, original in edit.copies:
        thread_edits.link_copy(db, thread, copy, original)


def _after(entries: list[Entry], position: int) -> list[Entry]:
    return entries[bisect.bisect_right(entries, position, key=lambda entry: entry.position) :]


def _covered(
    entries: list[Entry], thread: Thread, transcript: Transcript, covers: Covers
) -> tuple[int, Match]:
    """The position after which the transcript covers the thread, and the match from there on."""

    def after(start: int) -> tuple[int, Match]:
        return start, transcript_diff.match(_after(entries, start), transcript.hashes, transcript.role)

    def has_reply(matched: Match) -> bool:
        return any(e.role == "assistant" for e in (*matched.paired.values(), *matched.erased.values()))

    if covers == "conversation":
        return after(0)
    start, matched = after(thread.run_start)
    if covers == "run" or has_reply(matched):
        return start, matched
    if transcript.has_reply():
        _, whole = after(0)
        if whole.paired and has_reply(whole):
            return after(min(entry.position for entry in whole.paired.values()) - 1)
        return start, matched
    # With no reply in it, it is a new run, or else another try at a run that has not been answered.
    newest = next((entry for entry in reversed(entries) if entry.state != "retired"), None)
    is_retry = newest is not None and newest.role in ("user", "system") and (matched.paired or matched.erased)
    return (start, matched) if is_retry else after(thread.length)


def batch_of(
    governed: GovernedThread,
    transcript: Transcript,
    indexes: Sequence[int],
    after: tuple[int, int] | None,
    *,
    from_provider: bool = False,
) -> turns.Batch:
    rows = [transcript.row(index, from_provider=from_provider) for index in indexes]
    new = [transcript.arrival(index) for index in indexes]
    return turns.Batch(governed.key, new, datetime.now(UTC), after=after, steps=rows)
