"""Validates callers' input, and turns it into messages."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import cast

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats.base import MessageFormat, SystemPrompt
from library_of_context.core.formats.parser import ParsedMessage, text_reading
from library_of_context.core.records import FormatName, Role
from library_of_context.core.validation import check_choice, check_name, check_text, shown
from library_of_context.core.values import Message, to_json_value, well_formed_copy

_ROLES: dict[str, Role] = {
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "system": "system",
    "developer": "system",
}


@dataclass(frozen=True, slots=True)
class InputMessage:
    """A validated message that is not stored yet."""

    message: Message
    reading: ParsedMessage
    format: FormatName | None
    author: str | None


def from_input(value: object, message_format: MessageFormat) -> list[InputMessage]:
    """Text from the user, a message, a list of either, or nothing."""
    return [] if value is None else _arrivals(to_json_value(value, "input"), "user", "input", message_format)


def from_message(
    value: object, field: str, message_format: MessageFormat, *, strict: bool = False
) -> InputMessage:
    """A message of a client's own transcript. A system message stays one, in every format."""
    arrival = _arrival(to_json_value(value, field), field, message_format, strict=strict)
    if arrival.reading.role == "system" and message_format.name == "anthropic":
        return replace(arrival, format=message_format.name)
    return arrival


def from_reply(
    value: object, message_format: MessageFormat, *, strict: bool = True
) -> tuple[list[InputMessage], Message]:
    """The messages of a reply, and the whole API response. That is empty if only a message was given."""
    reply, response = to_json_value(value, "reply"), {}
    if isinstance(reply, dict) and (messages := message_format.unwrap(reply)) is not None:
        response, reply = reply, messages
    elif isinstance(reply, list) and message_format.name == "anthropic" and all(map(_is_block, reply)):
        reply = {"role": "assistant", "content": reply}
    arrivals = _arrivals(reply, "assistant", "reply", message_format, strict=strict)
    if not arrivals:
        raise InvalidInput("reply is an empty list; pass the model's text, message or response.")
    for arrival in arrivals:
        # A Responses reply can hold the outputs of tools that the provider ran itself.
        if arrival.reading.role != "assistant" and "role" in arrival.message:
            role = shown(arrival.message["role"])
            raise InvalidInput(
                f"reply.role is {role}; commit the assistant's message, and prepare any other."
            )
    return arrivals, response


def from_parts(role: object, content: object, name: object, message_format: MessageFormat) -> InputMessage:
    """``content`` is text, a list of blocks, or a whole message with that role."""
    role = check_choice(role, "role", _ROLES)
    author = None if name is None else check_name(name, "name")
    content = to_json_value(content, "content")
    if isinstance(content, str):
        return _plain({"role": role, "content": content} | ({"name": author} if author else {}))
    if not isinstance(content, dict):
        arrival = from_message({"role": role, "content": content}, "event", message_format, strict=True)
    else:
        arrival = _arrival(content, "content", message_format)
        if role not in (arrival.reading.role, content.get("role")):
            raise InvalidInput(
                f"role is {role!r} and the message is the {arrival.reading.role}'s; make them agree."
            )
    return replace(arrival, author=author or arrival.author)


def check_system_prompt(value: object, message_format: MessageFormat) -> SystemPrompt:
    """Text, or a list: Anthropic's system blocks, or the other formats' leading system messages."""
    prompt: SystemPrompt
    if isinstance(value, list | tuple):
        message_format.check_head(prompt := _objects(value, "system_prompt"))
    else:
        prompt = check_text("" if value is None else value, "system_prompt")
    # Replace lone surrogates now: JSON could join two, and give a different prompt after a restart.
    return cast(SystemPrompt, well_formed_copy(prompt))


def check_tools(value: object) -> list[Message]:
    return [] if value is None else _objects(value, "tools")


def check_message_count(messages: Sized, field: str) -> None:
    if len(messages) > limits.MESSAGES_PER_CALL:
        raise InvalidInput(
            f"{field} has {len(messages):,} messages; the limit is {limits.MESSAGES_PER_CALL:,}. "
            "Send fewer at a time."
        )


def _objects(value: object, field: str) -> list[Message]:
    items = to_json_value(value, field)
    if not isinstance(items, list):
        raise InvalidInput(f"{field} is {shown(value)}; pass a list of objects.")
    for n, item in enumerate(items):
        if not isinstance(item, dict):
            raise InvalidInput(f"{field}[{n}] is {shown(item)}; pass an object.")
    return items


def _arrivals(
    value: object, role: Role, field: str, message_format: MessageFormat, *, strict: bool = True
) -> list[InputMessage]:
    if isinstance(value, list):
        check_message_count(value, field)
    named = (
        [(v, f"{field}[{n}]") for n, v in enumerate(value)] if isinstance(value, list) else [(value, field)]
    )
    return [
        _plain({"role": role, "content": item})
        if isinstance(item, str)
        else _arrival(item, name, message_format, strict=strict)
        for item, name in named
    ]


def _arrival(
    message: object, field: str, message_format: MessageFormat, *, strict: bool = True
) -> InputMessage:
    if not isinstance(message, dict):
        raise InvalidInput(f"{field} is {shown(message)}; pass text or a message.")
    reading = message_format.read(message, field)
    if strict:
        message_format.check_input(message, field)
    speaks = reading.role != "tool" and "role" in message and message.get("name") is not None
    author = check_name(message["name"], f"{field}.name") if speaks else None
    only_text = message.keys() <= {"role", "content", "name"} and isinstance(message.get("content"), str)
    if only_text and not reading.results:
        return _plain(message)
    return InputMessage(message, reading, message_format.name, author)


def _plain(message: Message) -> InputMessage:
    return InputMessage(
        message, text_reading(_ROLES[message["role"]], message["content"]), None, message.get("name")
    )


def _is_block(value: object) -> bool:
    return isinstance(value, dict) and "type" in value and "role" not in value
