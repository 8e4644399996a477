"""The tools as a server of the official SDK. Nothing here waits for a model until a tool needs one."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext

from library_of_context.core.errors import InvalidInput, LibraryError
from library_of_context.core.scopes import check_project
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import well_formed
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.http.service import in_background
from library_of_context.interfaces.mcp import gateway_tools, read_tools, write_tools
from library_of_context.interfaces.mcp.tool import TEXT, Caller, Tool

NAME = "library-of-context"
UNNAMED_CLIENT = "mcp"
_CLIENT_NAME_CHARACTERS = 64
_SEE_THREADS = ("search", "gather", "timeline", "labels", "traverse", "read", "desk", "note", "promote")


def offered(*, governor_tools: bool, file_checks: bool) -> Iterator[Tool]:
    """Only a gateway names threads, so that a model cannot read a private one by guessing its id."""
    for tool in (*read_tools.TOOLS, *write_tools.TOOLS):
        parameters = {name: kind for name, kind in tool.parameters.items() if file_checks or name != "checks"}
        if governor_tools and tool.name in _SEE_THREADS:
            parameters["thread_id"] = TEXT
        yield replace(tool, parameters=parameters)
    if governor_tools:
        yield from gateway_tools.TOOLS


def create_server(engine: Engine, namespace: str, tools: Sequence[Tool]) -> Server[Any]:
    """Uses the SDK's low-level server, because the one that derives schemas ignores a misspelt argument."""
    check_project(namespace)
    by_name = {tool.name: tool for tool in tools}
    began_micros = time.time_ns() // 1000

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = Caller(engine, namespace, _client_name(context), began_micros)
        try:
            if (tool := by_name.get(call.name)) is None:
                raise InvalidInput(f"There is no tool {shown(call.name)}. Use one of {', '.join(by_name)}.")
            run = partial(tool.call, caller, call.arguments or {})
            # A read may be stuck in a download, so it must not delay exit. A write is always finished.
            text = await (
                asyncio.wrap_future(in_background(run)) if tool.reads_only else anyio.to_thread.run_sync(run)
            )
        except LibraryError as error:
            return _result(str(error), is_error=True)
        return _result(str(text), is_error=False)

    return Server(NAME, version=metadata.version(NAME), on_list_tools=list_tools, on_call_tool=call_tool)


def _described(tool: Tool) -> types.Tool:
    described = types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema)
    if tool.reads_only:
        described.annotations = types.ToolAnnotations(read_only_hint=True)
    return described


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=well_formed(text))], is_error=is_error
    )


def _client_name(context: ServerRequestContext[Any]) -> str:
    client = context.session.client_params
    try:
        return check_name(client and client.client_info.name, "The client's name", _CLIENT_NAME_CHARACTERS)
    except InvalidInput:
        return UNNAMED_CLIENT
