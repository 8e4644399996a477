"""Notes, and what is said about them. Each is an ordinary record, so it is found and exported as one.

A note's ``details`` are its ``shelf``, ``category``, ``source``, ``basis``, ``cites`` and ``checks``.
It never changes: a correction is a record of its own, and retires the note. That record has the
note's id as its key, the reason as its text, and ``mark`` and ``successor`` in its ``details``.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from library_of_context.core.errors import InvalidInput
from library_of_context.core.note_types import Basis, Category, CheckKind, MarkName, Shelf
from library_of_context.core.records import Kind, Record
from library_of_context.core.validation import check_name, check_words, shown

NOTE_CHARACTERS = 2_000
CITES_PER_NOTE = 32
OWN_LABELS = ("shelf", "category", "basis")
"""The details that a note also has as labels."""


@dataclass(frozen=True, kw_only=True)
class Check:
    """A test of whether a note still holds. It is run with each brief."""

    kind: CheckKind
    target: str
    """A path within the project's folder, or the shell command."""
    expected: str | None = None
    """The text that the file contains, or the SHA-256 that it had when the note was written."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    note_id: str
    check: Check
    outcome: Literal["passed", "failed", "could_not_run"]
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Mark:
    """Who said that a note no longer holds as written, when and why."""

    name: MarkName
    at: datetime
    why: str
    author: str | None = None
    successor: str | None = None
    """The id of the note that holds in its place."""


@dataclass(frozen=True, kw_only=True)
class Note(Record):
    """``source`` is who knows it, and ``author`` who entered it."""

    kind: Kind = "note"
    shelf: Shelf
    category: Category
    source: str
    basis: Basis
    cites: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    mark: Mark | None = None
    similar: tuple[str, ...] = field(default=(), compare=False)
    """The ids of current notes that say nearly the same. Only the call that writes the note fills it."""


def note_from(*, details: dict[str, Any], **fields: Any) -> Note:
    """The note whose record has these details and other fields."""
    return Note(
        **fields,
        **{name: details[name] for name in ("shelf", "category", "source", "basis")},
        details=details,
        cites=tuple(details.get("cites", ())),
        checks=tuple(Check(**check) for check in details.get("checks", ())),
    )


def given_labels(note: Note) -> tuple[str, ...]:
    return tuple(label for label in note.labels if label.partition(":")[0] not in OWN_LABELS)


def standing_of(note: Note) -> str:
    """A note's status, such as ``superseded by ID``. It is ``retired`` if withdrawn or its mark is erased."""
    if note.mark is None:
        return note.state
    return f"{note.mark.name} by {note.mark.successor}" if note.mark.successor else note.mark.name


def summary_of(check: Check) -> str:
    return " ".join(filter(None, (check.kind, check.target, check.expected)))


def check_short(value: object, field: str) -> str:
    """A note's text, or a mark's reason."""
    if len(text := check_words(value, field)) > NOTE_CHARACTERS:
        raise InvalidInput(
            f"{field} has {len(text):,} characters; the limit is {NOTE_CHARACTERS:,}. "
            "Store the long text with add, and cite it from a short note."
        )
    return text


def check_cites(values: object, field: str) -> tuple[str, ...]:
    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        raise InvalidInput(f"{field} is {shown(values)}; pass a list of records' ids.")
    ids = tuple(dict.fromkeys(check_name(value, f"An id in {field}") for value in values))
    if len(ids) > CITES_PER_NOTE:
        raise InvalidInput(f"{field} has {len(ids):,} ids; pass at most {CITES_PER_NOTE}.")
    return ids
