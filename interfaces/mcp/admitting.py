"""The limits on a request's size and shape, applied before the SDK parses it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import BinaryIO

from mcp import types
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.json_text import BodyTooLarge, check_shape
from library_of_context.interfaces.http.bodies import read_body

_END_BYTES = 256
_SKIPPED_BYTES = 2**20
# A refused request is not parsed, but its caller waits for the id. The SDKs write that first or last.
_ID = rb'"id"\s*:\s*(\d{1,18}|"[\w.:-]*")'
_FIRST_ID = re.compile(rb'^\s*\{(?:\s*"\w+"\s*:\s*"[^"]*"\s*,)*\s*' + _ID + rb"\s*,")
_LAST_ID = re.compile(rb",\s*" + _ID + rb"\s*\}\s*$")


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
