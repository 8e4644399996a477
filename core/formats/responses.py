"""OpenAI Responses. Each input or output item is a message of ours."""

from typing import Any

from library_of_context.core.formats import media
from library_of_context.core.formats.base import (
    EMPTY_MESSAGE,
    PROMPT_VARIABLE,
    MessageFormat,
    is_blank,
    spoken,
)
from library_of_context.core.formats.parser import COMPACTION, Call, ParsedMessage, Reader, SlotKind
from library_of_context.core.records import Role
from library_of_context.core.values import Message, Path, compact_json, digest, strings

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_MEDIA = {"input_image": "image", "input_audio": "audio", "input_file": "file"}
_FOREIGN_BLOCKS = {
    "tool_use": "anthropic",
    "tool_result": "anthropic",
    "image_url": "openai",
    "text": "openai",
}
_REPLACED_BY_A_NEWER = (COMPACTION, "current_time_reminder", "reasoning_deadline")
_SETTINGS = (*_REPLACED_BY_A_NEWER, "additional_tools", "configuration_update", "mcp_list_tools")
_INPUTS = ("agent_message", "compaction_trigger")
_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}


class Responses(MessageFormat):
    name = "responses"
    reply_spans_messages = True
    has_late_results = True

    def read(self, message: Message, field: str = "message") -> ParsedMessage:
        reader = Reader(message, field)
        item_type = "message" if message.get("type") is None else reader.name(("type",))
        if item_type == "message":
            if (role := _ROLES.get(reader.get(("role",), str))) is None:
                raise reader.refusal(("role",), f"use one of {', '.join(_ROLES)}, or a function_call_output")
            if message.get("tool_calls"):
                raise reader.refusal(("tool_calls",), "open the governor with format='openai'")
            _read_content(reader, ("content",), "words")
            return reader.reading(role)
        if item_type in _SETTINGS or _ROLES.get(str(message.get("role"))) == "system":
            reader.setting = _setting(message, item_type)
            return reader.reading("system")
        if item_type in _INPUTS:
            reader.one_turn = reader.must_be_last = item_type == "compaction_trigger"
            if isinstance(message.get("content"), str | list):
                _read_content(reader, ("content",), "words")
            return reader.reading("user")
        if item_type in _ARGUMENTS:
            reader.get(arguments := (_ARGUMENTS[item_type],), str)
            call_id = reader.name(("call_id",))
            reader.call(call_id, reader.name(("name",)), arguments, call_type=item_type)
            reader.caller(message.get("caller"))
            if message.get("async") is True:
                reader.pending.append(call_id)
                reader.may_end_request = True
        elif item_type.removesuffix("_output") in _ARGUMENTS:
            # A host may report under a tool's name without a call.
            if message.get("call_id") is not None or not message.get("name"):
                reader.result(reader.name(("call_id",)))
            _read_content(reader, ("output",), "result")
            return reader.reading("tool")
        else:
            return _read_other_item(reader, item_type)
        return reader.reading("assistant")

    def unwrap(self, reply: Message) -> list[Any] | None:
        if isinstance(reply.get("output"), list) and "type" not in reply:
            return reply["output"] or [self.say("assistant", "")]
        return None

    def tidy(self, message: Message, *, thinking: bool) -> Message | None:
        match message:
            # The Agents SDK keeps Claude's signed thinking in a reasoning item.
            case {"type": "reasoning", "provider_data": {"model": str(model)}} if not thinking:
                return None if "claude" in model.lower() or "anthropic" in model.lower() else message
        if (message.get("type") or "message") != "message" or not is_blank(message["content"]):
            return message
        return None if message["role"] == "assistant" else message | {"content": EMPTY_MESSAGE}

    def needs_successor(self, message: Message) -> bool:
        return message.get("type") == "reasoning"

    def say(self, role: str, text: str, name: str | None = None) -> Message:
        return {"role": role, "content": spoken(text, name)}

    def text_block(self, text: str) -> Message:
        return {"type": "input_text", "text": text}

    def calling(self, call: Any) -> Any:
        return call if isinstance(call, dict) else {}

    def answer(self, call: Call, text: str) -> Message | None:
        if call.type not in _ARGUMENTS:
            return None
        return {"type": f"{call.type}_output", "call_id": call.id, "output": text}

    def tool(self, name: str, description: str, schema: Message) -> Message:
        return {
            "type": "function",
            "name": name,
            "description": description,
            "parameters": schema,
            "strict": False,
        }

    def media_tokens(self, block: Message) -> int | None:
        match block:
            case {"type": "input_image" | "computer_screenshot"}:
                return media.openai_image_tokens(block.get("image_url"), block.get("detail"))
            case {"type": "image_generation_call"}:
                return media.openai_image_tokens(block.get("result"), None)
            case {"type": "input_audio", "input_audio": dict(sound)}:
                return media.audio_tokens(sound.get("data"))
            case {"type": "input_audio"}:
                return media.audio_tokens(block.get("audio_url"))
            case {"type": "input_file"}:
                return media.file_tokens(block.get("file_data"))
        return None


