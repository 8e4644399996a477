"""The proxy's HTTP server. A reply is stored before the client gets its last byte.

Its address stays the same from one start to the next.
"""

import asyncio
import hmac
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from library_of_context.core.errors import BudgetTooSmall, InvalidInput, LibraryError
from library_of_context.core.json_text import BodyTooLarge
from library_of_context.core.validation import shown
from library_of_context.core.values import well_formed
from library_of_context.governor.transcript_sync import Exchange
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.http import listeners
from library_of_context.interfaces.http.bodies import read_body
from library_of_context.interfaces.http.guard import why_foreign
from library_of_context.interfaces.http.server import run_until_stopped
from library_of_context.interfaces.http.service import Service
from library_of_context.interfaces.proxy.apis import api_at, error_body
from library_of_context.interfaces.proxy.exchange import Governed, Governor
from library_of_context.interfaces.proxy.upstream import RawHeaders, Upstream, end_to_end

_ABOUT_THE_BYTES = (b"content-encoding", b"content-length", b"content-digest", b"content-md5")

T = TypeVar("T")

log = logging.getLogger(__name__)


class _Refusal(Exception):
    """An answer of our own, given before any of the upstream's."""

    def __init__(self, status: HTTPStatus, problem: str) -> None:
        self.response = JSONResponse(error_body(status, well_formed(problem)), status)


class Proxy:
    """An ASGI app. ``on_answer`` gets each exchange that the upstream answers, even with an error."""

    def __init__(
        self,
        governor: Governor,
        upstream: Upstream,
        secret: str,
        on_answer: Callable[[Exchange], None] = lambda _: None,
    ) -> None:
        self._governor, self._upstream, self._secret = governor, upstream, secret.encode()
        self._on_answer = on_answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, data = Request(scope, receive), bytearray()
        with suppress(ClientDisconnect):
            try:
                path = self._admit(request)
                data = await _body(request)
                work = asyncio.create_task(self._serve(request, path, data, send))
                await _until_hung_up(work, receive)
            except _Refusal as refusal:
                data.clear()  # The refusal's traceback would keep it until the next collection.
                await refusal.response(scope, receive, send)

    def _admit(self, request: Request) -> bytes:
        """The path that follows the secret."""
        if problem := why_foreign(request.headers):
            raise _Refusal(HTTPStatus.FORBIDDEN, problem)
        secret, _, path = bytes(request.scope["raw_path"]).removeprefix(b"/").partition(b"/")
        if not hmac.compare_digest(secret, self._secret):
            raise _Refusal(HTTPStatus.UNAUTHORIZED, "Use the whole base URL that the proxy printed.")
        if b"#" in path or {".", ".."} & set(unquote(path).replace("\\", "/").split("/")):
            raise _Refusal(HTTPStatus.BAD_REQUEST, f"The path is {shown(unquote(path))}; spell it plainly.")
        return b"/" + path

    async def _serve(self, request: Request, path: bytes, data: bytearray, send: Send) -> None:
        query, headers = request.scope["query_string"], request.headers.raw
        target = path + b"?" + query if query else path
        if "websocket" in request.headers.get("upgrade", "").lower():
            # At this status Codex turns to HTTP at once. After any other, it tries five times.
            raise _Refusal(HTTPStatus.UPGRADE_REQUIRED, "A WebSocket cannot be governed. Use HTTP.")
        if request.method != "POST" or not (api := api_at(unquote(path))):
            await _governing(self._governor.check_other, unquote(path), request.headers, data)
            async with aclosing(await self._ask(request.method, target, headers, bytes(data))) as response:
                await _relay(response, [], send)
                return
        governed = await _governing(self._governor.govern, api, request.headers, data)
        headers = end_to_end(headers, (*_ABOUT_THE_BYTES, b"accept-encoding"))
        headers.append((b"accept-encoding", b"identity"))
        async with aclosing(await self._ask("POST", target, headers, governed.data)) as response:
            await self._answer(response, governed, send)

    async def _answer(self, response: httpx2.Response, governed: Governed, send: Send) -> None:
        if response.is_redirect:
            # The client would follow it, and take its whole transcript there.
            problem = f"The upstream redirects ({response.status_code}). Give --upstream the final address."
            raise _Refusal(HTTPStatus.BAD_GATEWAY, problem)
        if not response.is_success:
            self._on_answer(governed.exchange)
            await _relay(response, governed.report, send)
            return
        governed = await _governing(governed.claim)
        try:
            self._on_answer(governed.exchange)
            await _relay_and_store(response, governed, send)
        finally:
            governed.release()

    async def _ask(self, method: str, target: bytes, headers: RawHeaders, data: bytes) -> httpx2.Response:
        try:
            return await self._upstream.send(method, target, headers, data)
        except httpx2.HTTPError as error:
            refusal = _Refusal(HTTPStatus.BAD_GATEWAY, problem := self._upstream.explain(error))
            log.warning(problem, extra={"action": "proxy_unreachable"})
            if not self._upstream.has_answered:  # A wrong address, which hosts would retry for minutes.
                refusal.response.headers["x-should-retry"] = "false"
            raise refusal from None


