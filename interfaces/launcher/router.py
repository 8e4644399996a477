"""The private server: ``/SECRET/mcp`` has the tools, and ``/SECRET/https/HOST/…`` is a proxy."""

import asyncio
import hmac
import os
from contextlib import suppress
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.http.guard import why_foreign
from library_of_context.interfaces.launcher.launch import SECRET_HEADER, TOOLS_PATH, Launch, check_url
from library_of_context.interfaces.launcher.network import Network
from library_of_context.interfaces.proxy.apis import error_body
from library_of_context.interfaces.proxy.exchange import Governor
from library_of_context.interfaces.proxy.server import Proxy


class Router:
    """An ASGI app. It also keeps what the tools and the closing line need to know of the run."""

    def __init__(self, launch: Launch, governor: Governor, network: Network) -> None:
        self._launch, self._governor, self._network = launch, governor, network
        self.tools: ASGIApp | None = None
        self.requests: dict[str, set[int]] = {}
        """The numbers of this run's requests in each thread's log. Another run may share a thread."""
        self.threads: list[str] = []
        """The same threads, the latest first."""
        self.calls_under_way = 0
        self.was_called = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        secret, _, path = scope["raw_path"].decode("latin-1").removeprefix("/").partition("/")
        try:
            wants_tools = f"/{path}" == TOOLS_PATH
            await self._admit(scope, headers, secret, wants_tools=wants_tools)
            if self.tools and wants_tools:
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

    async def _admit(self, scope: Scope, headers: Headers, secret: str, *, wants_tools: bool) -> None:
        if problem := why_foreign(headers):
            raise InvalidInput(problem)
        given, visible = headers.get(SECRET_HEADER, secret).encode(), self._launch.visible_secret
        if hmac.compare_digest(given, self._launch.secret.encode()):
            return
        if wants_tools or not visible or not hmac.compare_digest(given, visible.encode()):
            raise InvalidInput("Use the whole base URL that libctx run set.")
        if await asyncio.to_thread(is_another_user, scope["client"][1], self._launch.port):
            raise InvalidInput("This proxy serves only the user who started it.")

    def _watching(self, send: Send) -> Send:
        async def watch(message: Message) -> None:
            headers = dict(message.get("headers", ()))
            if number := headers.get(b"x-library-request"):
                name = headers[b"x-library-stored-in"].decode()
                self.requests.setdefault(name, set()).add(int(number))
                self.threads = [name, *(other for other in self.threads if other != name)]
            await send(message)

        return watch


def is_another_user(client_port: int, server_port: int) -> bool:
    """Whether another user opened this loopback connection. Only Linux tells; elsewhere this is false."""
    client, server = f":{client_port:04X}", f":{server_port:04X}"
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(table, encoding="ascii") as rows:
            for _, local, remote, _, _, _, _, user, _, inode, *_ in map(str.split, rows):
                is_this_one = local.endswith(client) and remote.endswith(server) and inode != "0"
                if is_this_one and int(user) != os.geteuid():
                    return True
    return False
