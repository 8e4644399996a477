"""One run: set the host up, serve it from a thread of this process, and wait for it to end."""

import asyncio
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, contextmanager, suppress
from pathlib import Path

from library_of_context.core import limits
from library_of_context.core.errors import StorageError
from library_of_context.governor.request_log.reader import cost_of_requests
from library_of_context.governor.thread import GovernedThread
from library_of_context.interfaces.cli.terminal import complain, warnings_held
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.http.server import Server
from library_of_context.interfaces.http.service import Service
from library_of_context.interfaces.launcher import child, hosts
from library_of_context.interfaces.launcher.launch import TOOLS_PATH, Launch, check_url
from library_of_context.interfaces.launcher.network import Network
from library_of_context.interfaces.launcher.router import Router
from library_of_context.interfaces.proxy.server import quiet_uvicorn

_MOST_THREADS = 64


def run(
    settings: GovernedThread, command: Sequence[str], environment: Mapping[str, str], upstream: str | None
) -> int:
    """Returns the command's exit status."""
    if upstream is not None:
        check_url(upstream, "--upstream")
    with listeners.loopback_port(0) as listener, _temporary_folder() as folder:
        launch = Launch(list(command), dict(environment), upstream, listener.getsockname()[1], folder)
        hosts.configure(launch)
        network = Network(launch.network)
        for origin in launch.origins or ():
            network.upstream(origin)  # A bad setting is reported before the agent starts.
        # A first run downloads both. Once the agent runs, the progress would be hidden.
        settings.counter.count("")
        settings.engine.model.load()
        router = Router(launch, settings, network)
        with warnings_held(), _serving(router, listener, settings, network, with_tools=launch.has_tools):
            status = child.run(launch.command, launch.environment)
    with suppress(OSError, StorageError):  # The terminal may be gone, and the status must still pass.
        _summarise(router, settings)
    return status


def _summarise(router: Router, settings: GovernedThread) -> None:
    if others := +router.governor.other_calls:
        complain(
            f"Model calls in a format that cannot be shortened or stored: {others['passed']:,} passed "
            f"unchanged within the budget, and {others['refused']:,} refused."
        )
    cost = cost_of_requests(settings.engine.store, router.requests)
    if cost.requests:
        complain(cost.summary())
    elif not (others or router.was_called):
        complain("No model call came through the proxy. If the program made any, the budget did not apply.")


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """A shell removes it when our end of a pipe closes, so it goes even if this process is killed."""
    folder = tempfile.mkdtemp(prefix="libctx-")
    remover = ["/bin/sh", "-c", 'read _; command -p rm -rf "$0"', folder]
    with subprocess.Popen(remover, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)


class _Server(Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The agent has ended, so the calls of processes that it left behind are not waited for."""
        for connection in self.server_state.connections:
            connection.transport.abort()
        await super().shutdown(sockets)


@contextmanager
def _serving(
    router: Router, listener: socket.socket, settings: GovernedThread, network: Network, *, with_tools: bool
) -> Iterator[None]:
    quiet_uvicorn()
    server = _Server(router)
    ready: Future[None] = Future()

    async def serve() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        async with AsyncExitStack() as stack:
            stack.push_async_callback(network.close)
            service = stack.enter_context(closing(Service(settings.engine)))
            stack.callback(asyncio.create_task(service.keep_indexes_fresh()).cancel)
            if with_tools:
                await _add_tools(router, settings, stack)
            ready.set_result(None)
            await server.serve([listener])

    def main() -> None:
        try:
            asyncio.run(serve())
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)

    (thread := threading.Thread(target=main, name="libctx-proxy")).start()
    try:
        ready.result()
        yield
    finally:
        server.should_exit = True
        thread.join()


async def _add_tools(router: Router, settings: GovernedThread, stack: AsyncExitStack) -> None:
    from library_of_context.interfaces.launcher import tools  # The SDK takes a second to load.

    server = tools.server(settings, lambda: router.threads, lambda: router.calls_under_way > 0)
    router.tools = server.streamable_http_app(
        streamable_http_path=TOOLS_PATH,
        json_response=True,
        stateless_http=True,
        max_request_body_size=limits.BODY_BYTES,
    )
    await stack.enter_async_context(server.session_manager.run())