async def _governing(work: Callable[..., T], *arguments: object) -> T:
    """Runs blocking work in a thread, and turns its errors into refusals."""
    try:
        return await asyncio.to_thread(work, *arguments)
    except BodyTooLarge as error:
        raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from error
    except BudgetTooSmall as error:
        log.warning(
            problem := str(error).replace("token_budget", "--budget"), extra={"action": "proxy_budget"}
        )
        raise _Refusal(HTTPStatus.BAD_REQUEST, problem) from error
    except InvalidInput as error:
        raise _Refusal(HTTPStatus.BAD_REQUEST, str(error)) from error
    except LibraryError as error:
        raise _Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error


async def _body(request: Request) -> bytearray:
    try:
        return await read_body(request)
    except BodyTooLarge as error:
        raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from error


async def _until_hung_up(work: asyncio.Task[None], receive: Receive) -> None:
    """Run the work, and cancel it if the client disconnects. After the body, nothing else can arrive."""
    hung_up = asyncio.ensure_future(receive())
    try:
        await asyncio.wait((work, hung_up), return_when=asyncio.FIRST_COMPLETED)
    finally:
        hung_up.cancel()
        work.cancel()
    await asyncio.wait((work,))
    if not work.cancelled():
        work.result()


async def _relay_and_store(response: httpx2.Response, governed: Governed, send: Send) -> None:
    headers = [*end_to_end(response.headers.raw, _ABOUT_THE_BYTES), *governed.report]
    if response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        await _start(response, headers, send)
        await _relay_reply(response, governed, send)
        return
    try:
        data = await response.aread()
    except httpx2.HTTPError as error:
        problem = f"The upstream's reply was cut short ({type(error).__name__}). Try again."
        raise _Refusal(HTTPStatus.BAD_GATEWAY, problem) from None
    await asyncio.to_thread(governed.commit, data)
    await _start(response, [*headers, (b"content-length", b"%d" % len(data))], send)
    await send({"type": "http.response.body", "body": data})


async def _relay_reply(response: httpx2.Response, governed: Governed, send: Send) -> None:
    stream = governed.api.stream()

    async def commit() -> None:
        if whole := stream.response():
            await asyncio.to_thread(governed.commit, whole)

    with suppress(httpx2.HTTPError):
        async for chunk in response.aiter_bytes():
            if not stream.ended:
                stream.feed(chunk)
                await commit()
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        if not stream.ended:
            stream.close()
            await commit()
    await _finish(send, whole=stream.ended)


async def _relay(response: httpx2.Response, report: RawHeaders, send: Send) -> None:
    await _start(response, [*end_to_end(response.headers.raw), *report], send)
    try:
        async for chunk in response.aiter_raw():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except httpx2.HTTPError:
        await _finish(send, whole=False)
    else:
        await _finish(send, whole=True)


async def _start(response: httpx2.Response, headers: RawHeaders, send: Send) -> None:
    undated = [pair for pair in headers if pair[0] != b"date"]  # The server adds its own.
    await send({"type": "http.response.start", "status": response.status_code, "headers": undated})


async def _finish(send: Send, *, whole: bool) -> None:
    """The server drops the connection of a response that is left unfinished, so the client sees a failure."""
    if whole:
        await send({"type": "http.response.body"})
    else:
        log.warning("The upstream cut a response short.", extra={"action": "proxy_cut"})


_MOST_THREADS = 256


def serve(
    template: ContextGovernor, upstream: Upstream, *, port: int, shared: bool, announce: Callable[[str], None]
) -> None:
    """Serve until told to stop. Every thread is governed like ``template``. ``announce`` gets the URL."""
    settings = template.governed
    secret = listeners.bearer_token(Path(f"{settings.engine.store.path}-proxy-secret"))
    app = Proxy(Governor(settings, shared), upstream, secret)
    quiet_uvicorn()

    async def run() -> None:
        # The default pool has a few threads, which slow requests would fill while quick ones wait.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        with listeners.loopback_port(port) as listener, closing(Service(settings.engine)) as service:
            url = f"http://{listeners.LOOPBACK}:{listener.getsockname()[1]}/{secret}"
            try:
                await run_until_stopped(service, {listener: app}, ready=lambda: announce(url))
            finally:
                await upstream.close()

    asyncio.run(run())


def quiet_uvicorn() -> None:
    """Hides what uvicorn logs when the proxy, on purpose, cuts a response short or refuses a WebSocket."""
    expected = ("ASGI callable returned without completing", "Unsupported upgrade", "No supported WebSocket")
    logging.getLogger("uvicorn.error").addFilter(lambda record: not str(record.msg).startswith(expected))
