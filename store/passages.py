"""Reads passages: the facts that the in-memory index needs, and the text of ranked results."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from library_of_context.core.records import Passage
from library_of_context.store import keywords
from library_of_context.store.connection import Connection
from library_of_context.store.parts import FILE_OF, PART_NUMBER
from library_of_context.store.spans import read_spans
from library_of_context.store.staleness import WARNING

_NOTE = """
    CASE r.kind WHEN 'note' THEN (
        SELECT format('note (%s; source: %s)', details ->> 'basis', details ->> 'source')
        FROM bodies WHERE record = r.seq
    ) END
"""
_SOURCE = f"coalesce({_NOTE}, r.author, r.heading, r.role, r.kind) || ifnull(' [' || {WARNING} || ']', '')"
_PLACE = f"""
    ifnull(r.thread, 0),
    iif(r.kind = 'part', {FILE_OF}, 0),
    iif(r.kind = 'part', {PART_NUMBER}, r.position),
    (SELECT octet_length(text) FROM bodies WHERE record = r.seq),
    r.role IS 'tool' OR r.role IS 'assistant' AND EXISTS (
        SELECT 1 FROM records WHERE thread = r.thread AND position = r.position + 1 AND role = 'tool'
    )
"""
"""A record's thread, file, position and size, and whether it is a tool call or a result."""


def news(db: Connection, namespace: int) -> tuple[int, int, int, int]:
    """The library's revision and vector generation, and the namespace's last passage and last vector."""
    found: tuple[int, int, int, int] = db.execute(
        """
        SELECT revision, vector_generation,
               (SELECT ifnull(max(id), 0) FROM passages WHERE namespace = :namespace),
               (SELECT ifnull(max(seq), 0) FROM vectors WHERE namespace = :namespace)
        FROM library
        """,
        {"namespace": namespace},
    ).get
    return found


def facts_after(db: Connection, namespace: int, passage: int) -> Iterator[tuple[Any, ...]]:
    """For each later passage, the columns of ``Catalog``, in its order."""
    return db.execute(
        """
        SELECT p.id, p.record, p.end - p.start, ifnull(r.thread, 0), ifnull(r.position, 0), r.at,
               r.state = 'current', r.role IS 'user', p.traits, r.author, r.kind
        FROM passages p JOIN records r ON r.seq = p.record
        WHERE p.namespace = ? AND p.id > ? ORDER BY p.id
        """,
        (namespace, passage),
    )


def terms_after(db: Connection, namespace: int, passage: int) -> list[set[str]]:
    """The terms under which each later passage was indexed."""
    rows: list[Any] = db.execute(
        """
        SELECT p.record, p.start, p.end, r.heading FROM passages p JOIN records r ON r.seq = p.record
        WHERE p.namespace = ? AND p.id > ? ORDER BY p.id
        """,
        (namespace, passage),
    ).fetchall()
    texts = read_spans(db, [(record, start, end) for record, start, end, _ in rows])
    return [keywords.of(text, row[3]) for text, row in zip(texts, rows, strict=True)]


def vectors_after(db: Connection, namespace: int, seq: int) -> Iterator[tuple[Any, ...]]:
    """The passage and data of each vector that was committed later."""
    return db.execute(
        "SELECT passage, data FROM vectors WHERE namespace = ? AND seq > ? ORDER BY seq", (namespace, seq)
    )


def vectors_of(db: Connection, ids: Sequence[int]) -> dict[int, bytes]:
    return dict(
        db.execute(
            "SELECT passage, data FROM json_each(?) CROSS JOIN vectors ON passage = json_each.value",
            (json.dumps(ids),),
        )
    )


def states_since(db: Connection, namespace: int, revision: int) -> dict[int, tuple[str, int, int | None]]:
    """The state, time and position of each record that has changed.

    A part takes the time of its file's next edit, and an import or an edit can move an event.
    """
    query = (
        "SELECT seq, state, at, position FROM records WHERE namespace = ? AND revision > ? AND revision > 0"
    )
    return {seq: (state, at, place) for seq, state, at, place in db.execute(query, (namespace, revision))}


def shared_threads(db: Connection, namespace: int, after: int, through: int) -> list[int]:
    rows = db.execute(
        "SELECT id FROM threads WHERE id > ? AND id <= ? AND namespace = ? AND shared",
        (after, through, namespace),
    )
    return [thread for (thread,) in rows]


def matching(db: Connection, namespace: int, labels: Sequence[str], size: int) -> list[int]:
    """The records of a namespace that have all these labels. ``size`` is about how many records it has.

    Other namespaces may use a label too, so it starts from the label only if that reads fewer rows.
    """
    with_label = "SELECT record FROM labels WHERE label = ?"
    uses = {
        label: db.execute(f"SELECT count(*) FROM ({with_label} LIMIT ?)", (label, size)).get
        for label in labels
    }
    rarest, *others = sorted(uses, key=uses.__getitem__)
    has = f" AND EXISTS ({with_label} AND record = seq)"
    if uses[rarest] < size:
        query = "SELECT seq FROM labels CROSS JOIN records ON seq = record WHERE +namespace = ? AND label = ?"
    else:
        query = f"SELECT seq FROM records INDEXED BY records_by_time WHERE namespace = ?{has}"
    return [record for (record,) in db.execute(query + has * len(others), (namespace, rarest, *others))]


def by_id(db: Connection, ids: Sequence[int]) -> dict[int, Passage]:
    rows: list[Any] = db.execute(
        f"""
        SELECT p.id, r.seq, p.start, p.end, r.id, r.at, {_SOURCE}, {_PLACE}
        FROM json_each(?) CROSS JOIN passages p ON p.id = json_each.value JOIN records r ON r.seq = p.record
        """,
        (json.dumps(ids),),
    ).fetchall()
    return dict(zip((row[0] for row in rows), _with_text(db, [row[1:] for row in rows]), strict=True))


def at_spans(db: Connection, spans: Sequence[tuple[str, int, int]]) -> list[Passage]:
    """A passage for each (record id, start, end), in order. Its text is empty if the record was erased."""
    rows = db.execute(
        f"""
        SELECT r.seq, span.value ->> 1, span.value ->> 2, r.id, r.at, {_SOURCE}, {_PLACE}
        FROM json_each(?) span CROSS JOIN records r ON r.id = span.value ->> 0 ORDER BY span.key
        """,
        (json.dumps(spans),),
    ).fetchall()
    return _with_text(db, rows)


def descriptions(db: Connection, ids: Sequence[str]) -> dict[str, tuple[Any, ...]]:
    """Each record's kind, author, heading, warning and labels."""
    rows = db.execute(
        f"""
        SELECT r.id, r.kind, r.author, r.heading, {WARNING},
               (SELECT group_concat(label, char(10)) FROM labels WHERE record = r.seq)
        FROM json_each(?) CROSS JOIN records r ON r.id = json_each.value
        """,
        (json.dumps(ids),),
    )
    return {id_: (*known, tuple(labels.split("\n")) if labels else ()) for id_, *known, labels in rows}


def _with_text(db: Connection, rows: Sequence[Any]) -> list[Passage]:
    texts = read_spans(db, [row[:3] for row in rows])
    return [
        Passage(id_, start, end, text, at, source, seq, thread, file or 0, n or 0, end >= (size or 0), tool)
        for (seq, start, end, id_, at, source, thread, file, n, size, tool), text in zip(
            rows, texts, strict=True
        )
    ]
