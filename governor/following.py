"""Governing a client that keeps its own history, and sends all of it every time.

The entry point is ``follow``::

    exchange = follow(settings, messages, name="support-42", system_prompt=..., tools=...)
    reply = call_the_model(exchange.request)
    exchange.commit(reply)

``settings`` is any ``GovernedThread`` (a ``ContextGovernor``'s ``_governed``); its name is not used.
``exchange.governed`` is the thread that the transcript continues, and ``exchange.new`` what was stored.

Transcripts form a tree. One that goes on from a thread's last event continues that thread. One that
leaves it earlier (an edit, a regeneration, another conversation with the same opening) gets a fork, which
sees nothing past that point. So a request is only ever made from its own transcript, whatever the timing.
"""

import hashlib
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from library_of_context.core import arrivals
from library_of_context.core.checks import check_name, shown
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import billing
from library_of_context.core.formats.base import MessageFormat
from library_of_context.core.formats.identity import MALFORMED, identity
from library_of_context.core.ids import new_id
from library_of_context.core.request import Request
from library_of_context.core.values import Message, compact_json, to_bytes
from library_of_context.governor import branching, preparing, recording
from library_of_context.governor.desk.calibration import prompt_tokens
from library_of_context.governor.situation import Asked
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import threads, trails
from library_of_context.store.connection import Connection

_STEM_CHARACTERS = 400
"""How much of a thread's name its forks' names begin with."""


@dataclass(frozen=True)
class _Transcript:
    settings: GovernedThread
    name: str | None
    first_index: int
    """Of the first message in the caller's list, for errors."""
    running: "hashlib._Hash"
    messages: Sequence[Message] = ()
    digests: Sequence[bytes | None] = ()
    """Of the transcript up to each message. ``None`` for one that a client may drop."""

    @classmethod
    def empty(cls, settings: GovernedThread, name: str | None, first_index: int) -> "_Transcript":
        seed = compact_json([settings.namespace, settings.format.name, name])
        return cls(settings, name, first_index, hashlib.sha256(to_bytes(seed)))

    def extended(self, more: Sequence[Message]) -> "_Transcript":
        """Last messages that a client may drop are left off. They are stored with whatever follows them."""
        running, messages, digests = self.running.copy(), [*self.messages, *more], list(self.digests)
        try:
            for message in more:
                if said := identity(message):
                    running.update(to_bytes(f"{len(said)}:{said}"))
                digests.append(running.digest() if said else None)
        except MALFORMED as error:
            replace(self, messages=messages).arrival(len(digests))
            raise InvalidInput(f"{self._field(len(digests))} is malformed; check its fields.") from error
        while digests and digests[-1] is None:
            digests.pop()
        return replace(self, running=running, messages=messages[: len(digests)], digests=digests)

    def arrival(self, index: int) -> arrivals.Arrival:
        return arrivals.from_message(self.messages[index], self._field(index), self.settings.format)

    def _field(self, index: int) -> str:
        field = "input" if self.settings.format.name == "responses" else "messages"
        return f"{field}[{self.first_index + index}]"


@dataclass(frozen=True)
class _Place:
    """A thread that, at this length, is the first ``known`` messages of a transcript."""

    governed: GovernedThread
    length: int
    known: int
    tokens: int

    def after(self, batch: turns.Batch) -> "_Place":
        count = len(batch.arrivals)
        tokens = max((step.tokens for step in batch.steps if step), default=self.tokens)
        return _Place(self.governed, self.length + count, self.known + count, tokens)


@dataclass(frozen=True)
class Exchange:
    """A request that was made from a transcript, and the way to store its reply."""

    request: Request
    new: list[Message]
    """The transcript's messages that were not stored before."""
    _transcript: _Transcript
    _place: _Place

    @property
    def governed(self) -> GovernedThread:
        return self._place.governed

    @property
    def transcript_tokens(self) -> int:
        """About what the whole transcript would have cost, counted as ``request.token_count`` is."""
        desk, sent = self.request.desk, self.request.token_count
        return (desk.fixed_tokens + self._place.tokens) * sent // max(sent - desk.margin_tokens, 1)

    def commit(self, reply: Any, *, usage: Any = None) -> None:
        """Store the reply, as ``ContextGovernor.commit`` takes it, after this transcript and no other.

        Skipping this loses nothing for good: the reply is stored when it comes back in a transcript.
        """
        given, own_usage = arrivals.from_reply(reply, self.governed.format)
        counted = prompt_tokens(own_usage if usage is None else usage, required=False)
        whole = self._transcript.extended([arrival.message for arrival in given])
        place: _Place | None = self._place
        # A transcript that was erased while the model worked must not come back with the reply.
        while _is_stored(self._transcript) and not _is_stored(whole):
            with suppress(turns.Overtaken):
                place = place or _locate(self._transcript)
                recording.record(place.governed, _batch(whole, place), counted)
                return
            place = None


