"""Notes, their marks, and how much of each shelf has been written to its Markdown file.

``records.from_row`` builds every ``Note`` with its mark, so no read returns a note without it.
A mark is in its note's namespace, and has the note's id as its ``key``.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Literal, TypeAlias, cast

from library_of_context.core.note_types import Shelf
from library_of_context.core.notes import Note
from library_of_context.core.scopes import TEAM_PREFIX
from library_of_context.store import keywords, records
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope

SUPERSEDES = "supersedes"
"""The link from a successor to the note that it amends, supersedes or resolves."""


EntryKind: TypeAlias = Literal["note", "mark", "successor"]

_ENTRIES = "records e INDEXED BY notes_in_order WHERE e.namespace = :namespace AND e.kind IN ('note', 'mark')"


def by_id(db: Connection, ids: Iterable[str]) -> dict[str, Note]:
    """Those that are notes and not erased, whatever their scope."""
    return {id_: found for id_, found in records.by_id(db, ids).items() if isinstance(found, Note)}


def home(db: Connection, record_id: str) -> str:
    """The name of the namespace that holds the record."""
    query = "SELECT name FROM records r JOIN namespaces n ON n.id = r.namespace WHERE r.id = ?"
    name: str = db.execute(query, (record_id,)).get
    return name


def versions(db: Connection, scope: Scope, note_id: str) -> list[Note]:
    """The note with all that led to it or from it. Each comes after those that it replaced."""
    rows = db.execute(
        f"""
        WITH RECURSIVE family (seq) AS (
            SELECT seq FROM records WHERE id = :id
            UNION
            SELECT target FROM family CROSS JOIN links ON source = seq AND relation = '{SUPERSEDES}'
            UNION
            SELECT source FROM family CROSS JOIN links ON target = seq AND relation = '{SUPERSEDES}'
        )
        {records.SELECT} WHERE r.seq IN family AND {VISIBLE} ORDER BY r.seq
        """,
        {"id": note_id, **scope.bindings},
    )
    found = [record for record in map(records.from_row, rows) if isinstance(record, Note)]
    # A note is marked only while its successor is current, so the marks' times give the order.
    marked = sorted((note.mark.at, n) for n, note in enumerate(found) if note.mark)
    return [found[n] for _, n in marked] + [note for note in found if not note.mark]


def leads_to(db: Connection, start_id: str, end_id: str) -> bool:
    """Whether ``end_id`` is the note itself, its successor, that one's successor, and so on."""
    query = f"""
        WITH RECURSIVE onward (seq) AS (
            SELECT seq FROM records WHERE id = ?
            UNION
            SELECT source FROM onward CROSS JOIN links ON target = seq AND relation = '{SUPERSEDES}'
        )
        SELECT 1 FROM records WHERE id = ? AND seq IN onward
    """
    return bool(db.execute(query, (start_id, end_id)).get)


def with_terms(db: Connection, scope: Scope, terms: Sequence[str], most_passages: int) -> list[str]:
    """The ids of current notes among each namespace's newest passages that have all the terms."""
    found = [p for each in scope.namespaces for p in keywords.newest_with_all(db, each, terms, most_passages)]
    query = f"""
        SELECT r.id FROM json_each(:passages) found
        CROSS JOIN passages p ON p.id = found.value CROSS JOIN records r ON r.seq = p.record
        WHERE r.kind = 'note' AND r.state = 'current' AND {VISIBLE}
    """
    return [id_ for (id_,) in db.execute(query, {"passages": json.dumps(found), **scope.bindings})]


def has_erased(db: Connection, namespace: int) -> bool:
    """Whether a note or a mark was ever erased in the namespace."""
    return bool(
        db.execute(f"SELECT 1 FROM {_ENTRIES} AND state = 'erased' LIMIT 1", {"namespace": namespace}).get
    )


def teams_with_shelves(db: Connection) -> list[str]:
    """The names of the teams' namespaces that have shelf files."""
    query = f"""
        SELECT name FROM namespaces n WHERE name GLOB '{TEAM_PREFIX}*'
        AND EXISTS (SELECT 1 FROM shelf_files WHERE namespace = n.id)
    """
    return [name for (name,) in db.execute(query)]


