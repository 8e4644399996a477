"""Notes and their corrections, on a running governor."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from library_of_context.core.note_types import Basis, Category, MarkName, Shelf
from library_of_context.core.notes import Check, Note
from library_of_context.interfaces.http.remote import Remote


class RemoteNotes(Remote):
    def note(
        self,
        text: str,
        *,
        shelf: Shelf = "shared",
        source: str,
        basis: Basis,
        author: str | None = None,
        category: Category | None = None,
        cites: Sequence[str] = (),
        checks: Sequence[Check | dict[str, Any]] = (),
        labels: Sequence[str] = (),
        supersedes: str | None = None,
        amends: str | None = None,
        why: str | None = None,
        library_wide: bool = False,
        force: bool = False,
        thread_id: str | None = None,
    ) -> Note:
        if isinstance(checks, list | tuple):
            checks = [asdict(check) if isinstance(check, Check) else check for check in checks]
        origin = {"source": source, "basis": basis, "author": author, "cites": cites, "thread_id": thread_id}
        place = {"shelf": shelf, "category": category, "labels": labels, "library_wide": library_wide}
        correction = {"supersedes": supersedes, "amends": amends, "why": why}
        return self._call(
            "note", Note, text=text, checks=checks, force=force, **origin, **place, **correction
        )

    def mark(
        self,
        id: str,
        mark: MarkName,
        *,
        why: str,
        successor: str | None = None,
        author: str | None = None,
        force: bool = False,
    ) -> Note:
        return self._call(
            "mark", Note, id=id, mark=mark, why=why, successor=successor, author=author, force=force
        )

    def notes(
        self,
        *,
        shelf: Shelf | None = None,
        category: Category | None = None,
        labels: Sequence[str] = (),
        limit: int = 20,
        offset: int = 0,
    ) -> list[Note]:
        page = {"limit": limit, "offset": offset}
        return self._call("notes", list[Note], shelf=shelf, category=category, labels=labels, **page)

    def note_history(self, id: str) -> list[Note]:
        return self._call("note_history", list[Note], id=id)
