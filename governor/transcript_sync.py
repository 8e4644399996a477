"""Governing a client that keeps its own history, and sends all of it with each request.

The proxy and the framework adapters both come here::

    exchange = sync(settings, messages, name="support-42", system_prompt=..., tools=...)
    reply = call_the_model(exchange.request)
    exchange.commit(reply)

A conversation is one thread, and the client's transcript is the authority on it. Before each request the
thread is edited until its current events are the transcript, less what the owner has erased. The request
is made only if the thread is still in that state, so it never holds a turn from another transcript.
"""

import hashlib
import itertools
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakValueDictionary

from library_of_context.core import inputs
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats.base import MessageFormat
from library_of_context.core.ids import new_id
from library_of_context.core.request import Request
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import Message, compact_json, to_bytes
from library_of_context.governor import prepare, thread_writes, transcript_lookup
from library_of_context.governor.request_log.usage import Usage
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.thread_source import PrepareInput
from library_of_context.governor.transcript import Transcript
from library_of_context.governor.transcript_update import Covers, batch_of, lock_for, update
from library_of_context.producers import turns
from library_of_context.store import request_log, thread_edits, threads, transcript_hashes
from library_of_context.store.connection import Connection
from library_of_context.store.transcript_hashes import Entry, Hashes

_REMEMBERED_CALLERS = 10_000

_callers: OrderedDict[tuple[str, str, str], Hashable] = OrderedDict()
"""The last caller of each unnamed thread. It is never stored, since it is derived from an API key."""
_answering: WeakValueDictionary[tuple[str, str, str], "Exchange"] = WeakValueDictionary()
"""For each unnamed thread whose reply is arriving, the exchange that has claimed it."""


@dataclass(frozen=True)
class Exchange:
    """A request that was made from a transcript, and the way to store its reply."""

    request: Request
    governed: GovernedThread
    _transcript: Transcript
    _tokens: int
    _after: tuple[int, int] | None = None
    """The thread's length and edits when the request was made. ``None`` if nothing was stored."""
    thread_id: int = 0
    """It stays the same if the thread is renamed."""
    _is_proven: bool = True
    """False if the same request could also come from another caller."""
    number: int | None = None
    """The request's number in the thread's request log. ``None`` if nothing was stored."""
    _sync_again: Callable[[], "Exchange"] | None = None

    @property
    def transcript_tokens(self) -> int:
        """About what the whole transcript would have cost, counted as ``request.token_count`` is."""
        desk, sent = self.request.desk, self.request.token_count
        return (desk.fixed_tokens + self._tokens) * sent // max(sent - desk.margin_tokens, 1)

    def claim(self) -> "Exchange":
        """Call this when the provider starts to answer, and tell the client the name that the result has.

        Until then, two equal requests are taken for a retry. If both are answered they came from two callers,
        and the later one moves to a thread of its own.
        """
        if self._is_proven or self._sync_again is None:
            return self
        with _lock_for(self._transcript, None):
            exchange = self
            with self.governed.engine.store.reading() as db:
                if self._is_erased(db):
                    return self
                thread = self.governed.find(db)
            is_free = _answering.get(self.governed.key, self) is self
            if not is_free or (thread.id, thread.state) != (self.thread_id, self._after):
                exchange = self._sync_again()
            _answering[exchange.governed.key] = exchange
            return exchange

    def release(self) -> None:
        """Ends a claim, so that a retry can use the thread."""
        if _answering.get(self.governed.key) is self:
            del _answering[self.governed.key]

    def commit(self, reply: Any, *, usage: Any = None) -> None:
        """Store the reply, as ``ContextGovernor.commit`` takes it, unless the thread has moved on.

        A reply that is not stored here is stored when it comes back in a transcript.
        """
        given, response = inputs.from_reply(reply, self.governed.format, strict=False)
        reported = Usage.read(response.get("usage") if usage is None else usage, response.get("model"))
        whole = self._transcript.extended([arrival.message for arrival in given])
        indexes = range(len(self._transcript.messages), len(whole.messages))
        claimed = self.claim()
        governed = claimed.governed
        try:
            with governed.engine.store.reading() as db:
                if claimed._after is None or claimed._is_erased(db):
                    return
            with suppress(turns.ThreadChanged):
                batch = batch_of(governed, whole, indexes, claimed._after, from_provider=True)
                thread_writes.record(governed, batch, reported)
        finally:
            claimed.release()

    def _is_erased(self, db: Connection) -> bool:
        """Whether the input was erased while the model worked. Its reply may quote it."""
        thread = threads.find(db, *threads.name_of(db, self.thread_id))
        newest = next(threads.events_backwards(db, thread, 0, self._after[0] if self._after else 0), None)
        return newest is None or newest.state == "erased"


