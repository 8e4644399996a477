"""The one server that the proxy talks to.

It uses httpx's transport directly, because httpx's client would add headers, keep cookies and log URLs.
"""

import ssl
from collections.abc import Collection, Iterable
from typing import TypeAlias

import httpx2

from library_of_context.core.errors import InvalidInput

RawHeaders: TypeAlias = list[tuple[bytes, bytes]]

CONNECT_SECONDS = 30

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_SET_AFRESH = (b"host", b"content-length", b"expect")


class Upstream:
    def __init__(
        self, url: str, *, proxy: httpx2.Proxy | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        self._url, self._proxy = _checked(url), proxy
        self.has_answered = False
        self._prefix = self._url.raw_path.rstrip(b"/").removesuffix(b"/v1")
        self._transport = httpx2.AsyncHTTPTransport(
            verify=tls or True, proxy=proxy, limits=httpx2.Limits(max_connections=None, keepalive_expiry=5)
        )

    async def send(self, method: str, target: bytes, headers: RawHeaders, data: bytes) -> httpx2.Response:
        """``target`` is a path and query. The response is unread, and the caller's to close.

        Only connecting has a time limit. A model may think for long, and the client has its own timeout.
        """
        request = httpx2.Request(
            method,
            self._url,
            headers=[
                pair for pair in end_to_end(headers, _SET_AFRESH) if not pair[0].startswith(b"x-library-")
            ],
            content=data,
            extensions={"target": self._prefix + target, "timeout": {"connect": CONNECT_SECONDS}},
        )
        response = await self._transport.handle_async_request(request)
        response.request, self.has_answered = request, True
        return response

    def explain(self, error: httpx2.HTTPError) -> str:
        """Why there was no answer, and the remedy. The error's own text could quote a header."""
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        server = self._url.netloc.decode()
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificate of the upstream {server} is not trusted ({cause.verify_message}). "
                "Name its authority's file in SSL_CERT_FILE."
            )
        through = f" through the HTTP proxy {self._proxy.url.netloc.decode()}" if self._proxy else ""
        return (
            f"The upstream {server} did not answer{through} ({type(error).__name__}). "
            f"Check {'HTTPS_PROXY' if through else 'your connection'}, or name another with --upstream."
        )

    async def close(self) -> None:
        await self._transport.aclose()


def end_to_end(headers: Iterable[tuple[bytes, bytes]], without: Collection[bytes] = ()) -> RawHeaders:
    """The headers that are not about one connection, with their names in lower case."""
    pairs = [(name.lower(), value) for name, value in headers]
    named = {
        part.strip() for name, value in pairs if name == b"connection" for part in value.lower().split(b",")
    }
    dropped = {*_HOP_BY_HOP, *named, *without}
    return [pair for pair in pairs if pair[0] not in dropped]


def _checked(given: str) -> httpx2.URL:
    """The error does not quote the URL, which may hold a key."""
    problem = InvalidInput(
        "--upstream has to be an http or https URL with no user, query or fragment, "
        "such as https://api.openai.com. Keys come from the client."
    )
    try:
        url = httpx2.URL(given)
    except httpx2.InvalidURL:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise problem
    return url
