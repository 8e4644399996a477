"""Rebuilding a whole response from a provider's stream, while the stream is passed on to the client."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any

from library_of_context.core.values import Message

_LINE_END = re.compile(rb"\r\n|\r|\n")
_REPEATED = ("role", "id", "type", "name", "format", "channel")
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Stream(ABC):
    """Reads server-sent events, however they are cut into chunks. A malformed stream gives no reply."""

    def __init__(self) -> None:
        self.ended = False
        """Whether the provider has sent its last event: the end of a reply, or an error."""
        self._valid = True
        self._partial, self._after_return = bytearray(), False
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        fresh = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        *lines, rest = _LINE_END.split(fresh)
        for ending in lines:
            line, self._partial = bytes(self._partial) + ending, bytearray()
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif not line:
                self._dispatch()
        self._partial += rest

    def close(self) -> None:
        """For a body that ended in good order, perhaps without its last blank line."""
        self.feed(b"\n\n\n")

    def response(self) -> Message | None:
        """``None`` unless the reply is complete."""
        try:
            return self._response() if self.ended and self._valid else None
        except _MALFORMED:
            return None

    def _dispatch(self) -> None:
        data, self._data = b"\n".join(self._data), []
        if not data or self.ended:
            return
        try:
            if data == b"[DONE]":
                self.ended = True
            elif (event := json.loads(data)).get("error") or event.get("type") == "error":
                self.ended, self._valid = True, False
            else:
                self._take(event)
        except _MALFORMED:
            self._valid = False

    @abstractmethod
    def _take(self, event: Message) -> None: ...

    @abstractmethod
    def _response(self) -> Message | None: ...


class ChatStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: Message = {"role": "assistant", "content": None}
        self._calls: list[Message] = []
        self._numbered: dict[object, Message] = {}
        self._about: Message = {"usage": None}
        self._finished = False

    def close(self) -> None:
        super().close()
        self.ended |= self._finished  # Some servers send no [DONE].

    def _take(self, event: Message) -> None:
        self._about |= {key: event[key] for key in ("usage", "model") if event.get(key)}
        for choice in event.get("choices") or ():
            self._finished |= bool(choice.get("finish_reason"))
            delta = dict(choice.get("delta") or {})
            for piece in delta.pop("tool_calls", None) or ():
                self._take_call(piece)
            said, more = self._message["content"], delta.get("content")
            if isinstance(said, list) or isinstance(more, list):  # Mistral sends blocks, and then text.
                self._message["content"], delta["content"] = _blocks(said), _blocks(more)
            _extend(self._message, delta)

    def _take_call(self, piece: Message) -> None:
        """Servers number calls from 0, from 1, all alike or not at all, and may repeat or change ids."""
        index, call_id = piece.pop("index", None), piece.pop("id", None)
        is_named = bool((piece.get("function") or piece.get("custom") or {}).get("name"))
        call = self._numbered.get(index)
        if call_id and (call is None or call_id != call.get("id")):
            same = next((each for each in self._calls if each.get("id") == call_id), None)
            # Two calls can have one id, and then their numbers tell them apart.
            if same and (call or index is None or not is_named):
                call = same
            elif is_named and call and call.get("id"):
                call = None
        if call is None:
            self._calls.append(call := {"type": "function", "id": ""})
        call["id"] = call["id"] or call_id or ""
        self._numbered[index] = self._numbered[None] = call
        _extend(call, piece)
        if "function" in call:
            call["function"].setdefault("arguments", "")

    def _response(self) -> Message | None:
        message = self._message | ({"tool_calls": self._calls} if self._calls else {})
        return {"choices": [{"message": message}], **self._about} if self._finished else None


class ResponsesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[int, Message] = {}
        self._final: Message | None = None

    def _take(self, event: Message) -> None:
        match event.get("type"):
            case "response.output_item.done":
                self._items[event.get("output_index", len(self._items))] = event["item"]
            case "response.completed" | "response.incomplete":
                self.ended, self._final = True, event["response"]
            case "response.failed":
                self.ended = True

    def _response(self) -> Message | None:
        items = [item for _, item in sorted(self._items.items())]
        return self._final and self._final | {"output": items or self._final["output"]}


class MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: Message = {}
        self._blocks: dict[int, Message] = {}

    def _take(self, event: Message) -> None:
        match event.get("type"):
            case "message_start":
                self._message = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                if delta.pop("type") == "citations_delta":
                    delta = {"citations": [delta["citation"]]}
                _extend(block, delta)
            case "message_delta":
                usage = {key: count for key, count in (event.get("usage") or {}).items() if count}
                self._message["usage"] = (self._message.get("usage") or {}) | usage
            case "message_stop":
                self.ended = True

    def _response(self) -> Message | None:
        content = []
        for _, given in sorted(self._blocks.items()):
            content.append(block := dict(given))
            if arguments := block.pop("partial_json", None):
                block["input"] = json.loads(arguments)
        return self._message | {"type": "message", "role": "assistant", "content": content}


def _blocks(content: Any) -> list[Message]:
    return [{"type": "text", "text": content}] if content and isinstance(content, str) else content or []


def _extend(whole: Message, delta: dict[str, Any]) -> None:
    """Merge a delta. Text and lists are appended. Names are replaced, since some servers repeat them."""
    for key, piece in delta.items():
        if isinstance(piece, dict):
            whole[key] = whole.get(key) or {}
            _extend(whole[key], piece)
        elif key not in _REPEATED and isinstance(piece, str | list) and whole.get(key):
            whole[key] += piece
        elif piece is not None and (piece or not whole.get(key)):
            whole[key] = piece
