"""``ContextGovernor``: every operation on one thread. Each checks its arguments and calls a lower layer."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal, Self

from library_of_context.core import inputs, limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Event, Record
from library_of_context.core.request import LoggedRequest, Request
from library_of_context.core.times import check_time
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_flag,
    check_labels,
    check_name,
    check_seconds,
    check_text,
    check_words,
    shown,
)
from library_of_context.core.values import Message, to_json_value
from library_of_context.governor import paging_tools, prepare, queries, rewind, thread_writes, transcript_sync
from library_of_context.governor.request_log import reader as request_log
from library_of_context.governor.request_log.usage import Usage
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.thread_source import PrepareInput
from library_of_context.interfaces.operations import Access, operation
from library_of_context.ops.status import thread_status
from library_of_context.producers.turns import Batch


class ContextGovernor:
    """Keeps a thread, and makes a request that fits before each model call.

    It holds nothing but its settings: any number of them, in any process, continue the same thread.
    Get one from ``LibraryOfContext.open_context_governor``.
    """

    def __init__(self, governed: GovernedThread, access: Access) -> None:
        self.governed, self.access = governed, access

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Everything is stored as it happens, so there is nothing left to do."""

    @property
    def thread_id(self) -> str:
        return self.governed.name

    @operation()
    def prepare(
        self,
        input: Any = None,
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        focus: str | None = None,
        event_id: str | None = None,
        ephemeral: str | None = None,
        labels: Sequence[str] = (),
    ) -> Request:
        """Store the input (text, a message, or a list of messages) and return the request to send.

        Pass the ``tools`` that you will send, so that they are counted. ``focus`` replaces the input as
        what to recall for. Repeating input that is still unanswered stores nothing and returns the same
        request. If ``BudgetTooSmall`` is raised, the input is still stored.

        ``ephemeral`` is text for this request, such as the time or the open page. It keeps the cached prefix
        whole, leaves when the desk is rebuilt, and is never recalled. With ``labels``, recall takes only the
        shared records that have them all, besides this thread's own turns.
        """
        return prepare.prepare(
            self.governed,
            self._prepare_input(input, system_prompt, tools, focus, event_id, ephemeral, labels),
        )

    @operation()
    def preview(
        self,
        input: Any = None,
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        focus: str | None = None,
        event_id: str | None = None,
        ephemeral: str | None = None,
        labels: Sequence[str] = (),
    ) -> Request:
        """The request that ``prepare`` would return. Nothing is stored or changed."""
        return prepare.preview(
            self.governed,
            self._prepare_input(input, system_prompt, tools, focus, event_id, ephemeral, labels),
        )

    @operation()
    def prepare_transcript(
        self,
        messages: Sequence[Any],
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        covers: Literal["conversation", "run", "unknown"] = "conversation",
    ) -> Request:
        """Like ``prepare``, for a framework that keeps its own history and hands over all of it.

        What is new is stored, and turns that ``messages`` lack are no longer sent or recalled. If they may
        be only one run's messages, say so in ``covers``, and the thread's earlier runs stay.
        """
        if not isinstance(given := to_json_value(messages, "messages"), list):
            raise InvalidInput(f"messages is {shown(messages)}; pass a list of messages.")
        inputs.check_message_count(given, "messages")
        check_choice(covers, "covers", ("conversation", "run", "unknown"))
        governed = self.governed
        return transcript_sync.sync(
            governed, given, name=governed.name, system_prompt=system_prompt, tools=tools, covers=covers
        ).request

    @operation()
    def commit(
        self, reply: Any, *, usage: Any = None, model: str | None = None, event_id: str | None = None
    ) -> Event:
        """Store the model's reply: text, a message, or the SDK's own response.

        ``usage`` is the provider's, and corrects later counts. With ``model``, it prices the request in the
        log. A whole response includes both. A reply in the Responses format is an event for each item, and
        the last is returned.
        """
        messages, response = inputs.from_reply(reply, self.governed.format)
        reported = Usage.read(
            response.get("usage") if usage is None else usage,
            response.get("model") if model is None else check_name(model, "model"),
            required=usage is not None,
        )
        return thread_writes.record(self.governed, self._batch(messages, event_id), reported)[-1]

    @operation()
    def record(
        self,
        role: str,
        content: Any,
        *,
        name: str | None = None,
        at: datetime | str | None = None,
        event_id: str | None = None,
    ) -> Event:
        """Store an event without building a request. ``content`` is text, a list of blocks, or a message."""
        batch = self._batch([inputs.from_parts(role, content, name, self.governed.format)], event_id)
        return thread_writes.record(
            self.governed, batch if at is None else replace(batch, at=check_time(at, "at"))
        )[0]

    @operation()
    def rewind(self, to: int | None = None) -> list[Event]:
        """Take back the events after position ``to``, and return them. ``prepare()`` then asks again.

        By default it takes back the reply that the thread ends with, if any. The events can still be read by
        id, and are no longer sent or recalled. A position inside a tool round is refused.
        """
        return rewind.rewind(self.governed, to)

    @operation()
    def protect(self, text: str, *, label: str | None = None) -> Record:
        """Keep text in every request of this thread. It replaces any text with the same ``label``."""
        label = None if label is None else check_name(label, "label")
        return thread_writes.protect(self.governed, check_words(text, "text"), label)

    @operation()
    def release(self, id: str) -> None:
        """Take protected text off the desk. It can still be read by its id."""
        thread_writes.release(self.governed, check_name(id, "id"))

    @property
    @operation()
    def paging_tools(self) -> list[Message]:
        """Definitions of the search and read tools, in this governor's format, to pass in ``tools``."""
        return paging_tools.definitions(self.governed.format)

    @operation()
    def run_tool(self, call: Any, *, token_limit: int | None = None) -> Message:
        """The result message for a call to a paging tool, to pass to ``prepare``.

        It takes at most ``token_limit`` tokens, by default an eighth of the budget. A mistake in the
        model's arguments is told to the model in the result, and raises nothing.
        """
        from library_of_context.governor import paging

        if token_limit is not None:
            check_count(token_limit, "token_limit", paging.SMALLEST_PAGE_TOKENS, limits.LARGEST_BUDGET_TOKENS)
        return paging.answer(self.governed, call, token_limit)

    @operation()
    def history(
        self, *, after: int = 0, limit: int | None = None, event_id: str | None = None
    ) -> list[Event]:
        """The thread's events in order, as they were written, from the one after position ``after``.

        Retired events are left out. With an ``event_id``, only those that were stored under it.
        More than a page holds is refused: read a very long thread with ``after`` and ``limit``.
        """
        check_count(after, "after", 0, limits.LAST_POSITION)
        most = limits.LAST_POSITION if limit is None else check_count(limit, "limit", 1, limits.LAST_POSITION)
        event_id = None if event_id is None else check_name(event_id, "event_id")
        return queries.history(
            self.governed.engine.store, self.governed.namespace, self.thread_id, after, most, event_id
        )

    @operation()
    def latest_request(self) -> Request | None:
        """What ``prepare`` last returned for this thread, in any process and under any settings."""
        return queries.latest_request(self.governed.engine, self.governed.namespace, self.thread_id)

    @operation()
    def requests(self, *, after: int = 0, limit: int | None = None) -> list[LoggedRequest]:
        """The thread's request log in order, from the entry after ``after``. Old entries are pruned."""
        check_count(after, "after", 0, limits.LAST_POSITION)
        most = limits.LAST_POSITION if limit is None else check_count(limit, "limit", 1, limits.LAST_POSITION)
        governed = self.governed
        return request_log.entries(governed.engine.store, governed.namespace, governed.name, after, most)

    @operation()
    def request(self, number: int) -> Request:
        """A past request as ``prepare`` returned it, less what was erased since. The first is number 1."""
        check_count(number, "number", 1, limits.LAST_POSITION)
        governed = self.governed
        return request_log.request(governed.engine.store, governed.namespace, governed.name, number)

    @operation()
    def fork(self, name: str, *, position: int | None = None) -> "ContextGovernor":
        """A new thread with this one's protections, and its events up to a position (by default, all)."""
        thread_writes.fork(self.governed, check_name(name, "name"), position)
        return ContextGovernor(replace(self.governed, name=name), self.access)

    @operation()
    def share(self, visible: bool = True) -> None:
        """Let the namespace's other threads and searches see this thread's events, or stop them."""
        thread_writes.share(self.governed, check_flag(visible, "visible"))

    @operation()
    def flush(self, timeout: float = 60.0) -> bool:
        """Wait until the namespace is indexed, and say whether it is."""
        return self.governed.engine.flush(self.governed.namespace, check_seconds(timeout, "timeout"))

    @operation()
    def status(self) -> dict[str, Any]:
        """The library's status, with how far this thread is indexed."""
        return thread_status(self.governed.engine, self.governed.namespace, self.governed.name)

    def _batch(self, messages: Sequence[inputs.InputMessage], event_id: str | None) -> Batch:
        event_id = None if event_id is None else check_name(event_id, "event_id")
        return Batch(self.governed.key, messages, datetime.now(UTC), event_id)

    def _prepare_input(
        self,
        given: object,
        system_prompt: object,
        tools: object,
        focus: str | None,
        event_id: str | None,
        ephemeral: str | None,
        labels: object,
    ) -> PrepareInput:
        message_format = self.governed.format
        messages = inputs.from_input(given, message_format)
        return PrepareInput(
            replace(self._batch(messages, event_id if messages else None), may_repeat=True),
            inputs.check_system_prompt(system_prompt, message_format),
            inputs.check_tools(tools),
            None if focus is None else check_text(focus, "focus"),
            "" if ephemeral is None else check_text(ephemeral, "ephemeral").strip(),
            check_labels(labels),
        )
