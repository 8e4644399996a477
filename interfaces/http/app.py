"""The HTTP application: it reads a body, has the service make the call, and writes the result."""

from functools import partial
from http import HTTPStatus
from typing import Any

from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from library_of_context.core.errors import InvalidInput, LibraryError
from library_of_context.core.json_text import BodyTooLarge, parse_object
from library_of_context.core.process_forks import whole_import
from library_of_context.core.validation import shown
from library_of_context.interfaces.http.bodies import (
    error_response,
    json_response,
    read_body,
    result_response,
)
from library_of_context.interfaces.http.routes import ROUTES, Route
from library_of_context.interfaces.http.service import Service
from library_of_context.interfaces.operations import Access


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
