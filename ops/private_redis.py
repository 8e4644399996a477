"""Runs a private Redis for one library: no port, no persistence, and a socket only for its owner."""

import hashlib
import os
import shutil
import stat
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from library_of_context.core.errors import Conflict, Unavailable

LONGEST_SOCKET_BYTES = 100


def url(database: Path) -> str:
    return f"unix://{quote(str(socket_path(database)))}"


def program() -> str:
    if (server := shutil.which("redis-server")) is None:
        raise Unavailable(
            "redis-server is not on PATH. Run `apt install redis-server` or `brew install redis`."
        )
    return server


def become(database: Path) -> NoReturn:
    """Replace this process with the server, which then gets signals directly."""
    server, socket = program(), socket_path(database)
    try:
        make_private(socket.parent)
        _lock(socket)
    except OSError as error:
        raise Unavailable(
            f"{socket.parent} cannot be used: {error.strerror}. Choose another --db."
        ) from error
    options = {
        "port": "0",
        "unixsocket": str(socket),
        "unixsocketperm": "600",
        "dir": str(socket.parent),
        "save": "",
        "appendonly": "no",
        "loglevel": "warning",
    }
    os.execv(server, [server, *(word for name, value in options.items() for word in (f"--{name}", value))])


def socket_path(database: Path) -> Path:
    """Beside the file, unless that is too long for a socket. Not under TMPDIR, which varies by shell."""
    beside = Path(f"{database.resolve()}-redis", "redis.sock")
    if len(os.fsencode(beside)) <= LONGEST_SOCKET_BYTES:
        return beside
    name = hashlib.sha256(os.fsencode(beside)).hexdigest()[:16]
    return Path(f"/tmp/libctx-redis-{os.getuid()}-{name}", "redis.sock")


def make_private(folder: Path) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    if not is_private(folder):
        raise Unavailable(f"{folder} is not a folder that only you can enter. Remove it.")


def is_private(folder: Path) -> bool:
    try:
        found = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def _lock(socket: Path) -> None:
    """Stops a second server from taking over the socket. Redis inherits the lock, which ends with it."""
    import fcntl

    lock = os.open(socket.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict(f"This library's Redis is already running at {socket}. Use it, or stop it.") from None
    os.set_inheritable(lock, True)
