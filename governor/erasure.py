"""``forget``: erases records in one transaction, then clears their copies from files, caches and Redis.

The clearing keeps no state and runs after every erasure, so a later one finishes what an earlier one could
not.
"""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from library_of_context.core import drafts
from library_of_context.core.erasure import ErasureReport, Selection
from library_of_context.core.errors import InvalidInput, LibraryError, NotFound, StorageError
from library_of_context.core.scopes import LIBRARY_WIDE, TEAM_PREFIX
from library_of_context.core.times import to_micros
from library_of_context.core.validation import shown
from library_of_context.governor.engine import Engine
from library_of_context.producers import captures, spool
from library_of_context.producers.folders.files import path_of, spelt
from library_of_context.producers.notes import shelf_files
from library_of_context.store import (
    backups,
    erasure,
    inspection,
    namespaces,
    notes,
    request_log,
    scope,
    threads,
)
from library_of_context.store.connection import BUSY_SECONDS, Connection, Store
from library_of_context.store.scope import Scope

log = logging.getLogger(__name__)


@dataclass
class _Found:
    """The records and threads that a selection names directly, without their copies."""

    records: set[int] = field(default_factory=set)
    threads: dict[int, str] = field(default_factory=dict)
    not_found: list[str] = field(default_factory=list)


def forget(
    engine: Engine, namespace: str, selection: Selection, *, dry_run: bool, redis_url: str
) -> ErasureReport:
    """``redis_url`` is that of the pipeline that works on this library, or empty."""
    if not dry_run:
        # Otherwise a hook's spooled text would be stored after the erasure.
        captures.store_waiting(engine.store)
    kept, unfinished = backups.kept_paths(engine.store.path), spool.unfinished(engine.store.path)
    with engine.store.reading() if dry_run else engine.store.writing() as db:
        report = _erase(db, namespace, selection, dry_run=dry_run)
        erased = erasure.erased_ids(db) if kept and not dry_run else {}
    report = replace(report, kept_libraries=[str(path) for path in kept if path.exists()])
    if dry_run:
        return report
    leftovers = _clear_shelves(engine.store, namespace) + _clear_traces(engine, redis_url)
    for path in kept:
        leftovers += _erase_in_kept(path, namespace, selection, erased)
    for draft in drafts.remove_abandoned(engine.store.path):
        why = "an unfinished export, backup or restore. Let it finish, or delete it."
        leftovers.append(_logged(f"Erased text may remain in {draft}, {why}"))
    for draft in filter(Path.exists, unfinished):
        why = f"which a hook did not finish. Run forget again in {spool.ABANDONED_SECONDS} s."
        leftovers.append(_logged(f"Erased text may remain in {draft}, {why}"))
    return replace(report, leftovers=leftovers)


def _erase(db: Connection, namespace: str, selection: Selection, *, dry_run: bool = False) -> ErasureReport:
    own = namespaces.find(db, namespace) or 0
    found = _find(db, own, namespace, selection)
    going = erasure.with_marks(db, found.records | erasure.find_in_threads(db, found.threads))
    keys = erasure.keys(db, going, "folder") | erasure.keys(db, going, "file")
    report = ErasureReport(
        dry_run=dry_run,
        records=len(going),
        kinds=dict(sorted(Counter(going.values()).items())),
        threads=sorted(found.threads.values()),
        paths=sorted(spelt(path_of(key)) for key in keys),
        not_found=found.not_found,
    )
    if dry_run:
        return report
    if going:
        erasure.erase_records(db, going)
    erasure.erase_threads(db, found.threads)
    if selection.before:  # The log keeps old system prompts.
        within = threads.find(db, namespace, selection.thread_id).id if selection.thread_id else None
        request_log.prune_before(db, own, to_micros(selection.before), within)
    if selection.everything:
        erasure.erase_tallies(db, own)
    return report


def _erase_in_kept(path: Path, namespace: str, selection: Selection, erased: Mapping[str, bool]) -> list[str]:
    """Repeats the erasure in an old library file that ``restore`` kept. Returns warnings about what remains.

    A damaged file is not written to, since it may hold data that no backup has.
    """
    if not path.exists():
        return [_logged(f"Erased text may remain in {path}-*, which restore kept. Delete those.")]
    try:
        with inspection.looking_at(path, BUSY_SECONDS) as db:
            if not inspection.is_sound(db):
                raise StorageError("It is damaged.")
        with closing(Store(path)) as store:
            with store.writing() as db:
                erasure.erase_again(db, erased)
                if not selection.ids:
                    _erase(db, namespace, selection)
            leftovers = _clear_shelves(store, namespace)
            store.scrub()
    except LibraryError as error:
        why = f"Delete it when you no longer need it. It could not be cleared: {error}"
        return [_logged(f"Erased text may remain in {path}, which restore kept. {why}")]
    return leftovers


