"""Anthropic Messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from library_of_context.core.formats import anthropic_request, cache_markers, media
from library_of_context.core.formats.base import EMPTY_MESSAGE, MessageFormat, SystemPrompt, is_blank, spoken
from library_of_context.core.formats.parser import COMPACTION, Call, ParsedMessage, Reader, SlotKind
from library_of_context.core.values import Message, Path, digest

_THINKING = ("thinking", "redacted_thinking")
_FOREIGN_BLOCKS = {"image_url": "openai", "input_text": "responses", "output_text": "responses"}
_LOADS_TOOLS = (
    "tool_reference",
    "tool_search_tool_result",
    "tool_addition",
    "tool_removal",
    "mcp_tool_listing",
)
_KNOWN_BLOCKS = ("text", "image", "document", "search_result", "tool_result", "compaction", *_LOADS_TOOLS)
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_READABLE = ("title", "url", "text", "content", "stdout", "stderr")
"""The fields of a server tool's result that hold text."""


class AnthropicMessages(MessageFormat):
    name = "anthropic"
    reply_spans_messages = True
    opens_with_user = True
    results_are_user_turns = True
    has_late_results = True

    def read(self, message: Message, field: str = "message") -> ParsedMessage:
        reader = Reader(message, field)
        if (role := message.get("role")) not in ("user", "assistant", "system"):
            raise reader.refusal(("role",), "use user or assistant; a result is a user's tool_result block")
        if message.get("tool_calls"):
            raise reader.refusal(("tool_calls",), "open the governor with format='openai'")
        if role == "system":
            reader.one_turn = message.get("clear_at") == "next_user_message"
        if role != "system" or message.get("content") is not None:
            _read_content(reader, ("content",), "words")
        blocks = _blocks(message.get("content") or [])
        if role == "system" and not blocks and isinstance(config := message.get("output_config"), dict):
            reader.setting = f"output_config {sorted(config)}"
        # A reply that paused for a server tool goes back with nothing after it.
        last = blocks[-1]["type"] if blocks and role == "assistant" else ""
        reader.may_end_request = reader.must_be_last = last in _SERVER_CALLS or last.endswith("_tool_result")
        if _summary_in(blocks):
            reader.setting = COMPACTION
        elif role != "system" and (tools := self.loaded_tools(message)):
            reader.setting = f"tools {sorted(tools)}"
        only_results = blocks and all(block["type"] == "tool_result" for block in blocks)
        return reader.reading("tool" if only_results else role)

    def unwrap(self, reply: Message) -> list[Any] | None:
        if reply.get("type") == "message" or "stop_reason" in reply:
            return [{"role": reply.get("role"), "content": reply.get("content")}]
        return None

    def tidy(self, message: Message, *, thinking: bool) -> Message | None:
        given = _tidy_blocks(cache_markers.without(message.get("content") or []))
        blocks = [block for block in given if thinking or block["type"] not in _THINKING]
        if message["role"] == "system":
            fields = {key: value for key, value in message.items() if key != "content"}
            if blocks:
                return fields | {"content": blocks}
            return fields if fields.get("output_config") else None
        if all(block["type"] in _THINKING for block in blocks):
            if message["role"] == "assistant":
                return None
            blocks.append(self.text_block(EMPTY_MESSAGE))
        # A whole response that came as input has an id, a model and usage, which a request may not.
        fields = {} if self.unwrap(message) else message
        return fields | {"role": _role(message["role"]), "content": blocks}

    def say(self, role: str, text: str, name: str | None = None) -> Message:
        return {"role": _role(role), "content": [self.text_block(spoken(text, name))]}

    def text_block(self, text: str) -> Message:
        return {"type": "text", "text": text}

    def calling(self, call: Any) -> Any:
        return {"role": "assistant", "content": [call]}

    def answer(self, call: Call, text: str) -> Message:
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": text}]}

    def tool(self, name: str, description: str, schema: Message) -> Message:
        return {"name": name, "description": description, "input_schema": schema}

    def media_tokens(self, block: Message) -> int | None:
        match block:
            case {"type": "image", "source": dict(source)}:
                return media.anthropic_image_tokens(source.get("data"))
            case {"type": "document", "source": {"type": "base64" | "url" | "file"} as source}:
                return media.file_tokens(source.get("data"))
        return None

    def split_opening(self, message: Message) -> tuple[Message, Message | None] | None:
        if not isinstance(blocks := message.get("content"), list) or not _summary_in(blocks[:1]):
            return None
        return message | {"content": blocks[:1]}, message | {"content": blocks[1:]} if blocks[1:] else None

    def head(self, system_prompt: SystemPrompt, protected: Sequence[str]) -> list[Message]:
        blocks = [*_blocks(system_prompt), self.text_block("\n\n".join(protected))]
        return [block for block in blocks if not is_blank(block["text"])]

    def check_head(self, system_prompt: list[Message]) -> None:
        for n, block in enumerate(system_prompt):
            Reader(block, f"system_prompt[{n}]").get(("text",), str)

    def assemble(
        self, head: list[Message], turns: list[Message], tools: Sequence[Message]
    ) -> tuple[list[Message], list[Message]]:
        messages = anthropic_request.alternating(turns)
        anthropic_request.make_call_ids_unique(messages)
        anthropic_request.drop_stale_citations(messages)
        anthropic_request.mark_cache(head, messages, tools)
        return messages, head


