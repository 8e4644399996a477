"""How far each shelf's file has been written, and what it still lacks."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal, TypeAlias, cast

from library_of_context.core.note_words import Shelf
from library_of_context.core.notes import Note
from library_of_context.store import records
from library_of_context.store.connection import Connection
from library_of_context.store.notes import SUPERSEDES

Occasion: TypeAlias = Literal["note", "mark", "successor"]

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
    """The writing of a note, its marking, or the arrival of a successor that its mark could not yet name."""

    note: Note
    occasion: Occasion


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
        WITH batch AS (SELECT seq, id, kind, key FROM {_ENTRIES} AND seq > :seq ORDER BY seq LIMIT :most),
        due (seq, occasion, note_id) AS (
            SELECT seq, kind, iif(kind = 'mark', key, id) FROM batch
            UNION ALL
            SELECT batch.seq, 'successor', earlier.id FROM batch
            CROSS JOIN links ON source = batch.seq AND relation = '{SUPERSEDES}'
            CROSS JOIN records earlier ON earlier.seq = target
            CROSS JOIN records mark INDEXED BY records_by_name
                ON mark.namespace = :namespace AND mark.key = earlier.id AND mark.thread IS NULL
            WHERE mark.kind = 'mark' AND mark.seq < batch.seq
        )
        SELECT seq, occasion, (
            SELECT note.id FROM records note JOIN bodies ON record = note.seq
            WHERE note.id = note_id AND details ->> 'shelf' = :shelf
        )
        FROM due ORDER BY seq, occasion, note_id
        """,
        {"namespace": namespace, "shelf": shelf, "seq": seq, "most": most},
    )
    found = cast("list[tuple[int, Occasion, str | None]]", rows.fetchall())
    notes = records.by_id(db, (id_ for _, _, id_ in found if id_))
    entries = [Entry(cast(Note, notes[id_]), occasion) for _, occasion, id_ in found if id_]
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
