"""The private server. After ``/SECRET``, ``/https/HOST/…`` is a proxy and ``/mcp`` has the tools.

``/check/PATH`` says whether a request that the host sends to another server by itself is within the budget.
"""

import asyncio
import hmac
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from library_of_context.core.errors import InvalidInput
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.transcript_sync import Exchange
from library_of_context.interfaces.http.bodies import read_body
from library_of_context.interfaces.http.guard import why_foreign
from library_of_context.interfaces.launcher.launch import (
    CHECK_PATH,
    SECRET_HEADER,
    TOOLS_PATH,
    Launch,
    check_url,
)
from library_of_context.interfaces.launcher.network import Network
from library_of_context.interfaces.proxy.apis import api_at, error_body
from library_of_context.interfaces.proxy.exchange import Governor
from library_of_context.interfaces.proxy.server import Proxy


@dataclass(frozen=True)
class _CountingGovernor(Governor):
    other_calls: Counter[str] = field(default_factory=Counter)
    """The model calls in other formats that were ``passed`` and ``refused``."""

    def check_other(self, path: str, headers: Mapping[str, str], data: bytearray) -> bool:
        try:
            is_model_call = super().check_other(path, headers, data)
        except InvalidInput:
            self.other_calls["refused"] += 1
            raise
        self.other_calls["passed"] += is_model_call
        return is_model_call


class Router:
    """An ASGI app. It also keeps what the tools and the closing summary need to know of the run."""

    def __init__(self, launch: Launch, settings: GovernedThread, network: Network) -> None:
        self._launch, self._network = launch, network
        self.governor = _CountingGovernor(settings, shared=False)
        self.tools: ASGIApp | None = None
        self.requests: set[tuple[int, int]] = set()
        """This run's requests, by thread id and number. Another run may share a thread."""
        self.threads: list[str] = []
        """The names of those threads, the latest first."""
        self.calls_under_way = 0
        self.was_called = False
        """Whether a call in one of the three formats came, even if it was refused."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            app = await self._route(Request(scope, receive))
        except InvalidInput as error:
            app = _refusal(HTTPStatus.FORBIDDEN, error)
        await app(scope, receive, send)

    async def _route(self, request: Request) -> ASGIApp:
        secret, _, rest = request.scope["raw_path"].decode("latin-1").removeprefix("/").partition("/")
        self._admit(request, secret)
        if self.tools and f"/{rest}" == TOOLS_PATH:
            request.scope["path"] = TOOLS_PATH
            return self.tools
        if f"/{rest}".startswith(f"{CHECK_PATH}/"):
            return await self._check(request, f"/{rest}".removeprefix(CHECK_PATH))
        return self._proxy(secret, self._launch.reroute(rest.replace("/", "://", 1), request.headers))

    def _admit(self, request: Request, secret_in_path: str) -> None:
        if problem := why_foreign(request.headers):
            raise InvalidInput(problem)
        names = (SECRET_HEADER, *self._launch.borrowed_headers)
        given = (secret_in_path, *(request.headers.get(name, "") for name in names))
        if not any(hmac.compare_digest(each.encode(), self._launch.secret.encode()) for each in given):
            raise InvalidInput("Use the whole base URL that libctx run set.")

    async def _check(self, request: Request, path: str) -> Response:
        try:
            await asyncio.to_thread(self.governor.check_other, path, {}, await read_body(request))
        except InvalidInput as error:
            return _refusal(HTTPStatus.BAD_REQUEST, error)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    def _proxy(self, secret: str, url: str) -> ASGIApp:
        origin = check_url(url, "The path after the secret")
        if self._launch.origins is not None and origin not in self._launch.origins:
            raise InvalidInput(f"{origin} is not this run's upstream. Name it with --upstream.")
        proxy = Proxy(self.governor, self._network.upstream(origin), secret, on_answer=self._note)

        async def forward(scope: Scope, receive: Receive, send: Send) -> None:
            scope["raw_path"] = f"/{secret}{url.removeprefix(origin)}".encode("latin-1")
            own = {name.encode(): value.encode() for name, value in self._launch.borrowed_headers.items()}
            scope["headers"] = [(name, value) for name, value in scope["headers"] if name not in own]
            scope["headers"] += [(name, value) for name, value in own.items() if value]
            self.was_called |= scope["method"] == "POST" and api_at(url) is not None
            self.calls_under_way += 1
            try:
                await proxy(scope, receive, send)
            finally:
                self.calls_under_way -= 1

        return forward

    def _note(self, exchange: Exchange) -> None:
        if exchange.number:
            self.requests.add((exchange.thread_id, exchange.number))
            name = exchange.governed.name
            self.threads = [name, *(other for other in self.threads if other != name)]


def _refusal(status: HTTPStatus, error: InvalidInput) -> Response:
    return JSONResponse(error_body(status, str(error)), status)
