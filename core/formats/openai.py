"""OpenAI Chat Completions."""

import re
from typing import Any

from library_of_context.core.formats import media
from library_of_context.core.formats.base import EMPTY_MESSAGE, MessageFormat, is_blank
from library_of_context.core.formats.parser import Call, ParsedMessage, Reader, SlotKind
from library_of_context.core.records import Role
from library_of_context.core.values import Message, Path, digest

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_MEDIA = {"image_url": "image", "input_audio": "audio", "file": "file", "video_url": "video"}
_FOREIGN_BLOCKS = {"tool_use": "anthropic", "tool_result": "anthropic", "input_text": "responses"}
_LEGACY_CALL = "function_call"
"""A call of the older kind has no id. Its result names the function instead."""
_ACCEPTED_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class ChatCompletions(MessageFormat):
    name = "openai"
    reply_spans_messages = False

    def read(self, message: Message, field: str = "message") -> ParsedMessage:
        reader = Reader(message, field)
        if (role := _ROLES.get(reader.get(("role",), str))) is None:
            raise reader.refusal(("role",), f"use one of {', '.join(_ROLES)}")
        if role == "tool":
            reader.result(reader.get(("tool_call_id" if message["role"] == "tool" else "name",), str))
        if message.get("content") is not None or role in ("system", "user"):
            _read_content(reader, ("content",), "result" if role == "tool" else "words")
            if tools := self.loaded_tools(message):
                reader.setting = f"tools {sorted(tools)}"
        if message.get("refusal"):
            reader.words(("refusal",))
        if message.get("audio") and isinstance(said := reader.get(("audio",), dict).get("transcript"), str):
            reader.aside(said)
        if message.get("tool_calls") is not None:
            if role != "assistant":
                raise reader.refusal(("tool_calls",), "only an assistant's message makes calls")
            _read_calls(reader)
        if role == "assistant" and message.get(_LEGACY_CALL):
            reader.get((_LEGACY_CALL,), dict)
            name = reader.name((_LEGACY_CALL, "name"))
            reader.call(name, name, (_LEGACY_CALL, "arguments"), call_type=_LEGACY_CALL)
        return reader.reading(role)

    def check_input(self, message: Message, field: str) -> None:
        reader = Reader(message, field)
        if message["role"] == "tool":
            reader.name(("tool_call_id",))
        for n, call in enumerate(message.get("tool_calls") or ()):
            reader.name(("tool_calls", n, "id"))
            reader.get(("tool_calls", n, *_arguments_in(call)), str)
        if isinstance(message.get("content"), list):
            for path, block_type in reader.blocks(("content",)):
                if block_type in _MEDIA and message["role"] == "tool":
                    remedy = "a tool's content is text; send media as a user's message"
                    raise reader.refusal((*path, "type"), remedy)
                if block_type == "image_url":
                    reader.get((*path, block_type), dict)

    def unwrap(self, reply: Message) -> list[Any] | None:
        match reply:
            case {"choices": [{"message": message}, *_]} | {"finish_reason": _, "message": message}:
                return [message]
        return None

    def tidy(self, message: Message, *, thinking: bool) -> Message | None:
        tidy = {key: value for key, value in message.items() if value or key != "tool_calls"}
        if tidy["role"] == "assistant":
            tidy = _unparsed(tidy if thinking else _without_signed_thinking(tidy))
        if tidy["role"] in ("tool", "function"):
            return tidy | {"content": tidy.get("content") or ""}
        # The provider's copy of a spoken reply expires; its words do not.
        sound = tidy.pop("audio") if tidy.get("audio") else {}
        if not is_blank(tidy.get("content")):
            return tidy
        if "tool_calls" in tidy or tidy.get(_LEGACY_CALL):
            return tidy | {"content": None} if tidy.get("content") == [] else tidy
        if tidy["role"] != "assistant":
            return tidy | {"content": EMPTY_MESSAGE}
        if sound and "transcript" not in sound:  # The client gave only its id.
            return tidy | {"audio": sound}
        said = tidy.get("refusal") or sound.get("transcript")
        return None if is_blank(said) or not isinstance(said, str) else tidy | {"content": said}

    def say(self, role: str, text: str, name: str | None = None) -> Message:
        message = {"role": role, "content": text}
        return self.attributed(message, name) if name else message

    def accepts_name(self, name: str) -> bool:
        return bool(_ACCEPTED_NAME.fullmatch(name))

    def text_block(self, text: str) -> Message:
        return {"type": "text", "text": text}

    def calling(self, call: Any) -> Any:
        return {"role": "assistant", "tool_calls": [call]}

    def answer(self, call: Call, text: str) -> Message:
        if call.type == _LEGACY_CALL:
            return {"role": "function", "name": call.id, "content": text}
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def tool(self, name: str, description: str, schema: Message) -> Message:
        return {
            "type": "function",
            "function": {"name": name, "description": description, "parameters": schema},
        }

    def media_tokens(self, block: Message) -> int | None:
        match block:
            case {"type": "image_url", "image_url": dict(image)}:
                return media.openai_image_tokens(image.get("url"), image.get("detail"))
            case {"type": "image_url", "image_url": str(url)}:
                return media.openai_image_tokens(url, None)
            case {"type": "input_audio", "input_audio": dict(sound)}:
                return media.audio_tokens(sound.get("data"))
            case {"type": "file", "file": dict(file)}:
                return media.file_tokens(file.get("file_data"))
            case {"type": "video_url", "video_url": dict(video)}:
                return media.video_tokens(video.get("url"))
            # The rest are LangChain's, for attachments that Chat Completions has no block for.
            case {"type": "image"}:
                return media.openai_image_tokens(block.get("base64"), None)
            case {"type": "audio"}:
                return media.audio_tokens(block.get("base64"))
            case {"type": "video"}:
                return media.video_tokens(block.get("base64"))
            case {"type": "file" | "text-plain"} if "text" not in block:
                return media.file_tokens(block.get("base64"))
        return None


