"""What a document's parts hold between them."""

import json
from collections.abc import Sequence

from library_of_context.core.values import from_bytes
from library_of_context.store.connection import Connection
from library_of_context.store.folders import PART_OF
from library_of_context.store.scope import VISIBLE, Scope


def of_file(db: Connection, scope: Scope, file_id: str) -> list[str]:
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
