"""Folders and files. They are plain records, linked part to file to folder.

A folder's or a file's key is its ``file:`` URL. A file keeps one record through all its edits and moves.
"""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from library_of_context.core.records import Record
from library_of_context.core.times import to_micros
from library_of_context.core.values import to_bytes
from library_of_context.store import keywords, outbox, parts, records
from library_of_context.store.connection import Connection
from library_of_context.store.parts import PART_OF as PART_OF

_COLUMNS = f"r.seq, r.id, r.key, r.state = 'current', r.at, {records.STORED_AT}, b.details"
_FILES = f"""
    SELECT {_COLUMNS} FROM records r JOIN bodies b ON b.record = r.seq
    WHERE r.namespace = ? AND r.kind = 'file' AND r.thread IS NULL
"""
_OF_SIZE = """
    FROM bodies b INDEXED BY files_by_bytes CROSS JOIN records r ON r.seq = b.record
    WHERE iif(json_valid(details), details ->> 'bytes_sha256', NULL) NOT NULL
    AND r.namespace = ? AND r.kind = 'file' AND details ->> 'size' = ?
"""


@dataclass(frozen=True, slots=True)
class StoredFile:
    seq: int
    id: str
    key: str
    current: bool
    at_micros: int
    """The file's own time."""
    stored_micros: int
    """When it was last added, edited, moved or restored."""
    details: dict[str, Any]


def folder_id(db: Connection, namespace: int, key: str) -> str | None:
    found: str | None = db.execute(
        """
        SELECT id FROM records
        WHERE namespace = ? AND key = ? AND thread IS NULL AND kind = 'folder' AND state = 'current' LIMIT 1
        """,
        (namespace, key),
    ).get
    return found


def has_files(db: Connection, namespace: int) -> bool:
    query = f"{_FILES} AND r.key > 'file:' AND r.key < 'file;' LIMIT 1"
    return bool(db.execute(query, (namespace,)).get)


def files_at(db: Connection, namespace: int, key: str) -> list[StoredFile]:
    """The files with this key, latest first. Only an import can cause more than one."""
    rows = db.execute(f"{_FILES} AND r.key = ?", (namespace, key))
    return sorted(map(_file, rows), key=lambda file: (file.current, file.at_micros), reverse=True)


def files_under(db: Connection, namespace: int, prefix: str) -> Iterator[StoredFile]:
    """The files under a prefix, retired ones too. Keys are ASCII, so DEL after it bounds the range."""
    query = f"{_FILES} AND r.key > ? AND r.key < ?"
    return map(_file, db.execute(query, (namespace, prefix, prefix + "\x7f")))


def current_keys_under(db: Connection, namespace: int, prefix: str) -> list[str]:
    query = """
        SELECT DISTINCT key FROM records
        WHERE namespace = ? AND key > ? AND key < ? AND thread IS NULL AND kind = 'file' AND state = 'current'
    """
    return [key for (key,) in db.execute(query, (namespace, prefix, prefix + "\x7f"))]


def any_of_size(db: Connection, namespace: int, size: int) -> bool:
    return bool(db.execute(f"SELECT 1 {_OF_SIZE} LIMIT 1", (namespace, size)).get)


def with_bytes(db: Connection, namespace: int, size: int, sha256: str | None) -> list[StoredFile]:
    query = f"SELECT {_COLUMNS} {_OF_SIZE} AND details ->> 'bytes_sha256' = ?"
    return [_file(row) for row in db.execute(query, (namespace, size, sha256))]


def with_erased_parts(db: Connection, namespace: int) -> list[StoredFile]:
    query = f"""
        SELECT {_COLUMNS} FROM bodies b INDEXED BY files_with_erased_parts
        CROSS JOIN records r ON r.seq = b.record
        WHERE iif(json_valid(details), details ->> 'erased_parts', NULL) NOT NULL
        AND r.namespace = ? AND r.kind = 'file'
    """
    return [_file(row) for row in db.execute(query, (namespace,))]


