"""The governed routes: where each keeps its transcript, and how a governed one is put back."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, ClassVar

from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import cache_markers
from library_of_context.core.formats.base import EMPTY_MESSAGE
from library_of_context.core.formats.responses import prompt_variables
from library_of_context.core.records import FormatName
from library_of_context.core.request import Request
from library_of_context.core.validation import shown
from library_of_context.core.values import Message
from library_of_context.governor.desk.lay import GO_ON
from library_of_context.interfaces.proxy.streams import ChatStream, MessagesStream, ResponsesStream, Stream
from library_of_context.text.injections import without_injections

_NO_PREFILL = (
    "The last message is the start of the assistant's reply, and a governed request ends on the user's turn. "
    "Ask for that opening in the user's message."
)


@dataclass(frozen=True)
class Contents:
    """What the model would read of a client's request."""

    messages: list[Message]
    system_prompt: object
    definitions: list[Any]
    """Tools, documents, a reply's schema and a stored prompt's variables. They are counted, not changed."""


class Api(ABC):
    format: ClassVar[FormatName]
    stream: ClassVar[type[Stream]]

    @abstractmethod
    def read(self, body: Message) -> Contents:
        """Raises ``InvalidInput`` if the request cannot be governed."""

    @abstractmethod
    def write(self, body: Message, request: Request) -> Message:
        """The body for the provider. Fields that we do not know stay as they are."""

    def reply(self, body: Message, response: Message) -> Message | None:
        """What to store of a response to this body. ``None`` leaves it to the client's next transcript."""
        return response


class Chat(Api):
    format = "openai"
    stream = ChatStream

    def read(self, body: Message) -> Contents:
        match messages := _list(body, "messages"):
            # Each server has its own way to say that the model is to continue the last reply.
            case [*_, {"role": "assistant"} as last]:
                if last.get("prefix") or last.get("partial") or body.get("continue_final_message"):
                    raise InvalidInput(_NO_PREFILL)
        functions = [] if body.get("functions") is None else _list(body, "functions")
        documents = [{"documents": body["documents"]}] if body.get("documents") else []
        definitions = [*_definitions(body, body.get("response_format")), *functions, *documents]
        return Contents(messages, "", definitions)

    def write(self, body: Message, request: Request) -> Message:
        cache_markers.keep_as_many(request.messages, body["messages"])
        return body | {"messages": request.messages}

    def reply(self, body: Message, response: Message) -> Message | None:
        # Of several choices, only the client knows which one counts.
        return response if body.get("n") in (None, 1) and response.get("choices") else None


class Responses(Api):
    format = "responses"
    stream = ResponsesStream

    def read(self, body: Message) -> Contents:
        for field in ("previous_response_id", "conversation"):
            if body.get(field):
                raise InvalidInput(
                    f"{field} is {shown(body[field])}, so the provider holds the history, and it cannot be "
                    f"bounded. Leave out {field}, and send the whole transcript in input."
                )
        if (said := body.get("input")) is None and body.get("prompt"):
            raise InvalidInput(
                "input is missing, so the stored prompt holds every turn. Put the user's turn in input."
            )
        items = [{"role": "user", "content": said}] if isinstance(said, str) else _list(body, "input")
        for n, item in enumerate(items):
            if _is_reference(item):
                raise InvalidInput(
                    f"input[{n}] is an item_reference, whose text only the provider has, so it cannot be "
                    "counted. Send the item itself."
                )
        instructions = body.get("instructions")
        head = [{"role": "system", "content": instructions}] if instructions else ""
        definitions = _definitions(body, _format_in(body.get("text")))
        return Contents(items, head, [*definitions, *prompt_variables(body.get("prompt"))])

    def write(self, body: Message, request: Request) -> Message:
        cache_markers.keep_as_many(request.messages, body["input"])
        if not body.get("instructions"):
            return body | {"input": request.messages}
        # The instructions were counted as the first message, which may have gained protected text.
        return body | {"instructions": request.messages[0]["content"], "input": request.messages[1:]}

    def reply(self, body: Message, response: Message) -> Message | None:
        output = response.get("output")
        if response.get("status") not in (None, "completed", "incomplete") or not isinstance(output, list):
            return None
        if body.get("store") is False:
            output = [item for item in output if not _is_unsealed_reasoning(item)]
        return {"output": output, "usage": response.get("usage"), "model": response.get("model")}


class Compaction(Responses):
    """The provider answers with a shorter history, which the client then sends as its transcript."""

    def write(self, body: Message, request: Request) -> Message:
        governed = super().write(body, request)
        items = _without_go_on(governed["input"], body["input"])
        return governed | {"input": [_without_recall(item) for item in items]}

    def reply(self, body: Message, response: Message) -> Message | None:
        return None


