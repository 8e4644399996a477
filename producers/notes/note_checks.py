"""Attaching checks to a note. Nothing here runs a shell command or approves one."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from library_of_context.core.errors import InvalidInput
from library_of_context.core.note_types import CHECK_KINDS
from library_of_context.core.notes import Check
from library_of_context.core.validation import check_choice, check_name, check_words, shown
from library_of_context.producers.notes.project_files import NO_FOLDER, Project
from library_of_context.store import namespaces
from library_of_context.store.connection import Store

CHECKS_PER_NOTE = 10
CHECK_CHARACTERS = 1_000
"""The limit on a path, a text or a command, so that the owner can read all of a command."""

_EXAMPLE = "{'kind': 'path_exists', 'target': 'README.md'}"
_UNUSABLE = re.compile("[\x00\ud800-\udfff]")
_SHA256 = re.compile("[0-9a-f]{64}")


class Attached(NamedTuple):
    checks: tuple[Check, ...] = ()
    new_folder: Path | None = None
    """The owner's working directory, to become the project folder of a namespace that has none."""
    approved: tuple[str, ...] = ()
    """The approval texts of the owner's own checks of private files."""


def attach(store: Store, namespace: str, checks: object, *, is_owner: bool) -> Attached:
    """Validates a note's checks, drops duplicates, and adds the hashes. It writes nothing."""
    wanted = _listed(checks)
    if not wanted:
        return Attached()
    with store.reading() as db:
        folder = namespaces.project_folder(db, namespace)
    if not is_owner:
        project = Project(folder, store.path) if folder else None
        for check in wanted:
            if (
                project
                and check.kind == "file_unchanged"
                and not check.expected
                and is_private(project, check)
            ):
                raise InvalidInput(
                    f"{shown(check.target)} is hidden or ignored, so only the owner can have its hash taken."
                )
        return Attached(_completed(wanted, project))
    project = Project(folder or _working_directory(), store.path)
    completed = _completed(wanted, project)
    approved = tuple(approval_text(check) for check in completed if is_private(project, check))
    return Attached(completed, None if folder else project.folder, approved)


def is_private(project: Project, check: Check) -> bool:
    """Whether the check reads a hidden or ignored file. Its outcome would confirm a guess at a secret."""
    return check.kind in ("file_contains", "file_unchanged") and project.is_private(check.target)


def approval_text(check: Check) -> str:
    """The text that the owner approves. ``store.approvals`` builds the same text in SQL.

    For a file check it is a shell comment, so approving it can never let a command run.
    """
    if check.kind == "shell":
        return check.target
    target, expected = (json.dumps(text, ensure_ascii=False) for text in (check.target, check.expected))
    return f"# {check.kind} {target} {expected}"


def fault_in(check: Check) -> str | None:
    """Why a stored check is invalid, or ``None``. It may have been imported, so it is validated again."""
    try:
        well_formed(check)
    except InvalidInput as error:
        return str(error)
    return None


def well_formed(value: object) -> Check:
    """Validates a ``Check`` or a dict of its fields, without looking at any file."""
    fields = asdict(value) if isinstance(value, Check) else value
    if not isinstance(fields, Mapping) or fields.keys() - {"kind", "target", "expected"}:
        raise InvalidInput(
            f"A check is {shown(value)}; pass its kind, target and any expected text, as in {_EXAMPLE}."
        )
    kind = check_choice(fields.get("kind"), "A check's kind", CHECK_KINDS)
    target, expected = fields.get("target"), fields.get("expected")
    target = _short_text(target, "A check's command") if kind == "shell" else _inner_path(target)
    if kind == "file_contains":
        expected = _short_text(expected, "The text that file_contains expects")
    elif expected is not None and kind != "file_unchanged":
        raise InvalidInput(
            f"A {kind} check has expected={shown(expected)}, which it cannot use. Leave it out."
        )
    elif expected is not None and not (isinstance(expected, str) and _SHA256.fullmatch(expected)):
        raise InvalidInput(
            f"file_unchanged expects {shown(expected)}; pass a SHA-256 in lower-case hex, or leave it out."
        )
    return Check(kind=kind, target=target, expected=expected)


def _listed(checks: object) -> list[Check]:
    if checks is None:
        return []
    if isinstance(checks, str | bytes | Mapping) or not isinstance(checks, Iterable):
        raise InvalidInput(f"checks is {shown(checks)}; pass a list such as [{_EXAMPLE}].")
    listed = list(checks)
    if len(listed) > CHECKS_PER_NOTE:
        raise InvalidInput(
            f"The note has {len(listed):,} checks; the limit is {CHECKS_PER_NOTE}. Split the note."
        )
    return [well_formed(check) for check in listed]


def _short_text(value: object, field: str) -> str:
    text = check_words(value, field)
    if len(text) > CHECK_CHARACTERS:
        raise InvalidInput(
            f"{field} has {len(text):,} characters; the limit is {CHECK_CHARACTERS:,}. Shorten it."
        )
    if _UNUSABLE.search(text):
        raise InvalidInput(f"{field} is {shown(text)}; leave out NUL characters and broken Unicode.")
    return text


def _inner_path(value: object) -> str:
    target = check_name(value, "A check's path", CHECK_CHARACTERS)
    path = PureWindowsPath(target)  # It knows both separators, and notes travel between systems.
    if path.anchor or ".." in path.parts:
        raise InvalidInput(
            f"A check's path is {shown(target)}; pass one relative to the project's folder, without '..'."
        )
    return target


def _working_directory() -> Path:
    try:
        return Path.cwd().resolve()
    except OSError as error:
        raise InvalidInput(f"The working directory has gone. {NO_FOLDER}") from error


def _completed(checks: list[Check], project: Project | None) -> tuple[Check, ...]:
    return tuple(dict.fromkeys(_complete(check, project) for check in checks))


def _complete(check: Check, project: Project | None) -> Check:
    if project and check.kind != "shell":
        project.check_present()
        project.locate(check.target)
    if check.kind != "file_unchanged" or check.expected:
        return check
    if not project:
        raise InvalidInput(f"file_unchanged cannot read {shown(check.target)}. {NO_FOLDER}")
    try:
        return replace(check, expected=project.sha256(check.target))
    except OSError as error:
        raise InvalidInput(
            f"file_unchanged cannot read {shown(check.target)}: {error.strerror}. "
            f"Name a file in the project's folder, {shown(str(project.folder))}."
        ) from error
