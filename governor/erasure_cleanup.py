"""Clears the copies of erased text from files, caches and Redis. Each function returns what may remain.

It runs after every erasure, so a later one finishes what an earlier one could not.
"""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path

from library_of_context.core import drafts
from library_of_context.core.errors import LibraryError
from library_of_context.governor.engine import Engine
from library_of_context.producers import spool
from library_of_context.producers.notes import shelf_files
from library_of_context.store import erasure, keywords, namespaces, notes
from library_of_context.store.connection import Store

_AGAIN = "until forget is run again"

log = logging.getLogger(__name__)


def clear_files(store: Store, namespace: str, *, all_namespaces: bool) -> list[str]:
    """Clears the shelf files of a namespace and of the teams, or of all, then the keyword index and the WAL.

    It does not ask which namespaces lost records, since an interrupted run may have erased those.
    """
    with store.reading() as db:
        others = namespaces.names(db).values() if all_namespaces else notes.teams_with_shelves(db)
    leftovers = [each for name in sorted({namespace, *others}) for each in _clear_shelves(store, name)]
    try:
        keywords.merge(store)
        store.scrub()
    except LibraryError as error:
        leftovers.append(leftover(f"the library's files {_AGAIN}: {error}"))
    return list(dict.fromkeys(leftovers))


def clear_copies(engine: Engine, homes: Collection[int], redis_url: str) -> list[str]:
    """Clears Redis, and this process's caches of these namespaces. Other processes do so on next use."""
    with engine.store.reading() as db:
        engine.desks.drop(erasure.reading_threads(db, homes))
    engine.indexes.drop(homes)
    try:
        engine.drop_void_jobs(redis_url)
    except LibraryError as error:
        return [leftover(f"Redis {_AGAIN}: {error}")]
    return []


def clear_drafts(store: Store, captures: Iterable[Path]) -> list[str]:
    """``captures`` are those that hooks were still writing when the erasure began."""
    unfinished = "an unfinished export, backup or restore. Let it finish, or delete it."
    abandoned = f"which a hook did not finish. Run forget again in {spool.ABANDONED_SECONDS} s."
    return [
        *(leftover(f"{draft}, {unfinished}") for draft in drafts.remove_abandoned(store.path)),
        *(leftover(f"{draft}, {abandoned}") for draft in captures if draft.exists()),
    ]


def leftover(place: str) -> str:
    log.warning("Erased text may remain in %s", place, extra={"action": "erasure_unfinished"})
    return f"Erased text may remain in {place}"


def _clear_shelves(store: Store, name: str) -> list[str]:
    """Files that someone edited are only reported."""
    problems = shelf_files.update(store, name)
    with store.reading() as db:
        namespace = namespaces.find(db, name)
        has_erased = namespace is None or notes.has_erased(db, namespace)
    if namespace is None:
        problems += shelf_files.remove(store, name)
    edited = shelf_files.set_aside(store, name) if has_erased else []
    return [
        *(f"Erased text may remain in a shelf's file {_AGAIN}: {problem}" for problem in problems),
        *(leftover(f"{path}, which someone edited. Delete it.") for path in edited),
    ]
