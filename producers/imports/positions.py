"""Maps an export's threads to this library's, and places their events so that positions have no gaps."""

from dataclasses import dataclass

from library_of_context.core import limits
from library_of_context.core.errors import Conflict, NotFound
from library_of_context.core.export_lines import RecordLine, ThreadLine
from library_of_context.core.ids import ID_LETTERS, derived_id, new_id
from library_of_context.core.validation import shown
from library_of_context.producers.import_job import ImportCounts
from library_of_context.store import imports, namespaces, records, threads
from library_of_context.store.connection import Connection
from library_of_context.store.threads import UNBORN, Thread


@dataclass(slots=True)
class Placed:
    id: int
    erased: bool
    """Whether it was erased here, and not in the file."""
    has_left: bool = False
    """Whether its whole namespace was erased here."""
    agrees_through: int = limits.LAST_POSITION
    """After this position, the thread here and the exported one differ."""


class Places:
    def __init__(self, tally: ImportCounts) -> None:
        self._tally = tally
        self._placed: dict[tuple[str, str], Placed] = {}
        self._stand_ins = 0

    def of(self, namespace: str, name: str) -> Placed:
        if placed := self._placed.get((namespace, name)):
            return placed
        raise NotFound(f"Its thread {shown(name)} was not imported. See to that thread's line.")

    def add(self, db: Connection, namespace: str, line: ThreadLine) -> None:
        parent = self.of(namespace, line.parent) if line.parent else None
        if first := line.first and imports.record(db, line.first):
            if first.thread and imports.left_with_namespace(db, first, namespace):
                self._placed[namespace, line.name] = Placed(first.thread, erased=True, has_left=True)
                return
            if first.namespace != namespaces.find(db, namespace) or first.thread is None:
                raise taken(line.first)
            thread = first.thread
        elif parent and parent.has_left:
            self._placed[namespace, line.name] = parent
            return
        else:
            thread = self._by_name(db, namespace, line, parent)
        held = imports.thread(db, thread)
        self._placed[namespace, line.name] = Placed(thread, held.erased and held.name != line.name)
        if not held.erased:
            self._tally.threads += 1
            if held.name != line.name:
                self._tally.renamed[line.name] = held.name

    def make_room(
        self, db: Connection, namespace: str, placed: Placed, event: RecordLine, position: int
    ) -> int:
        """Free the event's position. Returns how much longer the event makes the thread."""
        length = imports.thread(db, placed.id).length
        if position <= min(length, placed.agrees_through):
            if imports.holds_stand_in(db, placed.id, position):
                imports.drop_stand_in(db, placed.id, position)
                records.next_revision(db)
                return 0
            placed.agrees_through = position - 1
        if position > placed.agrees_through:
            raise Conflict(
                f"The thread here went another way after position {placed.agrees_through:,}. "
                "Import into another library to have both."
            )
        # Allow one stand-in for each skipped line, so that a short file cannot create millions.
        if (missing := position - length - 1) > self._tally.skipped - self._stand_ins:
            raise NotFound(
                f"position is {position:,}, and the thread ends at {length:,}. Add the events between."
            )
        self._stand_ins += missing
        for gap in range(length + 1, position):
            stand_in = RecordLine(
                id=new_id(), kind="event", at=event.at, position=gap, role="user", stand_in=True
            )
            imports.insert_tombstone(db, namespaces.ensure(db, namespace), placed.id, stand_in)
        return missing + 1

    def _by_name(self, db: Connection, namespace: str, line: ThreadLine, parent: Placed | None) -> int:
        origin = (parent and parent.id, line.fork_position)
        seen = min(parent.agrees_through, imports.thread(db, parent.id).length) if parent else 0
        if line.fork_position > seen:
            raise Conflict(
                f"It forks at {line.fork_position:,}, and its parent's events are here only up to {seen:,}. "
                "Import into another library."
            )
        suffix = derived_id(b"", line.first, line.parent, line.fork_position)
        for name in (line.name, f"{line.name[: limits.NAME_CHARACTERS - ID_LETTERS - 1]}~{suffix}"):
            if (found := threads.find(db, namespace, name)) is UNBORN:
                return _create(db, namespace, name, line, parent)
            held = imports.thread(db, found.id)
            if (held.parent, held.fork_position) == origin and (
                line.first is None
                or (held.length == held.fork_position and held.shared == line.shared)
                or imports.holds_stand_in(db, found.id, held.fork_position + 1)
            ):
                return found.id
        raise Conflict(
            f"Other threads are named {shown(line.name)} and {shown(name)}. Rename it in the file."
        )


def taken(public_id: str | None) -> Conflict:
    return Conflict(
        f"The id {shown(public_id)} is in use in another namespace or thread. Import into another library."
    )


def thread_of(db: Connection, namespace: str, placed: Placed) -> Thread:
    return threads.find(db, namespace, imports.thread(db, placed.id).name)


def _create(db: Connection, namespace: str, name: str, line: ThreadLine, parent: Placed | None) -> int:
    if parent:
        threads.fork(db, thread_of(db, namespace, parent), name, line.fork_position)
    thread = threads.ensure(db, namespace, name)
    if thread.shared != line.shared:
        threads.set_shared(db, thread, line.shared)
    return thread.id