def marks_of(db: Connection, seqs: Iterable[int]) -> set[int]:
    """The marks on those of these records that are notes."""
    rows = db.execute(
        """
        SELECT mark.seq FROM json_each(?) CROSS JOIN records note ON note.seq = value AND note.kind = 'note'
        CROSS JOIN records mark INDEXED BY records_by_name
            ON mark.namespace = note.namespace AND mark.key = note.id AND mark.thread IS NULL
        WHERE mark.kind = 'mark'
        """,
        (json.dumps(list(seqs)),),
    )
    return {seq for (seq,) in rows}


@dataclass(frozen=True, slots=True)
class ShelfProgress:
    """A row of ``shelf_files``. The default is a file that has not been begun."""

    through: int = 0
    revision: int = 0
    size: int = 0
    checksum: int = 0
    stamp: str = ""


@dataclass(frozen=True, slots=True)
class ShelfEntry:
    """One entry of a shelf file: a note, a mark on it, or a successor that came after the mark."""

    note: Note
    entry_kind: EntryKind


def shelves_of(db: Connection, namespaces: Sequence[int]) -> dict[int, str]:
    query = "SELECT id, name FROM namespaces WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(query, (json.dumps(namespaces),)))


def shelf_progress(db: Connection, namespace: int, shelf: Shelf) -> ShelfProgress:
    row = db.execute(
        "SELECT through, revision, size, checksum, stamp FROM shelf_files WHERE namespace = ? AND shelf = ?",
        (namespace, shelf),
    ).get
    return ShelfProgress(*row) if row else ShelfProgress()


def save_shelf_progress(db: Connection, namespace: int, shelf: Shelf, now: ShelfProgress) -> None:
    db.execute("REPLACE INTO shelf_files VALUES (?, ?, ?, ?, ?, ?, ?)", (namespace, shelf, *astuple(now)))


def last_shelf_entry(db: Connection, namespace: int) -> int:
    """The ``seq`` of the latest note or mark, or 0."""
    query = f"SELECT seq FROM {_ENTRIES} ORDER BY seq DESC LIMIT 1"
    return int(db.execute(query, {"namespace": namespace}).get or 0)


def shelf_entries_after(
    db: Connection, namespace: int, shelf: Shelf, seq: int, most: int
) -> tuple[list[ShelfEntry], int]:
    """This shelf's entries among the next ``most`` notes and marks, and the last ``seq`` that was read."""
    rows = db.execute(
        f"""
        WITH batch AS (SELECT seq, id, kind, key FROM {_ENTRIES} AND seq > :seq ORDER BY seq LIMIT :most),
        due (seq, entry_kind, note_id) AS (
            SELECT seq, kind, iif(kind = 'mark', key, id) FROM batch
            UNION ALL
            SELECT batch.seq, 'successor', earlier.id FROM batch
            CROSS JOIN links ON source = batch.seq AND relation = '{SUPERSEDES}'
            CROSS JOIN records earlier ON earlier.seq = target
            CROSS JOIN records mark INDEXED BY records_by_name
                ON mark.namespace = :namespace AND mark.key = earlier.id AND mark.thread IS NULL
            WHERE mark.kind = 'mark' AND mark.seq < batch.seq
        )
        SELECT seq, entry_kind, (
            SELECT note.id FROM records note JOIN bodies ON record = note.seq
            WHERE note.id = note_id AND details ->> 'shelf' = :shelf
        )
        FROM due ORDER BY seq, entry_kind, note_id
        """,
        {"namespace": namespace, "shelf": shelf, "seq": seq, "most": most},
    )
    found = cast("list[tuple[int, EntryKind, str | None]]", rows.fetchall())
    notes = records.by_id(db, (id_ for _, _, id_ in found if id_))
    entries = [ShelfEntry(cast(Note, notes[id_]), entry_kind) for _, entry_kind, id_ in found if id_]
    return entries, found[-1][0] if found else seq


def shelf_is_outdated(db: Connection, namespace: int, file: ShelfProgress) -> bool:
    """Whether a written entry has changed without a mark, as when it is erased or withdrawn."""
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
