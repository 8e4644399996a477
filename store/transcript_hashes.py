"""Hashes of a thread's events, used to match a client's transcript to them without reading any text."""

import functools
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from library_of_context.core.records import Role, State
from library_of_context.store.connection import Connection
from library_of_context.store.threads import Thread

_CACHED_THREADS, _CACHED_FROM_EVENTS = 32, 64
_NEWEST_ROWS = 256
"""Thousands of conversations can start the same way. Only the newest are likely to continue."""


class Hashes(NamedTuple):
    """The hashes of one message. The comments on the table ``transcript_hashes`` describe each."""

    key: bytes | None
    form: bytes | None
    tokens: int = 0
    prefix: bytes | None = None
    reply: bytes | None = None


class Entry(NamedTuple):
    """An event, without its text."""

    position: int
    state: State
    role: Role
    seq: int
    key: bytes | None
    form: bytes | None
    tokens: int
    prefix: bytes | None
    reply: bytes | None


def entries(db: Connection, thread: Thread, after: int = 0) -> list[Entry]:
    """Every event that the thread sees after a position, in order, whatever its state."""
    query = """
        SELECT r.position, r.state, r.role, r.seq, h.key, h.form, ifnull(h.tokens, 0), h.prefix, h.reply
        FROM records r LEFT JOIN transcript_hashes h ON h.record = r.seq
        WHERE r.thread = ? AND r.position <= ? AND r.position > ? ORDER BY r.position
    """
    return [Entry(*row) for owner in reversed(thread.lineage) for row in db.execute(query, (*owner, after))]


def cached_entries(db: Connection, thread: Thread) -> list[Entry]:
    """As ``entries``, but of a long thread that has only grown since the last call, it reads the end."""
    if thread.length < _CACHED_FROM_EVENTS:
        return entries(db, thread)
    state = db.execute("SELECT id, revision FROM library").get, thread.edits, thread.lineage[1:]
    cache = _cache(db.filename, thread.id)
    cached_state, known = cache[0]
    if state != cached_state or len(known) > thread.length:
        known = []
    new = entries(db, thread, max(len(known) - 1, 0))
    if known and new[:1] != known[-1:]:  # The file was replaced.
        known, new = [], entries(db, thread)
    found = known[:-1] + new
    # Gaps are filled, and missing or erased events get new hashes, with no change to the state.
    if len(found) == thread.length and all(entry.key and entry.state != "erased" for entry in new):
        cache[0] = state, found.copy()
    return found


@functools.lru_cache(_CACHED_THREADS)
def _cache(_file: str, _thread: int) -> list[tuple[object, list[Entry]]]:
    return [(None, [])]


def save(db: Connection, hashes: Iterable[tuple[int, Hashes]]) -> None:
    """Stores pairs of a record's ``seq`` and its hashes."""
    db.executemany(
        """
        INSERT INTO transcript_hashes (record, key, form, tokens, prefix, reply)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT DO UPDATE SET key = ?2, form = ?3, tokens = ?4
        """,
        [(seq, *each) for seq, each in hashes],
    )


def copy(db: Connection, original: int, record: int) -> None:
    db.execute(
        """
        INSERT INTO transcript_hashes (record, key, form, tokens, prefix)
        SELECT ?, key, form, tokens, prefix FROM transcript_hashes WHERE record = ?
        """,
        (record, original),
    )


def threads_with_prefix(db: Connection, prefix: bytes) -> list[str]:
    """Threads that contain this prefix: those with the fewest later events first, then the newest."""
    rows = db.execute(
        """
        SELECT t.name
        FROM (SELECT record FROM transcript_hashes WHERE prefix = ? ORDER BY record DESC LIMIT ?)
        CROSS JOIN records r ON r.seq = record CROSS JOIN threads t ON t.id = r.thread
        ORDER BY t.length - r.position, r.seq DESC
        """,
        (prefix, _NEWEST_ROWS),
    )
    return list(dict.fromkeys(name for (name,) in rows))


def threads_answered_with(db: Connection, prefix: bytes) -> set[str]:
    """The threads in which the provider gave the reply that ends this prefix. None, unless all are known."""
    query = """
        SELECT t.name, h.reply NOT NULL, h.erased_twin FROM transcript_hashes h
        CROSS JOIN records r ON r.seq = h.record CROSS JOIN threads t ON t.id = r.thread
        WHERE h.prefix = ? LIMIT ?
    """
    rows = list(db.execute(query, (prefix, _NEWEST_ROWS)))
    if len(rows) == _NEWEST_ROWS or any(twin == 2 for _, _, twin in rows):
        return set()
    return {name for name, from_provider, _ in rows if from_provider}


def sole_holders(db: Connection, replies: Sequence[bytes]) -> dict[bytes, str]:
    """For each of these replies that the provider gave in only one thread, that thread."""
    rows = db.execute(
        """
        SELECT unhex(given.value), (
            SELECT iif(count(*) = 1 AND NOT max(erased_twin), min(name), NULL) FROM (
                SELECT DISTINCT t.name, h.erased_twin FROM transcript_hashes h
                CROSS JOIN records r ON r.seq = h.record CROSS JOIN threads t ON t.id = r.thread
                WHERE h.reply = unhex(given.value) LIMIT 2
            )
        ) FROM json_each(?) given
        """,
        (json.dumps([reply.hex() for reply in replies]),),
    )
    return {reply: name for reply, name in rows if name is not None}
