"""Reading a hook's input. Before it is kept, secrets and our own text are removed and its size is cut."""

import json
import os
import re
import select
import time
from pathlib import Path
from typing import Any, NamedTuple

from library_of_context.core import limits, projects
from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name
from library_of_context.core.values import Message, compact_json
from library_of_context.producers.spool import Capture
from library_of_context.text import host_notices, secrets
from library_of_context.text.injections import without_injections

HOSTS = ("claude-code", "codex")
SERVER_NAME = "library-of-context"
INPUT_SECONDS = 1.5
INPUT_BYTES = 64 * 2**20
KEPT_CHARACTERS = 500_000
"""The limit on one text. More could not be indexed before the hook's deadline."""

_OWN_TOOLS = (f"mcp__{SERVER_NAME}__".replace("-", "_"), "mcp__libctx__")
"""Those of the installed server, and of the one that ``libctx run`` adds."""
_FIELD_CHARACTERS = 200
_CUT = "\n[the middle was too long to keep]\n"


class BadPayload(InvalidInput):
    """Its message never quotes the input."""


class HookEvent(NamedTuple):
    name: str
    namespace: str
    thread: str
    capture: Capture | None = None
    source: str = ""
    """Why a session starts."""
    from_library: str = ""
    """What one of our own tools answered."""


def receive() -> dict[str, Any]:
    """The object on standard input, as soon as it is whole: a host need not close the pipe."""
    data, deadline = bytearray(), time.monotonic() + INPUT_SECONDS
    while _ready(deadline - time.monotonic()) and len(data) <= INPUT_BYTES and (piece := os.read(0, 2**20)):
        data += piece
        if piece.rstrip().endswith(b"}") and not _ready(0) and (payload := _parsed(data)):
            return payload
    if payload := _parsed(data):
        return payload
    raise BadPayload(
        f"A hook's input ({len(data):,} bytes) was not a JSON object, "
        f"whole within {INPUT_SECONDS} s and {INPUT_BYTES:,} bytes."
    )


def parse_event(payload: dict[str, Any], host: str) -> HookEvent | None:
    """``None`` for a kind of event that we ignore."""
    name = _name(payload, "hook_event_name")
    if name not in ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop"):
        return None
    root = _root(payload, host)
    event = HookEvent(name, projects.namespace_of(root), _thread(payload, host))
    if name == "SessionStart":
        return event._replace(source=str(payload.get("source")))
    turn = _optional_name(payload, "turn_id") or _optional_name(payload, "prompt_id")
    blank = Capture(event.namespace, str(root), event.thread, "prompt", turn, time.time_ns() // 1000, [])
    if name == "UserPromptSubmit":
        words, report = host_notices.split(_text(payload, "prompt"))
        capture = blank._replace(messages=[*_text_messages("tool", report), *_text_messages("user", words)])
    elif name == "Stop":
        capture = blank._replace(
            kind="reply", messages=_text_messages("assistant", _text(payload, "last_assistant_message"))
        )
    else:
        result = "\n".join(_lines(payload.get("tool_response", payload.get("error"))))
        if (tool := _name(payload, "tool_name")).replace("-", "_").startswith(_OWN_TOOLS):
            return event._replace(from_library=result[:KEPT_CHARACTERS])
        call_id = _optional_name(payload, "tool_use_id")
        messages = _tool_messages(tool, call_id or "call", payload.get("tool_input"), result)
        capture = blank._replace(kind="tool", host_id=call_id, messages=messages)
    return event._replace(capture=capture if capture.messages else None)


def _ready(seconds: float) -> bool:
    """Whether input arrives in time."""
    try:
        return seconds >= 0 and bool(select.select([0], [], [], seconds)[0])
    except OSError:
        return False


def _parsed(data: bytearray) -> dict[str, Any] | None:
    try:
        payload = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return payload if isinstance(payload, dict) else None


def _optional_name(payload: dict[str, Any], field: str) -> str | None:
    try:
        return check_name(payload.get(field), field, limits.NAME_CHARACTERS // 2)
    except InvalidInput:
        return None


def _name(payload: dict[str, Any], field: str) -> str:
    if name := _optional_name(payload, field):
        return name
    raise BadPayload(f"A hook's input had no usable {field}.")


def _root(payload: dict[str, Any], host: str) -> Path:
    """Claude Code's ``cwd`` follows the agent into subfolders, while its MCP servers stay where it began."""
    folder = payload.get("cwd") or os.getcwd()
    began = os.environ.get("CLAUDE_PROJECT_DIR") if host == "claude-code" else None
    try:
        return projects.root_of(began if began and Path(folder).is_relative_to(began) else folder)
    except (TypeError, ValueError):
        raise BadPayload("A hook's input had no usable cwd.") from None


def _thread(payload: dict[str, Any], host: str) -> str:
    """A subagent has its own thread, with the name that an import of its log gives it."""
    session, agent = _name(payload, "session_id"), _optional_name(payload, "agent_id")
    if agent is None:
        return f"{host}:{session}"
    return f"{host}:{agent}" if host == "codex" else f"{host}:{session}/{agent}"[: limits.NAME_CHARACTERS]


def _text(payload: dict[str, Any], field: str) -> str:
    if not isinstance(given := payload.get(field) or "", str):
        raise BadPayload(f"A hook's input had a {field} that was not text.")
    return given


def _text_messages(role: str, given: str) -> list[Message]:
    text = _clean(given)
    return [{"role": role, "content": text}] if text.strip() else []


def _tool_messages(tool: str, call_id: str, given: object, result: str) -> list[Message]:
    if not isinstance(given, dict):
        given = {} if given is None else {"input": given}
    if len(arguments := compact_json(_clean_value(given))) > KEPT_CHARACTERS:
        arguments = compact_json({"input": _ends(arguments, KEPT_CHARACTERS)})
    function = {"name": tool, "arguments": arguments}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": _clean(result, asked=arguments)},
    ]


def _lines(value: object, key: str = "", name: str = "", depth: int = 0) -> list[str]:
    """A result as text with real line breaks. Empty fields and encoded media are left out."""
    if isinstance(value, dict | list):
        if depth > limits.JSON_DEPTH:
            return [_CUT]
        fields = secrets.named(value, key)
        return [line for inner, own, item in fields for line in _lines(item, inner, own, depth + 1)]
    if value is None or value == "":
        return []
    text = value if isinstance(value, str) else compact_json(value)
    if key in ("base64", "data", "blob") and re.fullmatch(r"[\w+/=]{1000,}+", text):
        text = "[media]"
    elif name and len(text) <= _FIELD_CHARACTERS and "\n" not in text:
        text = secrets.redact(text, name)  # As a line, a password with spaces would look like prose.
    return [f"{key}: {text}" if key else text]


def _clean_value(value: object, name: str = "", depth: int = 0) -> object:
    if isinstance(value, str):
        return _clean(value, name)
    if depth > limits.JSON_DEPTH // 2:
        return _CUT
    if isinstance(value, dict):
        return {
            _clean(key): _clean_value(item, own, depth + 1) for key, own, item in secrets.named(value, name)
        }
    if isinstance(value, list):
        return [_clean_value(item, own, depth + 1) for _, own, item in secrets.named(value, name)]
    return value


def _clean(text: str, name: str = "", asked: str = "") -> str:
    """Removes our own text and secrets. The final cut comes last, since a cut key would not be found."""
    own, _ = without_injections(text)
    return _ends(secrets.redact(_ends(own, 2 * KEPT_CHARACTERS), name, asked), KEPT_CHARACTERS)


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}{_CUT}{text[-most // 2 :]}"
