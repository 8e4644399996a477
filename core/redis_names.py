"""What things are called in Redis. Work is named after its library, so that libraries can share a server."""

from urllib.parse import urlsplit

from library_of_context.core.errors import InvalidInput

ROSTER = "libctx:roster"


def member(name: str) -> str:
    return f"libctx:roster:{name}"


def notices(library: str) -> str:
    return f"libctx:{library}:notices"


def results(library: str) -> str:
    return f"libctx:{library}:results"


def queue(library: str) -> str:
    return f"libctx-{library}"


def server(url: str) -> str:
    """The URL without its password, fit for a message. Refuses one that is not Redis's."""
    try:
        parts = urlsplit(url)
        if parts.scheme == "unix" and parts.path:
            return f"unix://{parts.path}"
        if parts.scheme in ("redis", "rediss") and parts.hostname:
            return f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}{parts.path}"
    except (ValueError, AttributeError):
        pass
    shown = str(url).rpartition("@")[2].partition("?")[0][:80]
    raise InvalidInput(f"The Redis URL is {shown!r}; write redis://host:port, rediss://… or unix:///path.")
