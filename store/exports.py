"""Reads a library as export lines, one row at a time. Parents come before forks, and files before parts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from library_of_context.core.export_lines import Content, MembershipLine, PageLine, RecordLine, ThreadLine
from library_of_context.core.times import from_micros
from library_of_context.core.values import from_bytes
from library_of_context.store import namespaces
from library_of_context.store.connection import Connection
from library_of_context.store.folders import PART_OF
from library_of_context.store.imports import STAND_IN
from library_of_context.store.records import STORED_AT
from library_of_context.store.sharing import COPY_OF

_OWN = "(:namespace IS NULL OR r.namespace = :namespace)"
_PASSES_FILTERS = f"""
    (:since IS NULL OR {STORED_AT} >= :since) AND (:until IS NULL OR {STORED_AT} < :until)
    AND NOT EXISTS (
        SELECT 1 FROM json_each(:labels)
        WHERE NOT EXISTS (SELECT 1 FROM labels WHERE label = value AND record = r.seq)
    )
"""
_MATCHES = f"""
    {_OWN} AND {_PASSES_FILTERS} AND (:threads = '[]' OR r.thread IN (SELECT value FROM json_each(:threads)))
"""
_RECORDS = """
    SELECT r.namespace, r.id, r.kind, r.state, r.at, t.name, r.position, r.role, r.format, r.author,
           ifnull(u.heading, r.heading), r.key, r.digest, ifnull(u.details, b.details),
           CAST(ifnull(u.text, b.text) AS BLOB), CAST(ifnull(u.message, b.message) AS BLOB),
           (SELECT json_group_array(label) FROM labels WHERE record = r.seq),
           (SELECT json_group_array(json_array(relation, far.id))
            FROM links JOIN records far ON far.seq = target WHERE source = r.seq),
           b.record IS NULL OR EXISTS (SELECT 1 FROM passages WHERE record = r.seq), r.stored_at
    FROM records r LEFT JOIN bodies b ON b.record = r.seq LEFT JOIN threads t ON t.id = r.thread
    LEFT JOIN unmasked u ON u.record = r.seq
"""
# A file is exported with its folder and all its latest parts, or the next ingest would take it for whole.
# A note and its mark go together, and an inherited protection brings the one that it is a copy of.
_CHOSEN = f"""
    WITH RECURSIVE chosen (seq) AS (
        SELECT seq FROM records r WHERE position IS NULL AND {_MATCHES}
        UNION
        SELECT original.seq FROM chosen CROSS JOIN links ON source = chosen.seq AND relation = '{COPY_OF}'
        CROSS JOIN records original ON original.seq = target
        WHERE original.kind = 'protection' AND original.thread IN (SELECT value FROM json_each(:reached))
        UNION
        SELECT target FROM chosen CROSS JOIN links ON source = seq AND relation = '{PART_OF}'
        UNION
        SELECT part.seq FROM chosen CROSS JOIN records file USING (seq)
        CROSS JOIN links ON target = file.seq AND relation = '{PART_OF}'
        CROSS JOIN records part ON part.seq = source
        WHERE file.kind = 'file' AND (part.state = 'current' OR part.at = file.at)
        UNION
        SELECT mark.seq FROM chosen CROSS JOIN records note USING (seq)
        CROSS JOIN records mark INDEXED BY records_by_name
            ON mark.namespace = note.namespace AND mark.key = note.id AND mark.thread IS NULL
        WHERE note.kind = 'note' AND mark.kind = 'mark'
        UNION
        SELECT note.seq FROM chosen CROSS JOIN records mark USING (seq)
        CROSS JOIN records note ON note.id = mark.key AND note.namespace = mark.namespace
        WHERE mark.kind = 'mark'
    )
