"""What a provider charges for a message: every string a model reads, media, and the framing around them."""

from collections.abc import Callable
from typing import Any

from library_of_context.core.formats.base import MessageFormat
from library_of_context.core.values import Message, compact_json

MESSAGE_TOKENS = 4
REPLY_TOKENS = 3
"""The opening of the model's own turn, once a request."""
TOOL_TOKENS = 8
"""Around a call, a result or a definition."""

_UNREAD = {"role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "cache_control", "status"}
_SEALED = {"signature", "encrypted_content", "encrypted_index"}
_CALLS = ("function", "custom", "function_call", "custom_tool_call", "tool_use", "tool_result")
_SEALED_CHARACTERS_PER_TOKEN = 4


def message_tokens(message: Message, message_format: MessageFormat, count: Callable[[str], int]) -> int:
    """Fields that we do not know are counted as if the model read them."""

    def cost(value: Any) -> int:
        if isinstance(value, str):
            return count(value)
        if isinstance(value, list):
            return sum(map(cost, value))
        if not isinstance(value, dict):
            return value is not None
        if "type" in value and (media := message_format.media_tokens(value)) is not None:
            return media + 1
        read, sealed = 0, 0
        for key, item in value.items():
            if isinstance(item, str) and (key in _SEALED or (key == "data" and _is_redacted(value))):
                sealed += len(item) // _SEALED_CHARACTERS_PER_TOKEN
            elif key == "input" and not isinstance(item, str):
                read += count(compact_json(item))
            elif key not in _UNREAD:
                read += cost(item) + (key == "name")
        # Sealed thinking is the whole of it, of which the readable text may be only a summary.
        return max(read, sealed) + (TOOL_TOKENS if value.get("type") in _CALLS else 0)

    return MESSAGE_TOKENS + cost(message)


def _is_redacted(block: Message) -> bool:
    return block.get("type") == "redacted_thinking"
