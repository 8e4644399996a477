"""Text that a caller gave for one request. It is kept so that any process can repeat the prompt's prefix."""

import json
from collections.abc import Collection
from datetime import datetime

from library_of_context.core.times import to_micros
from library_of_context.core.values import from_bytes, to_bytes
from library_of_context.store.connection import Connection
from library_of_context.store.pages import ERASED


def save(db: Connection, thread: int, text_id: str, text: str, at: datetime) -> None:
    db.execute(
        "INSERT INTO ephemeral_texts VALUES (?, ?, ?, CAST(? AS TEXT))",
        (text_id, thread, to_micros(at), to_bytes(text)),
    )


def read(db: Connection, text_id: str) -> str:
    """The text, or a placeholder if it was erased or pruned."""
    data = db.execute("SELECT CAST(text AS BLOB) FROM ephemeral_texts WHERE id = ?", (text_id,)).get
    return ERASED if data is None else from_bytes(data)


def prune(db: Connection, thread: int, before_micros: int, logged_desk: str) -> None:
    """Deletes the thread's older texts, except those that its desk or this entry of its log still shows."""
    db.execute(
        """
        DELETE FROM ephemeral_texts WHERE thread = ?1 AND at < ?2 AND NOT instr(?3, id)
        AND NOT EXISTS (SELECT 1 FROM desks WHERE thread = ?1 AND instr(layout, ephemeral_texts.id))
        """,
        (thread, before_micros, logged_desk),
    )


def erase(db: Connection, threads: Collection[int], before_micros: int) -> None:
    """Deletes the threads' older texts, and the desks that show any."""
    db.execute(
        """
        DELETE FROM desks WHERE thread IN (SELECT value FROM json_each(:threads)) AND EXISTS (
            SELECT 1 FROM ephemeral_texts e WHERE e.thread = desks.thread AND at < :at AND instr(layout, e.id)
        );
        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1 WHERE id IN (SELECT value FROM json_each(:threads))
        AND EXISTS (SELECT 1 FROM ephemeral_texts WHERE thread = threads.id AND at < :at);
        DELETE FROM ephemeral_texts WHERE thread IN (SELECT value FROM json_each(:threads)) AND at < :at
        """,
        {"threads": json.dumps(list(threads)), "at": before_micros},
    )