class Messages(Api):
    format = "anthropic"
    stream = MessagesStream

    def read(self, body: Message) -> Contents:
        if isinstance(thread := body.get("thread"), dict) and thread.get("type") == "continue":
            raise InvalidInput(
                "thread.type is 'continue', so the provider holds the history, and it cannot be bounded. "
                "Leave out thread, and send the whole transcript in messages."
            )
        if _ends_on_a_replys_text(messages := _list(body, "messages")) and not _compacts(body):
            raise InvalidInput(_NO_PREFILL)
        schema = _format_in(body.get("output_config")) or body.get("output_format")
        return Contents(messages, _without_checksum(body.get("system") or ""), _definitions(body, schema))

    def write(self, body: Message, request: Request) -> Message:
        """Our cache markers replace the client's, and keep the lifetime that the client chose."""
        governed = {key: value for key, value in body.items() if key not in ("system", "cache_control")}
        messages, system = request.messages, request.system
        if _compacts(body):
            messages = _without_go_on(messages, body["messages"])
            if moved := _marker(request.messages[len(messages) :]):
                messages[-1]["content"][-1]["cache_control"] = moved
        if marker := body.get("cache_control") or _marker(body["messages"][-2:]):
            messages = [
                message | {"content": _remarked(message["content"], marker)}
                if isinstance(message.get("content"), list)
                else message
                for message in messages
            ]
            if system and not _marker(body.get("system")):
                system = _remarked(system, marker)
        if system and (given := body.get("system")) and _without_checksum(given) is not given:
            system = [system[0] | {"text": given[0]["text"]}, *system[1:]]
        return governed | {"messages": messages} | ({"system": system} if system else {})

    def reply(self, body: Message, response: Message) -> Message | None:
        return response if response.get("type") == "message" and not _compacts(body) else None


_ROUTES: dict[tuple[str, ...], Api] = {
    ("chat", "completions"): Chat(),
    ("responses",): Responses(),
    ("responses", "compact"): Compaction(),
    ("messages",): Messages(),
}
_INPUT_FIELDS = (
    *("messages", "system", "tools", "prompt", "input", "inputs", "inputText", "request", "requests"),
    *("contents", "systemInstruction", "system_instruction", "message", "chat_history"),
    *("context", "toolConfig"),
)
"""Where other APIs keep what a model reads, such as Bedrock's, Gemini's, text completions and batches."""
_NO_CHAT_MODEL = re.compile(
    r"count[_-]?tokens|input_tokens|tokenize|token_counter|embed|moderations|speech", re.IGNORECASE
)
_ERROR_TYPES = {
    HTTPStatus.UNAUTHORIZED: "authentication_error",
    HTTPStatus.FORBIDDEN: "permission_error",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "request_too_large",
}


def api_at(path: str) -> Api | None:
    """The API that a path's ending names. Gateways put their own prefixes before it."""
    parts = tuple(part for part in path.lower().split("/") if part not in ("", "v1"))
    if parts[-3::2] == ("threads", "messages"):  # This stores a message, and calls no model.
        return None
    return _ROUTES.get(parts[-2:]) or _ROUTES.get(parts[-1:])


def other_model_input(path: str, body: Message) -> list[object]:
    """What a model would read of a request that no governed API takes. Empty if it calls no chat model."""
    return [] if _NO_CHAT_MODEL.search(path) else [body[field] for field in _INPUT_FIELDS if field in body]


def error_body(status: HTTPStatus, problem: str) -> Message:
    """It has the fields of both providers' errors, so either's SDK shows it."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    error = {"type": kind, "message": f"libctx proxy: {problem}", "param": None, "code": None}
    return {"type": "error", "error": error}


def _list(body: Message, field: str) -> list[Any]:
    if not isinstance(value := body.get(field), list):
        raise InvalidInput(f"{field} is {'missing' if value is None else shown(value)}; pass a list.")
    return value


def _definitions(body: Message, reply_format: object) -> list[Any]:
    tools = [] if body.get("tools") is None else _list(body, "tools")
    has_schema = isinstance(reply_format, dict) and reply_format.get("type") == "json_schema"
    return [*tools, reply_format] if has_schema else tools


def _ends_on_a_replys_text(messages: list[Any]) -> bool:
    match messages:
        case [*_, {"role": "assistant", "content": str() | [*_, {"type": "text"}]}]:
            return True
    return False


def _compacts(body: Message) -> bool:
    return body.get("compaction") is not None


def _without_go_on(messages: list[Message], given: object) -> list[Message]:
    """A request for a summary may end on a reply, so it needs no last word of ours."""
    match given, messages:
        case [*_, {"role": "user"}], _:
            return messages
        case list(), [_, *_, {"role": "user", "content": GO_ON.text | [{"text": GO_ON.text}]}]:
            return messages[:-1]
    return messages


def _without_recall(item: Message) -> Message:
    """A compacted history keeps the user's messages, where recalled text would outlive its erasure."""
    if item.get("role") != "user" or not (content := item.get("content")):
        return item
    if isinstance(content, str):
        return item | {"content": without_injections(content)[0] or EMPTY_MESSAGE}
    kept = [block for block in content if without_injections(str(block.get("text")))[0].strip()]
    return item | {"content": kept or EMPTY_MESSAGE}


def _format_in(options: object) -> object:
    return options.get("format") if isinstance(options, dict) else None


def _without_checksum(system: Any) -> object:
    """Claude Code opens its system prompt with a billing line, whose checksum may differ each time."""
    match system:
        case [{"text": str(text)}, *rest] if text.startswith("x-anthropic-billing-header:"):
            return [system[0] | {"text": re.sub(r"\bcch=\w+", "cch=00000", text)}, *rest]
    return system


def _is_reference(item: object) -> bool:
    if not isinstance(item, dict) or "role" in item:
        return False
    return "id" in item and item.get("type") in ("item_reference", None)


def _is_unsealed_reasoning(item: object) -> bool:
    """Reasoning without encrypted content. A provider that stored no copy refuses it as input."""
    return isinstance(item, dict) and item.get("type") == "reasoning" and not item.get("encrypted_content")


def _marker(value: object) -> object:
    """The last cache marker in it."""
    return next((block.get("cache_control") for block in reversed([*cache_markers.marked(value)])), None)


def _remarked(blocks: list[Message], marker: object) -> list[Message]:
    return [block | {"cache_control": marker} if "cache_control" in block else block for block in blocks]
