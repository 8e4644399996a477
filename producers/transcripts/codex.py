"""Codex's session logs, with or without the envelope that later versions put round each item."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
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
    Rewind,
    Turn,
    fields,
    items,
    unknown,
)
from library_of_context.producers.transcripts.sessions import result_without_call, without_notices

_IGNORED = {
    "tool_search_call": BOOKKEEPING,
    "tool_search_output": BOOKKEEPING,
    "reasoning": REASONING,
    "compacted": SUMMARY,
    "compaction": SUMMARY,
    "compaction_summary": SUMMARY,
}
_AGENTS_MESSAGES = ("agent_message", "inter_agent_communication")
_CONTENT_FIELDS = ("content", "output", "arguments", "input")
_TIME_OF_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
"""Codex's ids are UUIDs of version 7, which begin with the time when they were made."""
INHERITED = "repeated from the parent"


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
        self._own_from = 0
        """A subagent's log repeats its parent's history up to this ordinal."""
        self._spawned = ""
        """For a subagent whose log gives no such ordinal, the time in its id."""
        self._in_parents_turn = False
        self._rounds: list[list[str]] = []
        """The keys of the turns that each of the user's messages began."""

    @staticmethod
    def recognises(value: object) -> bool:
        entry = fields(value)
        return entry.get("type") == "session_meta" or _is_old_header(entry)

    def read(self, value: Any, line: int) -> Iterator[Item]:
        entry = fields(value)
        kind, payload = entry.get("type"), fields(entry.get("payload", entry))
        if not isinstance(kind, str) and "record_type" not in entry and not self.recognises(entry):
            raise unknown("Its type", kind)
        ordinal = entry["ordinal"] if isinstance(entry.get("ordinal"), int) else line - 1
        if "turn_id" in payload and (kind == "turn_context" or payload.get("type") == "task_started"):
            self._in_parents_turn = "" < _time_of(payload["turn_id"]) < self._spawned
        inherited = ordinal < self._own_from or self._in_parents_turn
        if self.recognises(entry):
            if self._thread is None:  # A fork's log goes on to repeat its parent's header.
                self._begin(payload)
            self._started = entry.get("timestamp")
            yield Ignored(BOOKKEEPING)
        elif kind == "event_msg":
            yield Ignored(BOOKKEEPING) if inherited else self._event(payload, line)
        else:
            item_type = str(payload.get("type") if kind == "response_item" else kind)
            is_item = kind == "response_item" or "payload" not in entry or item_type in _AGENTS_MESSAGES
            if item_type in _IGNORED or not is_item:
                yield Ignored(_IGNORED.get(item_type, BOOKKEEPING))
            else:
                yield from self._item(item_type, payload, entry.get("timestamp", self._started), inherited)

    def left_over(self) -> Iterable[tuple[int, str]]:
        reason = "This message was logged for the screen, and its copy for the model is not in the file."
        return [(line, reason) for text, line in self._shown.items() if text not in self._said]

    def _begin(self, header: Message) -> None:
        self._thread = f"{self.name}:{check_name(header.get('id'), 'Its id')}"
        self._own_from = _number(header.get("subagent_history_start_ordinal"))
        is_subagent = "subagent" in fields(header.get("source")) or header.get("thread_source") == "subagent"
        if is_subagent and not self._own_from:
            self._spawned = _time_of(header["id"])

    def _event(self, event: Message, line: int) -> Item:
        if event.get("type") == "thread_rolled_back" and self._thread:
            kept = max(0, len(self._rounds) - _number(event.get("num_turns")))
            left, self._rounds = self._rounds[kept:], self._rounds[:kept]
            return Rewind(self._thread, [key for keys in left for key in keys])
        if event.get("type") not in ("user_message", "agent_message"):
            return Ignored(BOOKKEEPING)
        if text := str(event.get("message") or "").strip():
            self._shown[hash(text)] = line
        return Ignored("logged twice")

    def _item(self, kind: str, item: Message, time: object, inherited: bool) -> list[Item]:
        if self._thread is None:
            raise InvalidInput("It comes before the session's header.")
        # Items have no ids, and several can share a time.
        self._seen[stamp := f"{time} {kind}"] += 1
        turn = Turn(self._thread, f"{stamp} {self._seen[stamp]}", {}, "responses", time)
        content = item.get("content")
        texts = (
            [content]
            if isinstance(content, str)
            else [str(fields(b).get("text", "")) for b in items(content)]
        )
        self._said.update(hash(text.strip()) for text in (*texts, "".join(texts)))
        found: list[Item]
        if item.get("role") in ("system", "developer"):
            return [Ignored(HOST_TEXT)]
        if inherited:
            return [Ignored(INHERITED)]
        if kind == "message":
            found = without_notices(replace(turn, message={"role": item.get("role"), "content": content}))
        elif kind in _AGENTS_MESSAGES:
            found = [result_without_call(turn, texts)]
        elif message := _tool_item(kind, item):
            found = [replace(turn, message=message)]
        else:
            return [Ignored(BOOKKEEPING)]
        turns = [each for each in found if isinstance(each, Turn)]
        if any(each.message.get("role") == "user" for each in turns):
            self._rounds.append([])
        if self._rounds:
            self._rounds[-1] += [each.key for each in turns]
        return found


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0


def _time_of(id_: object) -> str:
    """Text that sorts as the times do. It is empty for an id of another kind."""
    return found[0] if (found := _TIME_OF_ID.match(str(id_))) else ""


def _is_old_header(entry: Message) -> bool:
    return {"id", "timestamp"} <= entry.keys() <= {"id", "timestamp", "instructions", "git"}


def _tool_item(kind: str, item: Message) -> Message | None:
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
            answers = {"call_id": call_id} if call_id else {"name": item.get("name")}
            return {"type": kind, **answers, "output": output}
        case "web_search_call":
            return {"role": "assistant", "content": f"[web search] {compact_json(item.get('action'))}"}
        case "image_generation_call":
            return {"role": "assistant", "content": f"[image] {item.get('revised_prompt') or ''}".strip()}
    if any(item.get(field) for field in _CONTENT_FIELDS):
        raise unknown("Its type", kind)
    return None
