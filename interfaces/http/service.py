"""Runs the routes' calls on one engine, off the event loop."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from library_of_context.core.errors import LibraryError, Unavailable
from library_of_context.core.scopes import check_project
from library_of_context.core.settings import DEFAULT_NAMESPACE
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.http.routes import Route
from library_of_context.interfaces.library import LibraryView
from library_of_context.interfaces.operations import Access

CALL_THREADS = 16
REFRESH_SECONDS = 1.0

log = logging.getLogger(__name__)


class Service:
    def __init__(self, engine: Engine) -> None:
        self.stopping = asyncio.Event()
        self._engine = engine
        self._threads = ThreadPoolExecutor(CALL_THREADS, "libctx-call")

    async def call(self, route: Route, body: dict[str, Any], access: Access) -> object:
        call = partial(self._call, route, body, access)
        if "timeout" in route.arguments:
            return await self._wait(call)
        return await asyncio.wrap_future(self._threads.submit(call))

    async def keep_indexes_fresh(self) -> None:
        """Load new vectors between requests, so that no request has a backlog to load."""
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                await asyncio.wrap_future(self._threads.submit(self._engine.indexes.refresh_loaded))
            except LibraryError as error:
                log.warning("Indexes were not refreshed: %s", error, extra={"action": "refresh_indexes"})

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _call(self, route: Route, body: dict[str, Any], access: Access) -> object:
        namespace = check_project(body.get("namespace", DEFAULT_NAMESPACE))
        return route.call(LibraryView(self._engine, namespace, access), body)

    async def _wait(self, call: Callable[[], object]) -> object:
        """A call that only waits gets its own thread, so that it holds up neither other calls nor a stop."""
        answer = asyncio.wrap_future(in_background(call))
        stop = asyncio.ensure_future(self.stopping.wait())
        await asyncio.wait((answer, stop), return_when=asyncio.FIRST_COMPLETED)
        stop.cancel()
        if answer.cancel():
            raise Unavailable("The governor is stopping. Call again once one is running.")
        return answer.result()


def in_background(call: Callable[[], object]) -> Future[object]:
    """Unlike an executor's threads, this one is not waited for at exit."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="libctx-wait", daemon=True).start()
    return future
