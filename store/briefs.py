"""The queries of the brief. Each reads only as many of a project's notes as it returns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from library_of_context.core.note_types import Category
from library_of_context.core.scopes import TEAM_PREFIX
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope
from library_of_context.store.sharing import REPEATED
from library_of_context.store.staleness import CHECK_HAS_FAILED

SectionName: TypeAlias = Category | Literal["agent", "owner"]
"""``owner`` has the instructions that the owner wrote here, and ``instruction`` all others."""

ALONGSIDE = "alongside"
"""The link from a handoff to an earlier one of the same author that it does not replace."""

_TEXT_BYTES = 16_000
"""An imported record or a turn can be any size, and a brief shows only its start."""
_SELECT = f"""
    SELECT r.id, r.at, r.seq, (SELECT name FROM namespaces WHERE id = r.namespace), r.author,
           substr(CAST(b.text AS BLOB), 1, {_TEXT_BYTES}), iif(json_valid(b.details), b.details, NULL),
           (SELECT section FROM brief_notes WHERE record = r.seq), {CHECK_HAS_FAILED}
"""


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    at_micros: int
    seq: int
    namespace: str
    author: str | None
    text: str
    details: dict[str, Any]
    """Not validated: an import may have put anything here."""
    section: SectionName | None
    """``None`` for a record that is not a note."""
    check_failed: bool


class Count(NamedTuple):
    notes: int = 0
    checks: int = 0


class OpenHandoff(NamedTuple):
    id: str
    at_micros: int
    author: str | None
    session: int | None
    """When the MCP session that wrote it began."""


class Exchange(NamedTuple):
    """The last request and reply of a thread."""

    thread: str
    last_micros: int
    request: Row | None
    reply: Row | None


def add_owner_instruction(db: Connection, seq: int) -> None:
    db.execute("INSERT INTO owner_instructions VALUES (?)", (seq,))


def counts(db: Connection, scope: Scope) -> dict[SectionName, Count]:
    """Notes and checks per section. Team copies that this reader already has are subtracted."""
    query = f"""
        SELECT section, sum(notes), sum(checks) FROM (
            SELECT section, notes, checks FROM brief_counts
            WHERE namespace IN (SELECT value FROM json_each(:namespaces))
            UNION ALL
            SELECT n.section, -1, -n.checks FROM json_each(:namespaces)
            CROSS JOIN namespaces team ON team.id = value AND team.name GLOB '{TEAM_PREFIX}*'
            CROSS JOIN brief_notes n ON n.namespace = team.id CROSS JOIN records r ON r.seq = n.record
            WHERE {REPEATED}
        ) GROUP BY section
    """
    return {section: Count(*sums) for section, *sums in db.execute(query, scope.bindings)}


def in_section(db: Connection, scope: Scope, section: SectionName, limit: int) -> list[Row]:
    """The section's notes, newest first."""
    return _notes(db, scope, "brief_notes_by_section", "n.section = :wanted", section, limit)


def jottings(db: Connection, scope: Scope, author: str, limit: int) -> list[Row]:
    return _notes(
        db, scope, "brief_notes_by_author", "n.section = 'agent' AND n.author = :wanted", author, limit
    )


def with_checks(db: Connection, scope: Scope, limit: int) -> list[Row]:
    return _notes(db, scope, "brief_notes_with_checks", "n.checks > 0", None, limit)


def last_handoff(db: Connection, scope: Scope, namespace: str) -> Row | None:
    """The namespace's own latest handoff. Teams' handoffs are about other projects, and are ignored."""
    row = db.execute(
        f"""
        {_SELECT} FROM records r INDEXED BY handoffs JOIN bodies b ON b.record = r.seq
        WHERE r.namespace = (SELECT id FROM namespaces WHERE name = :name)
        AND r.kind = 'handoff' AND r.state = 'current' AND r.thread IS NULL AND {VISIBLE}
        ORDER BY r.at DESC, r.seq DESC LIMIT 1
        """,
        {"name": namespace, **scope.bindings},
    ).get
    return _row(row) if row else None


