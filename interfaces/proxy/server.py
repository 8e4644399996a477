"""The proxy's process. Its address stays the same from one start to the next."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.http.server import run_until_stopped
from library_of_context.interfaces.http.service import Service
from library_of_context.interfaces.proxy.app import Proxy
from library_of_context.interfaces.proxy.exchange import Governor
from library_of_context.interfaces.proxy.upstream import Upstream

_MOST_THREADS = 256


def serve(
    template: ContextGovernor, upstream: Upstream, *, port: int, shared: bool, announce: Callable[[str], None]
) -> None:
    """Serve until told to stop. Every thread is governed like ``template``. ``announce`` gets the URL."""
    settings = template.governed
    secret = listeners.bearer_token(Path(f"{settings.engine.store.path}-proxy-secret"))
    app = Proxy(Governor(settings, shared), upstream, secret)
    quiet_uvicorn()

    async def run() -> None:
        # The default pool has a few threads, which slow requests would fill while quick ones wait.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        with listeners.loopback_port(port) as listener, closing(Service(settings.engine)) as service:
            url = f"http://{listeners.LOOPBACK}:{listener.getsockname()[1]}/{secret}"
            try:
                await run_until_stopped(service, {listener: app}, ready=lambda: announce(url))
            finally:
                await upstream.close()

    asyncio.run(run())


def quiet_uvicorn() -> None:
    """Hides what uvicorn logs when the proxy, on purpose, cuts a response short or refuses a WebSocket."""
    expected = ("ASGI callable returned without completing", "Unsupported upgrade", "No supported WebSocket")
    logging.getLogger("uvicorn.error").addFilter(lambda record: not str(record.msg).startswith(expected))
