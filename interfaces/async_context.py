"""A governor for asyncio. Each call runs in a worker thread, so the event loop never waits for one."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from library_of_context.core.values import Message
from library_of_context.interfaces.http.client import RemoteGovernor

if TYPE_CHECKING:
    from library_of_context.interfaces.context import ContextGovernor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _awaitable(
    method: Callable[Concatenate[RemoteGovernor, Arguments], Result],
) -> Callable[Concatenate[AsyncContextGovernor, Arguments], Coroutine[Any, Any, Result]]:
    """Both kinds of governor have the method's signature. The remote one lends it, being light to import."""

    @functools.wraps(method, assigned=("__name__",))
    async def call(
        self: AsyncContextGovernor, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        blocking: Callable[Arguments, Result] = getattr(self._context, method.__name__)
        return await self._run(lambda: blocking(*args, **kwargs))

    return call


class AsyncContextGovernor:
    """The methods of a ``ContextGovernor``, embedded or connected, to be awaited on one event loop.

    Cancelling a call frees its caller at once, but a thread cannot be stopped: the call still runs to its
    end. Later calls, and ``close``, wait for it, so a retry never overtakes the call that it repeats.
    """

    def __init__(self, context: ContextGovernor | RemoteGovernor) -> None:
        self._context = context
        self._abandoned: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def thread_id(self) -> str:
        return self._context.thread_id

    prepare = _awaitable(RemoteGovernor.prepare)
    preview = _awaitable(RemoteGovernor.preview)
    commit = _awaitable(RemoteGovernor.commit)
    record = _awaitable(RemoteGovernor.record)
    protect = _awaitable(RemoteGovernor.protect)
    release = _awaitable(RemoteGovernor.release)
    run_tool = _awaitable(RemoteGovernor.run_tool)
    history = _awaitable(RemoteGovernor.history)
    latest_request = _awaitable(RemoteGovernor.latest_request)
    share = _awaitable(RemoteGovernor.share)
    status = _awaitable(RemoteGovernor.status)
    close = _awaitable(RemoteGovernor.close)

    async def paging_tools(self) -> list[Message]:
        """A method here, since a connected governor has to ask for them."""
        return await self._run(lambda: self._context.paging_tools)

    async def fork(self, name: str, *, position: int | None = None) -> AsyncContextGovernor:
        return await self._run(lambda: AsyncContextGovernor(self._context.fork(name, position=position)))

    async def flush(self, timeout: float = 60.0) -> bool:
        """It changes nothing and can take long, so no call waits for a cancelled one."""
        await self._settle()
        return await asyncio.to_thread(self._context.flush, timeout)

    async def _run(self, call: Callable[[], Result]) -> Result:
        await self._settle()
        work = asyncio.create_task(asyncio.to_thread(call))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            self._abandoned.add(work)
            work.add_done_callback(self._abandoned.discard)
            raise

    async def _settle(self) -> None:
        if self._abandoned:
            await asyncio.wait(self._abandoned)
