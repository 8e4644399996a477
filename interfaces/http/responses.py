"""Every response is JSON, and every failure has the same two fields."""

from collections.abc import Mapping
from http import HTTPStatus

from starlette.responses import Response

from library_of_context.core.errors import LibraryError
from library_of_context.interfaces.http import wire


def json_response(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(wire.dumps(value), status, headers, media_type="application/json")


def error_response(
    error: LibraryError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    return json_response(wire.encode_error(error), status or wire.STATUSES[wire.public_class(error)], headers)
