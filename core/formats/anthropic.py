"""Anthropic Messages."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from library_of_context.core.formats import media
from library_of_context.core.formats.base import EMPTY_MESSAGE, MessageFormat, SystemPrompt, is_blank, spoken
from library_of_context.core.formats.parser import Call, ParsedMessage, Reader, SlotKind
from library_of_context.core.values import Message, Path, digest

MOST_CACHE_MARKERS = 4
CACHE_LOOKBACK_BLOCKS = 20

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
_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")


class AnthropicMessages(MessageFormat):
    name = "anthropic"
    reply_spans_messages = True
    opens_with_user = True
    results_are_user_turns = True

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
        reader.may_end_request = bool(blocks) and blocks[-1]["type"] == "server_tool_use"
        only_results = blocks and all(block["type"] == "tool_result" for block in blocks)
        return reader.reading("tool" if only_results else role)

    def unwrap(self, reply: Message) -> list[Any] | None:
        if reply.get("type") == "message" or "stop_reason" in reply:
            return [{"role": reply.get("role"), "content": reply.get("content")}]
        return None

    def tidy(self, message: Message, *, thinking: bool) -> Message | None:
        given = _tidy_blocks(message.get("content") or [])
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

    def head(self, system_prompt: SystemPrompt, protected: Sequence[str]) -> list[Message]:
        blocks = [*_blocks(system_prompt), self.text_block("\n\n".join(protected))]
        return [block for block in blocks if not is_blank(block["text"])]

    def check_head(self, system_prompt: list[Message]) -> None:
        for n, block in enumerate(system_prompt):
            Reader(block, f"system_prompt[{n}]").get(("text",), str)

    def assemble(
        self, head: list[Message], turns: list[Message], tools: Sequence[Message]
    ) -> tuple[list[Message], list[Message]]:
        messages = _alternating(turns)
        _make_call_ids_unique(messages)
        _mark_cache(head, messages, tools)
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
        elif block_type == "compaction" and reader.peek((*path, "content")) is not None:
            reader.setting = "compaction"
        elif block_type in _LOADS_TOOLS:
            reader.setting = f"tools {digest(reader.peek(path[:2])).hex()}"
        if block_type in ("server_tool_use", "mcp_tool_use"):
            reader.used_server_tools = True
        elif block_type not in _KNOWN_BLOCKS and reader.message["role"] == "user":
            reader.medium(block_type, path)


def _read_tool_block(reader: Reader, path: Path, block_type: str) -> None:
    role = "assistant" if block_type == "tool_use" else "user"
    if reader.message["role"] != role or len(path) > 2:
        raise reader.refusal((*path, "type"), f"put it directly in the content of a message with role {role}")
    if block_type == "tool_use":
        reader.get(arguments := (*path, "input"), dict)
        reader.call(reader.name((*path, "id")), reader.name((*path, "name")), arguments, call_type=block_type)
    else:
        reader.result(reader.name((*path, "tool_use_id")), failed=reader.peek((*path, "is_error")) is True)
        if reader.peek((*path, "content")) is not None:
            _read_content(reader, (*path, "content"), "result")


def _tidy_blocks(content: str | list[Message]) -> list[Message]:
    """Without blank text, which is refused, or old cache markers, of which a request may have only four."""
    tidy = []
    for given in _blocks(content):
        block = {key: value for key, value in given.items() if key != "cache_control"}
        if block["type"] == "tool_result":
            if isinstance(block.get("content"), list):
                block["content"] = _tidy_blocks(block["content"])
            if block.get("is_error") and is_blank(block.get("content")):
                block["content"] = EMPTY_MESSAGE
        if block["type"] != "text" or not is_blank(block["text"]):
            tidy.append(block)
    return tidy


def _alternating(turns: list[Message]) -> list[Message]:
    """A system message has to follow a user's turn, so a user's turn moves ahead of those before it."""
    messages: list[Message] = []
    for turn in turns:
        place = len(messages)
        while turn["role"] == "user" and place and messages[place - 1]["role"] == "system":
            place -= 1
        if place and messages[place - 1]["role"] == turn["role"] != "system":
            messages[place - 1]["content"] += turn["content"]
        else:
            messages.insert(place, turn)
    for message in messages:
        message.get("content", []).sort(key=lambda block: block["type"] != "tool_result")
    return messages


def _make_call_ids_unique(messages: list[Message]) -> None:
    """A new id depends only on the messages before it, so a longer request gives the same ones."""
    used: set[str] = set()
    unanswered: defaultdict[str, deque[str]] = defaultdict(deque)
    for block in (block for message in messages for block in message.get("content", ())):
        if block["type"] == "tool_use":
            unique = stem = _NOT_IN_AN_ID.sub("_", block["id"])
            while unique in used:
                unique = f"{stem}_{len(used)}" if unique == stem else f"{unique}_"
            used.add(unique)
            unanswered[block["id"]].append(unique)
            block["id"] = unique
        # A past request that is only being shown can hold a result whose call was since erased.
        elif block["type"] == "tool_result" and (calls := unanswered[block["tool_use_id"]]):
            block["tool_use_id"] = calls.popleft()


def _mark_cache(head: list[Message], messages: list[Message], tools: Sequence[Message]) -> None:
    """Adds cache markers: at the end for the next request, and on the system prompt for the next laying.

    The provider looks only a limited way back from a marker, so after many new blocks the previous end is
    marked too.
    """
    messages = [message for message in messages if message["role"] != "system"]
    wanted = [message["content"][-1] for message in messages[-1:]]
    if head and not any("cache_control" in block for block in head):
        wanted.append(head[-1])
    if (
        len(messages) > 2
        and sum(len(message["content"]) for message in messages[-2:]) >= CACHE_LOOKBACK_BLOCKS
    ):
        wanted.append(messages[-3]["content"][-1])
    spare = MOST_CACHE_MARKERS - sum("cache_control" in block for block in (*tools, *head))
    for block in wanted[: max(0, spare)]:
        block["cache_control"] = {"type": "ephemeral"}
