"""Talking to ``libctx mcp``: with the official client, or line by line."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support.commands import LIBCTX
from support.processes import libctx

HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "by-line", "version": "1"},
}


class Tools:
    """The official client, without ``await``."""

    def __init__(self, portal, client: Client) -> None:
        self._portal, self._client = portal, client

    def listed(self) -> dict:
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def __call__(self, tool: str, /, **arguments) -> str:
        return self._text(tool, arguments, is_error=False)

    def refusal(self, tool: str, /, **arguments) -> str:
        return self._text(tool, arguments, is_error=True)

    def _text(self, tool: str, arguments: dict, *, is_error: bool) -> str:
        result = self._portal.call(self._client.call_tool, tool, arguments)
        (block,) = result.content
        assert (result.is_error, result.structured_content) == (is_error, None), block.text
        return block.text


@contextmanager
def connected(client: AbstractAsyncContextManager[Client]) -> Iterator[Tools]:
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as entered:
        yield Tools(portal, entered)


def over_stdio(*flags: object, **options):
    command, *arguments = [*LIBCTX, "mcp", *map(str, flags)]
    return connected(
        Client(StdioServerParameters(command=command, args=arguments, env=dict(os.environ)), **options)
    )


def id_in(answer: str) -> str:
    return re.search(r" as (\w+)\.", answer)[1]


def started(*flags: object, **options):
    return libctx("mcp", *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", **options)


def ask(process: subprocess.Popen, method: str, params: dict) -> dict:
    print(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        file=process.stdin,
        flush=True,
    )
    reply = json.loads(process.stdout.readline())
    assert (reply["jsonrpc"], reply["id"]) == ("2.0", method)
    return reply["result"]


def shake_hands(process: subprocess.Popen) -> None:
    ask(process, "initialize", HANDSHAKE)
    print(
        json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=process.stdin, flush=True
    )
