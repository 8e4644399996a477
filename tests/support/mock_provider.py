"""A provider on a loopback port, for the real SDKs. It judges each request, and a script plays its model.

A reply is made in two steps: the script gives a ``Reply``, and ``_RESPONSES`` puts it in the API's shape.
A stream is a third, from that finished response to its events.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from uuid import uuid4

from support.mock_streams import PING, events
from support.providers import recount, refusals

_FORMATS = {"/v1/chat/completions": "openai", "/v1/responses": "responses", "/v1/messages": "anthropic"}


@dataclass(frozen=True)
class Prompt:
    format: str
    body: dict

    @property
    def messages(self) -> list[dict]:
        return self.body["input" if self.format == "responses" else "messages"]

    @property
    def tokens(self) -> int:
        """This provider's token is a run of letters, up to three digits, or a mark."""
        token = re.compile(r"[^\W\d]+|\d{1,3}|\S")
        system, tools = self.body.get("system"), self.body.get("tools")
        return recount(self.messages, system, tools, lambda text: len(token.findall(text)))

    @property
    def text(self) -> str:
        return json.dumps(self.messages, ensure_ascii=False)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str
    """Text is the input of a custom tool in the Responses API."""
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:8]}")
    namespace: str | None = None
    """The group of tools that it is in. Only the Responses API has these."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    status: int = 200
    fault: str | None = None
    """Halfway through, ``cut`` drops the connection, ``stop`` ends the body, and ``stall`` waits for ever."""
    usage: dict = field(default_factory=dict)
    """Figures that replace the provider's own."""


Model = Callable[[Prompt], Reply]


class MockProvider(ThreadingHTTPServer):
    def __init__(self, model: Model, window_tokens: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.prompts: list[Prompt] = []
        """Those that it accepted."""
        self.requests: list[tuple[str, str, dict[str, str]]] = []
        """The method, target and headers of all that came."""
        self.sent: list[bytes] = []
        self.hung_up_on = threading.Event()
        self._model, self._window_tokens = model, window_tokens

    @property
    def environment(self) -> dict[str, str]:
        """What points both SDKs here."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "mock",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "mock",
            "no_proxy": "127.0.0.1",
        }

    def answer(self, prompt: Prompt) -> tuple[Reply, dict]:
        reasons = refusals(prompt.format, prompt.messages, prompt.body.get("system"))
        if not reasons and prompt.tokens > self._window_tokens:
            reasons = [f"prompt is too long: {prompt.tokens} tokens > {self._window_tokens} maximum"]
        if reasons:
            return Reply(status=400), _error("; ".join(reasons))
        self.prompts.append(prompt)
        if (reply := self._model(prompt)).status != 200:
            return reply, _error(reply.text)
        response = _RESPONSES[prompt.format](reply, prompt.tokens)
        response["usage"] |= reply.usage
        return reply, {"id": uuid4().hex, "model": prompt.body["model"], **response}


@contextmanager
def providing(model: Model, *, window_tokens: int) -> Iterator[MockProvider]:
    with MockProvider(model, window_tokens) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,)).start()
        try:
            yield provider
        finally:
            provider.shutdown()


def scripted(script: Iterator[Reply]) -> Model:
    """A model from a generator that starts with ``prompt = yield``, and gets a prompt for each reply."""
    next(script)
    return script.send


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            (self.command, self.path, {k.lower(): v for k, v in self.headers.items()})
        )
        if not (format := _FORMATS.get(urlsplit(self.path).path)):
            self._send(Reply(), "application/json", [json.dumps({"echo": data.decode()}).encode()])
            return
        try:
            reply, answer = self.server.answer(prompt := Prompt(format, json.loads(data)))
        except Exception as error:  # As a 400, it reaches the test in the SDK's exception, with no retry.
            reply, answer = Reply(status=400), _error(f"the mock failed: {error!r}")
        if reply.status == 200 and prompt.body.get("stream"):
            self._send(reply, "text/event-stream", [PING, *events(format, answer)])
            return
        data = json.dumps(answer).encode()
        self._send(reply, "application/json", [data[:20], data[20:]])

    def do_GET(self) -> None:
        if self.headers.get("Upgrade"):  # Codex tries a WebSocket first.
            self.wfile.write(b"HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\n\r\n")
            self.close_connection = True
        else:
            self.do_POST()

    def _send(self, reply: Reply, content_type: str, chunks: list[bytes]) -> None:
        self.server.sent.append(b"".join(chunks))
        self.send_response(reply.status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Request-Id", "mock")
        if reply.status // 100 == 3:
            self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        chunks = chunks[: len(chunks) // 2] if reply.fault else chunks
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))
        if reply.fault == "stall":
            self.rfile.read(1)
            self.server.hung_up_on.set()
        if reply.fault in ("cut", "stall"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: object) -> None:
        pass


def _error(message: str) -> dict:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _chat_completion(reply: Reply, tokens: int) -> dict:
    message = {"role": "assistant", "content": reply.text or None, "refusal": None, "annotations": []}
    if reply.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": _function(call)} for call in reply.calls
        ]
    return {
        "object": "chat.completion",
        "created": 0,
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}
        ],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1},
    }


def _response(reply: Reply, tokens: int) -> dict:
    output = [
        {"type": "reasoning", "id": f"rs_{uuid4().hex[:8]}", "summary": [], "encrypted_content": "gAAA"}
    ]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{uuid4().hex[:8]}", "role": "assistant", "content": content}
        output.append(message | {"status": "completed"})
    for call in reply.calls:
        group = {"namespace": call.namespace} if call.namespace else {}
        made = {"type": "function_call", **_function(call)}
        if isinstance(call.arguments, str):
            made = {"type": "custom_tool_call", "name": call.name, "input": call.arguments}
        output.append(made | {"call_id": call.id} | group)
    return {
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "output": output,
        "usage": {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1},
    }


def _message(reply: Reply, tokens: int) -> dict:
    content = [{"type": "thinking", "thinking": "Let me see.", "signature": uuid4().hex}]
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls]
    cached = tokens // 2
    return {
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "usage": {"input_tokens": tokens - cached, "cache_read_input_tokens": cached, "output_tokens": 1},
    }


def _function(call: Call) -> dict:
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


_RESPONSES = {"openai": _chat_completion, "responses": _response, "anthropic": _message}
