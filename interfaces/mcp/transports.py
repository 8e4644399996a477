"""Serving on standard input and output until the input ends, or on a loopback port until told to stop."""

import asyncio
import signal
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from library_of_context.interfaces.http import listeners

PATH = "/mcp"


def serve_stdio(server: Server[Any], replies: TextIO) -> None:
    async def run() -> None:
        async with stdio_server(stdout=anyio.wrap_file(replies)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # A read of standard input cannot be interrupted, so Ctrl-C would otherwise wait for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    anyio.run(run)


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
    app = server.streamable_http_app(streamable_http_path=PATH, json_response=True, stateless_http=True)
    web = http.Server(Guard(app, token))
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, setattr, web, "should_exit", True)
    async with server.session_manager.run():
        ready()
        await web.serve([listener])
