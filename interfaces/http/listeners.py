"""The sockets that the governor listens on, and the token that guards its port."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from library_of_context.core import files
from library_of_context.core.errors import Conflict, InvalidInput, StorageError, Unavailable
from library_of_context.interfaces.http.addresses import short_address, unix_socket

LOOPBACK = "127.0.0.1"


@contextmanager
def owner_only_socket(path: Path) -> Iterator[socket.socket]:
    """Listen at the path, replacing a dead governor's socket but never a live one's, nor any other file."""
    if path.exists() and not path.is_socket():
        raise InvalidInput(f"{path} exists and is not a socket. Name another path with --socket.")
    with ExitStack() as stack:
        listener = stack.enter_context(unix_socket())
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(_sole_server(path))
            path.unlink(missing_ok=True)
            with short_address(path) as address:
                listener.bind(address)
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)  # Nobody can connect before listen().
            listener.listen()
        except OSError as error:
            raise Unavailable(
                f"Cannot listen at {path}: {error.strerror or error}. Name another path with --socket."
            ) from error
        yield listener


@contextmanager
def _sole_server(path: Path) -> Iterator[None]:
    import fcntl  # Windows lacks it, but unix_socket() has already raised there.

    with open(f"{path}.lock", "a", opener=_open_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(
                f"A governor already serves {path}. Stop it, or name another path with --socket."
            ) from None
        yield


def loopback_port(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise Unavailable(f"Cannot listen on port {port}: {reason}. Name another with --port.") from error
    # Connections inherit this. Without it, a reply's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def bearer_token(path: Path) -> str:
    """The token in the file, made on first use so that it stays the same across restarts."""
    try:
        with open(path, "a+", encoding="ascii", errors="replace", opener=_open_private) as file:
            facts = os.fstat(file.fileno())
            if facts.st_uid != os.getuid() or facts.st_mode & 0o077:
                raise StorageError(f"Others can read the token in {path}. Delete it to get a new one.")
            file.seek(0)
            if not (token := file.read().strip()):
                file.write(token := secrets.token_urlsafe(32))
            return token
    except OSError as error:
        raise StorageError(f"Cannot use {path}: {error.strerror}. Delete it to get a new token.") from error


def _open_private(path: str | Path, flags: int) -> int:
    return files.owner_only(path, flags | os.O_NOFOLLOW)
