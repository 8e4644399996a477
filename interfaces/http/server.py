"""The governor process. On SIGTERM or Ctrl-C it finishes the calls under way and removes its socket."""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from library_of_context.governor.engine import Engine
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.http.app import create_app
from library_of_context.interfaces.http.guard import Guard
from library_of_context.interfaces.http.service import Service
from library_of_context.interfaces.operations import Access
from library_of_context.ops.metrics import serve_metrics

IDLE_SECONDS = 600
GRACE_SECONDS = 3  # honcho kills a process five seconds after asking it to stop.


def serve(
    database: Path,
    *,
    redis_url: str,
    socket_path: Path,
    port: int | None,
    metrics_port: int | None,
    may_erase: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve until told to stop. ``announce`` gets a line for each address, the socket's last."""
    with ExitStack() as stack:
        owner = stack.enter_context(listeners.owner_only_socket(socket_path))
        engine = stack.enter_context(closing(Engine(database, redis_url, None)))
        service = stack.enter_context(closing(Service(engine)))
        access = Access.ERASE if may_erase else Access.NONE
        # Only the socket's owner can connect to it, and could open the files anyway.
        apps: dict[socket.socket, ASGIApp] = {owner: create_app(service, access | Access.FILES)}
        if port is not None:
            token_path = Path(f"{socket_path}.token")
            token = listeners.bearer_token(token_path)
            loopback = stack.enter_context(listeners.loopback_port(port))
            apps[loopback] = Guard(create_app(service, access), token)
            announce(f"Port: http://{listeners.LOOPBACK}:{loopback.getsockname()[1]} (token in {token_path})")
        if metrics_port is not None:
            metrics = stack.enter_context(serve_metrics(engine, metrics_port))
            announce(f"Metrics: http://{listeners.LOOPBACK}:{metrics}/metrics")
        asyncio.run(run_until_stopped(service, apps, ready=lambda: announce(f"Socket: {socket_path}")))


async def run_until_stopped(
    service: Service, apps: Mapping[socket.socket, ASGIApp], ready: Callable[[], None]
) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, service.stopping.set)
    ready()
    servers = {listener: Server(app) for listener, app in apps.items()}
    async with asyncio.TaskGroup() as tasks:
        refreshing = tasks.create_task(service.keep_indexes_fresh())
        for listener, server in servers.items():
            tasks.create_task(server.serve([listener]))
        await service.stopping.wait()
        refreshing.cancel()
        for server in servers.values():
            server.should_exit = True


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=IDLE_SECONDS,
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # One handler stops every server; each of uvicorn's own would displace the last.
