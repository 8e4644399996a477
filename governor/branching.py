"""Who sees a thread's events: its forks up to where they left, and the namespace if it is shared."""

from dataclasses import replace

from library_of_context.core.checks import check_count, shown
from library_of_context.core.errors import Conflict, NotFound
from library_of_context.core.ids import new_id
from library_of_context.core.records import Event
from library_of_context.governor.protecting import inherit
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import loans, records, thread_edits, threads, transcript_hashes
from library_of_context.store.connection import Connection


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
    inherit(db, forked := threads.find(db, namespace, name), threads.protections(db, parent))
    return forked


def separate(db: Connection, thread: threads.Thread, position: int) -> list[int]:
    """Let a thread change its events from a position on, without changing those of any other thread.

    It gets copies of those that it inherits, and its forks get copies of those that they see. Returns the
    copies' ``seq``.
    """
    written = _copy_inherited(db, thread, position)
    for fork_id in thread_edits.forks_that_see(db, thread, position):
        written += _copy_inherited(db, threads.find(db, *threads.name_of(db, fork_id)), position)
    return written


def _copy_inherited(db: Connection, fork: threads.Thread, position: int) -> list[int]:
    if len(fork.lineage) < 2 or (inherited := fork.lineage[1][1]) < position:
        return []
    entries = [e for e in transcript_hashes.entries(db, fork) if position <= e.position <= inherited]
    originals = records.by_id(db, thread_edits.ids_of(db, [entry.seq for entry in entries]))
    events = {event.position: event for event in originals.values() if isinstance(event, Event)}
    is_erased = threads.name_of(db, fork.id)[1] not in threads.names(db, fork.namespace).values()
    written = []
    for entry in entries:
        if entry.state == "erased" or (
            is_erased and not thread_edits.forks_that_see(db, fork, entry.position)
        ):
            seq = thread_edits.add_tombstone(db, fork, entry.position, entry.role, entry.seq)
        else:
            original = events[entry.position]
            draft = turns.draft(replace(original, id=new_id()))
            written.append(seq := records.insert(db, fork.namespace, draft, thread=fork.id))
            records.link(db, seq, "copy_of", original.id)
        if not is_erased:
            transcript_hashes.copy(db, entry.seq, seq)
    thread_edits.set_fork_position(db, fork, position - 1)
    return written


def share(governed: GovernedThread, shared: bool) -> None:
    """The forks that format 1's proxy made of it follow: the one in use, and on withdrawal all of them."""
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
                loans.end_from_thread(db, thread.id)
