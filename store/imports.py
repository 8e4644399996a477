"""The queries of imports: what is already stored, and the rows that only an import writes."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from library_of_context.core.export_lines import RecordLine
from library_of_context.core.times import to_micros
from library_of_context.core.values import digest, from_bytes
from library_of_context.store import namespaces, records, thread_edits, threads
from library_of_context.store.connection import Connection
from library_of_context.store.folders import PART_OF
from library_of_context.store.pages import Piece

STAND_IN = b""
"""The digest of a placeholder that only fills a position. An erased record's digest is NULL."""


KEY_PREFIX = "import:"
"""How the key of every imported turn begins."""

_SELECT = """
    SELECT r.thread, r.position, r.state = 'erased'
    FROM namespaces n JOIN threads t ON t.namespace = n.id JOIN records r ON r.thread = t.id
    WHERE r.kind = 'event'
"""


@dataclass(frozen=True, slots=True)
class StoredRecord:
    seq: int
    namespace: int
    kind: str
    state: str
    at_micros: int
    thread: int | None
    position: int | None
    is_stand_in: bool


@dataclass(frozen=True, slots=True)
class StoredThread:
    name: str
    shared: bool
    parent: int | None
    fork_position: int
    length: int
    erased: bool


def record(db: Connection, record_id: str) -> StoredRecord | None:
    query = "SELECT seq, namespace, kind, state, at, thread, position, digest IS ? FROM records WHERE id = ?"
    row = db.execute(query, (STAND_IN, record_id)).get
    return StoredRecord(*row) if row else None


def left_with_namespace(db: Connection, held: StoredRecord, importer: str) -> bool:
    """Whether the record's whole namespace was erased, and the import is not for that nameless namespace."""
    query = f"SELECT 1 FROM namespaces WHERE id = ? AND name GLOB {namespaces.ERASED_PATTERN} AND name != ?"
    return bool(db.execute(query, (held.namespace, importer)).get)


def has_text(db: Connection, seq: int, data: bytes) -> bool:
    query = """
        SELECT CAST(ifnull(u.text, b.text) AS BLOB) = ? FROM bodies b LEFT JOIN unmasked u USING (record)
        WHERE record = ?
    """
    return bool(db.execute(query, (data, seq)).get)


def last_seq(db: Connection) -> int:
    return int(db.execute("SELECT ifnull(max(seq), 0) FROM records").get)


def thread(db: Connection, thread_id: int) -> StoredThread:
    name, shared, parent, fork_position, length, erased = db.execute(
        "SELECT name, shared, parent, fork_position, length, name GLOB ? FROM threads WHERE id = ?",
        (f"[[]erased {'[0-9a-f]' * 16}]", thread_id),
    ).get
    return StoredThread(name, bool(shared), parent, fork_position, length, bool(erased))


def holds_stand_in(db: Connection, thread_id: int, position: int) -> bool:
    query = "SELECT digest = ? FROM records WHERE thread = ? AND position = ?"
    return bool(db.execute(query, (STAND_IN, thread_id, position)).get)


def drop_stand_in(db: Connection, thread_id: int, position: int) -> None:
    query = "DELETE FROM records WHERE digest = ? AND thread = ? AND position = ?"
    db.execute(query, (STAND_IN, thread_id, position))


def lacks_parts(db: Connection, file: StoredRecord) -> bool:
    """Whether the latest version has fewer parts than it says, as after an interrupted import."""
    query = f"""
        SELECT count(*) < (SELECT details ->> 'parts' FROM bodies WHERE record = :file)
        FROM links JOIN records ON seq = source WHERE target = :file AND relation = '{PART_OF}' AND at = :at
    """
    return bool(db.execute(query, {"file": file.seq, "at": file.at_micros}).get)


def insert_tombstone(db: Connection, namespace: int, thread_id: int | None, line: RecordLine) -> None:
    """Inserts a tombstone with only the fields that an erasure keeps."""
    db.execute(
        """
        INSERT INTO records (id, namespace, kind, state, at, thread, position, role, format, key, digest)
        VALUES (?, ?, ?, 'erased', ?, ?, ?, ?, ?, ?, ?)
        """,
        (
            *(line.id, namespace, line.kind, to_micros(line.at), thread_id, line.position, line.role),
            *(line.format, line.key if line.kind == "event" else None, STAND_IN if line.stand_in else None),
        ),
    )


def page_namespace(db: Connection, page_id: str) -> int | None:
    query = "SELECT t.namespace FROM pages p JOIN threads t ON t.id = p.thread WHERE p.id = ?"
    found: int | None = db.execute(query, (page_id,)).get
    return found


