"""Each thread's latest desk, and the system prompts and tool definitions that desks refer to."""

import json
from typing import Any

from library_of_context.store.connection import Connection


def stamp_and_calibration(db: Connection, thread: int) -> tuple[str | None, Any]:
    row = db.execute("SELECT stamp, calibration FROM desks WHERE thread = ?", (thread,)).get
    return (row[0], row[1] and json.loads(row[1])) if row else (None, None)


def layout(db: Connection, thread: int) -> Any:
    return json.loads(db.execute("SELECT layout FROM desks WHERE thread = ?", (thread,)).get)


def save(db: Connection, thread: int, stamp: str, calibration: object, desk_layout: str) -> None:
    db.execute(
        "INSERT OR REPLACE INTO desks (thread, stamp, calibration, layout) VALUES (?, ?, ?, ?)",
        (thread, stamp, calibration and json.dumps(calibration), desk_layout),
    )


def calibrate(db: Connection, thread: int, calibration: object) -> None:
    db.execute("UPDATE desks SET calibration = ? WHERE thread = ?", (json.dumps(calibration), thread))


def save_prompt(db: Connection, digest: str, prompt: object) -> None:
    db.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?)", (digest, json.dumps(prompt)))


def prompt(db: Connection, digest: str) -> Any:
    return json.loads(db.execute("SELECT body FROM prompts WHERE digest = ?", (digest,)).get)


def drop_unused_prompts(db: Connection) -> None:
    db.execute(
        """
        DELETE FROM prompts WHERE digest NOT IN (
            SELECT layout ->> '$.setup.system_prompt_digest' FROM desks
            UNION SELECT layout ->> '$.setup.tools_digest' FROM desks
        )
        """
    )
