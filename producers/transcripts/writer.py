"""Stores the new turns of an imported transcript, without reasoning, our own injections or secrets.

Turns are stored in batches, and split into passages outside the write lock. A turn's id is derived from its
namespace, thread and key. An erased record keeps its id, so importing it again does not bring it back.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from typing import cast

from library_of_context.core import inputs, limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import FORMATS
from library_of_context.core.ids import derived_id
from library_of_context.core.inputs import InputMessage
from library_of_context.core.limits import VECTORS_PER_RESULT, VECTORS_PER_TURN
from library_of_context.core.records import Event
from library_of_context.core.validation import check_name
from library_of_context.core.values import Message, digest, to_json_value, well_formed
from library_of_context.producers.import_job import ImportCounts, Job
from library_of_context.producers.transcripts.reader import (
    EMPTY,
    REASONING,
    ConversationStart,
    Reader,
    Turn,
    fields,
    moment,
)
from library_of_context.store import counters, imports, records, threads
from library_of_context.store.connection import Connection
from library_of_context.store.imports import TurnPlace
from library_of_context.store.records import Draft
from library_of_context.store.threads import UNBORN, Thread
from library_of_context.text import secrets
from library_of_context.text.injections import without_injections

INJECTED = "injected by the library"


BATCH_TURNS, BATCH_BYTES = 256, 2**20
CAPTURED = "already captured"

_SUFFIX_CHARACTERS = 11


@dataclass(slots=True)
class Cleaner:
    """Cleans one turn, and counts what it took out."""

    redacted: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def arrival(self, turn: Turn) -> InputMessage | None:
        """``None`` if nothing is left. Raises ``InvalidInput`` if the message is malformed."""
        # Reasoning is signed or encrypted for one account and one history, and refused in any other.
        if turn.message.get("type") == "reasoning":
            self.left_out[REASONING] += 1
            return None
        given = to_json_value(self._without_thinking(turn.message), "message")
        message = secrets.map_strings(given, self._text)
        if turn.format:
            (arrival,) = inputs.from_input(message, FORMATS[turn.format])
        else:
            role, text, name = map(message.get, ("role", "content", "name"))
            arrival = inputs.from_parts(role, text, name, FORMATS["openai"])
        reading = arrival.reading
        if reading.text.strip() or reading.results or reading.media or "role" not in message:
            return arrival
        if not self.left_out:
            self.left_out[EMPTY] += 1
        return None

    def _without_thinking(self, message: Message) -> Message:
        if not isinstance(blocks := message.get("content"), list):
            return message
        kept = [
            block for block in blocks if fields(block).get("type") not in ("thinking", "redacted_thinking")
        ]
        self.left_out += {REASONING: len(blocks) - len(kept)}
        return message | {"content": kept}

    def _text(self, text: str, name: str) -> str:
        text, injected = without_injections(text)
        if injected:
            self.left_out[INJECTED] += injected
        found = secrets.find(text, name)
        self.redacted += len(found)
        return secrets.replace(text, found)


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
        self._time = datetime.now(UTC)
        self._last: TurnPlace | None = None
        """Where the conversation's previous turn is."""

    def open(self) -> None:
        self._time = datetime.now(UTC)
        self._add(ConversationStart())

    def take(self, turn: Turn, where: str) -> None:
        """Raises ``InvalidInput`` if the turn is malformed."""
        check_name(turn.thread, "Its thread's name", limits.NAME_CHARACTERS - _SUFFIX_CHARACTERS)
        key = imports.KEY_PREFIX + digest([turn.thread, turn.key]).hex()[:24]
        with self._job.store.reading() as db:
            known = self._find(db, turn.thread, key)
        if isinstance(known, TurnPlace):
            self._add(known)
        elif new := self._drafted(turn, key, where):
            self._size += len(new.draft.data)
            self._add(new)

    def commit(self) -> None:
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
        if len(self._batch) >= BATCH_TURNS or self._size >= BATCH_BYTES:
            self.commit()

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
        cleaner = Cleaner()
        arrival = cleaner.arrival(turn)
        for reason, times in cleaner.left_out.items():
            self._counts.ignore(reason, times)
        if arrival is None:
            return None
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
        if self._reader.is_session_log:
            thread = self._shared(db, new.thread)
            if thread.id not in captured:
                captured[thread.id] = imports.has_other_events(db, thread.id)
            if captured[thread.id]:
                self._counts.ignore(CAPTURED)
                self._seen.add(thread.id)
                return
        else:
            thread = self._going_on(db, new.thread, found)
        event = replace(cast(Event, new.draft.record), id=found, position=thread.length + 1)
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
