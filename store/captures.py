"""The queries of hooks. None needs an index in memory or reads a whole namespace."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from library_of_context.core.records import UNLISTED
from library_of_context.store import keywords
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope
from library_of_context.store.spans import read_spans
from library_of_context.store.threads import Thread
from library_of_context.text.passages import traits


class Held(NamedTuple):
    """The events that the agent still has in its context: those of its thread from this time on."""

    thread: Thread
    since_micros: int


def ends_with(db: Connection, thread: Thread, digests: Sequence[bytes], since_micros: int) -> bool:
    """Whether these are the digests of the thread's last events, and none is older than that."""
    rows = db.execute(
        "SELECT digest FROM records WHERE thread = ? AND position > ? AND at >= ? ORDER BY position",
        (thread.id, thread.length - len(digests), since_micros),
    )
    return [digest for (digest,) in rows] == list(digests)


def has_due_keywords(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM keywords_due LIMIT 1").get)


def add_due_keywords(db: Connection, most: int) -> None:
    """Index some of the passages that a hook had no time for, the newest first."""
    rows: list[Any] = db.execute(
        """
        SELECT p.id, p.namespace, p.record, p.start, p.end
        FROM keywords_due due CROSS JOIN passages p ON p.id = due.passage ORDER BY due.passage DESC LIMIT ?
        """,
        (most,),
    ).fetchall()
    for (passage, namespace, *_), text in zip(rows, read_spans(db, [row[2:] for row in rows]), strict=True):
        terms = keywords.of(text, None)
        keywords.replace(db, namespace, passage, terms)
        db.execute("UPDATE passages SET traits = ? WHERE id = ?", (traits(text, terms), passage))
        db.execute("DELETE FROM keywords_due WHERE passage = ?", (passage,))


def has_event_at(db: Connection, thread: Thread, at_micros: int, key_prefix: str) -> bool:
    query = """
        SELECT 1 FROM records INDEXED BY records_by_time
        WHERE namespace = ? AND at = ? AND thread = ? AND instr(key, ?) = 1 LIMIT 1
    """
    return bool(db.execute(query, (thread.namespace, at_micros, thread.id, key_prefix)).get)


def last_requests(db: Connection, thread: Thread, limit: int) -> list[tuple[str, int, int]]:
    """The id and full span of the user's latest messages, newest first."""
    rows = db.execute(
        """
        SELECT id, octet_length(text) FROM records INDEXED BY requests JOIN bodies ON record = seq
        WHERE thread = ? AND role = 'user' AND state = 'current' ORDER BY position DESC LIMIT ?
        """,
        (thread.id, limit),
    )
    return [(record_id, 0, size) for record_id, size in rows]


def count_passages(db: Connection, scope: Scope, most: int) -> int:
    count: int = db.execute(
        """
        SELECT count(*) FROM (
            SELECT 1 FROM passages WHERE namespace IN (SELECT value FROM json_each(?)) LIMIT ?
        )
        """,
        (json.dumps(scope.namespaces), most),
    ).get
    return count


def of_record(db: Connection, record_id: str, text: str) -> int | None:
    """The record's passage that has this text."""
    passage: int | None = db.execute(
        """
        SELECT p.id FROM records r JOIN passages p ON p.record = r.seq JOIN bodies b ON b.record = r.seq
        WHERE r.id = :id AND p.end - p.start = length(:data)
        AND substr(CAST(b.text AS BLOB), p.start + 1, p.end - p.start) = :data LIMIT 1
        """,
        {"id": record_id, "data": text.encode("utf-8", "surrogatepass")},
    ).get
    return passage


def recallable(db: Connection, scope: Scope, held: Held, passages: Sequence[int], limit: int) -> list[int]:
    """The first ``limit`` of these passages that are visible and not already in the agent's context."""
    rows = db.execute(
        f"""
        SELECT p.id FROM json_each(:passages) given
        CROSS JOIN passages p ON p.id = given.value CROSS JOIN records r ON r.seq = p.record
        WHERE r.state = 'current' AND r.kind NOT IN (SELECT value FROM json_each(:unlisted))
        AND NOT (r.thread IS :thread AND r.at >= :since) AND {VISIBLE} LIMIT :limit
        """,
        {
            "passages": json.dumps(passages),
            "unlisted": json.dumps(UNLISTED),
            "thread": held.thread.id,
            "since": held.since_micros,
            "limit": limit,
            **scope.bindings,
        },
    )
    return [passage for (passage,) in rows]


def answer_to(db: Connection, passage: int) -> int | None:
    """The first passage of the next event, if that is a call's result or the reply to a prompt."""
    answer: int | None = db.execute(
        """
        SELECT (SELECT min(id) FROM passages WHERE record = next.seq)
        FROM passages p JOIN records r ON r.seq = p.record
        JOIN records next ON next.thread = r.thread AND next.position = r.position + 1
        WHERE p.id = ? AND (r.role, next.role) IN (VALUES ('user', 'assistant'), ('assistant', 'tool'))
        """,
        (passage,),
    ).get
    return answer