def _role(role: str) -> str:
    return "assistant" if role == "assistant" else "user"


def _blocks(content: str | list[Message]) -> list[Message]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _read_content(reader: Reader, content: Path, kind: SlotKind) -> None:
    if isinstance(reader.peek(content), str):
        reader.words(content, kind)
        return
    for path, block_type in reader.blocks(content):
        if block_type == "text":
            reader.words((*path, "text"), kind)
        elif block_type in _FOREIGN_BLOCKS:
            raise reader.refusal(
                (*path, "type"), f"open the governor with format={_FOREIGN_BLOCKS[block_type]!r}"
            )
        elif block_type in ("image", "document"):
            source = reader.get((*path, "source"), dict).get("type")
            if source == "text":
                reader.words((*path, "source", "data"), kind)
            elif source == "content":
                _read_content(reader, (*path, "source", "content"), kind)
            else:
                reader.medium("image" if block_type == "image" else "file", path)
        elif block_type == "search_result":
            _read_content(reader, (*path, "content"), kind)
        elif block_type in ("tool_use", "tool_result"):
            _read_tool_block(reader, path, block_type)
        elif block_type == "compaction":
            reader.aside(reader.peek((*path, "content")))
        elif block_type in _LOADS_TOOLS:
            reader.setting = f"tools {digest(reader.peek(path[:2])).hex()}"
        if reader.message["role"] == "assistant":
            _read_server_block(reader, reader.peek(path))
        elif block_type not in _KNOWN_BLOCKS and reader.message["role"] == "user":
            reader.medium(block_type, path)


def _read_server_block(reader: Reader, block: Message) -> None:
    """A tool that the provider runs. Its result may be in a later reply than its call."""
    if block["type"] in _SERVER_CALLS:
        reader.starts.append(str(block.get("id")))
        reader.server_call(block.get("name"), block.get("input"))
    elif block["type"].endswith("_tool_result"):
        reader.continues.append(str(block.get("tool_use_id")))
        reader.aside(*_readable(block))


def _readable(value: object) -> Iterator[str]:
    match value:
        case {"type": "text", "data": str(text)} | str(text):
            yield text
        case dict():
            yield from _readable([value[key] for key in _READABLE if key in value])
            yield from _readable(value["source"] if isinstance(value.get("source"), dict) else None)
        case list():
            for item in value:
                yield from _readable(item)


def _summary_in(blocks: list[Message]) -> bool:
    """A compaction block without content is one that failed."""
    return any(block["type"] == "compaction" and block.get("content") is not None for block in blocks)


def _read_tool_block(reader: Reader, path: Path, block_type: str) -> None:
    role = "assistant" if block_type == "tool_use" else "user"
    if reader.message["role"] != role or len(path) > 2:
        raise reader.refusal((*path, "type"), f"put it directly in the content of a message with role {role}")
    if block_type == "tool_use":
        reader.get(arguments := (*path, "input"), dict)
        reader.call(reader.name((*path, "id")), reader.name((*path, "name")), arguments, call_type=block_type)
        reader.caller(reader.peek((*path, "caller")))
    else:
        reader.result(call_id := reader.name((*path, "tool_use_id")), failed=_failed(reader.peek(path)))
        if reader.peek((*path, "status")) == "running":
            reader.pending.append(call_id)
        if reader.peek((*path, "content")) is not None:
            _read_content(reader, (*path, "content"), "result")


def _failed(result: Message) -> bool:
    return result.get("is_error") is True or result.get("status") == "failed"


def _tidy_blocks(content: str | list[Message]) -> list[Message]:
    """Without blank text, which is refused. It changes the blocks that it is given."""
    tidy = []
    for block in _blocks(content):
        if block["type"] == "tool_result":
            if isinstance(block.get("content"), list):
                block["content"] = _tidy_blocks(block["content"])
            if _failed(block) and is_blank(block.get("content")):
                block["content"] = EMPTY_MESSAGE
        if block["type"] != "text" or not is_blank(block["text"]):
            tidy.append(block)
    return tidy
