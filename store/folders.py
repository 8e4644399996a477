"""Folders, files and parts. They are plain records, linked part to file to folder.

A folder's or a file's key is its ``file:`` URL. A file keeps one record through all its edits, and the
parts of its latest version are those that have its time.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from library_of_context.core.records import Record
from library_of_context.core.times import to_micros
from library_of_context.core.values import from_bytes
from library_of_context.store import outbox, records
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope

PART_OF = "part_of"

_FILES = """
    SELECT r.seq, r.id, r.key, r.state = 'current', r.at, b.details
    FROM records r JOIN bodies b ON b.record = r.seq
    WHERE r.namespace = ? AND r.kind = 'file' AND r.thread IS NULL
"""
_PARTS = f"""
    FROM links l CROSS JOIN records r ON r.seq = l.source
    WHERE l.target = :file AND l.relation = '{PART_OF}' AND r.kind = 'part'
"""


@dataclass(frozen=True, slots=True)
class StoredFile:
    seq: int
    id: str
    key: str
    current: bool
    at_micros: int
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


def files_at(db: Connection, namespace: int, key: str) -> list[StoredFile]:
    """The files with this key, latest first. Only an import can cause more than one."""
    rows = db.execute(f"{_FILES} AND r.key = ?", (namespace, key))
    return sorted(map(_file, rows), key=lambda file: (file.current, file.at_micros), reverse=True)


def current_files_under(db: Connection, namespace: int, prefix: str) -> Iterator[StoredFile]:
    """The current files under a prefix. Keys are ASCII, so DEL after the prefix bounds the range."""
    query = f"{_FILES} AND r.key > ? AND r.key < ? AND r.state = 'current'"
    return map(_file, db.execute(query, (namespace, prefix, prefix + "\x7f")))


def rewrite_file(db: Connection, file: StoredFile, new: Record) -> None:
    """Bring a file's own record up to date, and make it current."""
    db.execute("UPDATE records SET at = ? WHERE seq = ?", (to_micros(new.at), file.seq))
    db.execute("UPDATE bodies SET details = ? WHERE record = ?", (json.dumps(new.details), file.seq))
    db.execute("DELETE FROM labels WHERE record = ?", (file.seq,))
    db.executemany("INSERT INTO labels VALUES (?, ?)", [(label, file.seq) for label in new.labels])
    if not file.current:
        records.set_state(db, [file.id], "current")
        outbox.requeue(db, [file.seq])


def move_file(db: Connection, file: int, folder: str) -> None:
    db.execute(
        """
        DELETE FROM links WHERE source = ? AND relation = ?
        AND (SELECT kind FROM records WHERE seq = target) = 'folder'
        """,
        (file, PART_OF),
    )
    records.link(db, file, PART_OF, folder)


def add_parts(
    db: Connection, namespace: int, file_id: str, parts: Sequence[records.Draft], earlier: dict[bytes, int]
) -> None:
    """Inserts parts. A part whose digest is in ``earlier`` reuses its vectors."""
    for part in parts:
        seq = records.insert(db, namespace, part, priority=records.BULK_PRIORITY)
        records.link(db, seq, PART_OF, file_id)
        if part.digest in earlier:
            _copy_vectors(db, earlier[part.digest], seq)


def latest_parts(db: Connection, file: StoredFile) -> dict[bytes, int]:
    """The ``seq`` of each part of the latest version, by its digest."""
    query = f"SELECT r.digest, r.seq {_PARTS} AND r.at = :at AND r.state != 'erased' AND r.digest NOT NULL"
    return dict(db.execute(query, {"file": file.seq, "at": file.at_micros}))


def retire_parts(db: Connection, file: StoredFile) -> None:
    rows = db.execute(f"SELECT r.id {_PARTS} AND r.state = 'current'", {"file": file.seq})
    if ids := [part for (part,) in rows]:
        records.set_state(db, ids, "retired")


def retire_file(db: Connection, file: StoredFile) -> None:
    retire_parts(db, file)
    records.set_state(db, [file.id], "retired")


def restore_parts(db: Connection, file: StoredFile) -> None:
    """Makes the latest parts current again, and queues any that lack vectors."""
    query = f"SELECT r.seq, r.id {_PARTS} AND r.at = :at AND r.state = 'retired'"
    ids: dict[int, str] = dict(db.execute(query, {"file": file.seq, "at": file.at_micros}))
    records.set_state(db, ids.values(), "current")
    outbox.requeue(db, ids)


def relabel_parts(db: Connection, file: StoredFile, dropped: set[str], added: set[str]) -> None:
    latest = f"SELECT r.seq {_PARTS} AND r.at = :at AND r.state != 'erased'"
    version = {"file": file.seq, "at": file.at_micros}
    for label in dropped:
        db.execute(
            f"DELETE FROM labels WHERE label = :label AND record IN ({latest})", {**version, "label": label}
        )
    for label in added:
        db.execute(
            f"INSERT OR IGNORE INTO labels SELECT :label, seq FROM ({latest})", {**version, "label": label}
        )


def _copy_vectors(db: Connection, source: int, target: int) -> None:
    db.execute(
        """
        INSERT INTO vectors (passage, namespace, data)
        SELECT new.id, new.namespace, v.data
        FROM passages new
        JOIN passages old ON old.record = :source AND old.start = new.start AND old.end = new.end
        JOIN vectors v ON v.passage = old.id
        WHERE new.record = :target ORDER BY new.id;

        DELETE FROM outbox WHERE record = :target AND NOT EXISTS (
            SELECT 1 FROM passages p LEFT JOIN vectors v ON v.passage = p.id
            WHERE p.record = :target AND v.seq IS NULL
        )
        """,
        {"source": source, "target": target},
    )


def _file(row: Sequence[Any]) -> StoredFile:
    seq, file_id, key, current, at, details = row
    return StoredFile(seq, file_id, key, bool(current), at, json.loads(details))


def file_text(db: Connection, scope: Scope, file_id: str) -> list[str]:
    """The text of each part of the file's latest version, in order. An erased part is left out."""
    rows = db.execute(
        f"""
        SELECT CAST(b.text AS BLOB)
        FROM records file
        CROSS JOIN links l ON l.target = file.seq AND l.relation = '{PART_OF}'
        CROSS JOIN records r ON r.seq = l.source
        CROSS JOIN bodies b ON b.record = r.seq
        WHERE file.id = :id AND r.at = file.at AND r.state != 'erased' AND {VISIBLE}
        ORDER BY l.source
        """,
        {"id": file_id, **scope.bindings},
    )
    return [from_bytes(data) for (data,) in rows]


def table_headers(db: Connection, ids: Sequence[str]) -> dict[str, str | None]:
    """The header row of each of these records that is a part, if it has one."""
    rows = db.execute(
        """
        SELECT r.id, b.details
        FROM json_each(?) CROSS JOIN records r ON r.id = json_each.value JOIN bodies b ON b.record = r.seq
        WHERE r.kind = 'part' AND b.details NOT NULL
        """,
        (json.dumps(ids),),
    )
    return {part: json.loads(details).get("table_header") for part, details in rows}
