"""Records. A record, its passages, their keywords and its outbox row commit together or not at all."""

import json
import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from library_of_context.core import fair_share
from library_of_context.core.records import Event, Record, State
from library_of_context.core.times import from_micros, to_micros
from library_of_context.core.values import Message, compact_json, from_bytes, to_bytes
from library_of_context.store import keywords
from library_of_context.store.connection import Connection
from library_of_context.store.staleness import WARNING
from library_of_context.text.passages import cut_passages, traits

TURN_PRIORITY, BULK_PRIORITY = 0, 1
SHORT_RECORD_PASSAGES = 32
"""Analysing more passages than this is bulk work."""

STORED_AT = "ifnull(r.stored_at, r.at)"
"""SQL: the time of the record ``r`` for retention and export. An old file may have been stored just now."""

# Text is passed as bytes, since SQLite's text interface refuses lone surrogates.
SELECT = f"""
    SELECT r.id, r.kind, r.state, r.at, r.author, r.heading, r.position, r.role, r.format,
           CAST(b.text AS BLOB), CAST(b.message AS BLOB), b.details,
           (SELECT group_concat(label, char(10)) FROM labels WHERE record = r.seq),
           CASE WHEN r.kind = 'note' AND r.state = 'retired' THEN (
               SELECT json_array(mark.at, mark.author, hex(said.text), json(said.details))
               FROM records mark INDEXED BY records_by_name JOIN bodies said ON said.record = mark.seq
               WHERE mark.namespace = r.namespace AND mark.key = r.id
               AND mark.thread IS NULL AND mark.kind = 'mark'
           ) END,
           {WARNING}
    FROM records r LEFT JOIN bodies b ON b.record = r.seq
"""


@dataclass(frozen=True, slots=True)
class DraftPassage:
    start: int
    end: int
    terms: str
    """Separated by spaces. A set would take twenty times the memory of the text."""
    traits: int
    wants_vector: bool
    keywords_due: bool = False


@dataclass(frozen=True, slots=True)
class Draft:
    """A record already split and analysed, so that the write lock is held only for the inserts."""

    record: Record
    data: bytes
    passages: Sequence[DraftPassage]
    key: str | None
    digest: bytes | None