"""


@dataclass(frozen=True, slots=True)
class Extent:
    """What to export. A record has to meet every condition."""

    namespace: int | None
    """``None`` exports every namespace."""
    threads: Sequence[int] = ()
    labels: Sequence[str] = ()
    since_micros: int | None = None
    until_micros: int | None = None

    @property
    def filters(self) -> bool:
        return bool(self.labels) or (self.since_micros, self.until_micros) != (None, None)

    @property
    def bindings(self) -> dict[str, str | int | None]:
        return {
            "namespace": self.namespace,
            "threads": json.dumps(self.threads),
            "labels": json.dumps(self.labels),
            "since": self.since_micros,
            "until": self.until_micros,
        }


def lines(db: Connection, extent: Extent) -> Iterator[Content]:
    """Lines name their namespace only if all are exported. Private threads are read too."""
    names = namespaces.names(db)
    spaces = names if extent.namespace is None else {}
    whole = not (extent.threads or extent.filters)
    if whole:
        query = "SELECT member, team FROM memberships WHERE ?1 IS NULL OR member = ?1"
        rows = db.execute(query, (extent.namespace,))
        for member, team in sorted(rows, key=lambda row: (names[row[0]], names[row[1]])):
            yield MembershipLine(namespace=spaces.get(member), team=names[team])
    reach = _reach(db, extent)
    carried: set[str] = set()
    for thread, last in sorted(reach.items()):
        yield _thread(db, thread, spaces)
        for event in _events(db, extent, thread, last, spaces):
            carried.update((event.details or {}).get("pages", {}).values())
            yield event
    bindings = {**extent.bindings, "reached": json.dumps(list(reach))}
    query = f"{_RECORDS} WHERE r.position IS NULL AND {_OWN}"
    if not whole:
        query = f"{_CHOSEN} {query} AND r.seq IN chosen"
    yield from (_record(row, spaces) for row in db.execute(f"{query} ORDER BY r.seq", bindings))
    for thread in sorted(reach):
        yield from (page for page in _pages(db, thread, spaces) if whole or page.id in carried)


def _events(
    db: Connection, extent: Extent, thread: int, last: int, spaces: dict[int, str]
) -> Iterator[RecordLine]:
    """A thread's events.

    One that the filters exclude becomes an empty stand-in, so positions have no gaps.
    """
    bindings = {**extent.bindings, "thread": thread, "last": last}
    within = "r.thread = :thread AND r.position <= :last"
    query = f"SELECT r.id FROM records r WHERE {within} AND r.state != 'erased' AND NOT ({_PASSES_FILTERS})"
    left_out = {record_id for (record_id,) in db.execute(query, bindings)}
    for row in db.execute(f"{_RECORDS} WHERE {within} ORDER BY r.position", bindings):
        line = _record(row, spaces)
        if line.id in left_out:
            place = {
                name: getattr(line, name) for name in ("namespace", "id", "at", "thread", "position", "role")
            }
            line = RecordLine(kind="event", state="erased", stand_in=True, **place)
        yield line


def _reach(db: Connection, extent: Extent) -> dict[int, int]:
    """The last position to export of each thread, the ancestors of forks included."""
    if extent.filters:
        query = (
            f"SELECT thread, ifnull(max(position), 0) FROM records r WHERE thread AND {_MATCHES} GROUP BY 1"
        )
    else:
        query = f"""
            SELECT id, length FROM threads r
            WHERE {_OWN} AND (:threads = '[]' OR id IN (SELECT value FROM json_each(:threads)))
        """
    reach: dict[int, int] = dict(db.execute(query, extent.bindings))
    forks = db.execute("SELECT id, parent, fork_position FROM threads WHERE parent ORDER BY id DESC")
    for fork, parent, position in forks:
        if fork in reach:
            reach[parent] = max(reach.get(parent, 0), position)
    return reach


def _thread(db: Connection, thread: int, spaces: dict[int, str]) -> ThreadLine:
    namespace, name, shared, parent, position, first = db.execute(
        """
        SELECT t.namespace, t.name, t.shared, parent.name, t.fork_position, coalesce(
            (SELECT id FROM records WHERE thread = t.id AND position = t.fork_position + 1),
            (SELECT min(id) FROM records WHERE thread = t.id AND kind = 'protection' AND state = 'current')
        )
        FROM threads t LEFT JOIN threads parent ON parent.id = t.parent WHERE t.id = ?
        """,
        (thread,),
    ).get
    return ThreadLine(
        namespace=spaces.get(namespace),
        name=name,
        first=first,
        shared=bool(shared),
        parent=parent,
        fork_position=position,
    )


def _record(row: Sequence[Any], spaces: dict[int, str]) -> RecordLine:
    namespace, id_, kind, state, at, thread, position, role, format_name, author, heading = row[:11]
    key, digest, details, text, message, labels, links, searchable, stored_at = row[11:]
    return RecordLine(
        namespace=spaces.get(namespace),
        id=id_,
        kind=kind,
        state=state,
        at=from_micros(at),
        stored_at=None if stored_at is None else from_micros(stored_at),
        thread=thread,
        position=position,
        role=role,
        format=format_name,
        author=author,
        heading=heading,
        key=key,
        digest=digest or None,
        labels=tuple(sorted(json.loads(labels))),
        links=tuple(sorted(map(tuple, json.loads(links)))),
        searchable=bool(searchable),
        stand_in=digest == STAND_IN,
        details=details and json.loads(details),
        text=from_bytes(text or b""),
        message=message and json.loads(from_bytes(message)),
    )


def _pages(db: Connection, thread: int, spaces: dict[int, str]) -> Iterator[PageLine]:
    query = """
        SELECT t.namespace, t.name, p.id, p.digest, p.pieces
        FROM pages p JOIN threads t ON t.id = p.thread WHERE p.thread = ? ORDER BY p.id
    """
    for namespace, name, page, digest, pieces in db.execute(query, (thread,)):
        yield PageLine(
            namespace=spaces.get(namespace),
            id=page,
            thread=name,
            digest=digest,
            pieces=tuple(json.loads(pieces)),
        )
