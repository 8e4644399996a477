"""The governor's tools, for a gateway that makes the model's requests itself. Results are JSON."""

from typing import Any

from library_of_context.core.formats import FORMATS
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.http.wire import dumps
from library_of_context.interfaces.mcp.tool import NUMBER, TEXT, Caller, Schema, Tool, one_of

_SETTINGS = {"thread_id": TEXT, "token_budget": NUMBER, "format": one_of(FORMATS)}
_OBJECTS: Schema = {"type": "array", "items": {"type": "object"}}
_MESSAGES: Schema = {"anyOf": [TEXT, {"type": "object"}, _OBJECTS]}


def prepare(caller: Caller, **arguments: Any) -> str:
    context, rest = _open(caller, arguments)
    request = context.prepare(**rest)
    fields = ("messages", "system", "token_count", "token_budget", "count_kind")
    return dumps({name: getattr(request, name) for name in fields})


def commit(caller: Caller, **arguments: Any) -> str:
    context, rest = _open(caller, arguments)
    return dumps({"id": context.commit(**rest).id})


def record(caller: Caller, **arguments: Any) -> str:
    context, rest = _open(caller, arguments)
    return dumps({"id": context.record(**rest).id})


def protect(caller: Caller, **arguments: Any) -> str:
    context, rest = _open(caller, arguments)
    return dumps({"id": context.protect(**rest).id})


def release(caller: Caller, *, id: str, **arguments: Any) -> str:
    context, _ = _open(caller, arguments)
    context.release(id)
    return dumps({"id": id})


def _open(caller: Caller, arguments: dict[str, Any]) -> tuple[ContextGovernor, dict[str, Any]]:
    """The governor that the settings describe, and the arguments that are not settings."""
    settings = {name: value for name, value in arguments.items() if name in _SETTINGS}
    rest = {name: value for name, value in arguments.items() if name not in _SETTINGS}
    return caller.library.open_context_governor(**settings), rest


TOOLS = (
    Tool(
        prepare,
        "Store a thread's new input, and return the request to send, within token_budget.",
        {
            **_SETTINGS,
            "input": _MESSAGES,
            "system_prompt": {"anyOf": [TEXT, _OBJECTS]},
            "tools": _OBJECTS,
            "focus": TEXT,
            "event_id": TEXT,
        },
        required=["thread_id"],
    ),
    Tool(
        commit,
        "Store the model's reply. The provider's usage corrects later counts.",
        {**_SETTINGS, "reply": _MESSAGES, "usage": {"anyOf": [NUMBER, {"type": "object"}]}, "event_id": TEXT},
        required=["thread_id", "reply"],
    ),
    Tool(
        record,
        "Store an event without building a request.",
        {**_SETTINGS, "role": TEXT, "content": _MESSAGES, "name": TEXT, "at": TEXT, "event_id": TEXT},
        required=["thread_id", "role", "content"],
    ),
    Tool(
        protect,
        "Keep text in every request of a thread. A label replaces its predecessor.",
        {**_SETTINGS, "text": TEXT, "label": TEXT},
        required=["thread_id", "text"],
    ),
    Tool(release, "Let protected text go.", {**_SETTINGS, "id": TEXT}, required=["thread_id", "id"]),
)
