"""Who sees a thread's events: its forks up to where they left, and the namespace if it is shared."""

from library_of_context.core.checks import check_count, shown
from library_of_context.core.errors import Conflict, NotFound
from library_of_context.governor.protecting import inherit
from library_of_context.governor.thread import GovernedThread
from library_of_context.store import threads


def fork(governed: GovernedThread, name: str, position: int | None) -> None:
    with governed.engine.store.writing() as db:
        if (parent := governed.find(db)) is threads.UNBORN:
            raise NotFound(f"The thread {shown(governed.name)} is empty, so it cannot fork. Open a new one.")
        position = parent.length if position is None else check_count(position, "position", 0, parent.length)
        if threads.find(db, governed.namespace, name) is not threads.UNBORN:
            raise Conflict(f"A thread named {shown(name)} exists. Open it, or give the fork another name.")
        threads.fork(db, parent, name, position)
        inherit(db, threads.find(db, governed.namespace, name), threads.protections(db, parent))


def share(governed: GovernedThread, shared: bool) -> None:
    store = governed.engine.store
    with store.reading() as db:
        if governed.find(db).shared == shared:
            return
    with store.writing() as db:
        threads.set_shared(db, governed.ensure(db), shared)
