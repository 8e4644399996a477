"""A governor for asyncio. Each call runs in a worker thread, so the event loop never waits for one."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from library_of_context.core.records import Event, Record
from library_of_context.core.request import LoggedRequest, Request
from library_of_context.core.values import Message

if TYPE_CHECKING:
    from library_of_context.interfaces.context import ContextGovernor
    from library_of_context.interfaces.http.client import RemoteGovernor

Result = TypeVar("Result")


class AsyncContextGovernor:
    """The methods of a ``ContextGovernor``, embedded or connected, to be awaited on one event loop.

    Cancelling a call frees its caller at once, but a thread cannot be stopped: the call still runs to its
    end. Later calls, and ``close``, wait for it, so a retry never overtakes the call that it repeats.
    """

    def __init__(self, context: "ContextGovernor | RemoteGovernor") -> None:
        self._context = context
        self._abandoned: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def thread_id(self) -> str:
        return self._context.thread_id

    async def close(self) -> None:
        await self._run(self._context.close)

    async def _fork(self, **arguments: Any) -> "AsyncContextGovernor":
        return await self._run(lambda: AsyncContextGovernor(self._context.fork(**arguments)))

    async def _flush(self, timeout: float) -> bool:
        """It changes nothing and can take long, so no call waits for a cancelled one."""
        await self._wait_for_abandoned()
        return await asyncio.to_thread(self._context.flush, timeout)

    async def _run(self, call: Callable[[], Result]) -> Result:
        await self._wait_for_abandoned()
        work = asyncio.create_task(asyncio.to_thread(call))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            self._abandoned.add(work)
            work.add_done_callback(self._abandoned.discard)
            raise

    async def _wait_for_abandoned(self) -> None:
        if self._abandoned:
            await asyncio.wait(self._abandoned)

    # Generated from ContextGovernor by `make generate`. Do not edit.

    async def prepare(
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
        return await self._run(
            lambda: self._context.prepare(
                input=input,
                system_prompt=system_prompt,
                tools=tools,
                focus=focus,
                event_id=event_id,
                ephemeral=ephemeral,
                labels=labels,
            )
        )

    async def preview(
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
        return await self._run(
            lambda: self._context.preview(
                input=input,
                system_prompt=system_prompt,
                tools=tools,
                focus=focus,
                event_id=event_id,
                ephemeral=ephemeral,
                labels=labels,
            )
        )

    async def prepare_transcript(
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
        return await self._run(
            lambda: self._context.prepare_transcript(
                messages=messages, system_prompt=system_prompt, tools=tools, covers=covers
            )
        )

    async def commit(
        self, reply: Any, *, usage: Any = None, model: str | None = None, event_id: str | None = None
    ) -> Event:
        """Store the model's reply: text, a message, or the SDK's own response.

        ``usage`` is the provider's, and corrects later counts. With ``model``, it prices the request in the
        log. A whole response includes both. A reply in the Responses format is an event for each item, and
        the last is returned.
        """
        return await self._run(
            lambda: self._context.commit(reply=reply, usage=usage, model=model, event_id=event_id)
        )

    async def record(
        self,
        role: str,
        content: Any,
        *,
        name: str | None = None,
        at: datetime | str | None = None,
        event_id: str | None = None,
    ) -> Event:
        """Store an event without building a request. ``content`` is text, a list of blocks, or a message."""
        return await self._run(
            lambda: self._context.record(role=role, content=content, name=name, at=at, event_id=event_id)
        )

    async def rewind(self, to: int | None = None) -> list[Event]:
        """Take back the events after position ``to``, and return them. ``prepare()`` then asks again.

        By default it takes back the reply that the thread ends with, if any. The events can still be read by
        id, and are no longer sent or recalled. A position inside a tool round is refused.
        """
        return await self._run(lambda: self._context.rewind(to=to))

    async def protect(self, text: str, *, label: str | None = None) -> Record:
        """Keep text in every request of this thread. It replaces any text with the same ``label``."""
        return await self._run(lambda: self._context.protect(text=text, label=label))

    async def release(self, id: str) -> None:
        """Take protected text off the desk. It can still be read by its id."""
        return await self._run(lambda: self._context.release(id=id))

    async def paging_tools(self) -> list[Message]:
        """Definitions of the search and read tools, in this governor's format, to pass in ``tools``."""
        return await self._run(lambda: self._context.paging_tools)

    async def run_tool(self, call: Any, *, token_limit: int | None = None) -> Message:
        """The result message for a call to a paging tool, to pass to ``prepare``.

        It takes at most ``token_limit`` tokens, by default an eighth of the budget. A mistake in the
        model's arguments is told to the model in the result, and raises nothing.
        """
        return await self._run(lambda: self._context.run_tool(call=call, token_limit=token_limit))

    async def history(
        self, *, after: int = 0, limit: int | None = None, event_id: str | None = None
    ) -> list[Event]:
        """The thread's events in order, as they were written, from the one after position ``after``.

        Retired events are left out. With an ``event_id``, only those that were stored under it.
        More than a page holds is refused: read a very long thread with ``after`` and ``limit``.
        """
        return await self._run(lambda: self._context.history(after=after, limit=limit, event_id=event_id))

    async def latest_request(self) -> Request | None:
        """What ``prepare`` last returned for this thread, in any process and under any settings."""
        return await self._run(lambda: self._context.latest_request())

    async def requests(self, *, after: int = 0, limit: int | None = None) -> list[LoggedRequest]:
        """The thread's request log in order, from the entry after ``after``. Old entries are pruned."""
        return await self._run(lambda: self._context.requests(after=after, limit=limit))

    async def request(self, number: int) -> Request:
        """A past request as ``prepare`` returned it, less what was erased since. The first is number 1."""
        return await self._run(lambda: self._context.request(number=number))

    async def fork(self, name: str, *, position: int | None = None) -> "AsyncContextGovernor":
        """A new thread with this one's protections, and its events up to a position (by default, all)."""
        return await self._fork(name=name, position=position)

    async def share(self, visible: bool = True) -> None:
        """Let the namespace's other threads and searches see this thread's events, or stop them."""
        return await self._run(lambda: self._context.share(visible=visible))

    async def flush(self, timeout: float = 60.0) -> bool:
        """Wait until the namespace is indexed, and say whether it is."""
        return await self._flush(timeout=timeout)

    async def status(self) -> dict[str, Any]:
        """The library's status, with how far this thread is indexed."""
        return await self._run(lambda: self._context.status())

    # End.