def draft(
    record: Record,
    *,
    searchable: bool = True,
    most_vectors: int | None = None,
    key: str | None = None,
    digest: bytes | None = None,
    deadline: float = math.inf,
) -> Draft:
    """Splits a record into passages and finds their keywords.

    With ``most_vectors``, the passages in the middle of a long record get no vector. Passages not reached by
    ``deadline``, on the monotonic clock, get their keywords later from ``captures.add_due_keywords``.
    """
    data = to_bytes(record.text)
    spans = cut_passages(data) if searchable else []
    kept = len(spans) if most_vectors is None else most_vectors
    middle = range(kept - kept // 4, len(spans) - kept // 4)
    passages = []
    for n, (start, end) in enumerate(spans):
        if time.monotonic() > deadline:
            passages.append(DraftPassage(start, end, "", 0, n not in middle, keywords_due=True))
            continue
        if n >= SHORT_RECORD_PASSAGES and deadline == math.inf:
            fair_share.give_way()
        text = from_bytes(data[start:end])
        terms = keywords.of(text, record.heading)
        passages.append(DraftPassage(start, end, " ".join(terms), traits(text, terms), n not in middle))
    return Draft(record, data, passages, key, digest)


def insert(
    db: Connection, namespace: int, new: Draft, *, thread: int | None = None, priority: int = TURN_PRIORITY
) -> int:
    """Returns the record's ``seq``."""
    record = new.record
    position = role = format_name = message = None
    if isinstance(record, Event):
        position, role, format_name = record.position, record.role, record.format
        if record.message != _implied_message(role, record.author, record.text):
            message = to_bytes(compact_json(record.message))
    db.execute(
        """
        INSERT INTO records (id, namespace, kind, state, at, author, heading,
                             thread, position, role, format, key, digest)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        """,
        (
            *(record.id, namespace, record.kind, record.state, to_micros(record.at)),
            *(record.author, record.heading, thread, position, role, format_name, new.key, new.digest),
        ),
    )
    seq = db.last_insert_rowid()
    db.execute(
        "INSERT INTO bodies VALUES (?, ?, CAST(? AS TEXT), CAST(? AS TEXT))",
        (seq, json.dumps(record.details) if record.details else None, new.data, message),
    )
    if record.labels:
        db.executemany("INSERT INTO labels VALUES (?, ?)", [(label, seq) for label in record.labels])
    if new.passages:
        _insert_passages(db, namespace, seq, new.passages)
        db.execute(
            "INSERT INTO outbox (record, namespace, priority, queued_at) VALUES (?, ?, ?, ?)",
            (seq, namespace, priority, time.time_ns() // 1000),
        )
        db.queued.append(seq)
    return seq


def _insert_passages(db: Connection, namespace: int, record: int, new: Sequence[DraftPassage]) -> None:
    db.executemany(
        "INSERT INTO passages (record, namespace, start, end, traits, wants_vector)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        ((record, namespace, each.start, each.end, each.traits, each.wants_vector) for each in new),
    )
    numbered = dict(enumerate(new, db.last_insert_rowid() - len(new) + 1))
    keywords.add(db, namespace, {id_: passage.terms for id_, passage in numbered.items()})
    if due := [(id_,) for id_, passage in numbered.items() if passage.keywords_due]:
        db.executemany("INSERT INTO keywords_due VALUES (?)", due)


def by_id(db: Connection, ids: Iterable[str]) -> dict[str, Record]:
    """The records that exist, tombstones included, whatever their scope."""
    rows = db.execute(f"{SELECT} WHERE r.id IN (SELECT value FROM json_each(?))", (json.dumps(list(ids)),))
    return {record.id: record for record in map(from_row, rows)}


def any_exists(db: Connection, ids: Sequence[str]) -> bool:
    return any(db.execute("SELECT 1 FROM records WHERE id = ?", (record_id,)).get for record_id in ids)


def link(db: Connection, source: int, relation: str, target_id: str) -> None:
    db.execute(
        "INSERT OR IGNORE INTO links SELECT ?, ?, seq FROM records WHERE id = ?",
        (source, relation, target_id),
    )


def set_state(db: Connection, ids: Collection[str], state: State) -> None:
    """Changes the records' state and raises the library's revision, so that every process notices."""
    db.execute(
        "UPDATE records SET state = ?, revision = ? WHERE id IN (SELECT value FROM json_each(?))",
        (state, next_revision(db), json.dumps(list(ids))),
    )


def redate(db: Connection, seqs: Collection[int], at_micros: int) -> None:
    """Gives records another time of their own, and keeps the time when they were stored."""
    db.execute(
        f"UPDATE records AS r SET at = ?, stored_at = {STORED_AT}"
        " WHERE seq IN (SELECT value FROM json_each(?))",
        (at_micros, json.dumps(list(seqs))),
    )


def set_stored_at(db: Connection, seq: int, micros: int) -> None:
    db.execute("UPDATE records SET stored_at = ? WHERE seq = ?", (micros, seq))


def copy_stored_at(db: Connection, seq: int, source_id: str) -> None:
    query = "UPDATE records SET stored_at = (SELECT stored_at FROM records WHERE id = ?) WHERE seq = ?"
    db.execute(query, (source_id, seq))


def revision(db: Connection) -> int:
    current: int = db.execute("SELECT revision FROM library").get
    return current


def next_revision(db: Connection) -> int:
    current: int = db.execute("UPDATE library SET revision = revision + 1 RETURNING revision").get
    return current


def from_row(row: Sequence[Any]) -> Record:
    """The record in a row of ``SELECT``."""
    id_, kind, state, at, author, heading, position, role, format_name = row[:9]
    data, message, details, labels, mark, warning = row[9:]
    text = from_bytes(data or b"")
    common = {
        "id": id_,
        "text": text,
        "at": from_micros(at),
        "kind": kind,
        "state": state,
        "labels": tuple(labels.split("\n")) if labels else (),
        "author": author,
        "heading": heading,
        "details": json.loads(details) if details else {},
        "warning": warning,
    }
    if kind == "note" and state != "erased":
        return _note(common, mark)
    if position is None:
        return Record(**common)
    original = json.loads(from_bytes(message)) if message else _implied_message(role, author, text)
    return Event(**common, position=position, role=role, message=original, format=format_name)


def _note(common: dict[str, Any], stored_mark: str | None) -> Record:
    from library_of_context.core.notes import Mark, note_from  # Late, since a hook has no time to load them.

    if not stored_mark:
        return note_from(**common, mark=None)
    at, author, why_hex, details = json.loads(stored_mark)
    why, successor = from_bytes(bytes.fromhex(why_hex)), details.get("successor")
    mark = Mark(name=details["mark"], at=from_micros(at), why=why, author=author, successor=successor)
    return note_from(**common, mark=mark)


def _implied_message(role: str, author: str | None, text: str) -> Message:
    return {"role": role, "content": text} | ({"name": author} if author else {})
