"""A finished response as the server-sent events that its provider would have streamed."""

import json
from collections.abc import Iterator

PING = b": ping\n\n"


def events(format: str, response: dict) -> list[bytes]:
    if format == "openai":
        return [*(f"data: {_json(chunk)}\n\n".encode() for chunk in _chat(response)), b"data: [DONE]\n\n"]
    typed = _responses(response) if format == "responses" else _messages(response)
    return [f"event: {event['type']}\r\ndata: {_json(event)}\r\n\r\n".encode() for event in typed]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(response: dict) -> Iterator[dict]:
    (choice,) = response["choices"]
    deltas = [{"role": "assistant", "content": "", "refusal": None}]
    deltas += [{"content": piece} for piece in _halves(choice["message"]["content"] or "") if piece]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        first, rest = _halves(call["function"]["arguments"])
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]}
        )
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    chunk = response | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": response["usage"]}


def _responses(response: dict) -> Iterator[dict]:
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
    for index, item in enumerate(response["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}


def _messages(response: dict) -> Iterator[dict]:
    yield {"type": "message_start", "message": response | {"content": [], "stop_reason": None}}
    yield {"type": "ping"}
    for index, block in enumerate(response["content"]):
        if (kind := block["type"]) == "tool_use":
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in _halves(_json(block["input"]))]
        else:
            empty = dict.fromkeys(block, "") | {"type": kind}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": response["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}