def prompt_variables(prompt: object) -> list[Message]:
    """The variables of a stored prompt. The model reads them, so they are counted with the tools."""
    match prompt:
        case {"variables": dict(variables)}:
            return [{"type": PROMPT_VARIABLE, "value": value} for value in variables.values()]
    return []


def _read_content(reader: Reader, content: Path, kind: SlotKind) -> None:
    if isinstance(reader.peek(content), str):
        reader.words(content, kind)
        return
    for path, block_type in reader.blocks(content):
        if block_type in ("input_text", "output_text"):
            reader.words((*path, "text"), kind)
        elif block_type == "refusal":
            reader.words((*path, "refusal"), kind)
        elif block_type in _FOREIGN_BLOCKS:
            raise reader.refusal(
                (*path, "type"), f"open the governor with format={_FOREIGN_BLOCKS[block_type]!r}"
            )
        elif reader.message.get("role") != "assistant":
            reader.medium(_MEDIA.get(block_type, block_type), path)


def _setting(item: Message, item_type: str) -> str:
    """Items that load tools add to each other, so only an equal one replaces them."""
    fields = {key: value for key, value in item.items() if key != "id" and value is not None}
    if item_type in _REPLACED_BY_A_NEWER:
        return item_type
    if item_type == "configuration_update" and "tools" not in fields:
        named = {key: sorted(value) for key, value in fields.items() if isinstance(value, dict)}
        return f"{item_type} {sorted(named.items())}"
    return f"{item_type} {digest(fields).hex()}"


def _read_other_item(reader: Reader, item_type: str) -> ParsedMessage:
    """Reasoning, built-in tools, and items that we do not know. Those with a call id pair by it."""
    item = reader.message
    if item_type == "tool_search_output":
        reader.setting = f"tools {digest(item.get('tools')).hex()}"
        if item.get("call_id") is None:  # The provider searched, as a part of its reply.
            return reader.reading("assistant")
    if item_type.endswith(("_output", "_response")) and item_type != "program_output":
        _read_output(reader)
        return reader.reading("tool")
    call_id = item.get("id") if item_type.endswith("_request") else item.get("call_id")
    if isinstance(call_id, str) and not item_type.startswith("program"):
        arguments = next((key for key in ("action", "operation", "arguments") if key in item), "action")
        reader.call(call_id, item_type.removesuffix("_call"), (arguments,), call_type=item_type)
        reader.caller(item.get("caller"))
        if item_type == "mcp_approval_request":
            reader.starts.append(call_id)
    elif item_type != "reasoning":
        _read_providers_work(reader, item_type)
    return reader.reading("assistant")


def _read_output(reader: Reader) -> None:
    item, output = reader.message, reader.message.get("output")
    parts = output if isinstance(output, list) else []
    commands = {n: part for n, part in enumerate(parts) if isinstance(part, dict) and "stdout" in part}
    if isinstance(call_id := item.get("call_id") or item.get("approval_request_id") or item.get("id"), str):
        reader.result(call_id, failed=item.get("status") == "failed" or any(map(_failed, commands.values())))
    if isinstance(output, str):
        reader.words(("output",), "result")
    for n, command in commands.items():
        for stream in ("stdout", "stderr"):
            if isinstance(command.get(stream), str):
                reader.words(("output", n, stream), "result")
    if parts and not commands:
        reader.aside(compact_json(output))


def _failed(command: Message) -> bool:
    outcome = command.get("outcome")
    return isinstance(outcome, dict) and (outcome.get("type") == "timeout" or bool(outcome.get("exit_code")))


def _read_providers_work(reader: Reader, item_type: str) -> None:
    """A tool or a program that the provider ran as a part of its reply."""
    reader.used_server_tools = item_type.endswith("_call")
    reader.may_end_request = True
    match reader.message:
        case {"type": "program", "call_id": str(program)} as item:
            reader.starts.append(program)
            reader.server_call("program", item.get("code"))
        case {"type": "program_output", "call_id": str(program)} as item:
            reader.continues.append(program)
            reader.aside(item.get("result"))
        case {"type": "mcp_call"} as item:
            reader.server_call(item.get("name"), item.get("arguments"))
            reader.aside(item.get("output"), *strings(item.get("error")))
            if isinstance(approval := item.get("approval_request_id"), str):
                reader.continues.append(approval)
        case {"type": "code_interpreter_call"} as item:
            reader.server_call("code_interpreter", item.get("code"))
            if isinstance(outputs := item.get("outputs"), list):
                reader.aside(*(each.get("logs") for each in outputs if isinstance(each, dict)))
