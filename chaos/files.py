"""A library's file as the judges read it: by their own SQL, with none of the library's code."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import apsw

Place: TypeAlias = tuple[str, int, int]
"""A passage, by its record's public id and its span."""


@dataclass(frozen=True)
class StoredEvent:
    namespace: str
    thread: str
    position: int
    event_id: str | None
    message: object


@dataclass(frozen=True)
class Mark:
    """How far indexing had come at some moment, and the records that it had in hand."""

    last_vector: int
    leased: str


@contextmanager
def opened(path: Path) -> Iterator[apsw.Connection]:
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as db:
        db.set_busy_timeout(30_000)
        yield db


def events(path: Path) -> list[StoredEvent]:
    query = """
        SELECT n.name, t.name, r.position, r.key,
               ifnull(b.message, json_object('role', r.role, 'content', b.text))
        FROM records r JOIN threads t ON t.id = r.thread JOIN namespaces n ON n.id = r.namespace
        JOIN bodies b ON b.record = r.seq WHERE r.state = 'current' ORDER BY r.thread, r.position
    """
    return [StoredEvent(n, t, at, key, json.loads(sent)) for n, t, at, key, sent in _rows(path, query)]


def keywords(path: Path) -> dict[Place | None, set[tuple[str | None, str]]]:
    """Each passage's terms, with the namespace that they are filed under. Strays are under ``None``."""
    query = """
        CREATE VIRTUAL TABLE temp.filed USING fts5vocab (main, keywords, instance);
        SELECT r.id, p.start, p.end, n.name, terms FROM (
            SELECT doc, CAST(term AS INTEGER) AS namespace, substr(term, instr(term, '_') + 1) AS terms
            FROM filed
            UNION ALL
            SELECT passage, namespace, terms FROM staged_keywords
        ) found
        LEFT JOIN passages p ON p.id = doc LEFT JOIN records r ON r.seq = p.record
        LEFT JOIN namespaces n ON n.id = found.namespace
    """
    found: dict[Place | None, set[tuple[str | None, str]]] = defaultdict(set)
    for record, start, end, namespace, terms in _rows(path, query):
        for term in terms.split():
            found[(record, start, end) if record else None].add((namespace, term))
    return found


def vectors(path: Path) -> dict[Place, tuple[str, bytes]]:
    query = """
        SELECT r.id, p.start, p.end, n.name, v.data
        FROM vectors v JOIN passages p ON p.id = v.passage JOIN records r ON r.seq = p.record
        JOIN namespaces n ON n.id = v.namespace
    """
    return {(record, start, end): (name, data) for record, start, end, name, data in _rows(path, query)}


def queued(path: Path) -> int:
    """Records that wait for a vector, outside quarantine."""
    return int(_rows(path, "SELECT count(*) FROM outbox WHERE NOT quarantined")[0][0])


def mark(path: Path) -> Mark:
    query = """
        SELECT (SELECT ifnull(max(seq), 0) FROM vectors), json_group_array(record)
        FROM outbox WHERE lease IS NOT NULL
    """
    return Mark(*_rows(path, query)[0])


def moved(path: Path, since: Mark) -> bool:
    """Whether a record has gone all the way since. A result that was already on its way does not count."""
    query = """
        SELECT 1 FROM vectors v CROSS JOIN passages p ON p.id = v.passage
        WHERE v.seq > ? AND p.record NOT IN (SELECT value FROM json_each(?)) LIMIT 1
    """
    return bool(_rows(path, query, since.last_vector, since.leased))


def damage(path: Path) -> list[str]:
    try:
        found = [line for (line,) in _rows(path, "PRAGMA integrity_check") if line != "ok"]
        return found + [
            f"a row of {row[0]} has no {row[2]}" for row in _rows(path, "PRAGMA foreign_key_check")
        ]
    except apsw.CorruptError as error:
        return [str(error)]


def _rows(path: Path, query: str, *values: int | str) -> list[Any]:
    with opened(path) as db:
        return db.execute(query, values).fetchall()
