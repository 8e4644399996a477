"""Serves the view on loopback. Its address holds a secret, since any local user can reach the port.

A cookie would not do: browsers send it to every port of a host. All links are relative, so they keep the
secret, and no page refers to anything outside.
"""

import asyncio
import hmac
import re
import secrets
import signal
from collections.abc import Callable
from datetime import datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path

import jinja2
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from library_of_context.core.costs import money
from library_of_context.core.errors import LibraryError, NotFound
from library_of_context.core.notes import standing_of, summary_of
from library_of_context.governor.request_log.reasons import laying
from library_of_context.interfaces.cli.terminal import glimpse, printable
from library_of_context.interfaces.http import listeners, wire
from library_of_context.interfaces.http.guard import why_foreign
from library_of_context.interfaces.http.server import Server
from library_of_context.interfaces.library import LibraryOfContext
from library_of_context.interfaces.ui import pages
from library_of_context.interfaces.ui.chart import SECTION_NAMES
from library_of_context.interfaces.ui.pages import Visit

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # Erased text must not stay in the browser's cache.
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(library: LibraryOfContext, port: int, announce: Callable[[str], None]) -> None:
    """Serves until Ctrl-C or SIGTERM. ``announce`` gets the address."""
    secret = secrets.token_urlsafe(24)

    async def run() -> None:
        server = Server(create_app(library, secret))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        with listeners.loopback_port(port) as listener:
            announce(f"http://{listeners.LOOPBACK}:{listener.getsockname()[1]}/{secret}/")
            await server.serve([listener])

    asyncio.run(run())


def create_app(library: LibraryOfContext, secret: str) -> ASGIApp:
    templates = _templates()

    def problem(visit: Visit, error: LibraryError) -> Response:
        status = wire.STATUSES[wire.public_class(error)]
        html = templates.get_template("problem.html").render(visit=visit, status=status, message=str(error))
        return HTMLResponse(html, status)

    def answer(respond: Callable[[Visit], Response], request: Request) -> Response:
        visit = Visit(library, request.query_params)
        try:
            return respond(visit)
        except LibraryError as error:
            return problem(visit, error)

    def page(name: str, visit: Visit) -> Response:
        version = visit.version(name)  # Read first, so that a write during the rendering causes another.
        values = pages.PAGES[name](visit)
        template = templates.get_template(f"{name}.html")
        return HTMLResponse(template.render(values, visit=visit, page=name, version=version))

    def version(visit: Visit) -> Response:
        return PlainTextResponse(visit.version(visit.text("page") or ""))

    def request_json(visit: Visit) -> Response:
        return Response(wire.dumps(pages.request_body(visit), indent=2), media_type="application/json")

    def no_page(request: Request, _: Exception) -> Response:
        return problem(Visit(library, {}), NotFound("The view has no page at this address."))

    responders: dict[str, Callable[[Visit], Response]] = {
        **{"" if name == "threads" else name: partial(page, name) for name in pages.PAGES},
        "version": version,
        "request.json": request_json,
    }
    routes = [
        *(Route(f"/{secret}/{path}", partial(answer, respond)) for path, respond in responders.items()),
        Mount(f"/{secret}/static", StaticFiles(directory=_HERE / "static")),
    ]
    return _Guard(Starlette(routes=routes, exception_handlers={404: no_page}), secret)


class _Guard:
    """Admits a request that has the secret, names this machine, and comes from no other origin."""

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._app, self._secret = app, secret.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        problem = why_foreign(Headers(scope=scope))
        given = scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
        if not problem and not hmac.compare_digest(given, self._secret):
            problem = "Open the whole address that `libctx ui` printed. It is new each time that it starts."
        respond = PlainTextResponse(printable(problem), HTTPStatus.FORBIDDEN) if problem else self._app
        await respond(scope, receive, send_with_headers)


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        n="{:,}".format,
        short=_short,
        time=_time,
        money=money,
        glimpse=glimpse,
        split_at=_split_at,
        laying=laying,
        standing=standing_of,
        check=summary_of,
    )
    templates.globals["SECTION_NAMES"] = SECTION_NAMES
    return templates


def _visible(value: object) -> object:
    """Shows control characters as escapes, as the commands do. Jinja then escapes the markup."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _split_at(text: str, query: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is one of the query's longer words."""
    if not (words := sorted(re.findall(r"\w{4,}", query) or query.split(), key=len, reverse=True)):
        return [(text, False)]
    pieces = re.split(f"({'|'.join(map(re.escape, words))})", text, flags=re.IGNORECASE)
    return [(piece, n % 2 == 1) for n, piece in enumerate(pieces)]


def _short(number: int) -> str:
    for size, letter in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return str(number)


def _time(at: datetime, seconds: bool = False) -> str:
    return at.astimezone().strftime("%Y-%m-%d %H:%M" + ":%S" * seconds)