def _find(db: Connection, own: int, namespace: str, selection: Selection) -> _Found:
    thread = threads.find(db, namespace, selection.thread_id) if selection.thread_id else threads.UNBORN
    if selection.ids:
        return _Found(_by_id(db, own, namespace, thread, selection.ids))
    if selection.paths:
        under = {str(path): _under(db, own, path) for path in selection.paths}
        return _Found(set().union(*under.values()), not_found=[path for path in under if not under[path]])
    names = threads.names(db, own)
    if selection.threads:
        named = {id_: name for id_, name in names.items() if name in selection.threads}
        missing = sorted(set(selection.threads) - set(named.values()))
        return _Found(threads=threads.with_branches(db, named), not_found=missing)
    if selection.before:
        micros = to_micros(selection.before)
        if selection.thread_id:
            missing = [selection.thread_id] if thread is threads.UNBORN else []
            return _Found(erasure.find_older(db, own, micros, thread.id), not_found=missing)
        ended = erasure.threads_ended(db, own, micros) & names.keys()
        return _Found(erasure.find_older(db, own, micros, None), {id_: names[id_] for id_ in ended})
    return _Found(erasure.find_in_namespace(db, own), names) if selection.everything else _Found()


def _by_id(
    db: Connection, own: int, namespace: str, thread: threads.Thread, ids: tuple[str, ...]
) -> set[int]:
    seqs = erasure.find_by_id(db, own, Scope((own,), thread.lineage), ids)
    if unknown := [record_id for record_id in ids if record_id not in seqs]:
        _refuse_if_lent(db, namespace, unknown[0])
        raise NotFound(
            f"No record with the id {shown(unknown[0])} can be seen from {shown(namespace)}, so nothing was "
            "erased. Check the id, and name the thread of a private event."
        )
    # A folder's files may be linked to a folder further out.
    folders = erasure.keys(db, seqs.values(), "folder")
    return set(seqs.values()).union(*(erasure.find_at_or_under(db, own, key) for key in folders))


def _refuse_if_lent(db: Connection, namespace: str, record_id: str) -> None:
    found = scope.read(db, Scope.of(db, namespace), record_id)
    if found is None or found.state == "erased":
        return
    if notes.home(db, record_id) == LIBRARY_WIDE:
        raise InvalidInput(
            f"{shown(record_id)} is library-wide, so nothing was erased. The owner can forget it in the "
            f"namespace '{LIBRARY_WIDE}', which on the command line is --namespace '{LIBRARY_WIDE}'."
        )
    raise InvalidInput(
        f"{shown(record_id)} belongs to a team, so nothing was erased. The owner can take it back with "
        "`libctx team withdraw`, or forget its original."
    )


def _under(db: Connection, own: int, path: Path) -> set[int]:
    """The path need not exist any more, and may have become a link since it was ingested."""
    spellings = {Path(os.path.abspath(path)), Path(os.path.realpath(path))}
    return set().union(*(erasure.find_at_or_under(db, own, spelling.as_uri()) for spelling in spellings))


def _clear_shelves(store: Store, namespace: str) -> list[str]:
    """Updates every namespace's shelf files, since copies can be anywhere. Edited files are only reported."""
    leftovers = [
        f"Erased text may remain in a shelf's file until forget is run again: {problem}"
        for problem in shelf_files.update(store)
    ]
    with store.reading() as db:
        erased_in = notes.namespaces_with_erased(db)
    for name in (name for name in erased_in if name == namespace or name.startswith(TEAM_PREFIX)):
        for path in shelf_files.set_aside(store, name):
            leftovers.append(_logged(f"Erased text may remain in {path}, which someone edited. Delete it."))
    return leftovers


def _clear_traces(engine: Engine, redis_url: str) -> list[str]:
    """Clears this process's caches, Redis and the WAL. Other processes clear their caches on next use."""
    engine.desks.clear()
    engine.indexes.close()
    leftovers = []
    drop_jobs = partial(engine.drop_void_jobs, redis_url)
    for place, clear in (("Redis", drop_jobs), ("the library's files", engine.store.scrub)):
        try:
            clear()
        except LibraryError as error:
            leftovers.append(_logged(f"Erased text may remain in {place} until forget is run again: {error}"))
    return leftovers


def _logged(leftover: str) -> str:
    log.warning("%s", leftover, extra={"action": "erasure_unfinished"})
    return leftover