def open_handoffs(db: Connection, namespace: str) -> list[OpenHandoff]:
    """The handoffs that left work to do and have not been replaced, newest first.

    Each author's latest handoff replaces all their earlier ones, except those that it links as ``ALONGSIDE``.
    """
    rows = db.execute(
        f"""
        WITH latest AS (
            SELECT seq, max(at) FROM records INDEXED BY handoffs_by_author
            WHERE namespace = (SELECT id FROM namespaces WHERE name = :name)
            AND kind = 'handoff' AND state = 'current' GROUP BY author
        ), standing (seq) AS (
            SELECT seq FROM latest
            UNION SELECT target FROM latest CROSS JOIN links ON source = seq AND relation = '{ALONGSIDE}'
        )
        SELECT id, at, author, details ->> 'session'
        FROM standing CROSS JOIN records USING (seq) CROSS JOIN bodies ON record = seq
        WHERE namespace = (SELECT id FROM namespaces WHERE name = :name) AND kind = 'handoff'
        AND iif(json_valid(details), ifnull(details ->> 'open', details ->> 'next'), NULL) NOT NULL
        ORDER BY at DESC
        """,
        {"name": namespace},
    )
    return [OpenHandoff(*row) for row in rows]


def by_id(db: Connection, scope: Scope, ids: Sequence[str]) -> list[Row]:
    query = f"{_SELECT} FROM records r JOIN bodies b ON b.record = r.seq WHERE r.id = :id AND {VISIBLE}"
    return [_row(row) for id_ in ids for row in db.execute(query, {"id": id_, **scope.bindings})]


def last_exchange(db: Connection, scope: Scope, namespace: str) -> Exchange | None:
    """The end of the most recently active shared thread, other than the reader's own and its ancestors.

    Only that thread's own events are read, since a shared fork may have a private parent.
    """
    found = db.execute(
        """
        SELECT t.id, t.name, last.at FROM threads t CROSS JOIN records last ON last.seq = (
            SELECT seq FROM records INDEXED BY records_by_position
            WHERE thread = t.id AND position IS NOT NULL AND state = 'current' ORDER BY position DESC LIMIT 1
        )
        WHERE t.namespace = (SELECT id FROM namespaces WHERE name = :name) AND t.shared
        AND t.id NOT IN (SELECT CAST(key AS INTEGER) FROM json_each(:lineage))
        -- A coding agent's subagent is not where the user left off.
        AND t.name NOT GLOB 'claude-code:*/*' AND (t.name NOT GLOB 'codex:*' OR EXISTS (
            SELECT 1 FROM records INDEXED BY requests WHERE thread = t.id AND role = 'user'
        ))
        ORDER BY last.at DESC, last.seq DESC LIMIT 1
        """,
        {"name": namespace, **scope.bindings},
    ).get
    if found is None:
        return None
    thread, name, last_micros = found
    request, reply = (_last_said(db, scope, thread, role) for role in ("user", "assistant"))
    if not (request or reply):
        return None
    answered = request is None or (reply is not None and reply.seq > request.seq)
    return Exchange(name, last_micros, request, reply if answered else None)


def _last_said(db: Connection, scope: Scope, thread: int, role: str) -> Row | None:
    row = db.execute(
        f"""
        {_SELECT} FROM records r INDEXED BY records_by_position CROSS JOIN bodies b ON b.record = r.seq
        WHERE r.thread = :thread AND r.position IS NOT NULL AND r.role = :role AND r.state = 'current'
        AND b.text != '' AND {VISIBLE} ORDER BY r.position DESC LIMIT 1
        """,
        {"thread": thread, "role": role, **scope.bindings},
    ).get
    return _row(row) if row else None


def _notes(
    db: Connection, scope: Scope, index: str, condition: str, wanted: str | None, limit: int
) -> list[Row]:
    """Newest first. It queries one namespace at a time, since the index is ordered only within one."""
    query = f"""
        {_SELECT} FROM brief_notes n INDEXED BY {index}
        CROSS JOIN records r ON r.seq = n.record CROSS JOIN bodies b ON b.record = n.record
        WHERE n.namespace = :namespace AND {condition} AND {VISIBLE} AND NOT {REPEATED}
        ORDER BY n.at DESC, n.record DESC LIMIT :limit
    """
    given = {"wanted": wanted, "limit": limit, **scope.bindings}
    rows = [row for space in scope.namespaces for row in db.execute(query, {"namespace": space, **given})]
    return sorted(map(_row, rows), key=lambda row: (row.at_micros, row.seq), reverse=True)[:limit]


def _row(row: Sequence[Any]) -> Row:
    id_, at, seq, namespace, author, data, stored, section, check_failed = row
    details = json.loads(stored) if stored else None
    text = (data or b"").decode(errors="replace")
    details = details if isinstance(details, dict) else {}
    return Row(id_, at, seq, namespace, author, text, details, section, bool(check_failed))
