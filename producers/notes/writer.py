"""Writes notes, marks and handoffs. A note, its successor and its mark commit together or not at all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from library_of_context.core import limits
from library_of_context.core.briefs import HANDOFF_PARTS
from library_of_context.core.errors import Conflict, InvalidInput, NotFound
from library_of_context.core.ids import new_id
from library_of_context.core.note_types import Category, Shelf
from library_of_context.core.notes import Mark, Note, given_labels, standing_of
from library_of_context.core.records import Record
from library_of_context.core.validation import shown
from library_of_context.producers import sharing
from library_of_context.producers.notes import shelf_files
from library_of_context.store import approvals, briefs, links, namespaces, notes, records, scope, threads
from library_of_context.store import sharing as store_sharing
from library_of_context.store.connection import Connection, Store
from library_of_context.store.scope import Scope
from library_of_context.text import secrets
from library_of_context.text.terms import terms

SIMILAR_SHARE = 0.7
"""Two notes are near-duplicates if they share this fraction of their terms."""
MOST_SIMILAR = 5
GROUP_TERMS, MOST_GROUPS, PASSAGES_PER_GROUP, MOST_COMPARED = 3, 16, 200, 50


@dataclass(frozen=True, slots=True)
class Writer:
    namespace: str
    is_owner: bool
    thread: str | None = None


def write(
    store: Store,
    writer: Writer,
    note: Note,
    *,
    library_wide: bool,
    corrects: tuple[str, Mark] | None = None,
    new_folder: Path | None = None,
    approved: Sequence[str] = (),
) -> Note:
    """``corrects`` is the id of an earlier note, and the mark for that."""
    new, home = records.draft(note), namespaces.LIBRARY_WIDE if library_wide else writer.namespace
    with store.reading() as db:
        similar = _similar(db, Scope.of(db, writer.namespace), new)
    with store.writing() as db:
        if new_folder and namespaces.adopt_project_folder(db, writer.namespace, new_folder) != new_folder:
            raise Conflict(
                "The project's folder was set meanwhile. See `libctx project`, and write it again."
            )
        thread = threads.find(db, writer.namespace, writer.thread) if writer.thread else threads.UNBORN
        seen = Scope.of(db, writer.namespace, thread)
        for cited in note.cites:
            if (found := scope.read(db, seen, cited)) is None or found.state == "erased":
                raise NotFound(
                    f"cites names {shown(cited)}, which cannot be seen from {shown(writer.namespace)}. "
                    "Check the id, and pass thread_id for a private thread's event."
                )
        seq = records.insert(db, namespaces.ensure(db, home), new)
        if approved and (folder := namespaces.project_folder(db, writer.namespace)):
            for text in approved:
                approvals.grant(db, writer.namespace, folder, text)
        if writer.is_owner and note.category == "instruction":
            briefs.add_owner_instruction(db, seq)
        for cited in note.cites:
            records.link(db, seq, "cites", cited)
        if corrects:
            _mark(db, writer, *corrects)
    shelf_files.update(store, writer.namespace)
    if corrects:
        _update_copies_shelves(store, corrects[0])
    others = [id_ for id_ in similar if not corrects or id_ != corrects[0]]
    return replace(note, similar=tuple(others[:MOST_SIMILAR]))


def mark(store: Store, writer: Writer, note_id: str, new: Mark) -> Note:
    with store.writing() as db:
        marked = _mark(db, writer, note_id, new)
    shelf_files.update(store, writer.namespace)
    _update_copies_shelves(store, note_id)
    return marked


def required(db: Connection, namespace: str, note_id: str) -> Note:
    found = scope.read(db, Scope.of(db, namespace), note_id)
    if not isinstance(found, Note):
        raise NotFound(
            f"No note with the id {shown(note_id)} can be seen from {shown(namespace)}. "
            "`libctx notes` lists those that hold."
        )
    return found


@dataclass(frozen=True, slots=True)
class Place:
    """Where a note is filed. The default is for a note that corrects none."""

    shelf: Shelf = "shared"
    category: Category = "finding"
    labels: Sequence[str] = ()
    library_wide: bool = False

    def changed(
        self,
        *,
        shelf: Shelf | None,
        category: Category | None,
        labels: Sequence[str],
        library_wide: bool,
        is_owner: bool,
    ) -> "Place":
        """This place, with whatever the writer has chosen. Only the owner's correction stays library-wide."""
        shelf = shelf or self.shelf
        return Place(
            shelf,
            category or self._category_on(shelf),
            labels or self.labels,
            library_wide or (self.library_wide and is_owner),
        )

    def _category_on(self, shelf: Shelf) -> Category:
        """A note becomes an instruction when it moves to the operator shelf, and a finding when it leaves."""
        if (shelf == "operator") == (self.shelf == "operator"):
            return self.category
        return "instruction" if shelf == "operator" else "finding"


def place_of(store: Store, namespace: str, corrected_id: str | None) -> Place:
    """The place of the note that is being corrected, which its correction takes by default."""
    if corrected_id is None:
        return Place()
    with store.reading() as db:
        note, home = required(db, namespace, corrected_id), notes.home(db, corrected_id)
    return Place(note.shelf, note.category, given_labels(note), home == namespaces.LIBRARY_WIDE)


def retire(db: Connection, note_id: str, successor: str | None) -> None:
    """Applies a stored mark, new or imported: retires the note, links its successor, and marks its copies."""
    records.set_state(db, [note_id], "retired")
    if successor:
        links.add(db, successor, notes.SUPERSEDES, note_id)
    sharing.mark_copies(db, note_id)


