"""Notes and their marks. ``records.from_row`` makes a ``Note`` of each, so no read parts one from its mark.

A mark is in its note's namespace, and has the note's id as its ``key``.
"""

import json
from collections.abc import Iterable, Sequence

from library_of_context.core.notes import Note
from library_of_context.store import records
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope

SUPERSEDES = "supersedes"
"""The link from a successor to the note that it amends, supersedes or resolves."""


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
    query = f"""
        SELECT r.id
        FROM (SELECT rowid FROM keywords WHERE keywords MATCH :match ORDER BY rowid DESC LIMIT :most) found
        CROSS JOIN passages p ON p.id = found.rowid CROSS JOIN records r ON r.seq = p.record
        WHERE r.kind = 'note' AND r.state = 'current' AND {VISIBLE}
    """
    matches = (" ".join(f'"{namespace}_{term}"' for term in terms) for namespace in scope.namespaces)
    bindings = {"most": most_passages, **scope.bindings}
    return [id_ for match in matches for (id_,) in db.execute(query, {"match": match, **bindings})]


def namespaces_with_erased(db: Connection) -> list[str]:
    """The names of those in which a note or a mark was ever erased."""
    rows = db.execute(
        """
        SELECT name FROM namespaces n WHERE EXISTS (
            SELECT 1 FROM records INDEXED BY records_by_revision
            WHERE namespace = n.id AND revision > 0 AND state = 'erased' AND kind IN ('note', 'mark')
        )
        """
    )
    return [name for (name,) in rows]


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
