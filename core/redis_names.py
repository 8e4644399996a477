"""The names of keys in Redis. They include the library's id, so that libraries can share a server."""

import re
from urllib.parse import urlsplit

from library_of_context.core.errors import InvalidInput

ROSTER = "libctx:roster"

_HOLDS_NO_PASSWORD = re.compile(r"(\w+://)?[\w./ -]{0,80}(:\d{1,5})?")


def member(name: str) -> str:
    return f"libctx:roster:{name}"


def notices(library: str) -> str:
    return f"libctx:{library}:notices"


def results(library: str) -> str:
    return f"libctx:{library}:results"


def queue(library: str) -> str:
    return f"libctx-{library}"


def server(url: str) -> str:
    """The URL without its password, for messages. Raises ``InvalidInput`` if it is not a Redis URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme == "unix" and parts.path and not (parts.netloc and "@" in parts.path):
            return f"unix://{parts.path}"
        # A password with a bare / ? or # ends the host early, and would be shown as the port and path.
        spilt = "@" in parts.path + parts.fragment + parts.query.partition("=")[0]
        if parts.scheme in ("redis", "rediss") and parts.hostname and not spilt:
            return f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}{parts.path}"
    except (ValueError, AttributeError):
        pass
    shown = repr(url) if _HOLDS_NO_PASSWORD.fullmatch(str(url)) else "malformed"
    raise InvalidInput(
        f"The Redis URL is {shown}; write redis://host:port, rediss://… or unix:///path, "
        "with any password percent-encoded."
    )