def _mark(db: Connection, writer: Writer, note_id: str, new: Mark) -> Note:
    note, home = required(db, writer.namespace, note_id), notes.home(db, note_id)
    if home == namespaces.LIBRARY_WIDE and not writer.is_owner:
        raise InvalidInput(f"{shown(note_id)} is library-wide. The owner can mark it from the command line.")
    if home not in (writer.namespace, namespaces.LIBRARY_WIDE):
        raise InvalidInput(f"{shown(note_id)} belongs to a team. The owner can withdraw it.")
    if note.state != "current":
        raise Conflict(
            f"{shown(note_id)} is already {standing_of(note)}. Mark the note that holds now, if any."
        )
    if new.successor:
        _check_successor(db, writer, note_id, home, new.successor)
    details = {"mark": new.name, "successor": new.successor}
    record = Record(id=new_id(), kind="mark", text=new.why, at=new.at, author=new.author, details=details)
    records.insert(db, namespaces.ensure(db, home), records.draft(record, key=note_id))
    retire(db, note_id, new.successor)
    return replace(note, state="retired", mark=new)


def _update_copies_shelves(store: Store, note_id: str) -> None:
    """Updates the shelf files that have a copy of the note, even in teams that its writer has left."""
    with store.reading() as db:
        homes = store_sharing.made_of(db, note_id)
    for home in homes:
        shelf_files.update(store, home)


def _check_successor(db: Connection, writer: Writer, note_id: str, home: str, successor_id: str) -> None:
    successor = required(db, writer.namespace, successor_id)
    if notes.leads_to(db, successor_id, note_id):
        raise InvalidInput(
            f"{shown(successor_id)} as the successor of {shown(note_id)} would make a cycle. "
            "To go back to what a note said, write it as a new note."
        )
    if successor.state != "current":
        raise Conflict(
            f"The successor {shown(successor_id)} is {standing_of(successor)}. Name one that holds."
        )
    if home == namespaces.LIBRARY_WIDE and notes.home(db, successor_id) != home:
        raise InvalidInput(
            f"{shown(note_id)} is library-wide, and other namespaces could not see its successor. "
            "Make the successor library-wide too."
        )


def _similar(db: Connection, seen: Scope, new: records.Draft) -> list[str]:
    """The ids of the new note's near-duplicates, closest first.

    A near-duplicate lacks less than a third of the terms, so it has every term of some group of three.
    Looking up each group finds it without comparing every note.
    """
    if not new.passages or not (opening := sorted(new.passages[0].terms.split())):
        return []
    count = max(1, len(opening) // GROUP_TERMS + (len(opening) > GROUP_TERMS))
    groups = [opening, *(opening[n::count] for n in range(min(count, MOST_GROUPS)))]
    votes = Counter(id_ for group in groups for id_ in notes.with_terms(db, seen, group, PASSAGES_PER_GROUP))
    own = terms(new.record.text)
    shares = {
        id_: len(own & theirs) / len(own | theirs)
        for id_, other in notes.by_id(db, (id_ for id_, _ in votes.most_common(MOST_COMPARED))).items()
        if (theirs := terms(other.text))
    }
    return sorted((id_ for id_ in shares if shares[id_] >= SIMILAR_SHARE), key=lambda id_: -shares[id_])


def write_handoff(
    store: Store, namespace: str, parts: Mapping[str, str], *, author: str | None = None, force: bool = False
) -> Record:
    """``parts`` are by the names in ``HANDOFF_PARTS``."""
    new = records.draft(_handoff(parts, author, force=force))
    with store.writing() as db:
        records.insert(db, namespaces.ensure(db, namespace), new)
    return new.record


def write_session_handoff(
    store: Store, namespace: str, parts: Mapping[str, str], author: str, began_micros: int
) -> tuple[Record, list[str]]:
    """For one of a host's sessions, which all have its name as their author.

    What another session left open after this one began was not in this one's brief, so it is not replaced.
    Also returns the ids of the earlier sessions' handoffs that left work open, and are replaced.
    """
    record = _handoff(parts, author, force=False)
    new = records.draft(replace(record, details=record.details | {"session": began_micros}))
    replaced = []
    with store.writing() as db:
        earlier = briefs.open_handoffs(db, namespace)
        seq = records.insert(db, namespaces.ensure(db, namespace), new)
        for other in (each for each in earlier if each.author == author and each.session != began_micros):
            if other.at_micros >= began_micros:
                records.link(db, seq, briefs.ALONGSIDE, other.id)
            else:
                replaced.append(other.id)
    return new.record, replaced


def _handoff(parts: Mapping[str, str], author: str | None, *, force: bool) -> Record:
    said = {name: text for name in HANDOFF_PARTS if (text := parts.get(name, "").strip())}
    if not said:
        raise InvalidInput(f"The handoff is empty. Pass at least one of {', '.join(HANDOFF_PARTS)}.")
    if (length := sum(map(len, said.values()))) > limits.HANDOFF_CHARACTERS:
        raise InvalidInput(
            f"The handoff has {length:,} characters; the limit is {limits.HANDOFF_CHARACTERS:,}. "
            "Put the detail in notes, or store it with add, and name the ids here."
        )
    page = "\n\n".join(f"{name.capitalize()}: {text}" for name, text in said.items())
    if not force and (found := secrets.find(f"{page}\n{author or ''}")):
        raise InvalidInput(
            f"The handoff seems to hold a secret ({found[0].kind}), which would reach the model's provider "
            "with the next brief. Say where it is kept instead, or pass force."
        )
    return Record(id=new_id(), kind="handoff", text=page, at=datetime.now(UTC), author=author, details=said)


def history(store: Store, namespace: str, note_id: str) -> list[Note]:
    """Every version of a note, given any of them, with the latest last."""
    with store.reading() as db:
        return notes.versions(db, Scope.of(db, namespace), required(db, namespace, note_id).id)
