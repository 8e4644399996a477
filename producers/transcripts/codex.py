"""Codex's session logs, with or without the envelope that later versions put round each item."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name
from library_of_context.core.values import Message, compact_json
from library_of_context.producers.transcripts.reader import (
    BOOKKEEPING,
    HOST_TEXT,
    REASONING,
    SUMMARY,
    Ignored,
    Item,
    Reader,
    Turn,
    fields,
    unknown,
)

_IGNORED = {
    "turn_context": BOOKKEEPING,
    "ghost_snapshot": BOOKKEEPING,
    "reasoning": REASONING,
    "compacted": SUMMARY,
    "compaction": SUMMARY,
    "compaction_summary": SUMMARY,
}
_HOST_OPENINGS = (
    *("<environment_context>", "<user_instructions>", "<turn_aborted>", "<permissions instructions>"),
    "# AGENTS.md instructions for ",
)


class Codex(Reader):
    name = "codex"
    is_session_log = True

    def __init__(self) -> None:
        self._thread: str | None = None
        self._started: object = None
        self._seen: Counter[str] = Counter()
        self._said: set[int] = set()
        self._shown: dict[int, int] = {}
        """The line of each text that was logged for the screen, by its hash."""

    @staticmethod
    def recognises(value: object) -> bool:
        entry = fields(value)
        return entry.get("type") == "session_meta" or _is_old_header(entry)

    def read(self, value: Any, line: int) -> Iterator[Item]:
        entry = fields(value)
        kind, payload = entry.get("type"), fields(entry.get("payload", entry))
        if self.recognises(entry):
            # A fork's log goes on to repeat its parent's header.
            self._thread = self._thread or f"{self.name}:{check_name(payload.get('id'), 'Its id')}"
            self._started = entry.get("timestamp")
            yield Ignored(BOOKKEEPING)
        elif kind == "event_msg" and payload.get("type") in ("user_message", "agent_message"):
            if text := str(payload.get("message") or "").strip():
                self._shown[hash(text)] = line
            yield Ignored("logged twice")
        elif kind == "event_msg" or "record_type" in entry:
            yield Ignored(BOOKKEEPING)
        else:
            item_type = payload.get("type") if kind == "response_item" else kind
            yield self._item(str(item_type), payload, entry.get("timestamp", self._started))

    def left_over(self) -> Iterable[tuple[int, str]]:
        reason = "This message was logged for the screen, and its copy for the model is not in the file."
        return [(line, reason) for text, line in self._shown.items() if text not in self._said]

    def _item(self, kind: str, item: Message, time: object) -> Item:
        if kind in _IGNORED:
            return Ignored(_IGNORED[kind])
        if self._thread is None:
            raise InvalidInput("It comes before the session's header.")
        # Items have no ids, and several can share a time.
        self._seen[stamp := f"{time} {kind}"] += 1
        if (message := self._message(item) if kind == "message" else _tool_item(kind, item)) is None:
            return Ignored(HOST_TEXT)
        return Turn(self._thread, f"{stamp} {self._seen[stamp]}", message, "responses", time)

    def _message(self, item: Message) -> Message | None:
        if (role := item.get("role")) in ("system", "developer"):
            return None
        if not isinstance(content := item.get("content"), list):
            return {"role": role, "content": content}
        texts = [str(fields(block).get("text", "")) for block in content]
        self._said.update(hash(text.strip()) for text in (*texts, "".join(texts)))
        own = [
            block
            for block, text in zip(content, texts, strict=True)
            if role != "user" or not text.startswith(_HOST_OPENINGS)
        ]
        return {"role": role, "content": own} if own else None


def _is_old_header(entry: Message) -> bool:
    return {"id", "timestamp"} <= entry.keys() <= {"id", "timestamp", "instructions", "git"}


def _tool_item(kind: str, item: Message) -> Message:
    """Only the fields that the API takes back. Codex answers a shell call as it does a function's."""
    call_id = item.get("call_id")
    match kind:
        case "function_call" | "custom_tool_call":
            given = "arguments" if kind == "function_call" else "input"
            return {"type": kind, "call_id": call_id, "name": item.get("name"), given: item.get(given)}
        case "local_shell_call":
            action = compact_json(item.get("action"))
            return {"type": "function_call", "call_id": call_id, "name": "shell", "arguments": action}
        case "function_call_output" | "custom_tool_call_output":
            if isinstance(output := item.get("output"), dict):
                output = output.get("content", compact_json(output))
            return {"type": kind, "call_id": call_id, "output": output}
        case "web_search_call":
            return {"role": "assistant", "content": f"[web search] {compact_json(item.get('action'))}"}
    raise unknown("Its type", kind)
