"""How ``status`` and ``doctor`` find the Redis of a running pipeline without being given its URL.

The dispatcher and the governor each serve the URL on a socket that only the owner can reach. So it is
available only while the process runs, and a password in it is never written to a file.
"""

import logging
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from library_of_context.core import settings
from library_of_context.core.errors import Unavailable
from library_of_context.ops import private_redis

WAIT_SECONDS = 2.0

log = logging.getLogger(__name__)


def redis_url(database: Path, given: str | None = None) -> str:
    """The Redis that is named, else the one that a running process uses, else the private one if it runs.

    Empty if there is none, which means embedded mode.
    """
    if (named := settings.redis_url(given)) or given is not None:
        return named
    if not hasattr(socket, "AF_UNIX"):
        return ""
    private = private_redis.socket_path(database)
    if not private_redis.is_private(private.parent):
        return ""
    for path in sorted(private.parent.glob("*.url")):
        with suppress(OSError), _connect(path) as connection, connection.makefile("rb") as answer:
            if url := answer.read():
                return os.fsdecode(url)
    with suppress(OSError), _connect(private):
        return private_redis.url(database)
    return ""


@contextmanager
def announced(database: Path, url: str) -> Iterator[None]:
    """While this lasts, ``redis_url`` finds the URL. An empty one is not announced."""
    with ExitStack() as stack:
        if url and hasattr(socket, "AF_UNIX"):
            try:
                stack.enter_context(_listener(private_redis.socket_path(database).parent, url))
            except (OSError, Unavailable) as error:
                message = "`libctx status` will need --redis-url to find this pipeline: %s"
                log.warning(message, error, extra={"action": "announce_failed"})
        yield


@contextmanager
def _listener(folder: Path, url: str) -> Iterator[None]:
    private_redis.make_private(folder)
    for other in folder.glob("*.url"):
        with suppress(OSError):
            try:
                _connect(other).close()
            except ConnectionRefusedError:  # Its process was killed.
                other.unlink()
    path = folder / f"{secrets.token_hex(3)}.url"  # No longer than the name of Redis's socket.
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=_answer, args=(listener, url), name="libctx-discovery", daemon=True).start()
        try:
            yield
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Ends the thread's wait.
            with suppress(OSError):
                path.unlink()
                folder.rmdir()  # If nothing else is in it.


def _answer(listener: socket.socket, url: str) -> None:
    with suppress(OSError):
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                connection.sendall(os.fsencode(url))


def _connect(path: Path) -> socket.socket:
    with ExitStack() as stack:
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(WAIT_SECONDS)
        connection.connect(str(path))
        stack.pop_all()
    return connection
