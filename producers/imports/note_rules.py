"""Validates and applies imported notes and marks, by the same rules as those written here."""

from dataclasses import asdict, replace

from library_of_context.core.errors import Conflict, InvalidInput, NotFound
from library_of_context.core.export_lines import RecordLine
from library_of_context.core.note_types import BASES, CATEGORIES, MARKS, SHELVES
from library_of_context.core.notes import OWN_LABELS, Note, check_cites, check_short, standing_of
from library_of_context.core.validation import check_choice, check_name, shown
from library_of_context.producers.notes import note_checks, writer
from library_of_context.store import imports, notes, scope
from library_of_context.store.connection import Connection


def checked(line: RecordLine) -> RecordLine:
    """The validated line. A note also gets the labels that follow from its details."""
    if line.thread:
        raise InvalidInput(f"A {line.kind} belongs to no thread. Remove the field.")
    check_short(line.text, "text")
    details = line.details or {}
    if line.kind == "mark":
        check_name(line.key, "key, the id of the mark's note,")
        check_choice(details.get("mark"), "details.mark", MARKS)
        if details.get("successor") is not None:
            check_name(details["successor"], "details.successor")
        return line
    for name, choices in (("shelf", SHELVES), ("category", CATEGORIES), ("basis", BASES)):
        check_choice(details.get(name), f"details.{name}", choices)
    check_name(details.get("source"), "details.source")
    check_cites(details.get("cites", []), "details.cites")
    if not isinstance(checks := details.get("checks", []), list) or len(checks) > note_checks.CHECKS_PER_NOTE:
        raise InvalidInput(
            f"details.checks is {shown(checks)}; pass a list of at most {note_checks.CHECKS_PER_NOTE}."
        )
    labels = {label for label in line.labels if label.partition(":")[0] not in OWN_LABELS}
    return replace(
        line,
        labels=tuple(sorted(labels | {f"{key}:{details[key]}" for key in OWN_LABELS})),
        details=details | {"checks": [asdict(note_checks.well_formed(check)) for check in checks]},
    )


def admits_mark(db: Connection, own: int, line: RecordLine) -> bool:
    """Checks that a mark can apply. Returns ``False`` if its note is erased here, so it must be too."""
    note_id, successor = _ends(line)
    held = imports.record(db, note_id)
    if held is None or (held.namespace, held.kind) != (own, "note"):
        raise NotFound(f"It marks {shown(note_id)}, which is no note of this namespace. Import that first.")
    if held.state == "erased":
        return False
    if (note := notes.by_id(db, [note_id])[note_id]).mark:
        raise Conflict(f"{shown(note_id)} is already {standing_of(note)} here, and that mark stays.")
    if successor and notes.leads_to(db, successor, note_id):
        raise Conflict(f"{shown(successor)} as a successor would make a cycle. Write a new note instead.")
    return True


def apply_mark(db: Connection, namespace: str, line: RecordLine) -> None:
    """Retires the mark's note, even if its successor is not in this library."""
    note_id, successor = _ends(line)
    found = scope.read(db, scope.Scope.of(db, namespace), successor) if successor else None
    writer.retire(db, note_id, found.id if isinstance(found, Note) else None)


def is_left_to_a_mark(db: Connection, relation: str, target: str) -> bool:
    """Whether to skip a successor link because a mark makes it. It is imported only if the mark is erased."""
    note = notes.by_id(db, [target]).get(target) if relation == notes.SUPERSEDES else None
    return note is not None and (note.state == "current" or note.mark is not None)


def _ends(mark: RecordLine) -> tuple[str, str | None]:
    """The ids of a checked mark's note and successor."""
    return mark.key or "", (mark.details or {}).get("successor")
