"""Serving on standard input and output until the input ends, or on a loopback port until told to stop."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from library_of_context.core import limits
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.mcp.admitting import AdmittedBodies, admitted_lines

PATH = "/mcp"
LAST_ANSWERS_SECONDS = 5


def serve_stdio(server: Server[Any], replies: TextIO) -> None:
    lines = admitted_lines(_take_stdin())

    async def run() -> None:
        async def requests() -> AsyncIterator[str]:
            while line := await anyio.to_thread.run_sync(next, lines, ""):
                if isinstance(line, str):
                    yield line
                else:
                    await outgoing.send(SessionMessage(line))

        stdin = cast("anyio.AsyncFile[str]", requests())  # The SDK only iterates over it.
        async with stdio_server(stdin, anyio.wrap_file(replies)) as (incoming, outgoing):
            await _answer_all(server, incoming, outgoing)

    # A read of standard input cannot be interrupted, so Ctrl-C would otherwise wait for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    anyio.run(run)


def _take_stdin() -> BinaryIO:
    """Standard input, for the protocol alone: a child process finds it empty."""
    protocol = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return open(protocol, "rb")


async def _answer_all(server: Server[Any], incoming: Any, outgoing: Any) -> None:
    """The SDK drops the calls under way when the input ends, as it does at once for a piped script."""
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: dict[types.RequestId | None, anyio.Event] = {}

    def settle(request_id: Any) -> None:
        if isinstance(request_id, int | str) and request_id in unanswered:
            unanswered.pop(request_id).set()

    async def relay_requests() -> None:
        async with to_server, incoming:
            async for item in incoming:
                match getattr(item, "message", None):
                    case types.JSONRPCRequest(id=request_id):
                        unanswered[request_id] = anyio.Event()
                    case types.JSONRPCNotification(method="notifications/cancelled", params=dict(params)):
                        settle(params.get("requestId"))
                await to_server.send(item)
            with anyio.move_on_after(LAST_ANSWERS_SECONDS):
                for answered in list(unanswered.values()):
                    await answered.wait()

    async def relay_replies() -> None:
        async with from_server, outgoing:
            async for item in from_server:
                await outgoing.send(item)
                settle(getattr(item.message, "id", None))

    async with anyio.create_task_group() as tasks, replies:
        tasks.start_soon(relay_requests)
        tasks.start_soon(relay_replies)
        await server.run(requests, replies, server.create_initialization_options())


def serve_http(server: Server[Any], port: int, token_path: Path, announce: Callable[[str], None]) -> None:
    token = listeners.bearer_token(token_path)
    with listeners.loopback_port(port) as listener:
        address = f"http://{listeners.LOOPBACK}:{listener.getsockname()[1]}{PATH}"
        asyncio.run(
            _run_http(server, listener, token, lambda: announce(f"{address} (token in {token_path})"))
        )


async def _run_http(
    server: Server[Any], listener: socket.socket, token: str, ready: Callable[[], None]
) -> None:
    from library_of_context.interfaces.http import server as http
    from library_of_context.interfaces.http.guard import Guard

    # No tool keeps anything between calls, so clients outlast a restart.
    app = server.streamable_http_app(
        streamable_http_path=PATH,
        json_response=True,
        stateless_http=True,
        max_request_body_size=limits.BODY_BYTES,
    )
    web = http.Server(Guard(AdmittedBodies(app), token))
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, setattr, web, "should_exit", True)
    async with server.session_manager.run():
        ready()
        await web.serve([listener])
