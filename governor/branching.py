"""Who sees a thread's events: its forks up to where they left, and the namespace if it is shared."""

from library_of_context.core.checks import check_count, shown
from library_of_context.core.errors import Conflict, NotFound
from library_of_context.governor.protecting import inherit
from library_of_context.governor.thread import GovernedThread
from library_of_context.store import loans, threads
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


def share(governed: GovernedThread, shared: bool) -> None:
    store = governed.engine.store
    with store.reading() as db:
        if governed.find(db).shared == shared:
            return
    with store.writing() as db:
        threads.set_shared(db, thread := governed.ensure(db), shared)
        if not shared:
            loans.end_from_thread(db, thread.id)


def share_line(governed: GovernedThread) -> None:
    """Share the thread in place of the forks that it has abandoned, which it would otherwise recall."""
    store = governed.engine.store
    with store.reading() as db:
        if (thread := governed.find(db)).shared and not threads.shared_offshoots(db, thread):
            return
    with store.writing() as db:
        threads.share_line(db, governed.ensure(db))
