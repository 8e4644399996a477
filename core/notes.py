"""Notes, and what is said about them. Each is stored as an ordinary record, so it is found and exported as one.

A note's record has ``shelf``, ``category``, ``source``, ``basis``, ``cites`` and ``checks`` in its ``details``.
It never changes: a correction is a record of its own, and retires the note.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from library_of_context.core.records import Kind, Record

Shelf: TypeAlias = Literal["operator", "shared", "agent"]
Basis: TypeAlias = Literal["verified", "reported", "inferred"]
Category: TypeAlias = Literal["instruction", "decision", "finding", "open"]
MarkName: TypeAlias = Literal["amended", "superseded", "resolved"]
CheckKind: TypeAlias = Literal["path_exists", "file_contains", "file_unchanged", "shell"]

SHELVES: tuple[Shelf, ...] = get_args(Shelf)
BASES: tuple[Basis, ...] = get_args(Basis)
CATEGORIES: tuple[Category, ...] = get_args(Category)
MARKS: tuple[MarkName, ...] = get_args(MarkName)
CHECK_KINDS: tuple[CheckKind, ...] = get_args(CheckKind)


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
