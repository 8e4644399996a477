"""LangChain's messages as Chat Completions messages, and back.

The conversion is for storing and counting. The model gets LangChain's own messages and blocks wherever the
governor left them unchanged, so nothing that only one provider understands is lost.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_data_block,
    convert_to_openai_messages,
)
from langchain_core.messages.tool import default_tool_parser

from library_of_context.core.formats import FORMATS, cache_markers
from library_of_context.core.formats.openai import is_signed_thinking
from library_of_context.core.values import Message, digest

_WRAPPED = "converted_block"
"""The type of a block that LangChain's conversion must pass on without looking inside."""


def to_chat(message: BaseMessage) -> list[Message]:
    """One message, or several if it holds tool results as blocks."""
    if isinstance(message.content, list):
        blocks = [_wrapped(block) for block in message.content if _type(block) != "tool_call"]
        message = message.model_copy(update={"content": blocks})
    parts = convert_to_openai_messages([message])
    for part in parts:
        if isinstance(part["content"], list):
            part["content"] = [b["block"] if _type(b) == _WRAPPED else b for b in part["content"]]
    if isinstance(message, AIMessage):
        _complete_reply(parts[0], message)
    return [_without_bytes(part) for part in parts]


def _complete_reply(reply: Message, original: AIMessage) -> None:
    """Adds what LangChain's conversion leaves out, though the model may get it."""
    for call in original.invalid_tool_calls:
        if call["id"] and call["name"]:
            function = {"name": call["name"], "arguments": call["args"] or ""}
            made = {"type": "function", "id": call["id"], "function": function}
            reply.setdefault("tool_calls", []).append(made)
    if reasoning := original.additional_kwargs.get("reasoning_content"):
        reply["reasoning_content"] = reasoning
    if original.name:  # The governor would write a name that OpenAI refuses into the reply's text.
        reply["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", original.name)[:64]


class Converted:
    """A request's messages in both forms."""

    def __init__(self, originals: Sequence[BaseMessage]) -> None:
        self._pairs = [(message, to_chat(message)) for message in originals]
        self.messages = [part for _, parts in self._pairs for part in parts]

    def restore(self, sent: Sequence[Message]) -> list[BaseMessage]:
        """LangChain's messages for those that the governor sends."""
        whole: defaultdict[bytes, list[BaseMessage]] = defaultdict(list)
        for message, parts in self._pairs:
            if len(parts) == 1:
                whole[_key(parts[0])].append(message)
        # Of equal messages, the newest are those most likely to be on the desk.
        newest_first = [
            _unchanged(same.pop(), each) if (same := whole.get(_key(each))) else self._changed(each)
            for each in reversed(sent)
        ]
        return newest_first[::-1]

    def _changed(self, sent: Message) -> BaseMessage:
        """A message that was cut or joined, or that comes from an earlier run."""
        content = sent.get("content") or ""
        if isinstance(content, list):
            content = [self._block(block) for block in content]
        if sent["role"] == "assistant":
            calls, invalid = default_tool_parser(sent.get("tool_calls") or [])
            return AIMessage(content, tool_calls=calls, invalid_tool_calls=invalid, name=sent.get("name"))
        if (found := self._original(sent)) is None:
            return convert_to_messages([sent | {"content": content}])[0]
        message, text = found
        if text and isinstance(message.content, list) and isinstance(content, str) and text in content:
            before, _, after = content.rpartition(text)
            content = [*_text_blocks(before), *message.content, *_text_blocks(after)]
        return message.model_copy(update={"content": content})

    def _original(self, sent: Message) -> tuple[BaseMessage, str] | None:
        """The message that was changed into this one, and its text if it was converted to one string."""
        # The governor puts a blank line between the texts that it joins.
        joined = f"\n\n{sent['content']}\n\n" if isinstance(sent["content"], str) else ""
        found = []
        for message, (part, *_) in reversed(self._pairs):
            text = part["content"] if isinstance(part["content"], str) else ""
            if part["role"] == sent["role"] == "tool":
                if isinstance(message, ToolMessage) and message.tool_call_id == sent["tool_call_id"]:
                    return message, text
            elif part["role"] == sent["role"] and text and f"\n\n{text}\n\n" in joined:
                found.append((message, text))
        return max(found, key=lambda pair: len(pair[1]), default=None)

    def _block(self, sent: Message) -> Any:
        for message, parts in reversed(self._pairs):
            if isinstance(blocks := parts[0]["content"], list) and sent in blocks:
                return next((block for block in message.content if _became(block, sent)), sent)
        return sent


def _text_blocks(text: str) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []


def _became(block: Any, converted: Message) -> bool:
    if isinstance(block, dict) and _type(block) == converted["type"] == "text":
        return bool(block.get("text") == converted["text"])
    return isinstance(block, dict) and _wrapped(block).get("block") == converted


def _key(message: Message) -> bytes:
    return digest(cache_markers.without(FORMATS["openai"].tidy(message, thinking=False)))


def _unchanged(original: BaseMessage, sent: Message) -> BaseMessage:
    """The original, without its signed thinking if the governor left that out."""
    content = sent.get("content")
    if isinstance(original.content, str) or any(map(is_signed_thinking, content or ())):
        return original
    kept = [block for block in original.content if not is_signed_thinking(block)]
    return original if len(kept) == len(original.content) else original.model_copy(update={"content": kept})


def _type(block: object) -> object:
    return block.get("type") if isinstance(block, dict) else "text"


def _wrapped(block: Any) -> Any:
    """An attachment in the form that is stored. Any other block is left to LangChain's conversion."""
    match block:
        case str() | {"type": "text" | "image_url" | "thinking" | "reasoning" | "tool_use" | "tool_result"}:
            return block
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "media"}:
            mime_type = str(block.get("mime_type"))
            kind = mime_type.partition("/")[0]
            kind = kind if kind in ("image", "audio", "video") else "file"
            source = {"base64": block["data"]} if "data" in block else {"url": block.get("file_uri")}
            return _wrapped({"type": kind, **source, "mime_type": mime_type})
    standard: Any = HumanMessage([_without_bytes(block)]).content_blocks[0]
    converted = {key: value for key, value in standard.items() if key != "id"}  # It may be a random one.
    match standard:
        case {"type": "text" | "text-plain", "text": str(text)}:
            converted = {"type": "text", "text": text}
        case {"type": "image" | "audio" | "video" | "file" | "text-plain"}:
            name = standard.get("extras", {}).get("filename", "attachment")  # OpenAI requires one.
            with suppress(KeyError, ValueError):  # Chat Completions has no such block.
                converted = convert_to_openai_data_block({"filename": name} | standard)
        case _ if "type" in block:
            return block
    return {"type": _WRAPPED, "block": converted}


def _without_bytes(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_bytes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_bytes(item) for item in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value
