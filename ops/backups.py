"""Backup and restore. Every copy is verified, and a library that is replaced is kept."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from library_of_context.core import drafts, files, redis_names
from library_of_context.core.errors import Conflict, InvalidInput, NotFound, StorageError
from library_of_context.core.reports import BackupReport
from library_of_context.governor.exports import check_not_own
from library_of_context.producers import spool
from library_of_context.producers.notes import shelf_files
from library_of_context.store import backups, inspection
from library_of_context.store.connection import BUSY_SECONDS, Store


@dataclass(frozen=True, kw_only=True)
class Restoration:
    records: int
    kept: str | None
    """Where the library that was replaced is now."""
    erased_again: list[str]
    """The ids of records that the backup holds, and that were erased after it was made."""
    revived: list[str]
    """The ids of such records that were restored on request instead."""
    erasures_known: bool
    """False if the old library was missing or unreadable. Everything in the backup is then restored."""
    approvals_revoked: int
    captures_waiting: int
    problems: list[str]


def back_up(store: Store, path: Path, *, replace: bool) -> BackupReport:
    check_not_own(store, path)
    target = Path(os.path.realpath(path))
    with _explained(target):
        _check_target(target, replace)
        with drafts.beside(target, store.path) as draft:
            with store.connection() as db:
                records = backups.copy_verified(db, store.path, draft)
            size = draft.stat().st_size
            _publish(draft, target, replace)
    return BackupReport(path=str(target), records=records, bytes=size)


def back_up_file(database: Path, path: Path, *, replace: bool) -> BackupReport:
    """For a process that does not have the library open."""
    with closing(Store(database)) as store:
        return back_up(store, path, replace=replace)


def restore(backup: Path, database: Path, redis_url: str, *, revive: bool = False) -> Restoration:
    database = Path(os.path.realpath(database))
    if redis_url:
        redis_names.server(redis_url)
    kept = backups.kept_path(database)
    with _explained(database):
        if not backup.exists():
            raise NotFound(f"There is no backup at {backup}. Check the path.")
        if database.exists() and backup.samefile(database):
            raise InvalidInput(f"{backup} is the library itself. Name a backup of it.")
        if database.exists() and not database.is_file():
            raise InvalidInput(f"{database} is not a file. Name the library with --db.")
        database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with drafts.beside(database, database) as draft:
            with inspection.looking_at(backup, BUSY_SECONDS) as source:
                records = backups.copy_verified(source, backup, draft)
            revoked = backups.renew(draft)
            with backups.locked_exclusively(database, kept) as library:
                former_id, erased = library.library_id(), library.erased_ids()
                held = backups.still_held(draft, erased or {})
                if erased:
                    spared = set(held if revive else ())
                    backups.erase_again(draft, {id_: erased[id_] for id_ in erased.keys() - spared})
                if not library.is_empty:
                    library.keep_as(kept)
                # Either library writes missing shelves again, so a crash from here on does no harm.
                with suppress(FileNotFoundError):
                    os.rename(f"{database}-shelves", f"{kept}-shelves")
                files.sync_folder(database.parent)
                library.replace_with(draft)
    with closing(Store(database)) as store:
        problems = shelf_files.update(store)
    if redis_url and former_id:
        problems += _clear_redis(redis_url, former_id)
    return Restoration(
        records=records,
        kept=str(kept) if kept.exists() else None,
        erased_again=[] if revive else held,
        revived=held if revive else [],
        erasures_known=erased is not None,
        approvals_revoked=revoked,
        captures_waiting=len(spool.waiting(database)),
        problems=problems,
    )


def _check_target(target: Path, replace: bool) -> None:
    if target.exists() and not target.is_file():
        raise InvalidInput(f"{target} is a folder, a pipe or a device. Name a file to write.")
    if Path(f"{target}-wal").exists() or (target.exists() and inspection.was_opened(target)):
        raise Conflict(f"{target} is in use as a library, so a backup never replaces it. Name another file.")
    if target.exists() and not replace:
        raise _taken(target)


def _taken(target: Path) -> Conflict:
    return Conflict(f"{target} exists. Name another file, or pass --replace (replace=True in Python).")


def _publish(draft: Path, target: Path, replace: bool) -> None:
    if not replace:
        try:
            os.link(draft, target)  # Unlike a rename, it fails if a file has appeared meanwhile.
        except OSError:  # Or the file system has no links.
            if target.exists():
                raise _taken(target) from None
            replace = True
    if replace:
        os.replace(draft, target)
    files.sync_folder(target.parent)


def _clear_redis(redis_url: str, library_id: str) -> list[str]:
    from redis import RedisError

    from library_of_context.workers import heartbeats
    from library_of_context.workers.worker import open_queue

    try:
        with heartbeats.connect(redis_url) as redis:
            open_queue(redis, library_id).delete(delete_jobs=True)
            redis.delete(redis_names.notices(library_id), redis_names.results(library_id))
    except RedisError as error:
        return [f"{heartbeats.unreachable(redis_url, error)} Old jobs there are ignored, and will expire."]
    return []


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"{path} cannot be written: {error.strerror}. Check its folder and the disk."
        ) from error
