"""pi's session logs, from the first version's plain list to the tree that later ones keep."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from library_of_context.core.validation import check_name
from library_of_context.core.values import Message
from library_of_context.producers.transcripts.reader import (
    BOOKKEEPING,
    HOST_TEXT,
    SUMMARY,
    Ignored,
    Item,
    Reader,
    Turn,
    fields,
    unknown,
)
from library_of_context.producers.transcripts.sessions import (
    Tree,
    image_block,
    result_without_call,
    without_notices,
)

_IGNORED = {
    **dict.fromkeys(("compaction", "branch_summary", "compactionSummary", "branchSummary"), SUMMARY),
    **dict.fromkeys(("custom_message", "hookMessage", "system"), HOST_TEXT),
}


class Pi(Reader):
    name = "pi"
    is_session_log = True

    def __init__(self) -> None:
        self._thread = ""
        self._tree = Tree("")
        self._seen: Counter[str] = Counter()

    @staticmethod
    def recognises(value: object) -> bool:
        entry = fields(value)
        return entry.get("type") == "session" and {"id", "cwd"} <= entry.keys()

    def read(self, value: Any, line: int) -> Iterator[Item]:
        entry = fields(value)
        if self.recognises(entry):
            self._thread = f"{self.name}:{check_name(entry['id'], 'Its id')}"
            self._tree = Tree(self._thread)
        elif isinstance(node := entry.get("id"), str):
            parent = entry.get("parentId", "")
            yield from self._tree.grow(
                node, parent if parent is None or parent in self._tree else self._tree.newest
            )
        if not isinstance(kind := entry.get("type"), str):
            raise unknown("Its type", kind)
        if kind == "message":
            yield from self._tree.hold(self._tree.newest, self._turns(entry))
        else:
            yield Ignored(_IGNORED.get(kind, BOOKKEEPING))

    def _turns(self, entry: Message) -> list[Item]:
        given = fields(entry.get("message"))
        role, content = str(given.get("role")), given.get("content")
        # pi gives an old log's entries ids when it opens it, so the key cannot be the id.
        self._seen[stamp := f"{entry.get('timestamp')} {role}"] += 1
        blocks = [_block(block) for block in content] if isinstance(content, list) else content
        message = {"role": role, "content": blocks}
        turn = Turn(
            self._thread, f"{stamp} {self._seen[stamp]}", message, "anthropic", entry.get("timestamp")
        )
        match role:
            case "user" | "assistant":
                return without_notices(turn)
            case "toolResult":
                result = {"type": "tool_result", "tool_use_id": given.get("toolCallId"), "content": blocks}
                result |= {"is_error": True} if given.get("isError") else {}
                return [replace(turn, message={"role": "user", "content": [result]})]
            case "bashExecution":
                typed = replace(turn, message={"role": "user", "content": f"!{given.get('command')}"})
                printed = [str(given.get("output") or "")]
                return [typed, result_without_call(replace(turn, key=f"{turn.key} output"), printed)]
        if role == "custom" or role in _IGNORED:
            return [Ignored(_IGNORED.get(role, HOST_TEXT))]
        raise unknown("Its role", given.get("role"))


def _block(value: object) -> object:
    match block := fields(value):
        case {"type": "text"}:
            return {"type": "text", "text": block.get("text")}
        case {"type": "toolCall"}:
            call = {"id": block.get("id"), "name": block.get("name"), "input": block.get("arguments") or {}}
            return {"type": "tool_use", **call}
        case {"type": "image"}:
            return image_block(block.get("mimeType"), block.get("data"))
    return value
