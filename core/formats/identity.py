"""Recognises a message that a client sends back, even if the client has changed its form.

This runs on every message of every transcript, so it validates nothing: a malformed message raises one of
``MALFORMED``, and its format can then say what is wrong.
"""

import hashlib
import json
import re
from typing import Any

from library_of_context.core.formats import cache_markers
from library_of_context.core.values import Message, to_bytes

MALFORMED = (AttributeError, KeyError, TypeError, RecursionError)

_WORDS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_THINKING = frozenset(("thinking", "redacted_thinking", "reasoning"))
_INCIDENTAL = frozenset(
    "cache_control id status annotations citations caller internal_chat_message_metadata_passthrough".split()
)
_EMPTY: tuple[object, ...] = (None, "", [], {})
_WHOLE_FLOAT = re.compile(r"\.0(?=[,}\]])")

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def key_hash(message: Message) -> bytes:
    """A hash that all forms of one message share. It ignores call arguments, which hosts reformat."""
    said = identity(_without_arguments(message))
    return _hash(said or f"silent:{message.get('id') or message.get('encrypted_content')}")


def form_hash(message: Message) -> bytes:
    """A hash of the message as a provider would read it. Empty fields and cache markers are ignored."""
    if len(message) != 2 or not isinstance(message.get("content"), str):
        message = _without_empty_fields(message)
    match message.get("content"):
        case [{"type": "text", "text": text} as block] if len(block) == 2:
            message = message | {"content": text}
    if message.keys() == {"role", "content"} and isinstance(message["content"], str):
        return _hash(f"{message['role']}:{message['content']}")
    return _hash(_encode(message))


def identity(message: Message) -> str:
    """The message's text, media, calls and results as one string. It is empty for an empty reply.

    Thinking, cache markers, nulls, annotations, item ids and JSON formatting are ignored.
    """
    role = message.get("role")
    if role is None:
        return _part(message)
    content = message.get("content")
    if role == "tool":
        return _result(message.get("tool_call_id"), content)
    if role != "assistant":
        return f"{role}:{message.get('name') or ''}:{_content(content)}"
    said = _content(content or message.get("refusal"), trim=True)
    for call in message.get("tool_calls") or ():
        made = call.get("function") or call["custom"]
        said += _call(call["id"], made["name"], made.get("arguments", made.get("input")))
    if made := message.get("function_call"):  # It has no id, so its arguments identify it.
        said += f"<function {made['name']} {_arguments(made.get('arguments'))}>"
    if sound := message.get("audio"):
        said += f"<audio {sound.get('id')}>"
    return said and f"assistant:{said}"


def _hash(text: str) -> bytes:
    return hashlib.sha256(to_bytes(text)).digest()[:16]


def _without_arguments(message: Message) -> Message:
    if message.get("type") in ("function_call", "custom_tool_call"):
        return {
            "type": "function_call",
            "call_id": message["call_id"],
            "name": message["name"],
            "arguments": "",
        }
    if message.get("role") != "assistant":
        return message
    if calls := message.get("tool_calls"):
        bare = [
            {"id": c["id"], "function": {"name": (c.get("function") or c["custom"])["name"]}} for c in calls
        ]
        return message | {"tool_calls": bare}
    if isinstance(blocks := message.get("content"), list):
        return message | {"content": [b | {"input": {}} if b["type"] == "tool_use" else b for b in blocks]}
    return message


def _without_empty_fields(value: Any) -> Any:
    """A call's ``input`` is the model's own, so all of it counts."""
    if isinstance(value, dict):
        return {
            key: item if key == "input" else _without_empty_fields(item)
            for key, item in value.items()
            if item not in _EMPTY and key not in cache_markers.FIELDS
        }
    return [_without_empty_fields(item) for item in value] if isinstance(value, list) else value


def _content(content: Any, *, trim: bool = False) -> str:
    words, parts = "", ""
    if isinstance(content, str):
        words = content
    else:
        for block in content or ():
            if key := _WORDS.get(block["type"]):
                words += block[key]
            else:
                parts += _part(block)
    if trim:
        # Local models write their thinking into the text, and clients cut it off.
        words = words.rpartition("</think>")[2].strip() or words.strip()
    return f"{len(words)}:{words}{parts}" if words else parts


def _part(part: Message) -> str:
    """A block that is not text, or an item that is not a message."""
    kind = part["type"]
    if kind == "tool_use":
        return _call(part["id"], part["name"], part["input"])
    if kind == "tool_result":
        return _result(part["tool_use_id"], part.get("content")) + "!" * bool(part.get("is_error"))
    if kind == "function_call":
        return _call(part["call_id"], part["name"], part["arguments"])
    if kind == "function_call_output":
        return _result(part.get("call_id"), part["output"])
    if kind in _THINKING:
        return ""
    return _encode(_without_nulls({key: value for key, value in part.items() if key not in _INCIDENTAL}))


def _call(call_id: str, name: str, arguments: object) -> str:
    return f"<call {call_id} {name} {_arguments(arguments)}>"


def _arguments(arguments: object) -> str:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            return repr(arguments)
    spelt = _encode(arguments)
    # JavaScript writes 1.0 back as 1.
    return _WHOLE_FLOAT.sub("", spelt) if ".0" in spelt else spelt


def _result(call_id: object, content: object) -> str:
    return f"<result {call_id} {_content(content)}>"


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            k: _without_nulls(v) for k, v in value.items() if v is not None and k not in cache_markers.FIELDS
        }
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