def sync(
    settings: GovernedThread,
    messages: Sequence[Message],
    *,
    name: str | None = None,
    system_prompt: object = "",
    tools: object = None,
    covers: Covers = "conversation",
    shared: bool = False,
    caller: Hashable = None,
    side_requests: bool = False,
) -> Exchange:
    """Bring a conversation's thread in step with its transcript, and make the request to send.

    The name in ``settings`` is not used. Leading system messages join ``system_prompt``, which is no part
    of a thread. ``caller`` helps to tell apart conversations with no ``name`` that open alike. With
    ``side_requests``, a request such as a host's for a title is governed and not stored.
    """
    message_format = settings.format
    leading = [] if message_format.name == "anthropic" else list(itertools.takewhile(_is_system, messages))
    if len(leading) == len(messages) and covers == "conversation":
        # The last is the turn to answer, with no data before it. The next transcript retires it.
        leading, settings = leading[:-1], replace(settings, brief=False, recall_tokens=0)
    name = None if name is None else check_name(name, "The thread's name")
    transcript = Transcript(settings, named=name is not None, first_index=len(leading))
    transcript = transcript.extended(messages[len(leading) :])
    head = inputs.check_system_prompt(_head(system_prompt, leading, message_format), message_format)
    definitions = inputs.check_tools(tools)
    if not transcript.messages:
        raise InvalidInput(f"The transcript {shown(messages)} has no turn to answer; add a user's message.")
    tool_hashes = [_tool_hash(tool) for tool in definitions]

    def prepared() -> Exchange:
        while True:
            governed, proven = _locate(transcript, name, caller, all_shared=shared)
            if name is None:
                _remember(governed, caller)
            elif side_requests and _is_side_request(governed, transcript, tool_hashes):
                return _side_request(governed, transcript, head, definitions)
            with suppress(turns.ThreadChanged):
                first_tool = tool_hashes[0] if tool_hashes and side_requests else None
                batch, tokens = update(governed, transcript, covers, first_tool)
                if shared:
                    thread_writes.share(governed, True)
                request = prepare.prepare(governed, PrepareInput(batch, head, definitions, None))
                with settings.engine.store.reading() as db:
                    thread_id = governed.find(db).id
                    logged = request_log.last(db, thread_id)
                length, edits = batch.after or (0, 0)
                after = (length + len(batch.arrivals), edits)
                number = logged.number if logged else None
                return Exchange(request, governed, transcript, tokens, after, thread_id, proven, number)

    with _lock_for(transcript, name):
        return replace(prepared(), _sync_again=prepared)


def _lock_for(transcript: Transcript, name: str | None) -> AbstractContextManager[object]:
    """Requests of one conversation run one at a time, so a retry finds what the first try stored."""
    return lock_for((transcript.settings.key[:2], name or transcript.hashes[-1].prefix))


def _locate(
    transcript: Transcript, name: str | None, caller: Hashable, *, all_shared: bool
) -> tuple[GovernedThread, bool]:
    """The conversation's thread, and whether it is sure to be this caller's."""
    settings, store = transcript.settings, transcript.settings.engine.store
    with store.reading() as db:
        if name is not None:
            return replace(settings, name=threads.last_used_branch(db, settings.namespace, name)), True
        found = transcript_lookup.find(
            db,
            transcript,
            has_same_key=lambda thread: _callers.get((*settings.key[:2], thread), caller) == caller,
            is_being_answered=lambda thread: (*settings.key[:2], thread) in _answering,
            all_shared=all_shared,
        )
    if found.name and not found.to_rename:
        return replace(settings, name=found.name), found.proven
    governed = replace(settings, name=f"chat-{new_id()}")
    if found.to_rename:
        with store.writing() as db:
            is_taken = thread_edits.rename(db, found.to_rename, governed.name)
        if not is_taken:
            return _locate(transcript, name, caller, all_shared=all_shared)
    elif found.erased:
        for index in range(len(transcript.messages)):
            transcript.arrival(index)  # Validate first, so that bad input creates no thread.
        _start_with_tombstones(governed, found.erased)
    return governed, False


def _start_with_tombstones(governed: GovernedThread, erased: Sequence[Entry]) -> None:
    with governed.engine.store.writing() as db:
        thread = governed.ensure(db)
        for position, entry in enumerate(erased, 1):
            seq = thread_edits.add_tombstone(db, thread, position, entry.role, entry.seq)
            transcript_hashes.save(db, [(seq, Hashes(entry.key, entry.form, prefix=entry.prefix))])
        threads.advance(db, thread, events=len(erased))


def _is_side_request(governed: GovernedThread, transcript: Transcript, tool_hashes: list[bytes]) -> bool:
    """Whether this is a host's own request, such as for a title, with none of the thread's tools or turns."""
    with governed.engine.store.reading() as db:
        thread = governed.find(db)
        if thread.first_tool is None or thread.first_tool in tool_hashes or transcript.has_reply():
            return False
        stored = {entry.key for entry in transcript_hashes.entries(db, thread)}
    return stored.isdisjoint(hashes.key for hashes in transcript.hashes)


def _side_request(
    governed: GovernedThread, transcript: Transcript, head: Any, tools: list[Message]
) -> Exchange:
    alone = replace(governed, name=f"side-{new_id()}", brief=False, recall_tokens=0)
    batch = batch_of(alone, transcript, range(len(transcript.messages)), None)
    request = prepare.preview(alone, PrepareInput(batch, head, tools, None))
    return Exchange(request, governed, transcript, sum(row.tokens for row in batch.steps))


def _is_system(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") in ("system", "developer")


def _head(system_prompt: object, leading: list[Message], message_format: MessageFormat) -> object:
    if not leading or not system_prompt:
        return leading or system_prompt
    given = inputs.check_system_prompt(system_prompt, message_format)
    return [*message_format.head(given, ()), *leading]


def _tool_hash(tool: Message) -> bytes:
    named = tool["function"] if isinstance(tool.get("function"), dict) else tool
    return hashlib.sha256(to_bytes(compact_json([tool.get("type"), named.get("name")]))).digest()[:8]


def _remember(governed: GovernedThread, caller: Hashable) -> None:
    with lock_for("callers"):
        _callers[governed.key] = caller
        _callers.move_to_end(governed.key)
        if len(_callers) > _REMEMBERED_CALLERS:
            _callers.popitem(last=False)
