"""The parts of files.

A file's latest version is the parts that have the file's time, in the order of their ``chunk_index`` labels.
An edit keeps the records of the parts that it did not change, so ``seq`` does not give their order.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from library_of_context.core.values import from_bytes
from library_of_context.store import outbox, records
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope

PART_OF = "part_of"
NUMBER_LABEL = "chunk_index:"

FILE_OF = f"(SELECT target FROM links WHERE source = r.seq AND relation = '{PART_OF}')"
"""SQL: the ``seq`` of the file of the part ``r``."""
PART_NUMBER = f"""(
    SELECT min(CAST(substr(label, {len(NUMBER_LABEL) + 1}) AS INTEGER))
    FROM labels INDEXED BY labels_by_record WHERE record = r.seq AND label GLOB '{NUMBER_LABEL}*'
)"""
"""SQL: the place of the part ``r`` in its file, from 0."""

_OF_FILE = f"""
    FROM records file CROSS JOIN links l ON l.target = file.seq AND l.relation = '{PART_OF}'
    CROSS JOIN records r ON r.seq = l.source AND r.kind = 'part' CROSS JOIN bodies b ON b.record = r.seq
    WHERE file.id = :file
"""


@dataclass(frozen=True, slots=True)
class StoredPart:
    seq: int
    id: str
    current: bool
    at_micros: int
    digest: bytes | None
    """Of its heading and text."""
    labels: frozenset[str]
    details: dict[str, Any]


def of_file(db: Connection, file_id: str) -> list[StoredPart]:
    """The parts of all versions of a file, without the erased ones."""
    rows = db.execute(
        f"""
        SELECT r.seq, r.id, r.state = 'current', r.at, r.digest,
               (SELECT json_group_array(label) FROM labels WHERE record = r.seq), ifnull(b.details, '{{}}')
        {_OF_FILE} ORDER BY r.seq
        """,
        {"file": file_id},
    )
    return [
        StoredPart(seq, id_, bool(current), at, digest, frozenset(json.loads(labels)), json.loads(details))
        for seq, id_, current, at, digest, labels, details in rows
    ]


def add(db: Connection, namespace: int, file_id: str, part: records.Draft) -> None:
    records.link(db, records.insert(db, namespace, part, priority=records.BULK_PRIORITY), PART_OF, file_id)


def update(db: Connection, part: StoredPart, labels: Collection[str], details: dict[str, Any]) -> None:
    """Gives a part its place in a new version. Only what differs is written."""
    for label in part.labels.difference(labels):
        db.execute("DELETE FROM labels WHERE label = ? AND record = ?", (label, part.seq))
    for label in set(labels) - part.labels:
        db.execute("INSERT INTO labels VALUES (?, ?)", (label, part.seq))
    if details != part.details:
        db.execute("UPDATE bodies SET details = ? WHERE record = ?", (json.dumps(details), part.seq))


def make_current(db: Connection, parts: Collection[StoredPart], at_micros: int) -> None:
    """Also queues those that were retired before they had vectors."""
    if not parts:
        return
    records.redate(db, [part.seq for part in parts], at_micros)
    records.set_state(db, [part.id for part in parts], "current")
    outbox.requeue(db, [part.seq for part in parts if not part.current])


def current_ids(db: Connection, file_id: str) -> list[str]:
    return [
        id_ for (id_,) in db.execute(f"SELECT r.id {_OF_FILE} AND r.state = 'current'", {"file": file_id})
    ]


def latest_texts(db: Connection, scope: Scope, file_id: str) -> list[tuple[int, str]]:
    """The number and text of each part of the latest version, in order. An erased part is left out."""
    rows = db.execute(
        f"""
        SELECT ifnull({PART_NUMBER}, 0), CAST(b.text AS BLOB) {_OF_FILE} AND r.at = file.at AND {VISIBLE}
        ORDER BY 1, r.seq
        """,
        {"file": file_id, **scope.bindings},
    )
    return [(number, from_bytes(data)) for number, data in rows]


def any_erased(db: Connection, namespace: int, at_micros: int) -> bool:
    """Whether a part with this time was erased. A tombstone does not name its file."""
    query = "SELECT 1 FROM records WHERE namespace = ? AND at = ? AND kind = 'part' AND state = 'erased'"
    return bool(db.execute(query, (namespace, at_micros)).get)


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
