"""The HTTP application: it reads a body, has the service make the call, and writes the result."""

import os
import re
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
from library_of_context.core.validation import shown
from library_of_context.interfaces.http import openapi
from library_of_context.interfaces.http.bodies import read_body
from library_of_context.interfaces.http.responses import error_response, json_response, result_response
from library_of_context.interfaces.http.routes import ROUTES, Route
from library_of_context.interfaces.http.service import Service

_MODEL_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def create_app(service: Service, *, for_owner: bool) -> Starlette:
    """Only the owner, who could read them anyway, may name this machine's files in a request."""

    async def call(route: Route, request: Request) -> Response:
        if request.url.query:
            raise InvalidInput(f"The query {shown(request.url.query)} is not read. Put fields in the body.")
        body = await _read(request)
        route.check_fields(body)
        if not for_owner:
            _refuse_paths(body)
        return result_response(await service.call(route, body))

    async def health(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def description(_: Request) -> Response:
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


def _refuse_paths(body: dict[str, Any]) -> None:
    if "path" in body:
        raise InvalidInput(
            f"path is {shown(body['path'])}; the port opens no files. Use the socket, or the command line."
        )
    # Nothing is opened to forget a path, but following its links would tell where they lead.
    if body.get("paths") is not None:
        raise InvalidInput(
            f"paths is {shown(body['paths'])}; the port looks at no files. Pass the ids of their records."
        )
    if body.get("checks"):
        raise InvalidInput("checks read files, and the port opens none. Use the socket, or the command line.")
    name = body.get("tokenizer")
    if isinstance(name, str) and (
        not _MODEL_NAME.fullmatch(name) or name.endswith(".json") or os.path.lexists(name)
    ):
        raise InvalidInput(
            f"tokenizer is {shown(name)}; on the port, name a hub model or an encoding, not a path."
        )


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
