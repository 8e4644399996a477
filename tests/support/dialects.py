"""The same conversation in each provider's format, and a check of what the governor makes of it."""

import base64
import json
import struct

from library_of_context import LibraryOfContext
from support.indexing import WordEmbedder
from support.providers import recount, refusals


def quarters(text: str) -> int:
    """A quick tokenizer: a token for every four bytes."""
    return -(-len(text.encode()) // 4)


def open_library(path, **settings):
    return LibraryOfContext(path, embedder=WordEmbedder(dimensions=64), **settings)


def governor(library, format="openai", budget=2_000, thread="thread", **settings):
    settings.setdefault("tokenizer", quarters)
    return library.open_context_governor(thread, token_budget=budget, format=format, **settings)


def sound(request, format, tools=None, count=quarters) -> str:
    """Asserts that the request is valid and fits, and returns it as JSON to look for text in."""
    assert refusals(format, request.messages, request.system) == []
    assert recount(request.messages, request.system, tools, count) <= request.token_count
    assert request.token_count <= request.token_budget
    return json.dumps([request.system, request.messages], ensure_ascii=False)


def chat(context, turns: int, topic: str = "weather") -> None:
    for n in range(turns):
        context.prepare(f"Remark {n} on the {topic}. " + "It rained all day and the garden was wet. " * 6)
        context.commit(f"Answer {n}. " + "Umbrellas are by the door, next to the boots. " * 6)


def reply(format, text=None, calls=(), thought=None, tool="run") -> list[dict]:
    """``calls`` are pairs of an id and arguments. ``thought`` is the signature of some thinking."""
    made = [call(format, call_id, tool, arguments) for call_id, arguments in calls]
    if format == "openai":
        return [{"role": "assistant", "content": text} | ({"tool_calls": made} if made else {})]
    if format == "anthropic":
        blocks = [{"type": "thinking", "thinking": "Let me see.", "signature": thought}] if thought else []
        blocks += [] if text is None else [{"type": "text", "text": text}]
        return [{"role": "assistant", "content": blocks + made}]
    items = (
        [{"type": "reasoning", "id": thought, "summary": [], "encrypted_content": "c2Vh"}] if thought else []
    )
    if text is not None or not (items or made):
        content = [{"type": "output_text", "text": text or "", "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    return items + made


def call(format, call_id, name, arguments) -> dict:
    if format == "anthropic":
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    function = {"name": name, "arguments": json.dumps(arguments)}
    if format == "openai":
        return {"id": call_id, "type": "function", "function": function}
    return {"type": "function_call", "call_id": call_id, **function}


def results(format, *answers) -> list[dict]:
    """``answers`` are pairs of a call's id and text."""
    if format == "anthropic":
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in answers]
        return [{"role": "user", "content": blocks}]
    if format == "openai":
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in answers]
    return [{"type": "function_call_output", "call_id": id, "output": text} for id, text in answers]


def tool(format, name="run", description="Run a command.") -> dict:
    described, schema = {"name": name, "description": description}, {"type": "object", "properties": {}}
    if format == "anthropic":
        return described | {"input_schema": schema}
    function = described | {"parameters": schema}
    return {"type": "function"} | ({"function": function} if format == "openai" else function)


def picture(format, text, width=200, height=200) -> dict:
    """A user's message with the header of a PNG, which is all that states its size."""
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", width, height) + bytes(64)
    data = base64.b64encode(header).decode()
    url = f"data:image/png;base64,{data}"
    image = {
        "openai": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
        "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
    }[format]
    words = {"type": "input_text" if format == "responses" else "text", "text": text}
    return {"role": "user", "content": [words, image]}