def is_signed_thinking(block: object) -> bool:
    """Whether it is thinking that Claude signed for one prompt, as a gateway or a framework passes it on."""
    match block:
        case {"type": "redacted_thinking"} | {"type": "non_standard", "value": {"type": "redacted_thinking"}}:
            return True
        case {"type": "thinking", "signature": str()} | {"type": "reasoning", "extras": {"signature": str()}}:
            return True
        case {"type": "reasoning_content", "reasoning_content": {"signature": str()}}:
            return True
        case {"format": str(name)}:
            return name.startswith("anthropic")
    return False


def _without_signed_thinking(reply: Message) -> Message:
    for field in ("content", "thinking_blocks", "reasoning_details"):
        if isinstance(blocks := reply.get(field), list) and any(map(is_signed_thinking, blocks)):
            kept = [block for block in blocks if not is_signed_thinking(block)]
            reply = {key: value for key, value in reply.items() if key != field}
            reply |= {field: kept} if kept or field == "content" else {}
    return reply


def _unparsed(reply: Message) -> Message:
    """Without what the SDK's ``parse`` adds. It is no part of the API, and repeats the text beside it."""

    def without(fields: Message, name: str) -> Message:
        return {key: value for key, value in fields.items() if key != name}

    calls = [
        call | {"function": without(call["function"], "parsed_arguments")}
        if call.get("type") != "custom"
        else call
        for call in reply.get("tool_calls", ())
    ]
    return without(reply, "parsed") | ({"tool_calls": calls} if calls else {})


def _read_content(reader: Reader, content: Path, kind: SlotKind) -> None:
    """It also reads the providers' own blocks that LangChain passes on, such as a search result."""
    if isinstance(reader.peek(content), str):
        reader.words(content, kind)
        return
    for path, block_type in reader.blocks(content):
        if block_type in ("text", "refusal"):
            reader.words((*path, block_type), kind)
        elif block_type == "search_result" and reader.peek((*path, "content")):
            _read_content(reader, (*path, "content"), kind)
        elif block_type == "tool_search_output":
            reader.setting = f"tools {digest(reader.peek((*path, 'tools'))).hex()}"
        elif block_type in _FOREIGN_BLOCKS:
            raise reader.refusal(
                (*path, "type"), f"open the governor with format={_FOREIGN_BLOCKS[block_type]!r}"
            )
        elif block_type in _MEDIA:
            # LangChain's file has no inner object.
            is_bare_url = isinstance(reader.peek((*path, "image_url")), str)
            if reader.peek(path).keys().isdisjoint(("url", "base64")) and not is_bare_url:
                reader.get((*path, block_type), dict)
            reader.medium(_MEDIA[block_type], path)
        elif reader.message["role"] != "assistant" and block_type != "tool_reference":
            reader.medium(block_type, path)


def _read_calls(reader: Reader) -> None:
    for n in range(len(reader.get(("tool_calls",), list))):
        call = ("tool_calls", n)
        call_type, field = _arguments_in(reader.get(call, dict))
        reader.get((*call, call_type), dict)
        if not isinstance(reader.peek(arguments := (*call, call_type, field)), dict):
            reader.get(arguments, str)
        name = reader.name((*call, call_type, "name"))
        reader.call(reader.get((*call, "id"), str), name, arguments, call_type=call_type)


def _arguments_in(call: Message) -> tuple[str, str]:
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")
