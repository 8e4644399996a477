"""Judges of a request, written from the providers' rules. They share no code with the product."""

import json
import re
from collections.abc import Callable, Iterator

FORMATS = ("openai", "responses", "anthropic")
THINKING = ("thinking", "redacted_thinking")

_CHAT_PARTS = {
    "system": {"text"},
    "developer": {"text"},
    "user": {"text", "image_url", "input_audio", "file"},
    "assistant": {"text", "refusal"},
    "tool": {"text"},
}
_INPUT_PARTS = {"input_text", "input_image", "input_file", "input_audio"}
_MEDIA = {"image_url", "input_audio", "file", "input_image", "input_file", "image", "document"}
_READ_BY_A_MODEL = {"content", "text", "output", "refusal", "thinking", "name", "arguments", "input"}
LEAST_MEDIA_TOKENS = 1


def refusals(format: str, messages: list[dict], system: object = None) -> list[str]:
    """Every reason for which the provider would refuse the request."""
    try:
        json.dumps([messages, system], ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        return [f"not JSON in UTF-8: {error}"]
    if not messages:
        return ["no messages"]
    if format == "anthropic":
        return list(_anthropic(messages, system))
    return list({"openai": _chat, "responses": _responses}[format](messages))


def recount(
    messages: list[dict], system: object, tools: list[dict] | None, count: Callable[[str], int]
) -> int:
    """The least that a provider with this tokenizer could bill: text, arguments, definitions and framing."""
    framing = 4 * len(messages) + 3
    definitions = sum(count(_compact(tool)) for tool in tools or ())
    return framing + definitions + _billed(messages, count) + _billed({"content": system}, count)


def continues(earlier, later) -> bool:
    """Whether a request starts with an earlier one, as a prompt cache sees them."""
    before, now = _cached(earlier.messages, earlier.system), _cached(later.messages, later.system)
    if now[: len(before)] == before:
        return True
    # Where two turns have no reply between them, the second may have joined the first.
    grown = now[: len(before) - 1] == before[:-1] and len(now) >= len(before) and earlier.system is None
    return grown and _words(later.messages[len(before) - 1]).startswith(_words(earlier.messages[-1]))


def template_refusals(messages: list[dict]) -> list[str]:
    """What a strict chat template refuses. Calls and results apart, the turns alternate from the user's."""
    turns = [m["role"] for m in messages if m["role"] != "tool" and not m.get("tool_calls")]
    turns = turns[1:] if turns[0] == "system" else turns
    return [
        f"turn {n} is the {role}'s" for n, role in enumerate(turns) if role != ("user", "assistant")[n % 2]
    ]


def authored(messages: list[dict]) -> set[str]:
    """Each text and call that stands in the assistant's role."""
    found = set()
    for message in messages:
        if message.get("type") == "function_call":
            found.add(_compact([message["name"], json.loads(message["arguments"])]))
        if message.get("role") != "assistant":
            continue
        calls = [call["function"] for call in message.get("tool_calls", ())]
        found |= {_compact([call["name"], json.loads(call["arguments"])]) for call in calls}
        for block in _blocks(message.get("content")):
            if block["type"] == "tool_use":
                found.add(_compact([block["name"], block["input"]]))
            elif block.get("text", "").strip():
                found.add(block["text"])
    return {re.sub("[\ud800-\udfff]", "\ufffd", text) for text in found}


class Notary:
    """Signs thinking as Anthropic does: a block holds only after the very prompt that it answered."""

    def __init__(self) -> None:
        self._prompts: dict[str, list] = {}

    def sign(self, request, tools: list[dict] | None = None) -> str:
        signature = f"signature-{len(self._prompts)}"
        self._prompts[signature] = [tools or [], *_cached(request.messages, request.system)]
        return signature

    def refusals(self, request, tools: list[dict] | None = None) -> list[str]:
        return [
            f"messages[{n}]: thinking was signed for another prompt"
            for n, message in enumerate(request.messages)
            for block in _blocks(message.get("content"))
            if block["type"] in THINKING
            and self._prompts.get(block.get("signature", block.get("data")))
            != [tools or [], *_cached(request.messages[:n], request.system)]
        ]


def _chat(messages: list[dict]) -> Iterator[str]:
    waiting: list[str] = []
    for n, message in enumerate(messages):
        role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
        if role not in _CHAT_PARTS:
            yield f"messages[{n}]: unknown role"
            continue
        if role != "tool":
            yield from (f"messages[{n}]: call {call_id} has no result" for call_id in waiting)
            waiting = [call.get("id") for call in calls or ()]
        elif message.get("tool_call_id") in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            yield f"messages[{n}]: a result without its call"
        if calls == [] or (calls and role != "assistant"):
            yield f"messages[{n}]: tool_calls is empty or misplaced"
        if any(
            "function" in call and not isinstance(call["function"].get("arguments"), str)
            for call in calls or ()
        ):
            yield f"messages[{n}]: arguments are not a string"
        if content == [] or (content is None and not (calls or message.get("audio"))):
            yield f"messages[{n}]: no content"
        if any(part.get("type") not in _CHAT_PARTS[role] for part in _blocks(content)):
            yield f"messages[{n}]: a part that this role cannot have"
        if "name" in message and not re.fullmatch(r"[^\s<|\\/>]{1,64}", str(message["name"])):
            yield f"messages[{n}]: bad name"
    yield from (f"call {call_id} has no result" for call_id in waiting)


def _responses(items: list[dict]) -> Iterator[str]:
    waiting: list[str] = []
    for n, item in enumerate(items):
        kind = item.get("type") or "message"
        if kind == "message":
            if (role := item.get("role")) not in ("system", "developer", "user", "assistant"):
                yield f"input[{n}]: unknown role"
            allowed = {"output_text", "refusal"} if role == "assistant" else _INPUT_PARTS
            if not isinstance(content := item.get("content"), str) and (
                not content or any(part.get("type") not in allowed for part in content)
            ):
                yield f"input[{n}]: no content, or a part that this role cannot have"
            if item.keys() & {"name", "tool_calls", "tool_call_id"}:
                yield f"input[{n}]: a field of another API"
        elif kind in ("function_call", "custom_tool_call"):
            waiting.append(item.get("call_id"))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            if item.get("call_id") in waiting:
                waiting.remove(item["call_id"])
            else:
                yield f"input[{n}]: an output without its call"
        elif kind == "reasoning":
            following = items[n + 1] if n + 1 < len(items) else {"role": "user"}
            if following.get("role", "assistant") != "assistant" or following.get("type", "").endswith(
                "_output"
            ):
                yield f"input[{n}]: reasoning without the item after it"
    yield from (f"call {call_id} has no output" for call_id in waiting)


def _anthropic(messages: list[dict], system: object) -> Iterator[str]:
    used: set[str] = set()
    waiting: list[str] = []
    if any(block.get("type") != "text" or not block["text"].strip() for block in _blocks(system or [])):
        yield "system: a block that is empty or not text"
    roles = [message.get("role") for message in messages]
    for n in (n for n, role in enumerate(roles) if role == "system"):
        if roles[max(n - 1, 0) : n] not in (["user"], ["system"]) or roles[n + 1 : n + 2] == ["user"]:
            yield f"messages[{n}]: a system message that does not stand between the user and a reply"
    messages = [message for message in messages if message.get("role") != "system"]
    for n, message in enumerate(messages):
        blocks = _blocks(message.get("content"))
        if message.get("role") != ("user", "assistant")[n % 2]:
            yield f"messages[{n}]: roles do not alternate from the user's"
        if extra := message.keys() - {"role", "content"}:
            yield f"messages[{n}]: extra fields {sorted(extra)}"
        nested = [
            part for block in blocks if isinstance(block.get("content"), list) for part in block["content"]
        ]
        if not blocks or any(b.get("type") == "text" and not b["text"].strip() for b in blocks + nested):
            yield f"messages[{n}]: an empty message or text block"
        if blocks and blocks[-1]["type"] in THINKING:
            yield f"messages[{n}]: ends on thinking"
        results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(waiting):
            yield f"messages[{n}]: results {results} for calls {waiting}"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield f"messages[{n}]: a result after other content"
        waiting = []
        for call in (block for block in blocks if block["type"] == "tool_use"):
            if call["id"] in used or not re.fullmatch(r"[A-Za-z0-9_-]+", call["id"]):
                yield f"messages[{n}]: tool_use id {call['id']} is repeated or malformed"
            if not isinstance(call.get("input"), dict):
                yield f"messages[{n}]: input is not an object"
            used.add(call["id"])
            waiting.append(call["id"])
    if messages[-1].get("role") != "user":
        yield "the last turn is not the user's"
    if json.dumps([messages, system]).count('"cache_control": {') > 4:
        yield "more than four cache markers"


def _blocks(content: object) -> list[dict]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _words(message: dict) -> str:
    blocks = _blocks(message.get("content", message.get("output")))
    return "".join("".join(block.get("text", "").split()) for block in blocks)


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _billed(value: object, count: Callable[[str], int]) -> int:
    if isinstance(value, list):
        return sum(_billed(item, count) for item in value)
    if not isinstance(value, dict):
        return 0
    if value.get("type") in _MEDIA:
        return LEAST_MEDIA_TOKENS
    total = 0
    for key, item in value.items():
        if key in _READ_BY_A_MODEL and isinstance(item, str):
            total += count(item)
        else:
            total += count(_compact(item)) if key == "input" else _billed(item, count)
    return total


def _cached(messages: list[dict], system: object) -> list[str]:
    """The prompt in the pieces that a cache matches: Anthropic's blocks, or the others' messages."""
    if system is None:
        return [_compact(message) for message in messages]
    blocks = [("system", block) for block in _blocks(system)]
    blocks += [(message["role"], block) for message in messages for block in _blocks(message["content"])]
    return [
        _compact([role, {k: v for k, v in block.items() if k != "cache_control"}]) for role, block in blocks
    ]
