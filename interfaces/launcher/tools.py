"""The paging tools over MCP. A call reads the thread of the agent that made it."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mcp.server import Server

from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import FORMATS
from library_of_context.core.values import Message
from library_of_context.governor import paging, paging_tools
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.transcript_lookup import latest_reply
from library_of_context.interfaces.mcp.server import create_server
from library_of_context.interfaces.mcp.tool import Caller, Tool

MOST_ANSWER_TOKENS = 6_000
"""Hosts cut a larger result themselves."""
REPLY_WAIT_SECONDS = 5
_POLL_SECONDS = 0.05


def server(
    settings: GovernedThread, threads: Callable[[], Sequence[str]], is_busy: Callable[[], bool]
) -> Server[Any]:
    """``threads`` gives this run's threads, the latest first. ``is_busy`` says if a reply is on its way."""
    chat = FORMATS["openai"]
    limit = max(min(settings.budget_tokens // 8, MOST_ANSWER_TOKENS), paging.SMALLEST_PAGE_TOKENS)

    def calling_thread(tool: str, argument: str) -> GovernedThread:
        """An agent and its sub-agents share one connection, so the call is looked for in their replies.

        A host may run a call before the reply that holds it has ended.
        """
        deadline = time.monotonic() + REPLY_WAIT_SECONDS
        while True:
            waiting = is_busy() and time.monotonic() < deadline
            known = [replace(settings, name=name, format=chat) for name in threads()]
            if not known:
                raise InvalidInput("No model call has come through the proxy yet, so nothing is stored.")
            calling = [(each, reply) for each in known if tool in (reply := latest_reply(each))]
            if exact := [each for each, reply in calling if argument in reply]:
                return exact[0]
            if len(known) == 1 or not waiting:
                return calling[0][0] if calling else known[0]
            time.sleep(_POLL_SECONDS)

    def tool(name: str, description: str, parameters: Message) -> Tool:
        def run(_: Caller, **arguments: object) -> str:
            call = {
                "id": "mcp",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            governed = calling_thread(name, str(arguments[parameters["required"][0]]))
            return str(paging.answer(governed, call, limit)["content"])

        run.__name__ = name
        return Tool(run, description, parameters["properties"], parameters["required"], reads_only=True)

    tools = [tool(**definition["function"]) for definition in paging_tools.definitions(chat)]
    return create_server(settings.engine, settings.namespace, tools)