def insert_page(
    db: Connection, thread_id: int, page_id: str, digest: bytes | None, pieces: Sequence[Piece]
) -> None:
    """Inserts a page even if its digest is missing or taken, since events refer to it by id."""
    db.execute(
        """
        INSERT INTO pages (thread, digest, id, pieces) VALUES (?1, iif(
            ?2 IS NULL OR EXISTS (SELECT 1 FROM pages WHERE thread = ?1 AND digest = ?2), randomblob(32), ?2
        ), ?3, ?4)
        """,
        (thread_id, digest, page_id, json.dumps(pieces)),
    )


@dataclass(frozen=True, slots=True)
class TurnPlace:
    thread: int
    position: int
    erased: bool


def turn_by_id(db: Connection, namespace: str, record_id: str, key: str) -> TurnPlace | None:
    """Finds an imported turn. The key guards against an id collision; erased threads have no keys."""
    query = f"""
        {_SELECT} AND (n.name = ? OR n.name GLOB {namespaces.ERASED_PATTERN})
        AND r.id = ? AND (r.key = ? OR r.key IS NULL AND r.state = 'erased')
    """
    row = db.execute(query, (namespace, record_id, key)).get
    return TurnPlace(*row) if row else None


def turn_by_key(db: Connection, namespace: str, thread: str, key: str) -> TurnPlace | None:
    row = db.execute(
        f"{_SELECT} AND n.name = ? AND t.name = ? AND r.key = ? LIMIT 1", (namespace, thread, key)
    ).get
    return TurnPlace(*row) if row else None


@dataclass(frozen=True, slots=True)
class CapturedEvent:
    position: int
    at_micros: int
    role: str
    state: str
    key: str
    text: str | None
    """``None`` if it was erased."""


def captured_events(db: Connection, thread: int, most: int = -1) -> list[CapturedEvent]:
    """The thread's events that were not imported, oldest first."""
    query = """
        SELECT position, at, role, state, ifnull(key, ''), CAST(text AS BLOB)
        FROM records LEFT JOIN bodies ON record = seq
        WHERE thread = ? AND position IS NOT NULL AND ifnull(key, '') NOT GLOB ? ORDER BY position LIMIT ?
    """
    return [
        CapturedEvent(position, at, role, state, key, None if text is None else from_bytes(text))
        for position, at, role, state, key, text in db.execute(query, (thread, f"{KEY_PREFIX}*", most))
    ]


def first_capture(db: Connection, thread: int) -> CapturedEvent | None:
    return next(iter(captured_events(db, thread, 1)), None)


def remember_erased_session(db: Connection, thread: int) -> None:
    """Captured turns have other ids than a log's, so an import knows them by their session and time."""
    names = threads.name_of(db, thread)
    if names[1].startswith(("claude-code:", "codex:")) and first_capture(db, thread):
        db.execute("REPLACE INTO erased_sessions VALUES (?, ?)", (digest(names), time.time_ns() // 1000))


def is_in_erased_session(db: Connection, namespace: str, thread: str, at_micros: int) -> bool:
    query = "SELECT 1 FROM erased_sessions WHERE digest = ? AND at >= ?"
    return bool(db.execute(query, (digest((namespace, thread)), at_micros)).get)


def make_room(db: Connection, thread: threads.Thread, position: int, count: int) -> None:
    """Moves the events from a position on, so that ``count`` others can be inserted there."""
    moved = db.execute(
        "UPDATE records SET revision = ? WHERE thread = ? AND position >= ? RETURNING position",
        (records.next_revision(db), thread.id, position),
    ).fetchall()
    thread_edits.move(db, thread, {old: old + count for (old,) in cast(list[tuple[int]], moved)})
    thread_edits.note_edit(db, thread)
    thread_edits.drop_desk(db, thread)


def turn_states(db: Connection, thread: int, keys: Sequence[str]) -> dict[str, tuple[int, str]]:
    """The position and state of the thread's events with these keys, unless they are erased."""
    query = """
        SELECT key, position, state FROM records INDEXED BY records_by_key
        WHERE thread = ? AND key IN (SELECT value FROM json_each(?)) AND state != 'erased'
    """
    return {key: (position, state) for key, position, state in db.execute(query, (thread, json.dumps(keys)))}


def add_shared_thread(db: Connection, namespace: str, name: str) -> threads.Thread:
    """Creates a shared thread. It was never private, so the library's revision need not change."""
    query = "INSERT INTO threads (namespace, name, shared) VALUES (?, ?, 1)"
    db.execute(query, (namespaces.ensure(db, namespace), name))
    return threads.find(db, namespace, name)


def set_branch_of(db: Connection, branch: int, thread: int) -> None:
    """Marks an automatic branch, so that it is shared and erased with the thread that it came from."""
    db.execute("UPDATE threads SET branch_of = nullif(?, 0) WHERE id = ?", (thread, branch))
