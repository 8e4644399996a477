"""Writing a version of a file. It decides under the write lock, so two runs at once double nothing."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.core.times import from_micros
from library_of_context.producers.folders.places import Root, path_of, spelt
from library_of_context.producers.folders.versions import Version, labels_of
from library_of_context.store import folders, records
from library_of_context.store.connection import Connection
from library_of_context.store.folders import StoredFile

Change: TypeAlias = Literal["new", "edited", "restored", "unchanged"]


@dataclass(frozen=True, slots=True)
class Written:
    change: Change
    parts: int = 0
    queued: list[int] = field(default_factory=list)
    """The ``seq`` of each record that may want a vector."""


def write(db: Connection, namespace: int, root: Root, version: Version) -> Written:
    files = folders.files_at(db, namespace, version.key)
    stored = files[0] if files else None
    for twin in files[1:]:
        if twin.current:
            folders.retire_file(db, twin)
    if stored and stored.details["parts_sha256"] == version.details["parts_sha256"]:
        written = _keep(db, stored, version)
    elif version.parts is None:  # Another run has replaced or erased it since we looked.
        return Written("unchanged")
    elif stored:
        written = _replace(db, namespace, stored, version)
    else:
        return _add(db, namespace, root, version)
    if stored.details["root"] != version.details["root"] == root.key:
        folders.move_file(db, stored.seq, _folder(db, namespace, root))
    return written


def _add(db: Connection, namespace: int, root: Root, version: Version) -> Written:
    folder = _folder(db, namespace, root)
    file = _file_record(new_id(), version, time.time_ns() // 1000)
    seq = _insert_container(db, namespace, file, version.key)
    records.link(db, seq, folders.PART_OF, folder)
    parts = folders.add_parts(db, namespace, file.id, _parts_of(file, version), {})
    return Written("new", len(parts), [seq, *parts])


def _replace(db: Connection, namespace: int, stored: StoredFile, version: Version) -> Written:
    # Its time is what tells a version's parts from the others, so it moves on even if the clock does not.
    file = _file_record(stored.id, version, max(time.time_ns() // 1000, stored.at_micros + 1))
    earlier = folders.latest_parts(db, stored)
    folders.retire_parts(db, stored)
    folders.rewrite_file(db, stored, file)
    parts = folders.add_parts(db, namespace, file.id, _parts_of(file, version), earlier)
    return Written("edited" if stored.current else "restored", len(parts), parts)


def _keep(db: Connection, stored: StoredFile, version: Version) -> Written:
    """The parts keep their ids, so desks that hold them still hold."""
    before, after = labels_of(stored.id, stored.details), labels_of(stored.id, version.details)
    folders.relabel_parts(db, stored, dropped=before - after, added=after - before)
    folders.rewrite_file(db, stored, _file_record(stored.id, version, stored.at_micros))
    if stored.current:
        return Written("unchanged")
    return Written("restored", queued=folders.restore_parts(db, stored))


def _folder(db: Connection, namespace: int, root: Root) -> str:
    key = root.folder.as_uri()
    if found := folders.folder_id(db, namespace, key):
        return found
    folder = Record(id=new_id(), text=spelt(str(root.folder)), at=datetime.now(UTC), kind="folder")
    _insert_container(db, namespace, folder, key)
    return folder.id


def _insert_container(db: Connection, namespace: int, record: Record, key: str) -> int:
    return records.insert(db, namespace, records.draft(record, key=key), priority=records.BULK_PRIORITY)


def _file_record(file_id: str, version: Version, at_micros: int) -> Record:
    return Record(
        id=file_id,
        text=spelt(path_of(version.key)),
        at=from_micros(at_micros),
        kind="file",
        labels=tuple(labels_of(file_id, version.details)),
        details=version.details,
    )


def _parts_of(file: Record, version: Version) -> list[records.Draft]:
    return [
        replace(part, record=replace(part.record, at=file.at, labels=(*{*file.labels, f"chunk_index:{n}"},)))
        for n, part in enumerate(version.parts or ())
    ]
