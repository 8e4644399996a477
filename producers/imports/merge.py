"""Merges validated export lines into a library. It only adds: existing records are not changed.

The one exception is an imported mark, which retires its note. Each line is checked under the write lock, and
is refused before any of it is written.
"""

from collections import deque
from dataclasses import replace
from typing import Any, assert_never

from library_of_context.core.errors import Conflict, InvalidInput, NotFound
from library_of_context.core.export_lines import Content, MembershipLine, PageLine, RecordLine, ThreadLine
from library_of_context.core.limits import VECTORS_PER_RESULT, VECTORS_PER_TURN
from library_of_context.core.records import OWN_RELATIONS, Event, Record
from library_of_context.core.scopes import check_project, check_team
from library_of_context.core.times import to_micros
from library_of_context.core.validation import shown
from library_of_context.producers import sharing
from library_of_context.producers.import_job import ImportCounts, Job
from library_of_context.producers.imports import validation
from library_of_context.producers.imports.positions import Placed, Places, taken, thread_of
from library_of_context.store import erasure, imports, links, namespaces, records, scope, threads
from library_of_context.store import sharing as store_sharing
from library_of_context.store.connection import Connection
from library_of_context.store.folders import PART_OF
from library_of_context.store.imports import StoredRecord
from library_of_context.store.records import Draft
from library_of_context.store.sharing import COPY_OF

_SAME_TEXT = (PART_OF, COPY_OF)


def draft_of(line: RecordLine) -> Draft | None:
    """``None`` for a tombstone."""
    if line.state == "erased":
        return None
    names = ("id", "text", "at", "kind", "state", "labels", "author", "heading")
    common: dict[str, Any] = {name: getattr(line, name) for name in names} | {"details": line.details or {}}
    record, most_vectors = Record(**common), None
    if line.position and line.role:
        implied = {"role": line.role, "content": line.text} | ({"name": line.author} if line.author else {})
        record = Event(
            **common,
            position=line.position,
            role=line.role,
            message=line.message or implied,
            format=line.format,
        )
        most_vectors = VECTORS_PER_RESULT if line.role == "tool" else VECTORS_PER_TURN
    return records.draft(
        record, searchable=line.searchable, most_vectors=most_vectors, key=line.key, digest=line.digest
    )


