"""Definitions of the model's search and read tools. They are short, since every request carries them."""

from collections.abc import Sequence

from library_of_context.core.formats.base import MessageFormat, SystemPrompt
from library_of_context.core.values import Message

SEARCH, READ = "library_search", "library_read"


def definitions(message_format: MessageFormat) -> list[Message]:
    text, number = {"type": "string"}, {"type": "integer"}
    read_arguments = {"id": text, "start_line": number, "end_line": number, "pattern": text, "offset": number}
    return [
        message_format.tool(
            SEARCH,
            "Search earlier turns, tool results and documents that are no longer in view.",
            {"type": "object", "properties": {"query": dict(text)}, "required": ["query"]},
        ),
        message_format.tool(
            READ,
            "Read a stored record by id: all of it, a range of lines, or the lines that contain a pattern "
            "(plain text; a|b for either).",
            {
                "type": "object",
                "properties": {k: dict(v) for k, v in read_arguments.items()},
                "required": ["id"],
            },
        ),
    ]


def offered(name: str, tools: Sequence[Message]) -> bool:
    """Whether a request with these definitions lets the model call the named tool."""
    return offered_as(name, tools) is not None


def offered_as(name: str, tools: Sequence[Message], system_prompt: SystemPrompt = "") -> str | None:
    """What the model calls the tool. A host may put its MCP server's name first, or put tools in groups.

    Codex lists its tools in the first item of the prompt.
    """
    for tool in (*tools, *(() if isinstance(system_prompt, str) else system_prompt)):
        described = tool["function"] if isinstance(tool.get("function"), dict) else tool
        if (given := str(described.get("name"))) == name or given.endswith(f"_{name}"):
            return given
        members = described["tools"] if isinstance(described.get("tools"), list) else []
        if found := offered_as(name, [member for member in members if isinstance(member, dict)]):
            return found
    return None