def rewrite_file(db: Connection, file: StoredFile, new: Record) -> None:
    """Bring a file's own record up to date, and make it current."""
    records.redate(db, [file.seq], to_micros(new.at))
    _set_details(db, file, new.details)
    db.execute("DELETE FROM labels WHERE record = ?", (file.seq,))
    db.executemany("INSERT INTO labels VALUES (?, ?)", [(label, file.seq) for label in new.labels])
    if not file.current or file.at_micros != to_micros(new.at):
        records.set_state(db, [file.id], "current")
    if not file.current:
        outbox.requeue(db, [file.seq])


def mark_stored(db: Connection, file_id: str) -> None:
    """Records that the file and the parts of its latest version were stored now."""
    db.execute(
        f"""
        UPDATE records SET stored_at = :now WHERE seq IN (
            SELECT seq FROM records WHERE id = :file
            UNION ALL
            SELECT part.seq FROM records file
            CROSS JOIN links ON target = file.seq AND relation = '{PART_OF}'
            CROSS JOIN records part ON part.seq = source AND part.at = file.at WHERE file.id = :file
        )
        """,
        {"now": time.time_ns() // 1000, "file": file_id},
    )


def rename_file(db: Connection, file: StoredFile, key: str, path: str, details: dict[str, Any]) -> None:
    """Gives a file another key, and ``path`` as its text.

    Its passages keep their rows, because the index in memory needs them in the order of their records.
    """
    db.execute("UPDATE records SET key = ? WHERE seq = ?", (key, file.seq))
    db.execute("UPDATE bodies SET text = ? WHERE record = ?", (path, file.seq))
    _set_details(db, file, details)
    query = "UPDATE passages SET start = 0, end = ? WHERE record = ? RETURNING id, namespace"
    rows: list[Any] = db.execute(query, (len(to_bytes(path)), file.seq)).fetchall()
    for passage, namespace in rows:
        db.execute("DELETE FROM vectors WHERE passage = ?", (passage,))
        keywords.replace(db, namespace, passage, keywords.of(path, None))
    records.set_state(db, [file.id], "current" if file.current else "retired")  # So that indexes notice.
    outbox.requeue(db, [file.seq])


def link_to_folder(db: Connection, file: StoredFile, folder: str) -> None:
    """Takes the file out of its earlier folder, which is retired if no file is left in it."""
    left: list[Any] = db.execute(
        """
        DELETE FROM links WHERE source = ? AND relation = ?
        AND (SELECT kind FROM records WHERE seq = target) = 'folder' RETURNING target
        """,
        (file.seq, PART_OF),
    ).fetchall()
    records.link(db, file.seq, PART_OF, folder)
    query = "SELECT id FROM records WHERE seq = ? AND NOT EXISTS (SELECT 1 FROM links WHERE target = seq)"
    if empty := [id_ for row in left for (id_,) in db.execute(query, row)]:
        records.set_state(db, empty, "retired")


def retire_file(db: Connection, file: StoredFile) -> None:
    records.set_state(db, [file.id, *parts.current_ids(db, file.id)], "retired")


def mark_stale(db: Connection, file: StoredFile, cause: Literal["missing", "unreadable"]) -> None:
    """Its parts stay current, with a warning. Their revision rises, so that desks show the warning."""
    _set_details(db, file, file.details | {"missing": False, cause: True})
    records.set_state(db, [file.id, *parts.current_ids(db, file.id)], "current")


def _set_details(db: Connection, file: StoredFile, details: dict[str, Any]) -> None:
    db.execute("UPDATE bodies SET details = ? WHERE record = ?", (json.dumps(details), file.seq))


def _file(row: Sequence[Any]) -> StoredFile:
    seq, file_id, key, current, at, stored_at, details = row
    return StoredFile(seq, file_id, key, bool(current), at, stored_at, json.loads(details))
