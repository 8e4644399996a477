"""Stores the new turns of an imported transcript, without reasoning, our own injections or secrets.

Turns are stored in batches, and split into passages outside the write lock. A turn's id is derived from its
namespace, thread and key. An erased record keeps its id, so importing it again does not bring it back.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from typing import cast

from library_of_context.core import fair_share, limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.ids import derived_id
from library_of_context.core.limits import VECTORS_PER_RESULT, VECTORS_PER_TURN
from library_of_context.core.records import Event, State
from library_of_context.core.times import to_micros
from library_of_context.core.validation import check_name
from library_of_context.core.values import digest, well_formed
from library_of_context.producers import forks
from library_of_context.producers.import_job import ImportCounts, Job
from library_of_context.producers.transcripts.captured_turns import LogTurns
from library_of_context.producers.transcripts.cleaner import Cleaner
from library_of_context.producers.transcripts.reader import (
    ConversationStart,
    Reader,
    Rewind,
    Turn,
    moment,
)
from library_of_context.store import counters, imports, records, thread_edits, threads
from library_of_context.store.connection import Connection
from library_of_context.store.imports import TurnPlace
from library_of_context.store.records import Draft
from library_of_context.store.threads import UNBORN, Thread
from library_of_context.text import secrets

BATCH_TURNS, BATCH_BYTES = 256, 2**20
CAPTURED = "already captured"
REWOUND = "rewound"

_SUFFIX_CHARACTERS = 11


@dataclass(frozen=True, slots=True)
class _New:
    thread: str
    key: str
    draft: Draft
    redacted: int


class Writer:
    """Writes the turns of one file."""

    def __init__(self, job: Job, counts: ImportCounts, reader: Reader, seen: set[int]) -> None:
        """``seen`` gathers the threads that hold the turns."""
        self._job, self._counts, self._reader, self._seen = job, counts, reader, seen
        self._batch: list[_New | TurnPlace | ConversationStart] = []
        self._size = 0
        self._time, self._asked = datetime.now(UTC), ""
        self._last: TurnPlace | None = None
        """Where the conversation's previous turn is."""
        self._beside_captures: defaultdict[str, list[_New]] = defaultdict(list)
        """The new turns of threads that also have events from the hooks. They wait for the file's end."""
        self._states: defaultdict[str, dict[str, State]] = defaultdict(dict)
        """By thread and key, the state of each turn that was rewound at some time."""

    def open(self) -> None:
        self._time, self._asked = datetime.now(UTC), ""
        self._add(ConversationStart())

    def take(self, turn: Turn, where: str) -> None:
        """Raises ``InvalidInput`` if the turn is malformed."""
        fair_share.give_way()
        check_name(turn.thread, "Its thread's name", limits.NAME_CHARACTERS - _SUFFIX_CHARACTERS)
        key = _stored_key(turn.thread, turn.key)
        with self._job.store.reading() as db:
            known = self._find(db, turn.thread, key)
        if isinstance(known, TurnPlace):
            self._add(known)
        elif new := self._drafted(turn, key, where):
            self._size += len(new.draft.data)
            self._add(new)

    def rewind(self, rewind: Rewind) -> None:
        states = self._states[rewind.thread]
        states |= {_stored_key(rewind.thread, key): "retired" for key in rewind.left}
        states |= {_stored_key(rewind.thread, key): "current" for key in rewind.restored}

    def finish(self) -> None:
        self._commit()
        for name, turns in self._beside_captures.items():
            self._fill_in(name, turns)
        for name, states in self._states.items():
            self._set_states(name, states)

    def _commit(self) -> None:
        if any(isinstance(step, _New) for step in self._batch):
            transaction = self._job.store.writing()
        else:
            transaction = self._job.store.reading()
        with transaction as db:
            captured: dict[int, bool] = {}
            for step in self._batch:
                if isinstance(step, ConversationStart):
                    self._last = None
                elif isinstance(step, TurnPlace):
                    self._pass(step)
                else:
                    self._write(db, step, captured)
        self._batch, self._size = [], 0
        self._job.on_progress(self._counts.new + self._counts.unchanged + self._counts.erased)

    def _add(self, step: _New | TurnPlace | ConversationStart) -> None:
        self._batch.append(step)
        if len(self._batch) >= fair_share.batch_size(BATCH_TURNS) or self._size >= BATCH_BYTES:
            self._commit()

    def _find(self, db: Connection, thread: str, key: str) -> TurnPlace | str:
        """Where the turn is, or else the id that it is to have."""
        namespace = self._job.namespace
        ids = (derived_id(b"transcripts", namespace, key, attempt) for attempt in count())
        while imports.record(db, record_id := next(ids)):
            if place := imports.turn_by_id(db, namespace, record_id, key):
                return place
        # A thread that came in an export of another namespace has that one's ids.
        return imports.turn_by_key(db, namespace, thread, key) or record_id

    def _drafted(self, turn: Turn, key: str, where: str) -> _New | None:
        cleaner = Cleaner(self._asked)
        arrival = cleaner.arrival(turn)
        for reason, times in cleaner.left_out.items():
            self._counts.ignore(reason, times)
        if arrival is None:
            return None
        if arrival.reading.role == "assistant":
            self._asked = arrival.reading.text
        try:
            self._time = self._time if turn.time is None else moment(turn.time)
        except InvalidInput as error:
            self._counts.skip(where, f"{error} The message is kept, with the time of the one before it.")
        title = " ".join(well_formed(turn.title).split()) if isinstance(turn.title, str) else ""
        event = Event(
            id="",
            position=0,
            text=arrival.reading.text,
            at=self._time,
            author=arrival.author,
            heading=secrets.redact(title)[: limits.NAME_CHARACTERS] or None,
            role=arrival.reading.role,
            message=arrival.message,
            format=arrival.format,
        )
        most_vectors = VECTORS_PER_RESULT if event.role == "tool" else VECTORS_PER_TURN
        draft = records.draft(event, most_vectors=most_vectors, key=key, digest=digest(event.message))
        return _New(turn.thread, key, draft, cleaner.redacted)

    def _pass(self, place: TurnPlace) -> None:
        self._last = place
        if place.erased:
            self._counts.erased += 1
        else:
            self._counts.unchanged += 1
            self._seen.add(place.thread)

    def _write(self, db: Connection, new: _New, captured: dict[int, bool]) -> None:
        if isinstance(found := self._find(db, new.thread, new.key), TurnPlace):
            self._pass(found)
            return
        if imports.is_in_erased_session(db, self._job.namespace, new.thread, to_micros(new.draft.record.at)):
            self._counts.erased += 1
            return
        if self._reader.is_session_log:
            thread = self._shared(db, new.thread)
            if thread.id not in captured:
                captured[thread.id] = imports.first_capture(db, thread.id) is not None
            if captured[thread.id]:
                self._beside_captures[new.thread].append(new)
                return
        else:
            thread = self._going_on(db, new.thread, found)
        self._insert(db, thread, new, found, thread.length + 1)

    def _fill_in(self, name: str, turns: list[_New]) -> None:
        """Stores the turns from before the first capture, ahead of it. The hooks have the others."""
        store, namespace = self._job.store, self._job.namespace
        with store.reading() as db:
            self._seen.add(thread_id := threads.find(db, namespace, name).id)
            first = imports.first_capture(db, thread_id)
        earlier = _log_turns(turns).count_before(first) if first else 0
        self._counts.ignore(CAPTURED, len(turns) - earlier)
        for start in range(0, earlier, BATCH_TURNS):
            with store.writing() as db:
                thread = self._shared(db, name)
                batch = {new.key: new for new in turns[start : min(start + BATCH_TURNS, earlier)]}
                ids = {key: id_ for key in batch if isinstance(id_ := self._find(db, name, key), str)}
                first = imports.first_capture(db, thread.id)
                position = first.position if first else thread.length + 1
                forks.separate(db, thread, position)
                imports.make_room(db, thread, position, len(ids))
                for n, (key, record_id) in enumerate(ids.items()):
                    self._insert(db, thread, batch[key], record_id, position + n)

    def _set_states(self, name: str, states: dict[str, State]) -> None:
        """A rewound turn is retired: it can be read by its id, and is not sent or recalled."""
        with self._job.store.writing() as db:
            thread = threads.find(db, self._job.namespace, name)
            stored = imports.turn_states(db, thread.id, list(states))
            events = [(position, state, states[key]) for key, (position, state) in stored.items()]
            if turns := self._beside_captures.get(name):
                log = _log_turns(turns)
                for capture in imports.captured_events(db, thread.id):
                    n = None if capture.state == "erased" else log.find(capture)
                    if n is not None and turns[n].key in states:
                        events.append((capture.position, capture.state, states[turns[n].key]))
            self._counts.ignore(REWOUND, sum(new == "retired" for *_, new in events))
            for wanted in set(states.values()):
                if positions := [position for position, old, new in events if old != new == wanted]:
                    forks.separate(db, thread, min(positions))
                    thread_edits.set_state(db, thread, positions, wanted)
                    thread_edits.note_edit(db, thread)
                    thread_edits.drop_desk(db, thread)

    def _insert(self, db: Connection, thread: Thread, new: _New, record_id: str, position: int) -> None:
        event = replace(cast(Event, new.draft.record), id=record_id, position=position)
        draft = replace(new.draft, record=event)
        records.insert(db, thread.namespace, draft, thread=thread.id, priority=records.BULK_PRIORITY)
        threads.advance(db, thread, events=1, size=len(draft.data))
        counters.add(db, thread.namespace, {"events": 1})
        self._last = TurnPlace(thread.id, event.position, erased=False)
        self._seen.add(thread.id)
        self._counts.new += 1
        self._counts.redacted += new.redacted

    def _going_on(self, db: Connection, name: str, record_id: str) -> Thread:
        """The thread that ends with the previous turn, or a new fork if that thread continued differently."""
        namespace, last, parent = self._job.namespace, self._last, UNBORN
        if last and not (held := imports.thread(db, last.thread)).erased:
            parent = threads.find(db, namespace, held.name)
            if parent.length == last.position:
                return parent
        elif not threads.find(db, namespace, name).length:
            return self._shared(db, name)
        self._counts.renamed[name] = other = f"{name}~{record_id}"
        if last and parent is not UNBORN:
            threads.fork(db, parent, other, last.position)
        branch = self._shared(db, other)
        imports.set_branch_of(db, branch.id, threads.find(db, namespace, name).id)
        return branch

    def _shared(self, db: Connection, name: str) -> Thread:
        """A thread that its owner has made private stays so."""
        if (thread := threads.find(db, self._job.namespace, name)) is UNBORN:
            thread = imports.add_shared_thread(db, self._job.namespace, name)
        return thread


def _log_turns(turns: list[_New]) -> LogTurns:
    return LogTurns([cast(Event, new.draft.record) for new in turns])


def _stored_key(thread: str, key: str) -> str:
    return imports.KEY_PREFIX + digest([thread, key]).hex()[:24]
