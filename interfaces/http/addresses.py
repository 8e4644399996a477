"""Where the governor's socket is, and how to reach one whose path is too long for the system.

A hook asks where the socket is on every prompt, so what only a connection needs is imported late.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.errors import Unavailable

if TYPE_CHECKING:
    import socket

ADDRESS_BYTES = 100  # Linux allows 107 and macOS 103.


def socket_path(given: str | os.PathLike[str] | None = None, database: Path | None = None) -> Path:
    """Each library has a socket of its own unless one is named."""
    if chosen := given or settings.from_environment("SOCKET"):
        return Path(chosen).expanduser().absolute()
    return Path(f"{settings.database_path(database)}.run", "governor.sock")


def unix_socket() -> "socket.socket":
    import socket

    if not hasattr(socket, "AF_UNIX"):
        raise Unavailable("This system has no unix sockets. Use LibraryOfContext, which needs none.")
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """An address for ``bind`` or ``connect``. A long path uses a temporary link to its folder."""
    if len(os.fsencode(path)) <= ADDRESS_BYTES:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as private:  # $TMPDIR may itself be long.
        link = Path(private, "to")
        link.symlink_to(path.parent)
        yield str(link / path.name)
