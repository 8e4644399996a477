"""The interface of a provider's message format, and the token count of a message.

Stored messages are never changed, only copied.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from library_of_context.core.formats import cache_markers
from library_of_context.core.formats.parser import Call, ParsedMessage, Reader
from library_of_context.core.records import FormatName
from library_of_context.core.values import Message, compact_json

SystemPrompt: TypeAlias = str | list[Message]

EMPTY_MESSAGE = "[empty message]"
PROMPT_VARIABLE = "prompt_variable"
"""The type that we give a stored prompt's variable, to count it with the tools."""

MESSAGE_TOKENS = 4
REPLY_TOKENS = 3
"""The cost of starting the model's turn, once per request."""
TOOL_TOKENS = 8
"""The overhead of a call, a result or a tool definition."""

_UNREAD = {
    *("role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "status", *cache_markers.FIELDS),
    "internal_chat_message_metadata_passthrough",
}
_TEXT_RESULTS = ("function_call_output", "custom_tool_call_output")
_SEALED = {"signature", "encrypted_content", "encrypted_index", "fingerprint"}
_CALLS = ("function", "custom", "function_call", "custom_tool_call", "tool_use", "tool_result")
_SEALED_CHARACTERS_PER_TOKEN = 4


class MessageFormat(ABC):
    name: FormatName
    reply_spans_messages: bool
    """Whether a run of assistant messages is one reply, whose results all follow its last message."""
    opens_with_user: bool = False
    results_are_user_turns: bool = False
    """If not, a strict chat template refuses a user's message that follows a result."""
    has_late_results: bool = False
    """Whether a call can stay open, and get its result turns later."""

    @abstractmethod
    def read(self, message: Message, field: str = "message") -> ParsedMessage:
        """Raises ``InvalidInput``, naming the field, if the message is malformed."""

    @abstractmethod
    def unwrap(self, reply: Message) -> list[Any] | None:
        """The messages in a whole API response, or ``None`` if this is not one."""

    @abstractmethod
    def tidy(self, message: Message, *, thinking: bool) -> Message | None:
        """The message as the provider accepts it back, or ``None`` if it has to be left out."""

    @abstractmethod
    def say(self, role: str, text: str, name: str | None = None) -> Message:
        """A message of plain text."""

    @abstractmethod
    def text_block(self, text: str) -> Message: ...

    @abstractmethod
    def calling(self, call: Any) -> Any:
        """A reply that makes just this call."""

    @abstractmethod
    def answer(self, call: Call, text: str) -> Message | None:
        """A result for the call, or ``None`` if its kind of result cannot be text."""

    @abstractmethod
    def tool(self, name: str, description: str, schema: Message) -> Message: ...

    @abstractmethod
    def media_tokens(self, block: Message) -> int | None:
        """What an image, a sound or a file costs. ``None`` for any other block."""

    def check_input(self, message: Message, field: str) -> None:
        """Refuses what only some servers take. A client's own transcript is not checked for this."""
        return

    def loaded_tools(self, message: Message) -> list[str]:
        """The names of the deferred tools whose definitions the provider puts in at this message."""
        return list(_references(message.get("content")))

    def split_opening(self, message: Message) -> tuple[Message, Message | None] | None:
        """The part of a message that has to open a request, and the rest. ``None`` if it has no such part."""
        return None

    def accepts_name(self, name: str) -> bool:
        """Whether a message may carry this speaker in its ``name`` field."""
        return False

    def attributed(self, message: Message, name: str) -> Message:
        """The message with its speaker: in the ``name`` field if accepted, and otherwise in the text."""
        if self.accepts_name(name):
            return message | {"name": name}
        unnamed = {key: value for key, value in message.items() if key != "name"}
        if isinstance(content := message.get("content"), str):
            return unnamed | {"content": spoken(content, name)}
        # Only a user's blocks can take one more: a reply's must go back as they came.
        if isinstance(content, list) and message.get("role") == "user":
            return unnamed | {"content": [self.text_block(f"{name}:"), *content]}
        return unnamed

    def blocks(self, message: Message) -> list[Message]:
        content = message["content"]
        return [self.text_block(content)] if isinstance(content, str) else list(content)

    def joined(self, first: Message, second: Message) -> Message | None:
        """Two of the user's messages as one, or ``None`` if either is something else."""
        if not (
            first.get("role") == second.get("role") == "user" and "content" in first and "content" in second
        ):
            return None
        if (name := second.get("name")) and first.get("name") not in (None, name):
            unnamed = {key: value for key, value in second.items() if key != "name"}
            second = self._run_on({"content": f"{name}:"}, unnamed, " ")
        return self._run_on(first, second, "\n\n")

    def with_data(self, result: Message, data: Message) -> Message | None:
        """A result with our fenced text after it, for a request that has no user's turn to carry that."""
        field = "content" if result.get("role") in ("tool", "function") else "output"
        if (
            not isinstance(result.get(field), str | list)
            or result.get("type", "function_call_output") not in _TEXT_RESULTS
        ):
            return None
        return result | {field: self._run_on({"content": result[field]}, data, "\n\n")["content"]}

    def _run_on(self, first: Message, second: Message, separator: str) -> Message:
        if isinstance(first["content"], str) and isinstance(second["content"], str):
            return second | first | {"content": first["content"] + separator + second["content"]}
        return second | first | {"content": self.blocks(first) + self.blocks(second)}

    def needs_successor(self, message: Message) -> bool:
        """Whether the message is refused unless the rest of its reply follows it."""
        return False

    def head(self, system_prompt: SystemPrompt, protected: Sequence[str]) -> list[Message]:
        """The messages before the turns.

        The system prompt is first, so it stays cached when the rest changes.
        """
        given, texts = ([], [system_prompt]) if isinstance(system_prompt, str) else (system_prompt, [])
        text = "\n\n".join(text for text in (*texts, *protected) if text.strip())
        if not text:
            return list(given)
        # Strict templates take one system message, so the text joins the last one that there is.
        for n, message in reversed(list(enumerate(given))):
            if (content := message.get("content")) is not None:
                longer = self._run_on(message, {"content": text}, "\n\n" if content else "")
                return [*given[:n], longer, *given[n + 1 :]]
        return [*given, self.say("system", text)]

    def check_head(self, system_prompt: list[Message]) -> None:
        for n, message in enumerate(system_prompt):
            if self.read(message, f"system_prompt[{n}]").role != "system":
                raise Reader(message, f"system_prompt[{n}]").refusal(("role",), "use system or developer")

    def assemble(
        self, head: list[Message], turns: list[Message], tools: Sequence[Message]
    ) -> tuple[list[Message], list[Message] | None]:
        """The request's ``messages`` and ``system``. It may keep and change its arguments."""
        cache_markers.keep_newest(turns, cache_markers.MOST_IN_A_REQUEST - cache_markers.count([head, tools]))
        return head + turns, None


def spoken(text: str, name: str | None) -> str:
    """The text with the speaker's name in front, for a format that has no field for it."""
    return f"{name}: {text}" if name else text


def is_blank(content: object) -> bool:
    """Whether a message's content, a string or a list of blocks, has nothing for a model to read."""
    if isinstance(content, list):
        return all(block["type"].endswith("text") and is_blank(block.get("text")) for block in content)
    return not content or (isinstance(content, str) and content.isspace())


def message_tokens(message: Message, message_format: MessageFormat, count: Callable[[str], int]) -> int:
    """Estimates what the provider charges for a message. Unknown fields are counted as text."""
    loaded = message.get("type") == "tool_search_output"

    def cost(value: Any) -> int:
        if isinstance(value, str):
            return count(value)
        if isinstance(value, list):
            return sum(map(cost, value))
        if not isinstance(value, dict):
            return value is not None
        if "type" in value and (media := message_format.media_tokens(value)) is not None:
            return media + 1
        if value.get("type") in ("additional_tools", "namespace") and isinstance(value.get("tools"), list):
            value = value | {"tools": [tool for tool in value["tools"] if loaded or not is_deferred(tool)]}
        read, sealed = 0, 0
        for key, item in value.items():
            if isinstance(item, str) and (key in _SEALED or (key == "data" and _is_redacted(value))):
                sealed += len(item) // _SEALED_CHARACTERS_PER_TOKEN
            elif key == "input" and not isinstance(item, str):
                read += count(compact_json(item))
            elif key not in _UNREAD:
                read += cost(item) + (key == "name")
        # Encrypted thinking is complete, and its readable text may be only a summary.
        return max(read, sealed) + (TOOL_TOKENS if value.get("type") in _CALLS else 0)

    return MESSAGE_TOKENS + cost(message)


def definition_tokens(tool: Message, message_format: MessageFormat, count: Callable[[str], int]) -> int:
    """What a tool's definition costs once it is loaded. A namespace's deferred tools are not counted."""
    if tool.get("type") == PROMPT_VARIABLE:
        return message_tokens(tool, message_format, count)
    if isinstance(members := tool.get("tools"), list):
        tool = tool | {"tools": [each for each in members if not is_deferred(each)]}
    return count(json.dumps(tool, ensure_ascii=False)) + TOOL_TOKENS


def is_deferred(tool: object) -> bool:
    """Whether the tool stays out of the prompt until the model loads it."""
    return isinstance(tool, dict) and tool.get("defer_loading") is True


def _references(value: object) -> Iterator[str]:
    match value:
        case dict() if value.get("type") == "tool_reference":
            yield str(value.get("tool_name") or value.get("name"))
        case dict() if value.get("type") != "tool_removal":
            for key in ("content", "tool_references", "tool", "tool_changes", "output", "value"):
                yield from _references(value.get(key))
        case list():
            for item in value:
                yield from _references(item)


def _is_redacted(block: Message) -> bool:
    return block.get("type") == "redacted_thinking"
