"""The exact shell commands, and checks of private files, that the owner lets a namespace run.

Only the CLI grants a shell command.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from library_of_context.store import namespaces
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope

# An imported note's details can have any shape, so nothing is read as JSON before its type is known.
_COMMANDS = """
    SELECT iif(c.value ->> 'kind' = 'shell', c.value ->> 'target', concat_ws(
               ' ', '#', c.value ->> 'kind',
               json_quote(c.value ->> 'target'), json_quote(c.value ->> 'expected')
           )) AS command,
           r.id AS note, r.seq, c.value AS fields
    FROM records r JOIN bodies b ON b.record = r.seq, json_each(b.details, '$.checks') c
    WHERE r.kind = 'note' AND CASE c.type WHEN 'object' THEN
        c.value ->> 'kind' IN ('shell', 'file_contains', 'file_unchanged')
        AND json_type(c.value, '$.target') = 'text'
    END
"""


@dataclass(frozen=True, slots=True)
class Request:
    """A command, and the newest current note that carries it."""

    command: str
    note_id: str
    check: object
    """Its fields, as they were stored."""


def granted(db: Connection, namespace: str) -> list[str]:
    query = "SELECT command FROM approvals JOIN namespaces ON id = namespace WHERE name = ? ORDER BY command"
    return [command for (command,) in db.execute(query, (namespace,))]


def awaited(db: Connection, namespace: str) -> list[Request]:
    """The commands without approval in the current notes that the namespace reads, oldest first."""
    rows = db.execute(
        f"""
        SELECT CAST(command AS BLOB), note, CAST(fields AS BLOB), max(seq) AS newest
        FROM ({_COMMANDS} AND r.state = 'current' AND {VISIBLE})
        WHERE command NOT IN (SELECT command FROM approvals WHERE namespace = :reader)
        GROUP BY command ORDER BY newest
        """,
        {"reader": namespaces.find(db, namespace), **Scope.of(db, namespace).bindings},
    )
    # Broken Unicode in an imported command stays broken, for the caller to refuse.
    return [
        Request(
            command.decode(errors="surrogateescape"), note, json.loads(check.decode(errors="surrogateescape"))
        )
        for command, note, check, _ in rows
    ]


def grant(db: Connection, namespace: str, folder: Path, command: str) -> bool:
    """Approves a command. Returns ``False`` if the project's folder has changed or the note is gone."""
    db.execute(
        f"""
        INSERT OR REPLACE INTO approvals
        SELECT namespace, :command FROM projects WHERE namespace = :reader AND folder = :folder
        AND :command IN (SELECT command FROM ({_COMMANDS} AND {VISIBLE}))
        """,
        {
            "reader": namespaces.find(db, namespace),
            "folder": os.fsencode(folder),
            "command": command,
            **Scope.of(db, namespace).bindings,
        },
    )
    return bool(db.changes())


def revoke(db: Connection, namespace: str, command: str) -> None:
    db.execute(
        "DELETE FROM approvals WHERE namespace = ? AND command = ?", (namespaces.find(db, namespace), command)
    )


def drop_unused(db: Connection) -> None:
    """Drop each approval whose command is in no note that its namespace reads, current or not."""
    holders = db.execute("SELECT id, name FROM namespaces WHERE id IN (SELECT namespace FROM approvals)")
    for holder, name in list(holders):
        db.execute(
            f"""
            DELETE FROM approvals WHERE namespace = :holder
            AND command NOT IN (SELECT command FROM ({_COMMANDS} AND {VISIBLE}))
            """,
            {"holder": holder, **Scope.of(db, name).bindings},
        )
