"""How far each shelf's file has been written, and what it still lacks."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import cast

from library_of_context.core.notes import Note, Shelf
from library_of_context.store import records
from library_of_context.store.connection import Connection

_ENTRIES = "records e INDEXED BY notes_in_order WHERE e.namespace = :namespace AND e.kind IN ('note', 'mark')"


@dataclass(frozen=True, slots=True)
class Written:
    """A row of ``shelf_files``. The default is a file that has not been begun."""

    through: int = 0
    revision: int = 0
    size: int = 0
    checksum: int = 0
    stamp: str = ""


@dataclass(frozen=True, slots=True)
class Entry:
    """The writing of a note, or with ``is_mark`` its marking."""

    note: Note
    is_mark: bool


def named(db: Connection, namespaces: Sequence[int]) -> dict[int, str]:
    query = "SELECT id, name FROM namespaces WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(query, (json.dumps(namespaces),)))


def written(db: Connection, namespace: int, shelf: Shelf) -> Written:
    row = db.execute(
        "SELECT through, revision, size, checksum, stamp FROM shelf_files WHERE namespace = ? AND shelf = ?",
        (namespace, shelf),
    ).get
    return Written(*row) if row else Written()


def save(db: Connection, namespace: int, shelf: Shelf, now: Written) -> None:
    db.execute("REPLACE INTO shelf_files VALUES (?, ?, ?, ?, ?, ?, ?)", (namespace, shelf, *astuple(now)))


def last_entry(db: Connection, namespace: int) -> int:
    """The ``seq`` of the latest note or mark, or 0."""
    query = f"SELECT seq FROM {_ENTRIES} ORDER BY seq DESC LIMIT 1"
    return int(db.execute(query, {"namespace": namespace}).get or 0)


def entries_after(
    db: Connection, namespace: int, shelf: Shelf, seq: int, most: int
) -> tuple[list[Entry], int]:
    """The shelf's share of the next ``most`` notes and marks, and the ``seq`` of the last of those."""
    rows = db.execute(
        f"""
        SELECT seq, kind = 'mark', (
            SELECT note.id FROM records note JOIN bodies ON record = note.seq
            WHERE note.id = iif(e.kind = 'mark', e.key, e.id) AND details ->> 'shelf' = :shelf
        )
        FROM {_ENTRIES} AND seq > :seq ORDER BY seq LIMIT :most
        """,
        {"namespace": namespace, "shelf": shelf, "seq": seq, "most": most},
    )
    found = cast("list[tuple[int, int, str | None]]", rows.fetchall())
    notes = records.by_id(db, (id_ for _, _, id_ in found if id_))
    entries = [Entry(cast(Note, notes[id_]), bool(is_mark)) for _, is_mark, id_ in found if id_]
    return entries, found[-1][0] if found else seq


def is_outdated(db: Connection, namespace: int, file: Written) -> bool:
    """Whether an entry changed in a way that no mark tells of, as when it is erased or withdrawn."""
    query = """
        SELECT 1 FROM records r INDEXED BY records_by_revision
        WHERE namespace = :namespace AND revision > :revision AND revision > 0
        AND kind IN ('note', 'mark') AND +seq <= :through AND NOT EXISTS (
            SELECT 1 FROM records mark INDEXED BY records_by_name
            WHERE mark.namespace = r.namespace AND mark.key = r.id
            AND mark.thread IS NULL AND mark.kind = 'mark'
        )
        LIMIT 1
    """
    bindings = {"namespace": namespace, "revision": file.revision, "through": file.through}
    return bool(file.through and db.execute(query, bindings).get)
