"""Writes the promoted copy of a record. It has the text and its origin, and no reference to private data.

So it names no thread and no private id, and a note's copy has no citations or checks.
"""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from library_of_context.core.errors import Conflict, InvalidInput
from library_of_context.core.ids import derived_id, new_id
from library_of_context.core.limits import VECTORS_PER_RESULT
from library_of_context.core.notes import Note, standing_of
from library_of_context.core.records import CONTAINERS, Event, Record
from library_of_context.core.scopes import TEAM_PREFIX
from library_of_context.core.validation import shown
from library_of_context.store import links, namespaces, notes, records, sharing
from library_of_context.store.connection import Connection

MARK_REASON = "The note that this was copied from has been marked."
"""Replaces the mark's real reason, which the owner has not approved for the team."""


def copy_of(record: Record, namespace: str, *, from_thread: bool, by: str | None) -> Record:
    """The copy of a record. All but notes become plain text, so a copied call or handoff has no effect."""
    _check_promotable(record)
    provenance: dict[str, Any] = {
        "by": by,
        "at": datetime.now(UTC).isoformat(),
        "namespace": namespace,
        "scope": "thread" if from_thread else "project",
        "kind": record.kind,
    }
    details: dict[str, Any] = {"promoted": provenance}
    if isinstance(record, Event):
        provenance["role"] = record.role
    elif isinstance(record, Note):
        details |= {name: record.details[name] for name in ("shelf", "category", "source", "basis")}
        details |= {"cites": [], "checks": []}
    return Record(
        id=new_id(),
        text=record.text,
        at=record.at,
        kind="note" if isinstance(record, Note) else "text",
        # A part's labels place it in a folder, and a protection's in a thread.
        labels=record.labels if record.kind in ("text", "note") else (),
        author=record.author,
        heading=record.heading,
        details=details,
    )


def draft(copy: Record, *, searchable: bool = True) -> records.Draft:
    was_turn = copy.details.get("promoted", {}).get("kind") == "event"
    return records.draft(copy, searchable=searchable, most_vectors=VECTORS_PER_RESULT if was_turn else None)


def insert(db: Connection, namespace: str, new: records.Draft, source_id: str) -> None:
    seq = records.insert(db, namespaces.ensure(db, namespace), new, priority=records.BULK_PRIORITY)
    records.copy_stored_at(db, seq, source_id)
    for ancestor in sharing.ancestry(db, source_id):
        records.link(db, seq, sharing.COPY_OF, ancestor)


def mark_copies(db: Connection, note_id: str) -> None:
    """Copies a note's mark to its copies. A copy that is only proposed is withdrawn."""
    made = sharing.made_of(db, note_id)
    found = notes.by_id(db, [note_id, *made.values()]) if made else {}
    current = {home: id_ for home, id_ in made.items() if id_ in found and found[id_].state == "current"}
    if not current:
        return
    records.set_state(db, list(current.values()), "retired")
    mark = found[note_id].mark
    for home, copy_id in current.items():
        if mark and home.startswith(TEAM_PREFIX):
            # Every library that holds the copy gives its mark one id, so that an import adds no second.
            mark_id = derived_id(note_id.encode()[:64], copy_id)
            record = Record(id=mark_id, kind="mark", text=MARK_REASON, at=mark.at, author=mark.author)
            record = replace(record, details={"mark": mark.name, "successor": None})
            new = records.draft(record, searchable=False, key=copy_id)
            records.insert(db, namespaces.ensure(db, home), new)
    if mark and mark.successor:
        name_successor(db, mark.successor)


def name_successor(db: Connection, note_id: str) -> None:
    """In each team that has copies of both, makes this note's copy the successor of the older note's copy."""
    successors = sharing.made_of(db, note_id)
    for earlier in sharing.replaced_by(db, note_id):
        for home, copy_id in sharing.made_of(db, earlier).items():
            if home.startswith(TEAM_PREFIX) and home in successors:
                sharing.set_successor(db, copy_id, successors[home])
                links.add(db, successors[home], notes.SUPERSEDES, copy_id)


def _check_promotable(record: Record) -> None:
    name = shown(record.id)
    if record.state != "current":
        standing = standing_of(record) if isinstance(record, Note) else record.state
        raise Conflict(f"{name} is {standing}. Promote the record that holds now.")
    if record.kind in CONTAINERS:
        raise InvalidInput(f"{name} is a {record.kind}. Promote a file's parts, which traverse lists.")
    if record.kind == "mark":
        raise InvalidInput(f"{name} is a mark, which follows its note's copies by itself. Promote a note.")
    if isinstance(record, Event) and "pages" in record.details:
        raise InvalidInput(f"{name} is a paging tool's answer. Promote the records that it quotes.")
    if not record.text.strip():
        raise InvalidInput(f"{name} has no text. Promote a record that has some.")
