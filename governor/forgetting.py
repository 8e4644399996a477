"""Forgetting for good: one transaction takes the records, and then their traces are cleared.

Clearing keeps no state and follows every erasure, so any later one finishes what an earlier one could not.
"""

import logging
import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from library_of_context.core.checks import shown
from library_of_context.core.erasure import ErasureReport, Selection
from library_of_context.core.errors import InvalidInput, LibraryError, NotFound
from library_of_context.core.scopes import LIBRARY_WIDE, TEAM_PREFIX
from library_of_context.core.times import to_micros
from library_of_context.governor.engine import Engine
from library_of_context.producers import captures
from library_of_context.producers.folders.places import path_of, spelt
from library_of_context.producers.notes import shelf_files
from library_of_context.store import erasure, namespaces, notes, scope, selecting, threads
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope

log = logging.getLogger(__name__)


@dataclass
class _Found:
    """What a selection names, before provenance is followed."""

    records: set[int] = field(default_factory=set)
    threads: dict[int, str] = field(default_factory=dict)
    not_found: list[str] = field(default_factory=list)


def forget(engine: Engine, namespace: str, selection: Selection, *, dry_run: bool) -> ErasureReport:
    if not dry_run:
        captures.store_waiting(engine.store)  # Or what a hook spooled would arrive after its erasure.
    with engine.store.reading() if dry_run else engine.store.writing() as db:
        own = namespaces.find(db, namespace) or 0
        found = _find(db, own, namespace, selection)
        going = selecting.with_dependants(db, found.records | selecting.in_threads(db, found.threads))
        going |= selecting.with_dependants(db, notes.marks_of(db, going))
        keys = selecting.keys(db, going, "folder") | selecting.keys(db, going, "file")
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
        requeued = erasure.erase_records(db, going) if going else []
        erasure.erase_threads(db, found.threads)
        if selection.everything:
            erasure.erase_tallies(db, own)
    leftovers = _clear_shelves(engine, namespace) + _clear_traces(engine)
    engine.notify(requeued)
    return replace(report, leftovers=leftovers)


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
        return _Found(threads=named, not_found=sorted(set(selection.threads) - set(named.values())))
    if selection.before:
        micros = to_micros(selection.before)
        if selection.thread_id:
            missing = [selection.thread_id] if thread is threads.UNBORN else []
            return _Found(selecting.older(db, own, micros, thread.id), not_found=missing)
        ended = selecting.threads_ended(db, own, micros) & names.keys()
        return _Found(selecting.older(db, own, micros, None), {id_: names[id_] for id_ in ended})
    return _Found(selecting.in_namespace(db, own), names) if selection.everything else _Found()


def _by_id(
    db: Connection, own: int, namespace: str, thread: threads.Thread, ids: tuple[str, ...]
) -> set[int]:
    seqs = selecting.by_id(db, own, Scope((own,), thread.lineage), ids)
    if unknown := [record_id for record_id in ids if record_id not in seqs]:
        _refuse_if_lent(db, namespace, unknown[0])
        raise NotFound(
            f"No record with the id {shown(unknown[0])} can be seen from {shown(namespace)}, so nothing was "
            "erased. Check the id, and name the thread of a private event."
        )
    # A folder's files may be linked to a folder further out.
    folders = selecting.keys(db, seqs.values(), "folder")
    return set(seqs.values()).union(*(selecting.at_or_under(db, own, key) for key in folders))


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
    return set().union(*(selecting.at_or_under(db, own, spelling.as_uri()) for spelling in spellings))


def _clear_shelves(engine: Engine, namespace: str) -> list[str]:
    """Copies go from every namespace, so every shelf is seen to. What someone edited is theirs to delete."""
    leftovers = [
        f"Erased text may remain in a shelf's file until forget is run again: {problem}"
        for problem in shelf_files.update(engine.store)
    ]
    with engine.store.reading() as db:
        erased_in = notes.namespaces_with_erased(db)
    for name in (name for name in erased_in if name == namespace or name.startswith(TEAM_PREFIX)):
        for path in shelf_files.set_aside(engine.store, name):
            leftovers.append(f"Erased text may remain in {path}, which someone edited. Delete it.")
            log.warning("%s", leftovers[-1], extra={"action": "erasure_unfinished"})
    return leftovers


def _clear_traces(engine: Engine) -> list[str]:
    """Other processes drop their desks and indexes when they next use them."""
    engine.desks.clear()
    engine.indexes.close()
    leftovers = []
    for place, clear in (("Redis", engine.drop_void_jobs), ("the library's files", engine.store.scrub)):
        try:
            clear()
        except LibraryError as error:
            leftovers.append(f"Erased text may remain in {place} until forget is run again: {error}")
            log.warning("%s", leftovers[-1], extra={"action": "erasure_unfinished"})
    return leftovers
