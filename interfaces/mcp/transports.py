"""Serving MCP on standard input and output, or on a loopback port.

The limits on a request's size and shape are applied before the SDK parses it.
"""

import asyncio
import os
import re
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.json_text import BodyTooLarge, check_shape
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.http.bodies import read_body

PATH = "/mcp"
LAST_ANSWERS_SECONDS = 5

_END_BYTES = 256
_SKIPPED_BYTES = 2**20
# A refused request is not parsed, but its caller waits for the id. The SDKs write that first or last.
_ID = rb'"id"\s*:\s*(\d{1,18}|"[\w.:-]*")'
_FIRST_ID = re.compile(rb'^\s*\{(?:\s*"\w+"\s*:\s*"[^"]*"\s*,)*\s*' + _ID + rb"\s*,")
_LAST_ID = re.compile(rb",\s*" + _ID + rb"\s*\}\s*$")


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
    """Answer every call that was received. The SDK alone drops running calls when the input ends."""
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


def admitted_lines(stream: BinaryIO) -> Iterator[str | types.JSONRPCError]:
    """Each line, or the answer that refuses it."""
    while line := stream.readline(limits.BODY_BYTES + 1):
        head, tail = line[:_END_BYTES], line[-_END_BYTES:]
        try:
            if len(line) > limits.BODY_BYTES and not line.endswith(b"\n"):
                while not tail.endswith(b"\n") and (rest := stream.readline(_SKIPPED_BYTES)):
                    tail = (tail + rest)[-_END_BYTES:]
                raise BodyTooLarge
            check_shape(line)
        except InvalidInput as error:
            yield _refusal(error, _id_at_either_end(head, tail))
        else:
            yield line.decode(errors="replace")


@dataclass(frozen=True)
class AdmittedBodies:
    """An ASGI app that lets through to another only the bodies that are within the limits."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        with suppress(ClientDisconnect):
            try:
                check_shape(body := bytes(await read_body(Request(scope, receive))))
            except InvalidInput as error:
                large = isinstance(error, BodyTooLarge)
                status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if large else HTTPStatus.BAD_REQUEST
                answer = _refusal(error, None).model_dump_json(exclude_unset=True)
                await Response(answer, status, media_type="application/json")(scope, receive, send)
            else:
                unread: list[Message] = [{"type": "http.request", "body": body}]
                await self.app(scope, replay, send)


def _id_at_either_end(head: bytes, tail: bytes) -> types.RequestId | None:
    if not (found := _FIRST_ID.search(head) or _LAST_ID.search(tail)):
        return None
    return int(found[1]) if found[1].isdigit() else found[1][1:-1].decode()


def _refusal(error: InvalidInput, request_id: types.RequestId | None) -> types.JSONRPCError:
    problem = types.ErrorData(code=types.INVALID_REQUEST, message=str(error))
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=problem)