def follow(
    settings: GovernedThread,
    messages: Sequence[Message],
    *,
    name: str | None = None,
    system_prompt: object = "",
    tools: object = None,
    shared: bool = False,
) -> Exchange:
    """Find the thread that a whole transcript continues, store what is new, and make the request to send.

    ``messages`` are plain dicts in the settings' format. Leading system messages join ``system_prompt``,
    which is no part of a thread: when it changes, the desk is laid again. A transcript with a ``name``
    only ever continues that thread or its forks, and one without only those that have none.
    """
    message_format = settings.format
    leading = [] if message_format.name == "anthropic" else list(itertools.takewhile(_is_system, messages))
    name = None if name is None else check_name(name, "The thread's name")
    transcript = _Transcript.empty(settings, name, len(leading)).extended(messages[len(leading) :])
    head = arrivals.check_system_prompt(_head(system_prompt, leading, message_format), message_format)
    definitions = arrivals.check_tools(tools)
    if not transcript.messages:
        raise InvalidInput(f"The transcript {shown(messages)} has no turn to answer; add a user's message.")
    while True:
        with suppress(turns.Overtaken):
            place = _locate(transcript)
            new, batch = list(transcript.messages[place.known :]), _batch(transcript, place)
            # Recall reads only what is stored, so history that we missed goes in before the input does.
            if missed := _through_last_reply(batch):
                history = replace(batch, arrivals=batch.arrivals[:missed], steps=batch.steps[:missed])
                recording.record(place.governed, history)
                place = place.after(history)
                batch = _batch(transcript, place)
            if shared:
                branching.share_line(place.governed)
            request = preparing.prepare(place.governed, Asked(batch, head, definitions, None))
            return Exchange(request, new, transcript, place.after(batch))


def _is_system(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") in ("system", "developer")


def _head(system_prompt: object, leading: list[Message], message_format: MessageFormat) -> object:
    if not leading or not system_prompt:
        return leading or system_prompt
    given = arrivals.check_system_prompt(system_prompt, message_format)
    return [*message_format.head(given, ()), *leading]


def _through_last_reply(batch: turns.Batch) -> int:
    pairs = enumerate(zip(batch.arrivals, batch.steps, strict=True), 1)
    return max((n for n, (arrival, step) in pairs if step and arrival.reading.role == "assistant"), default=0)


def _batch(transcript: _Transcript, place: _Place) -> turns.Batch:
    governed, tokens = place.governed, place.tokens
    new = [transcript.arrival(index) for index in range(place.known, len(transcript.messages))]
    steps = []
    for arrival, digest in zip(new, transcript.digests[place.known :], strict=True):
        tokens += billing.message_tokens(arrival.message, governed.format, governed.counter.count)
        steps.append(trails.Step(digest, tokens) if digest else None)
    return turns.Batch(governed.key, new, datetime.now(UTC), after=place.length, steps=steps)


def _longest(db: Connection, digests: Sequence[bytes | None]) -> tuple[int, trails.Found | None]:
    """From the end, where a live conversation's match is. Erasure leaves gaps, so halving would miss."""
    for known in range(len(digests), 0, -1):
        if (digest := digests[known - 1]) and (found := trails.find(db, digest)):
            return known, found
    return 0, None


def _is_stored(transcript: _Transcript) -> bool:
    with transcript.settings.engine.store.reading() as db:
        return _longest(db, transcript.digests[-1:])[1] is not None


def _locate(transcript: _Transcript) -> _Place:
    """Reads, unless the transcript needs a fork."""
    settings, name = transcript.settings, transcript.name
    store, namespace = settings.engine.store, settings.namespace

    def place(thread: str, known: int = 0, found: trails.Found | None = None) -> _Place:
        length, tokens = (found.position, found.tokens) if found else (0, 0)
        return _Place(replace(settings, name=thread), length, known, tokens)

    def unforked(db: Connection, known: int, found: trails.Found | None) -> _Place | None:
        if found:
            return place(found.tip, known, found) if found.tip else None
        if name is None:
            return place(f"chat-{new_id()}")
        return None if threads.find(db, namespace, name).length else place(name)

    with store.reading() as db:
        known, found = _longest(db, transcript.digests)
        if existing := unforked(db, known, found):
            return existing
    for index in range(known, len(transcript.messages)):
        transcript.arrival(index)  # What will be refused should leave no fork behind.
    with store.writing() as db:
        known, found = _longest(db, transcript.digests)
        if existing := unforked(db, known, found):
            return existing
        parent = threads.find(db, namespace, found.owner if found else name or "")
        fork = f"{name[:_STEM_CHARACTERS]}~{new_id()}" if name else f"chat-{new_id()}"
        forked = branching.branch(db, namespace, parent, fork, found.position if found else 0)
        if found:
            trails.note_fork(db, found.record, forked.id)
        return place(fork, known, found)
