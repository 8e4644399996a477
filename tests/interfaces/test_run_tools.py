"""Under ``libctx run``, the paging tools read the thread of the agent that calls them, and no other."""

import json

import anyio
import mcp

from library_of_context.interfaces.launcher import tools


def test_a_search_goes_to_the_agent_whose_reply_asks_for_it(library):
    for name in ("main", "helper", "stranger"):
        (context := library.open_context_governor(name)).record("user", f"The gate code is {name}-7431.")
    function = {"name": "mcp__libctx__library_search", "arguments": json.dumps({"query": "gate code"})}
    call = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    library.open_context_governor("main").commit(call)
    server = tools.server(context.governed, lambda: ["helper", "main"], lambda: False)

    async def answers():
        async with mcp.Client(server) as client:
            found = await client.call_tool("library_search", {"query": "gate code"})
            read = await client.call_tool("library_read", {"id": context.history()[0].id})
        return found.content[0].text, read.content[0].text

    found, read = anyio.run(answers)
    assert [f"{name}-7431" in found for name in ("main", "helper", "stranger")] == [True, False, False]
    assert "7431" not in read
