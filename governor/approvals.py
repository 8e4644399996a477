"""The owner's approval of checks that run a shell command or read a private file.

Only ``libctx approve`` grants one. No Python method, route or MCP tool does, so an agent cannot.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from library_of_context.core.errors import Conflict, InvalidInput, NotFound
from library_of_context.core.validation import check_name, shown
from library_of_context.producers.notes.note_checks import is_private, well_formed
from library_of_context.producers.notes.project_files import Project
from library_of_context.store import approvals, namespaces
from library_of_context.store.connection import Store


class PendingCheck(NamedTuple):
    command: str
    note_id: str
    is_shell: bool


class ApprovalState(NamedTuple):
    folder: Path | None
    approved: list[str]
    pending: list[PendingCheck]
    """The checks that need approval and could run with it."""


class Approvals:
    """One namespace's approvals. It opens only the file, so no indexer prints during a question."""

    def __init__(self, path: Path, namespace: str) -> None:
        self.namespace = check_name(namespace, "namespace")
        self._store = Store(path)

    def close(self) -> None:
        self._store.close()

    def state(self) -> ApprovalState:
        with self._store.reading() as db:
            folder = namespaces.project_folder(db, self.namespace)
            approved, awaited = approvals.granted(db, self.namespace), approvals.awaited(db, self.namespace)
        pending = []
        for request in awaited:
            with suppress(InvalidInput):
                check = well_formed(request.check)
                is_shell = check.kind == "shell"
                if is_shell or (folder and is_private(Project(folder, self._store.path), check)):
                    pending.append(PendingCheck(request.command, request.note_id, is_shell))
        return ApprovalState(folder, approved, pending)

    def grant(self, command: str, folder: Path) -> None:
        """``folder`` is the one that the owner was shown."""
        with self._store.writing() as db:
            if not approvals.grant(db, self.namespace, folder, command):
                raise Conflict("The folder changed or the note was erased meanwhile. Run this again.")

    def revoke(self, command: str | None) -> None:
        """``None`` revokes every approval."""
        with self._store.writing() as db:
            approved = approvals.granted(db, self.namespace)
            if command is not None and command not in approved:
                raise NotFound(f"{shown(command)} is not an approved command. See `libctx approve --list`.")
            for each in approved if command is None else [command]:
                approvals.revoke(db, self.namespace, each)
