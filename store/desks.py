"""Each thread's latest desk, and the system prompts and tool definitions that desks refer to."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from library_of_context.core.briefs import Line
from library_of_context.store.connection import Connection
from library_of_context.store.pages import ERASED


def stamp_and_calibration(db: Connection, thread: int) -> tuple[str | None, Any]:
    row = db.execute("SELECT stamp, calibration FROM desks WHERE thread = ?", (thread,)).get
    return (row[0], row[1] and json.loads(row[1])) if row else (None, None)


def layout(db: Connection, thread: int) -> Any:
    return json.loads(db.execute("SELECT layout FROM desks WHERE thread = ?", (thread,)).get)


def save(db: Connection, thread: int, stamp: str, calibration: object, desk_layout: str) -> None:
    db.execute(
        """
        INSERT INTO desks (thread, stamp, calibration, layout) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET stamp = ?2, calibration = ?3, layout = ?4
        """,
        (thread, stamp, calibration and json.dumps(calibration), desk_layout),
    )


def drop(db: Connection, threads: Collection[int]) -> None:
    """Deletes the threads' desks, so that the next request of each is a laying."""
    db.execute(
        """
        DELETE FROM desks WHERE thread IN (SELECT value FROM json_each(:threads));
        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1 WHERE id IN (SELECT value FROM json_each(:threads))
        """,
        {"threads": json.dumps(list(threads))},
    )


def calibrate(db: Connection, thread: int, calibration: object) -> None:
    db.execute("UPDATE desks SET calibration = ? WHERE thread = ?", (json.dumps(calibration), thread))


def save_brief(db: Connection, thread: int, lines: Sequence[Line]) -> None:
    """Stores the brief's lines. A line whose record has been erased meanwhile is stored without text."""
    db.execute("DELETE FROM brief_lines WHERE thread = ?", (thread,))
    db.executemany(
        """
        INSERT INTO brief_lines SELECT ?1, ?2, seq, iif(state IS 'erased', NULL, ?3)
        FROM (SELECT 1) LEFT JOIN records ON id = ?4
        """,
        [(thread, place, line.text, line.record_id) for place, line in enumerate(lines)],
    )


def brief(db: Connection, thread: int) -> list[str]:
    query = "SELECT ifnull(text, ?) FROM brief_lines WHERE thread = ? ORDER BY place"
    return [text for (text,) in db.execute(query, (ERASED, thread))]


def save_prompts(db: Connection, thread: int, prompts: Mapping[str, object]) -> None:
    """Stores prompts by digest. A trigger deletes a prompt once no desk or logged request uses it."""
    used = {digest for (digest,) in db.execute("SELECT digest FROM prompt_uses WHERE thread = ?", (thread,))}
    for digest in prompts.keys() - used:
        db.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?)", (digest, json.dumps(prompts[digest])))
        db.execute("INSERT INTO prompt_uses VALUES (?, ?)", (thread, digest))
    for digest in used - prompts.keys():
        db.execute("DELETE FROM prompt_uses WHERE thread = ? AND digest = ?", (thread, digest))


def prompt(db: Connection, digest: str, if_erased: object) -> Any:
    body = db.execute("SELECT body FROM prompts WHERE digest = ?", (digest,)).get
    return if_erased if body is None else json.loads(body)
