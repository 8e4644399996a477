"""Notes and their corrections."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.ids import new_id
from library_of_context.core.note_types import (
    BASES,
    CATEGORIES,
    MARKS,
    SHELVES,
    Basis,
    Category,
    MarkName,
    Shelf,
)
from library_of_context.core.notes import OWN_LABELS, Check, Mark, Note, check_cites, check_short, note_from
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_flag,
    check_labels,
    check_name,
    shown,
)
from library_of_context.governor import queries
from library_of_context.interfaces.library.wing import Wing, check_thread
from library_of_context.producers.notes import note_checks
from library_of_context.producers.notes import writer as notes_writer
from library_of_context.store import notes as stored
from library_of_context.store.listings import Selection
from library_of_context.store.namespaces import LIBRARY_WIDE
from library_of_context.store.scope import Scope
from library_of_context.text import secrets


class Notes(Wing):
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
        """Write a short note. ``source`` is who knows it, and ``author`` who enters it.

        ``supersedes`` or ``amends`` marks an earlier note in the same step, for the reason ``why``. The
        result's ``similar`` names near-duplicates. ``force`` stores what looks like a key, and
        ``thread_id`` lets ``cites`` name a private thread's events. ``library_wide`` is the owner's.
        """
        shelf = check_choice(shelf, "shelf", SHELVES)
        if category is None:
            category = "instruction" if shelf == "operator" else "finding"
        self._check_reach(shelf, library_wide)
        details: dict[str, Any] = {
            "shelf": shelf,
            "category": check_choice(category, "category", CATEGORIES),
            "source": check_name(source, "source"),
            "basis": check_choice(basis, "basis", BASES),
            "cites": list(check_cites(cites, "cites")),
        }
        attached = note_checks.attach(self._engine.store, self._namespace, checks, is_owner=self._is_owner)
        note = note_from(
            id=new_id(),
            text=check_short(text, "text"),
            at=datetime.now(UTC),
            author=_author(author),
            labels=_labels(labels, details),
            details=details | {"checks": [asdict(check) for check in attached.checks]},
        )
        corrects = _correction(note, supersedes, amends, why)
        if not check_flag(force, "force"):
            tested = [part for check in note.checks for part in (check.target, check.expected)]
            _refuse_secrets("The note", [text, source, author, why, *note.labels, *tested])
        writer = notes_writer.Writer(self._namespace, self._is_owner, check_thread(thread_id))
        note, seqs = notes_writer.write(
            self._engine.store,
            writer,
            note,
            library_wide=library_wide,
            corrects=corrects,
            new_folder=attached.new_folder,
            approved=attached.approved,
        )
        self._engine.notify(seqs)
        return note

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
        """Say that a note no longer holds as written. It stays readable, and is returned with its mark.

        ``successor`` is the note that holds in its place, which only ``resolved`` can do without.
        """
        new = Mark(
            name=check_choice(mark, "mark", MARKS),
            at=datetime.now(UTC),
            why=check_short(why, "why"),
            author=_author(author),
            successor=None if successor is None else check_name(successor, "successor"),
        )
        if new.successor is None and new.name != "resolved":
            raise InvalidInput(
                f"A note that is {new.name} needs a successor. Name the note that holds now, "
                "or mark this one resolved."
            )
        if not check_flag(force, "force"):
            _refuse_secrets("The mark", [why, author])
        writer = notes_writer.Writer(self._namespace, self._is_owner)
        note, seq = notes_writer.mark(self._engine.store, writer, check_name(id, "id"), new)
        self._engine.notify([seq])
        return note

    def notes(
        self,
        *,
        shelf: Shelf | None = None,
        category: Category | None = None,
        labels: Sequence[str] = (),
        limit: int = 20,
        offset: int = 0,
    ) -> list[Note]:
        """The notes that hold now, newest first, with the library-wide ones and those of joined teams."""
        wanted = list(check_labels(labels))
        if shelf is not None:
            wanted.append(f"shelf:{check_choice(shelf, 'shelf', SHELVES)}")
        if category is not None:
            wanted.append(f"category:{check_choice(category, 'category', CATEGORIES)}")
        page = queries.Page(
            check_count(limit, "limit", 1, limits.PAGE_RECORDS),
            check_count(offset, "offset", 0, limits.LAST_POSITION),
        )
        selection = Selection(all_of=wanted, kinds=["note"])
        found = queries.select(self._engine.store, self._namespace, None, selection, page, newest_first=True)
        return [record for record in found if isinstance(record, Note)]

    def note_history(self, id: str) -> list[Note]:
        """Every version of a note, given any of them, with the latest last.

        Each held from its ``at`` until its mark's.
        """
        with self._engine.store.reading() as db:
            note = notes_writer.required(db, self._namespace, check_name(id, "id"))
            return stored.versions(db, Scope.of(db, self._namespace), note.id)

    def _check_reach(self, shelf: Shelf, library_wide: object) -> None:
        if not check_flag(library_wide, "library_wide") and self._namespace != LIBRARY_WIDE:
            return
        if not self._is_owner:
            raise InvalidInput("library_wide is not for remote callers. The owner can use the command line.")
        if shelf != "operator":
            raise InvalidInput(f"shelf is {shown(shelf)}, and only operator can be library-wide. Use that.")


def _author(author: object) -> str | None:
    return None if author is None else check_name(author, "author")


def _labels(given: object, details: dict[str, Any]) -> tuple[str, ...]:
    own, labels = {f"{key}:{details[key]}" for key in OWN_LABELS}, check_labels(given)
    for label in labels:
        if (key := label.partition(":")[0]) in OWN_LABELS and label not in own:
            raise InvalidInput(f"The label {shown(label)} contradicts the note's {key}. Leave it out.")
    return check_labels(sorted(own.union(labels)))


def _correction(note: Note, supersedes: object, amends: object, why: object) -> tuple[str, Mark] | None:
    if supersedes is None and amends is None:
        if why is not None:
            raise InvalidInput("why is the reason for a correction. Pass supersedes or amends with it.")
        return None
    if supersedes is not None and amends is not None:
        raise InvalidInput("Both supersedes and amends are given. Pass one, and mark the other note after.")
    if why is None:
        raise InvalidInput("A correction needs its reason. Pass why.")
    earlier = check_name(supersedes, "supersedes") if amends is None else check_name(amends, "amends")
    return earlier, Mark(
        name="superseded" if amends is None else "amended",
        at=note.at,
        why=check_short(why, "why"),
        author=note.author,
        successor=note.id,
    )


def _refuse_secrets(subject: str, texts: Iterable[str | None]) -> None:
    if found := secrets.find("\n".join(filter(None, texts))):
        raise InvalidInput(
            f"{subject} seems to hold a secret ({found[0].kind}), which would reach a plain file and the "
            "model's provider. Say where it is kept instead, or pass force."
        )
