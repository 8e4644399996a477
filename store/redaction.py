"""Hiding the secrets in captures, imported turns and files that were stored without redaction.

A star takes the place of each byte, so passages and pages keep their offsets. The table ``unmasked``
keeps the record as it was written, for exports, until the record is erased.
"""

import itertools
import json
from collections.abc import Sequence
from typing import Any

import apsw

from library_of_context.core.values import from_bytes, to_bytes
from library_of_context.text import secrets

# The parts of one version of a file are read together, since a private key can span several.
_GROUPS = """
    WITH foreign_text (seq) AS (
        SELECT r.seq FROM records r LEFT JOIN threads t ON t.id = r.thread
        WHERE r.seq > :after AND (
            r.kind = 'part' OR r.key GLOB 'import:*'
            OR (t.name GLOB 'claude-code:*' OR t.name GLOB 'codex:*')
               AND (r.key GLOB 'prompt:*' OR r.key GLOB 'reply:*' OR r.key GLOB 'tool:*')
        )
    )
    SELECT json_group_array(r.seq)
    FROM (
        SELECT seq FROM foreign_text
        UNION SELECT source FROM foreign_text CROSS JOIN links ON target = seq AND relation = 'copy_of'
    ) CROSS JOIN records r USING (seq)
    LEFT JOIN links file ON file.source = r.seq AND file.relation = 'part_of' AND r.kind = 'part'
    GROUP BY ifnull(file.target, -r.seq), r.at
"""
_BODIES = """
    SELECT seq, heading, details, CAST(text AS BLOB), CAST(message AS BLOB)
    FROM json_each(?) CROSS JOIN records ON seq = value CROSS JOIN bodies ON record = seq
    ORDER BY details ->> '$.lines[0]', seq
"""


def mask_records_after(db: apsw.Connection, seq: int) -> None:
    groups: list[Any] = db.execute(_GROUPS, {"after": seq}).fetchall()
    for (group,) in groups:
        _mask_together(db, db.execute(_BODIES, (group,)).fetchall())


def _mask_together(db: apsw.Connection, rows: Sequence[Any]) -> None:
    texts = to_bytes(_masked(from_bytes(b"".join(row[3] for row in rows))))
    ends = itertools.accumulate(len(row[3]) for row in rows)
    for (seq, heading, details, text, message), end in zip(rows, ends, strict=True):
        old = (heading, details, text, message)
        new = (
            heading and _masked(heading),
            details and _masked_json(details),
            texts[end - len(text) : end],
            message and to_bytes(_masked_json(from_bytes(message))),
        )
        if new != old:
            keep = "INSERT OR IGNORE INTO unmasked VALUES (?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))"
            db.execute(keep, (seq, *old))
            db.execute("UPDATE records SET heading = ? WHERE seq = ?", (new[0], seq))
            db.execute(
                "UPDATE bodies SET details = ?, text = CAST(? AS TEXT), message = CAST(? AS TEXT)"
                " WHERE record = ?",
                (*new[1:], seq),
            )


def _masked(text: str, name: str = "") -> str:
    """Line breaks stay, so that every line keeps its number."""

    def stars(secret: secrets.Secret) -> str:
        return "\n".join("*" * len(to_bytes(line)) for line in text[secret.start : secret.end].split("\n"))

    return secrets.replace(text, secrets.find(text, name), stars)


def _masked_json(stored: str) -> str:
    value = json.loads(stored)
    masked = secrets.map_strings(value, _masked)
    return stored if masked == value else json.dumps(masked, separators=(",", ":"))
