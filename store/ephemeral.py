"""Text that a caller gave for one request. It is kept so that any process can repeat the prompt's prefix."""

import json
from collections.abc import Collection, Iterator
from datetime import datetime

from library_of_context.core.times import to_micros
from library_of_context.core.values import from_bytes, to_bytes
from library_of_context.store import desks
from library_of_context.store.connection import Connection
from library_of_context.store.pages import ERASED

_GIVEN = "(SELECT value FROM json_each(?))"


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


def texts(db: Connection, threads: Collection[int]) -> Iterator[tuple[str, str]]:
    """The id and text of each that the threads have."""
    query = f"SELECT id, CAST(text AS BLOB) FROM ephemeral_texts WHERE thread IN {_GIVEN}"
    return ((id_, from_bytes(data)) for id_, data in db.execute(query, (json.dumps(list(threads)),)))


def older(db: Connection, threads: Collection[int], micros: int) -> list[str]:
    query = f"SELECT id FROM ephemeral_texts WHERE thread IN {_GIVEN} AND at < ?"
    return [id_ for (id_,) in db.execute(query, (json.dumps(list(threads)), micros))]


def erase(db: Connection, ids: Collection[str]) -> None:
    """Deletes the texts, and the desks that show any."""
    given = (json.dumps(list(ids)),)
    query = f"""
        SELECT DISTINCT thread FROM ephemeral_texts e JOIN desks USING (thread)
        WHERE e.id IN {_GIVEN} AND instr(layout, e.id)
    """
    desks.drop(db, [thread for (thread,) in db.execute(query, given)])
    db.execute(f"DELETE FROM ephemeral_texts WHERE id IN {_GIVEN}", given)