class Merge:
    def __init__(self, job: Job, tally: ImportCounts) -> None:
        self._job, self._tally, self._places = job, tally, Places(tally)
        with job.store.reading() as db:
            self._last_before = imports.last_seq(db)
        self.waiting_links: deque[tuple[int, str, str, str, str]] = deque()
        """Links whose target may come later, as (line number, namespace, source, relation, target)."""

    def take(self, db: Connection, number: int, line: Content, new: Draft | None) -> None:
        namespace = line.namespace or self._job.namespace
        try:
            if not self._job.all_namespaces and (
                namespace != self._job.namespace or isinstance(line, MembershipLine)
            ):
                raise InvalidInput(
                    "It joins a team or is for another namespace. The owner can import with all namespaces."
                )
            match line:
                case MembershipLine():
                    store_sharing.join_team(db, check_project(namespace), check_team(line.team))
                case ThreadLine():
                    self._places.add(db, namespace, line)
                case PageLine():
                    self._page(db, namespace, line)
                case RecordLine():
                    self._record(db, number, namespace, line, new)
                case _:
                    assert_never(line)
        except (InvalidInput, Conflict, NotFound) as error:
            self._tally.skip(f"line {number}", error)

    def link_waiting(self, db: Connection, most: int) -> None:
        for _ in range(min(most, len(self.waiting_links))):
            self._link(db, *self.waiting_links.popleft())

    def _record(
        self, db: Connection, number: int, namespace: str, line: RecordLine, new: Draft | None
    ) -> None:
        placed = self._places.of(namespace, line.thread) if line.thread else None
        seq = None
        held = imports.record(db, line.id)
        if (placed and placed.has_left) or (held and imports.left_with_namespace(db, held, namespace)):
            self._tally.erased += bool(new)
            return
        own = namespaces.ensure(db, namespace)
        if held and (held.namespace, held.thread, held.position) != (
            own,
            placed and placed.id,
            line.position,
        ):
            raise taken(line.id)
        if line.stand_in and placed and (line.position or 0) <= imports.thread(db, placed.id).length:
            return
        if held and not held.is_stand_in:
            if new and held.state == "erased":
                self._tally.erased += 1
                return
            if held.state != "erased" and not (new and _is_same(db, held, new)):
                there = "has other text" if new else "is erased"
                raise Conflict(
                    f"{shown(line.id)} {there} in the file. The one here stays until you forget it."
                )
            self._tally.unchanged += 1
        else:
            seq = self._insert(db, namespace, placed, line, new)
        for relation, target in line.links if new else ():
            # Erasure follows the library's own links, so an existing record may not gain one.
            if seq or (held and relation not in OWN_RELATIONS):
                link = (number, namespace, line.id, relation, target)
                if imports.record(db, target):
                    self._link(db, *link)
                else:
                    self.waiting_links.append(link)

    def _insert(
        self, db: Connection, namespace: str, placed: Placed | None, line: RecordLine, new: Draft | None
    ) -> int | None:
        own, thread = namespaces.ensure(db, namespace), placed.id if placed else None
        sources = [
            held
            for relation, target in line.links
            if relation in _SAME_TEXT and (held := imports.record(db, target)) and not held.is_stand_in
        ]
        same_text = [line.id, *(target for relation, target in line.links if relation in _SAME_TEXT)]
        erased = new and (
            (placed and placed.erased)
            or any(held.state == "erased" for held in sources)
            or any(erasure.was_erased_before_restore(db, each) for each in same_text)
        )
        if new and line.kind == "mark" and not erased:
            erased = not validation.admits_mark(db, own, line)
        if erased:
            new, line = None, replace(line, key=None)
        if new and line.kind == "part":
            new = self._in_version(db, new, [held for held in sources if held.kind == "file"])
        if new and placed and line.kind == "protection" and line.labels:
            current = threads.protections(db, thread_of(db, namespace, placed))
            if any(each.labels == line.labels for each in current):
                new = _retired(new)
        if new and line.position:
            for page in new.record.details.get("pages", {}).values():
                if imports.page_namespace(db, page) not in (None, own):
                    raise taken(page)
        if placed:
            grown = self._places.make_room(db, namespace, placed, line, line.position) if line.position else 0
            size = len(new.data) if new and line.position else 0
            threads.advance(db, thread_of(db, namespace, placed), events=grown, size=size)
        self._tally.erased += bool(erased)
        self._tally.new += not (erased or line.stand_in)
        if new:
            seq = records.insert(db, own, new, thread=thread, priority=records.BULK_PRIORITY)
            if line.stored_at:
                records.set_stored_at(db, seq, to_micros(line.stored_at))
            if line.kind == "mark":
                validation.apply_mark(db, namespace, line)
            return seq
        imports.insert_tombstone(db, own, thread, line)
        return None

    def _in_version(self, db: Connection, part: Draft, files: list[StoredRecord]) -> Draft:
        """Keeps an existing file's text: an imported part of another version is stored as retired."""
        for file in files:
            if file.seq > self._last_before:
                continue
            latest = file.at_micros == to_micros(part.record.at)
            if latest and not imports.lacks_parts(db, file):
                raise Conflict("Its file is here with all its parts. Ingest the file to change it.")
            if not latest or file.state != "current":
                part = _retired(part)
        return part

    def _link(
        self, db: Connection, number: int, namespace: str, source: str, relation: str, target: str
    ) -> None:
        near, far = imports.record(db, source), imports.record(db, target)
        if near and far and "erased" in (near.state, far.state):
            return
        if validation.is_left_to_a_mark(db, relation, target):
            return
        # A file's text is read from whatever is part of it.
        fits = near and far and (near.kind == "part" or (relation, far.kind) != (PART_OF, "file"))
        if (
            far
            and fits
            and source != target
            and self._may_reach(db, namespace, target, far, team=relation not in OWN_RELATIONS)
        ):
            links.add(db, source, relation, target)
            if relation == COPY_OF:  # A team may have got a note's successor after the mark.
                sharing.name_successor(db, target)
        else:
            reason = f"Its link {shown(relation)} to {shown(target)} is left out: no such target is in reach."
            self._tally.skip(f"line {number}", reason)

    def _page(self, db: Connection, namespace: str, line: PageLine) -> None:
        """Imports a page. Reading one ignores scope, so quotes that the namespace cannot see are emptied."""
        placed = self._places.of(namespace, line.thread)
        if placed.has_left:
            return
        if (owner := imports.page_namespace(db, line.id)) not in (None, namespaces.find(db, namespace)):
            raise taken(line.id)
        if owner or placed.erased:
            return
        pieces, intact = list(line.pieces), True
        for n, piece in enumerate(line.pieces):
            if isinstance(piece, str) or piece[1] == piece[2]:
                continue
            held = imports.record(db, piece[0])
            if not (
                held and held.state != "erased" and self._may_reach(db, namespace, piece[0], held, team=True)
            ):
                pieces[n - 1 : n + 1], intact = ("\n", (piece[0], 0, 0)), False
        imports.insert_page(db, placed.id, line.id, line.digest if intact else None, pieces)

    def _may_reach(
        self, db: Connection, namespace: str, record_id: str, held: StoredRecord, *, team: bool
    ) -> bool:
        if self._job.all_namespaces or held.namespace == namespaces.find(db, namespace):
            return True
        return team and scope.read(db, scope.Scope.of(db, namespace), record_id) is not None


def _is_same(db: Connection, held: StoredRecord, new: Draft) -> bool:
    """A file's own text is its path, which changes when it is moved."""
    return held.kind == new.record.kind == "file" or imports.has_text(db, held.seq, new.data)


def _retired(new: Draft) -> Draft:
    return replace(new, record=replace(new.record, state="retired"))
