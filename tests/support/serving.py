"""A real governor process for a test to talk to."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from library_of_context.interfaces.http.addresses import short_address
from support.commands import LIBCTX
from support.processes import stopped_gently


@dataclass(frozen=True)
class Governor:
    process: subprocess.Popen[str]
    addresses: dict[str, str]
    """What it announced, by name: ``Socket``, ``Port`` and ``Metrics``."""

    @property
    def socket(self) -> Path:
        return Path(self.addresses["Socket"])

    @contextmanager
    def http(self) -> Iterator[httpx.Client]:
        with (
            short_address(self.socket) as address,
            httpx.Client(
                transport=httpx.HTTPTransport(uds=address), base_url="http://localhost", timeout=120
            ) as client,
        ):
            yield client


@contextmanager
def serving(database: Path, *flags: object) -> Iterator[Governor]:
    command = [*LIBCTX, "serve", "--db", database, *flags]
    with stopped_gently(*command, stdout=subprocess.PIPE, text=True) as process:
        addresses: dict[str, str] = {}
        while "Socket" not in addresses:
            line = process.stdout.readline()
            assert line, "The governor exited before it served."
            name, address = line.rstrip().split(": ", 1)
            addresses[name] = address.partition(" (")[0]
        yield Governor(process, addresses)
