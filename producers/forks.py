"""Keeps a fork and its parent apart when one of them changes an event that both see."""

from dataclasses import replace

from library_of_context.core.ids import new_id
from library_of_context.core.records import Event
from library_of_context.producers import turns
from library_of_context.store import records, thread_edits, threads, transcript_hashes
from library_of_context.store.connection import Connection


def separate(db: Connection, thread: threads.Thread, position: int) -> None:
    """Let a thread change its events from a position on, without changing those of any other thread.

    It gets copies of those that it inherits, and its forks get copies of those that they see.
    """
    _copy_inherited(db, thread, position)
    for fork_id in thread_edits.forks_that_see(db, thread, position):
        _copy_inherited(db, threads.find(db, *threads.name_of(db, fork_id)), position)


def _copy_inherited(db: Connection, fork: threads.Thread, position: int) -> None:
    if len(fork.lineage) < 2 or (inherited := fork.lineage[1][1]) < position:
        return
    entries = [e for e in transcript_hashes.entries(db, fork) if position <= e.position <= inherited]
    originals = records.by_id(db, thread_edits.ids_of(db, [entry.seq for entry in entries]))
    events = {event.position: event for event in originals.values() if isinstance(event, Event)}
    is_erased = threads.name_of(db, fork.id)[1] not in threads.names(db, fork.namespace).values()
    for entry in entries:
        if entry.state == "erased" or (
            is_erased and not thread_edits.forks_that_see(db, fork, entry.position)
        ):
            seq = thread_edits.add_tombstone(db, fork, entry.position, entry.role, entry.seq)
        else:
            original = events[entry.position]
            draft = turns.draft(replace(original, id=new_id()))
            seq = records.insert(db, fork.namespace, draft, thread=fork.id)
            records.link(db, seq, "copy_of", original.id)
        if not is_erased:
            transcript_hashes.copy(db, entry.seq, seq)
    thread_edits.set_fork_position(db, fork, position - 1)
