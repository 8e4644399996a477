"""Tells which user opened a loopback connection. A secret in a command's flags is visible to all users."""

import os
from collections.abc import Iterator
from contextlib import suppress


def is_another_user(client_port: int, server_port: int) -> bool:
    """Only Linux says who it is. Elsewhere this is always false."""
    return any(user != os.geteuid() for user in _owners(f":{client_port:04X}", f":{server_port:04X}"))


def _owners(client: str, server: str) -> Iterator[int]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(table, encoding="ascii") as rows:
            for _, local, remote, _, _, _, _, user, _, inode, *_ in map(str.split, rows):
                if local.endswith(client) and remote.endswith(server) and inode != "0":
                    yield int(user)
