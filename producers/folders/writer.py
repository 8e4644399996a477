"""Stores a version of a file. It decides under the write lock, so two runs at once store nothing twice.

Only parts with a new text or heading are inserted. The others keep their records, keywords and vectors.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.core.times import from_micros
from library_of_context.producers.folders.files import Root, path_of, spelt
from library_of_context.producers.folders.versions import Version, is_dated_late, labels_of
from library_of_context.store import folders, parts, records
from library_of_context.store.connection import Connection
from library_of_context.store.folders import StoredFile
from library_of_context.store.parts import NUMBER_LABEL, StoredPart

Change: TypeAlias = Literal["new", "edited", "restored", "moved", "unchanged"]


@dataclass(frozen=True, slots=True)
class Written:
    change: Change
    parts: int = 0


def write(db: Connection, namespace: int, root: Root, version: Version) -> Written:
    files = folders.files_at(db, namespace, version.key)
    if not files:
        # If it was stored, another process has moved or erased it since we looked.
        return Written("unchanged") if version.was_stored else _add(db, namespace, root, version)
    stored, known = files[0], files[0].details
    for twin in files[1:]:
        if twin.current:
            folders.retire_file(db, twin)
    if any(each not in version.details.get("erased_parts", ()) for each in known.get("erased_parts", ())):
        return Written("unchanged")  # A part was erased since we looked. The next run reads the file again.
    if known["parts_sha256"] == version.details["parts_sha256"]:
        _keep(db, stored, version)
        written = Written("unchanged" if stored.current and not known.get("missing") else "restored")
    elif version.parts is None:  # Another run has replaced it since we looked.
        return Written("unchanged")
    else:
        written = Written(
            "edited" if stored.current else "restored", _replace(db, namespace, stored, version)
        )
    if written.change != "unchanged":
        folders.mark_stored(db, stored.id)
    if known["root"] != version.details["root"] == root.key:
        folders.link_to_folder(db, stored, folder_of(db, namespace, root))
    return written


def folder_of(db: Connection, namespace: int, root: Root) -> str:
    """The id of the root's folder, which is stored if it is new."""
    key = root.folder.as_uri()
    if found := folders.folder_id(db, namespace, key):
        return found
    folder = Record(id=new_id(), text=spelt(str(root.folder)), at=datetime.now(UTC), kind="folder")
    _insert_container(db, namespace, folder, key)
    return folder.id


def _add(db: Connection, namespace: int, root: Root, version: Version) -> Written:
    folder = folder_of(db, namespace, root)
    file = _file_record(new_id(), version, version.at_micros)
    records.link(db, _insert_container(db, namespace, file, version.key), parts.PART_OF, folder)
    for part in (drafts := _parts_of(file, version)):
        parts.add(db, namespace, file.id, part)
    folders.mark_stored(db, file.id)
    return Written("new", len(drafts))


def _keep(db: Connection, stored: StoredFile, version: Version) -> None:
    """Updates a file whose text is unchanged."""
    earlier = parts.of_file(db, stored.id)
    latest = [part for part in earlier if part.at_micros == stored.at_micros]
    at = _free_time(_time_of_same_text(stored, version), earlier, latest)
    before, after = labels_of(stored.id, stored.details), labels_of(stored.id, version.details)
    for part in latest:
        parts.update(db, part, part.labels - before | after, part.details)
    had_warning = stored.details.get("missing") or stored.details.get("unreadable")
    if at != stored.at_micros or not stored.current or had_warning:
        parts.make_current(db, latest, at)
    folders.rewrite_file(db, stored, _file_record(stored.id, version, at))


def _replace(db: Connection, namespace: int, stored: StoredFile, version: Version) -> int:
    """Returns how many parts were inserted."""
    earlier = parts.of_file(db, stored.id)
    spare = defaultdict(list)
    for part in sorted(earlier, key=lambda part: (part.current, -part.seq)):  # The last is taken first.
        spare[part.digest].append(part)
    matches = [spare[draft.digest].pop() if spare[draft.digest] else None for draft in version.parts or ()]
    kept = [part for part in matches if part]
    is_reread = stored.details["bytes_sha256"] == version.details["bytes_sha256"]
    at = _free_time(_time_of_same_text(stored, version) if is_reread else version.at_micros, earlier, kept)
    file = _file_record(stored.id, version, at)

    if dropped := [part.id for left in spare.values() for part in left if part.current]:
        records.set_state(db, dropped, "retired")
    for draft, match in zip(_parts_of(file, version), matches, strict=True):
        if match:
            parts.update(db, match, draft.record.labels, draft.record.details)
        else:
            parts.add(db, namespace, file.id, draft)
    parts.make_current(db, kept, at)
    folders.rewrite_file(db, stored, file)
    return len(matches) - len(kept)


def _time_of_same_text(stored: StoredFile, version: Version) -> int:
    """Touching or copying a file does not make its text newer."""
    return version.at_micros if is_dated_late(stored, version.at_micros) else stored.at_micros


def _free_time(micros: int, earlier: Sequence[StoredPart], kept: Sequence[StoredPart]) -> int:
    """The first time from ``micros`` that no retired part has. A version is the parts that share a time."""
    staying = {part.seq for part in kept}
    taken = {part.at_micros for part in earlier if part.seq not in staying}
    while micros in taken:
        micros += 1
    return micros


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
        replace(
            part, record=replace(part.record, at=file.at, labels=(*{*file.labels, f"{NUMBER_LABEL}{n}"},))
        )
        for n, part in enumerate(version.parts or ())
    ]
