"""``forget``: erases records, then has their copies cleared from files, caches and Redis.

Each namespace's erasure ends with one transaction that takes all that is left. A large one first takes its
records in batches, so that other writers do not wait. Running it again finishes one that was interrupted.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from library_of_context.core import fair_share
from library_of_context.core.erasure import ErasureReport, Selection
from library_of_context.core.errors import InvalidInput, LibraryError, NotFound, StorageError
from library_of_context.core.scopes import LIBRARY_WIDE, is_reserved
from library_of_context.core.times import to_micros
from library_of_context.core.validation import shown
from library_of_context.governor import erasure_cleanup, transcript_lookup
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
    scope,
    threads,
)
from library_of_context.store.connection import BUSY_SECONDS, Connection, Store
from library_of_context.store.scope import Scope

BATCH_RECORDS = 256
_WEIGHTS = {"event": 1, "text": 1, "file": 16}
"""The kinds that go in batches, and how many records each counts as. A file takes its parts with it. Folders
and threads go last, so that an interrupted erasure can be repeated."""
_USUAL_RECORD_BYTES = 4_096
"""A longer record counts as several, so that a very large one ends its batch."""
_SPLIT = "Forget it too if it is the same conversation, which an edit split. It may be another caller's."
_QUOTED = "A hook or an MCP tool quoted it there. Forget that message too."
_AGENTS_THREAD = re.compile(r"(claude-code|codex)(?:-proxy)?:(.+)")


@dataclass
class _Found:
    """The records and threads that a selection names directly, without their copies."""

    records: set[int] = field(default_factory=set)
    threads: dict[int, str] = field(default_factory=dict)
    not_found: list[str] = field(default_factory=list)


@dataclass
class _Erased:
    """What has gone so far or, in a dry run, would go."""

    kinds: dict[int, str] = field(default_factory=dict)
    threads: list[str] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    not_found: list[str] = field(default_factory=list)
    namespaces: list[str] = field(default_factory=list)
    """The names of those that the selection was applied to."""
    homes: set[int] = field(default_factory=set)
    """The namespaces that lost anything, those of copies included."""

    def add(self, db: Connection, going: Mapping[int, str]) -> None:
        self.kinds |= going
        self.keys |= erasure.keys(db, going, "folder") | erasure.keys(db, going, "file")
        self.homes |= erasure.homes(db, going)


def forget(
    engine: Engine, namespace: str, selection: Selection, *, dry_run: bool, redis_url: str
) -> ErasureReport:
    """``redis_url`` is that of the pipeline that works on this library, or empty."""
    store, leftovers = engine.store, []
    if not dry_run:
        # Otherwise a hook's spooled text would be stored after the erasure.
        captures.store_waiting(store)
    kept, unfinished = backups.kept_paths(store.path), spool.unfinished(store.path)
    with store.reading() as db:
        split = transcript_lookup.split_from(db, namespace, selection.threads)
    erased = _erase(store, namespace, selection, dry_run=dry_run)
    if not dry_run:
        leftovers += [
            erasure_cleanup.leftover(f"the thread {name}. {_SPLIT}")
            for name in sorted(split.difference(erased.threads))
        ]
        leftovers += erasure_cleanup.clear_files(store, namespace, all_namespaces=selection.all_namespaces)
        leftovers += erasure_cleanup.clear_copies(engine, erased.homes, redis_url)
        with store.reading() as db:
            ids = erasure.erased_ids(db) if kept else {}
            own = namespaces.find(db, namespace)
            quoting = erasure.quoting(db, own, erased.kinds) if own and not selection.before else []
        leftovers += [
            erasure_cleanup.leftover(f"the message {id_} of the thread {name}. {_QUOTED}")
            for name, id_ in quoting
        ]
        for path in kept:
            leftovers += _erase_in_kept(path, namespace, selection, ids)
        leftovers += erasure_cleanup.clear_drafts(store, unfinished)
    return ErasureReport(
        dry_run=dry_run,
        records=len(erased.kinds),
        kinds=dict(sorted(Counter(erased.kinds.values()).items())),
        threads=sorted(erased.threads),
        paths=sorted(spelt(path_of(key)) for key in erased.keys),
        not_found=erased.not_found,
        namespaces=erased.namespaces,
        kept_libraries=[str(path) for path in kept if path.exists()],
        leftovers=leftovers,
    )


def _erase(store: Store, namespace: str, selection: Selection, *, dry_run: bool = False) -> _Erased:
    erased = _Erased(namespaces=[namespace])
    if selection.all_namespaces and selection.before:
        with store.reading() as db:
            erased.namespaces = erasure.namespaces_with_older(
                db, to_micros(selection.before), selection.kinds
            )
    for name in erased.namespaces:
        if not dry_run:
            _erase_in_batches(store, name, selection, erased)
        with store.reading() if dry_run else store.writing() as db:
            _erase_rest(db, name, selection, erased, dry_run=dry_run)
            if not dry_run and namespaces.find(db, name) is None:
                shelf_files.remove(store, name)  # Under the lock, since the name is now free for new notes.
    return erased


def _erase_in_batches(store: Store, namespace: str, selection: Selection, erased: _Erased) -> None:
    """Leaves the last batch, so that a small erasure is one transaction."""
    fair_share.give_way()
    with store.reading() as db:
        found = _find(db, namespaces.find(db, namespace) or 0, namespace, selection)
        kinds, sizes = erasure.kinds_of(db, found.records), erasure.text_bytes(db, found.records)
    erased.not_found += found.not_found
    batch: list[int] = []
    weight = 0
    # The newest goes first, or each turn would lose its vector as the one before it goes.
    for seq in sorted((seq for seq, kind in kinds.items() if kind in _WEIGHTS), reverse=True):
        if weight >= fair_share.batch_size(BATCH_RECORDS):
            with store.writing() as db:
                erased.add(db, going := erasure.with_marks(db, batch))
                erasure.erase_records(db, going, by_age=bool(selection.before))
            fair_share.give_way()
            batch, weight = [], 0
        batch.append(seq)
        weight += _WEIGHTS[kinds[seq]] + sizes.get(seq, 0) // _USUAL_RECORD_BYTES


def _erase_rest(
    db: Connection, namespace: str, selection: Selection, erased: _Erased, *, dry_run: bool
) -> None:
    own = namespaces.find(db, namespace) or 0
    found = _find(db, own, namespace, selection)
    erased.add(db, going := erasure.with_marks(db, found.records))
    erased.threads += found.threads.values()
    erased.homes.add(own)
    if dry_run:
        erased.not_found += found.not_found
        return
    if going:
        erasure.erase_records(db, going, by_age=bool(selection.before))
    erasure.erase_threads(db, found.threads)
    if selection.before and selection.takes("event"):
        only = threads.find(db, namespace, selection.thread_id).id if selection.thread_id else None
        erasure.erase_requests(db, own, only, to_micros(selection.before))
    # A team that is emptied keeps its members.
    if selection.everything and not (selection.kinds or is_reserved(namespace)):
        erasure.erase_namespace(db, own)


def _erase_in_kept(path: Path, namespace: str, selection: Selection, ids: Mapping[str, int]) -> list[str]:
    """Repeats the erasure in an old library file that ``restore`` kept. Returns warnings about what remains.

    A damaged file is not written to, since it may hold data that no backup has.
    """
    if not path.exists():
        return [erasure_cleanup.leftover(f"{path}-*, which restore kept. Delete those.")]
    try:
        with inspection.looking_at(path, BUSY_SECONDS) as db:
            if not inspection.is_sound(db):
                raise StorageError("It is damaged.")
        with closing(Store(path)) as store:
            with store.writing() as db:
                erasure.erase_again(db, ids)
            if not selection.ids:
                _erase(store, namespace, selection)
            return erasure_cleanup.clear_files(store, namespace, all_namespaces=True)
    except LibraryError as error:
        why = f"Delete it when you no longer need it. It could not be cleared: {error}"
        return [erasure_cleanup.leftover(f"{path}, which restore kept. {why}")]


def _find(db: Connection, own: int, namespace: str, selection: Selection) -> _Found:
    found = _named(db, own, namespace, selection)
    if not selection.takes("event"):
        found.threads = {}
    found.records |= erasure.find_in_threads(db, own, found.threads)
    return found


def _named(db: Connection, own: int, namespace: str, selection: Selection) -> _Found:
    thread = threads.find(db, namespace, selection.thread_id) if selection.thread_id else threads.UNBORN
    if selection.ids:
        return _Found(_by_id(db, own, namespace, thread, selection.ids))
    if selection.paths:
        under = {str(path): _under(db, own, path) for path in selection.paths}
        return _Found(set().union(*under.values()), not_found=[path for path in under if not under[path]])
    names, kinds = threads.names(db, own), selection.kinds
    if selection.threads:
        meant = {given: _threads_meant(given, names) for given in selection.threads}
        named = {id_: names[id_] for ids in meant.values() for id_ in ids}
        missing = sorted(given for given in meant if not meant[given])
        return _Found(threads=threads.with_branches(db, named), not_found=missing)
    if selection.before:
        micros = to_micros(selection.before)
        if selection.thread_id:
            missing = [selection.thread_id] if thread is threads.UNBORN else []
            return _Found(erasure.find_older(db, own, micros, thread.id, kinds), not_found=missing)
        ended = erasure.threads_ended(db, own, micros) & names.keys()
        return _Found(erasure.find_older(db, own, micros, None, kinds), {id_: names[id_] for id_ in ended})
    return _Found(erasure.find_in_namespace(db, own, kinds), names) if selection.everything else _Found()


def _threads_meant(given: str, names: Mapping[int, str]) -> list[int]:
    """A coding agent's session has a thread from the hooks and one from the proxy. So has each sub-agent."""
    if not (session := _AGENTS_THREAD.fullmatch(given)):
        return [id_ for id_, name in names.items() if name == given]
    stems = (session.expand(r"\1:\2/"), session.expand(r"\1-proxy:\2/"))
    return [id_ for id_, name in names.items() if f"{name}/".startswith(stems)]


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
    if (home := notes.home(db, record_id)) == LIBRARY_WIDE:
        raise InvalidInput(
            f"{shown(record_id)} is library-wide, so nothing was erased. The owner can forget it in the "
            f"namespace '{LIBRARY_WIDE}', which on the command line is --namespace '{LIBRARY_WIDE}'."
        )
    raise InvalidInput(
        f"{shown(record_id)} belongs to a team, so nothing was erased. The owner can forget it in the "
        f"namespace {shown(home)}, or take a proposal back with `libctx team withdraw`."
    )


def _under(db: Connection, own: int, path: Path) -> set[int]:
    """The path need not exist any more, and may have become a link since it was ingested."""
    spellings = {Path(os.path.abspath(path)), Path(os.path.realpath(path))}
    return set().union(*(erasure.find_at_or_under(db, own, spelling.as_uri()) for spelling in spellings))
