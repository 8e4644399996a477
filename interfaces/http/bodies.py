"""Reading requests and writing responses. A response is JSON, and every failure has the same two fields."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from itertools import chain

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from library_of_context.core import limits
from library_of_context.core.errors import LibraryError
from library_of_context.core.json_text import BodyTooLarge
from library_of_context.interfaces.http import wire

_PIECE_BYTES = 2**20


async def read_body(request: Request) -> bytearray:
    """No more than the limit is ever held in memory."""
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise BodyTooLarge
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > limits.BODY_BYTES:
            data.clear()  # The error's traceback would keep it until the next collection.
            raise BodyTooLarge
    return data


def json_response(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(wire.dumps(value), status, headers, media_type="application/json")


def result_response(result: object) -> Response:
    """A long list goes out a piece at a time, since its JSON can be many times its size."""
    if not isinstance(result, list):
        return json_response(result)
    pieces = _pieces(result)
    if len(first := next(pieces)) < _PIECE_BYTES:
        return Response(first, media_type="application/json")
    return StreamingResponse(chain([first], pieces), media_type="application/json")


def _pieces(items: list[object]) -> Iterator[str]:
    """Only the last can be short."""
    piece = "["
    for n, item in enumerate(items):
        piece += (", " if n else "") + wire.dumps(item)
        if len(piece) >= _PIECE_BYTES:
            yield piece
            piece = ""
    yield piece + "]"


def error_response(
    error: LibraryError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    return json_response(wire.encode_error(error), status or wire.STATUSES[wire.public_class(error)], headers)
