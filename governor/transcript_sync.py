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
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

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
from library_of_context.store.transcript_hashes import Entry, Hashes

_REMEMBERED_CALLERS = 10_000

_callers: OrderedDict[tuple[str, str, str], Hashable] = OrderedDict()
"""The last caller of each unnamed thread. It is never stored, since it is derived from an API key."""


@dataclass(frozen=True)
class Exchange:
    """A request that was made from a transcript, and the way to store its reply."""

    request: Request
    governed: GovernedThread
    _transcript: Transcript
    _tokens: int
    _after: tuple[int, int] | None = None
    """The thread's length and edits when the request was made. ``None`` if nothing was stored."""
    _thread_id: int = 0
    _caller: Hashable = None
    _may_be_two_callers: bool = False
    number: int | None = None
    """The request's number in the thread's request log. ``None`` if nothing was stored."""

    @property
    def transcript_tokens(self) -> int:
        """About what the whole transcript would have cost, counted as ``request.token_count`` is."""
        desk, sent = self.request.desk, self.request.token_count
        return (desk.fixed_tokens + self._tokens) * sent // max(sent - desk.margin_tokens, 1)

    def commit(self, reply: Any, *, usage: Any = None) -> None:
        """Store the reply, as ``ContextGovernor.commit`` takes it, unless the thread has moved on.

        A reply that is not stored here is stored when it comes back in a transcript.
        """
        given, response = inputs.from_reply(reply, self.governed.format)
        reported = Usage.read(response.get("usage") if usage is None else usage, response.get("model"))
        with self.governed.engine.store.reading() as db:
            thread = self.governed.find(db)
            if self._after is None or thread.id != self._thread_id:
                return
            # The reply to an input that was erased while the model worked may quote it.
            newest = next(threads.events_backwards(db, thread, 0, self._after[0]), None)
            if newest is None or newest.state == "erased":
                return
        whole = self._transcript.extended([arrival.message for arrival in given])
        indexes = range(len(self._transcript.messages), len(whole.messages))
        try:
            batch = batch_of(self.governed, whole, indexes, self._after, from_provider=True)
            thread_writes.record(self.governed, batch, reported)
        except turns.ThreadChanged:
            if self._may_be_two_callers:
                self._commit_apart(whole, indexes)

    def _commit_apart(self, whole: Transcript, reply: range) -> None:
        """Stores the reply in a new thread. Two requests that looked like retries came from two callers."""
        with self.governed.engine.store.reading() as db:
            entries = transcript_hashes.entries(db, self.governed.find(db))
        keys = {hashes.key for hashes in whole.hashes}
        erased = [entry for entry in entries if entry.state == "erased" and entry.key in keys]
        governed = _new_thread(self.governed, erased)
        _remember(governed, self._caller)
        with suppress(turns.ThreadChanged):
            thread_writes.record(governed, update(governed, self._transcript, "conversation", None)[0])
            with governed.engine.store.reading() as db:
                after = governed.find(db).state
            thread_writes.record(governed, batch_of(governed, whole, reply, after, from_provider=True))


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
    name = None if name is None else check_name(name, "The thread's name")
    transcript = Transcript(settings, named=name is not None, first_index=len(leading))
    transcript = transcript.extended(messages[len(leading) :])
    head = inputs.check_system_prompt(_head(system_prompt, leading, message_format), message_format)
    definitions = inputs.check_tools(tools)
    if not transcript.messages:
        raise InvalidInput(f"The transcript {shown(messages)} has no turn to answer; add a user's message.")
    tool_hashes = [_tool_hash(tool) for tool in definitions]

    # Requests of one conversation run one at a time, so a retry finds what the first try stored.
    with lock_for((settings.key[:2], name or transcript.hashes[-1].prefix)):
        while True:
            governed, proven = _locate(transcript, name, caller)
            if name and side_requests and _is_side_request(governed, transcript, tool_hashes):
                return _side_request(governed, transcript, head, definitions)
            with suppress(turns.ThreadChanged):
                first_tool = tool_hashes[0] if tool_hashes and side_requests else None
                batch, tokens = update(governed, transcript, covers, first_tool)
                if shared:
                    thread_writes.share(governed, True)
                try:
                    request = prepare.prepare(governed, PrepareInput(batch, head, definitions, None))
                finally:
                    if name is None:
                        _remember(governed, caller)
                with settings.engine.store.reading() as db:
                    thread_id = governed.find(db).id
                    logged = request_log.last(db, thread_id)
                length, edits = batch.after or (0, 0)
                after = (length + len(batch.arrivals), edits)
                number = logged.number if logged else None
                return Exchange(
                    request, governed, transcript, tokens, after, thread_id, caller, not proven, number
                )


def _locate(transcript: Transcript, name: str | None, caller: Hashable) -> tuple[GovernedThread, bool]:
    """The conversation's thread, and whether it is sure to be this caller's."""
    settings = transcript.settings

    def is_another_callers(thread: str) -> bool:
        return _callers.get(replace(settings, name=thread).key, caller) != caller

    with settings.engine.store.reading() as db:
        if name is not None:
            return replace(settings, name=threads.last_used_branch(db, settings.namespace, name)), True
        found = transcript_lookup.find(db, transcript, is_another_callers)
    if found.name:
        return replace(settings, name=found.name), found.proven
    if found.erased:
        for index in range(len(transcript.messages)):
            transcript.arrival(index)  # Validate first, so that bad input creates no thread.
    return _new_thread(settings, found.erased), False


def _new_thread(settings: GovernedThread, erased: Sequence[Entry]) -> GovernedThread:
    governed = replace(settings, name=f"chat-{new_id()}")
    if erased:
        with settings.engine.store.writing() as db:
            thread = governed.ensure(db)
            for position, entry in enumerate(erased, 1):
                seq = thread_edits.add_tombstone(db, thread, position, entry.role, entry.seq)
                transcript_hashes.save(db, [(seq, Hashes(entry.key, entry.form, prefix=entry.prefix))])
            threads.advance(db, thread, events=len(erased))
    return governed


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
