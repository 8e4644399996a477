"""The governor's HTTP server. It reads a body, has the service make the call, and writes the result.

On SIGTERM or Ctrl-C it finishes the calls under way and removes its socket.
"""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import uvicorn
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp

from library_of_context.core.errors import InvalidInput, LibraryError
from library_of_context.core.json_text import BodyTooLarge, parse_object
from library_of_context.core.process_forks import whole_import
from library_of_context.core.validation import shown
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.http.bodies import (
    error_response,
    json_response,
    read_body,
    result_response,
)
from library_of_context.interfaces.http.guard import Guard
from library_of_context.interfaces.http.routes import ROUTES, Route
from library_of_context.interfaces.http.service import Service
from library_of_context.interfaces.operations import Access
from library_of_context.ops.metrics import serve_metrics


def create_app(service: Service, access: Access) -> Starlette:
    """Every caller of this application has the given ``access``."""

    async def call(route: Route, request: Request) -> Response:
        if request.url.query:
            raise InvalidInput(f"The query {shown(request.url.query)} is not read. Put fields in the body.")
        body = await _read(request)
        route.check_fields(body)
        return result_response(await service.call(route, body, access))

    async def health(_: Request) -> Response:
        return json_response({"status": "ok"})

    def description(_: Request) -> Response:
        with whole_import():  # It is slow to import, and seldom needed.
            from library_of_context.interfaces.http import openapi

        return json_response(openapi.describe())

    return Starlette(
        routes=[
            routing.Route("/health", health),
            routing.Route("/openapi.json", description),
            *(routing.Route(route.path, partial(call, route), methods=["POST"]) for route in ROUTES),
        ],
        exception_handlers=dict.fromkeys((LibraryError, HTTPException, Exception), _explain),
    )


async def _read(request: Request) -> dict[str, Any]:
    try:
        return parse_object(await read_body(request) or b"{}")
    except ClientDisconnect:
        raise InvalidInput("The body was cut short. Send it again.") from None


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case BodyTooLarge():
            return error_response(error, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        case LibraryError():
            return error_response(error)
        case HTTPException():
            problem = f"There is no route {request.method} {shown(request.scope['path'])}. See /openapi.json."
            return error_response(InvalidInput(problem), error.status_code, error.headers)
    problem = f"The governor failed with {type(error).__name__}. Its log has the traceback; please report it."
    # The server drops the connection after an exception, so the client must not keep it.
    return error_response(LibraryError(problem), HTTPStatus.INTERNAL_SERVER_ERROR, {"Connection": "close"})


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
