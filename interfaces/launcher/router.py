"""The private server: ``/SECRET/mcp`` has the tools, and ``/SECRET/https/HOST/…`` is a proxy."""

import asyncio
import hmac
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.http.guard import why_foreign
from library_of_context.interfaces.launcher import peers
from library_of_context.interfaces.launcher.launch import Launch, check_url
from library_of_context.interfaces.launcher.network import Network
from library_of_context.interfaces.proxy.apis import error_body
from library_of_context.interfaces.proxy.app import Proxy
from library_of_context.interfaces.proxy.exchange import Governor

TOOLS_PATH = "/mcp"


class Router:
    """An ASGI app. It also keeps what the tools and the closing line need to know of the run."""

    def __init__(self, launch: Launch, governor: Governor, network: Network) -> None:
        self._launch, self._governor, self._network = launch, governor, network
        self._secret_is_visible = any(launch.secret in word for word in launch.command)
        self.tools: ASGIApp | None = None
        self.threads: list[str] = []
        """The threads that this run has written to, the latest first."""
        self.calls_under_way = 0
        self.was_called = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        secret, _, path = scope["raw_path"].decode("latin-1").removeprefix("/").partition("/")
        try:
            await self._admit(scope, headers, secret)
            if self.tools and f"/{path}" == TOOLS_PATH:
                await self.tools({**scope, "path": TOOLS_PATH}, receive, send)
                return
            url = self._launch.reroute(path.replace("/", "://", 1), headers)
            origin = check_url(url, "The path after the secret")
            if self._launch.origins is not None and origin not in self._launch.origins:
                raise InvalidInput(f"{origin} is not this run's upstream. Name it with --upstream.")
            proxy = Proxy(self._governor, self._network.upstream(origin), secret)
        except InvalidInput as error:
            status = HTTPStatus.FORBIDDEN
            await JSONResponse(error_body(status, str(error)), status)(scope, receive, send)
            return
        self.calls_under_way += 1
        self.was_called |= scope["method"] == "POST"
        try:
            raw_path = f"/{secret}{url[len(origin) :]}".encode("latin-1")
            await proxy({**scope, "raw_path": raw_path}, receive, self._watching(send))
        finally:
            self.calls_under_way -= 1

    async def _admit(self, scope: Scope, headers: Headers, secret: str) -> None:
        if problem := why_foreign(headers):
            raise InvalidInput(problem)
        if not hmac.compare_digest(secret.encode(), self._launch.secret.encode()):
            raise InvalidInput("Use the whole base URL that libctx run set.")
        ports = scope["client"][1], self._launch.port
        if self._secret_is_visible and await asyncio.to_thread(peers.is_another_user, *ports):
            raise InvalidInput("This proxy serves only the user who started it.")

    def _watching(self, send: Send) -> Send:
        async def watch(message: Message) -> None:
            if name := dict(message.get("headers", ())).get(b"x-library-stored-in", b"").decode():
                self.threads = [name, *(other for other in self.threads if other != name)]
            await send(message)

        return watch
