"""Who may use the loopback port. Any local user, and any web page, can reach it."""

import hmac
import re
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from library_of_context.core.errors import LibraryError
from library_of_context.core.validation import shown
from library_of_context.interfaces.http.bodies import error_response

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)


class Guard:
    """Admits a request that has the token, names this machine, and does not come from a browser."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._refusal(Headers(scope=scope)) or self._app
        await respond(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if problem := why_foreign(headers):
            return error_response(LibraryError(problem), HTTPStatus.FORBIDDEN)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode(), self._token):
            problem = "Send 'Authorization: Bearer TOKEN', with the token from the file beside the socket."
            challenge = {"WWW-Authenticate": "Bearer"}
            return error_response(LibraryError(problem), HTTPStatus.UNAUTHORIZED, challenge)
        return None


def why_foreign(headers: Headers) -> str | None:
    """The reason to think that a request comes from a web page, if there is one."""
    if "origin" in headers:
        return f"The request has the Origin {shown(headers['origin'])}; web pages are not served."
    # A page whose own name resolves to this machine sends no Origin with a GET, but does send that name.
    if not _LOCAL_HOST.fullmatch(host := headers.get("host", "")):
        return f"The Host is {shown(host)}; use 127.0.0.1 or localhost."
    return None
