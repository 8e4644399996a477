"""Claude.ai's export. Where messages name their parents, the branch that was last on screen is read."""

from collections.abc import Iterator
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import Message, compact_json
from library_of_context.producers.transcripts.reader import (
    BOOKKEEPING,
    EMPTY,
    OTHER_BRANCH,
    REASONING,
    ConversationStart,
    Ignored,
    Item,
    Reader,
    Skipped,
    Turn,
    branch,
    fields,
    items,
    paragraphs,
    unknown,
)

_IGNORED = {"thinking": REASONING, "token_budget": BOOKKEEPING, "flag": BOOKKEEPING}


class ClaudeAI(Reader):
    name = "claude-ai"

    @staticmethod
    def recognises(value: object) -> bool:
        return isinstance(fields(value).get("chat_messages"), list)

    def read(self, value: Any, line: int) -> Iterator[Item]:
        if not self.recognises(value):
            raise InvalidInput(f"It is {shown(value)}, not a conversation with chat_messages.")
        thread = f"{self.name}:{check_name(value.get('uuid'), 'uuid')}"
        given = map(fields, value["chat_messages"])
        messages = {str(message.get("uuid") or n): message for n, message in enumerate(given)}
        path = _current(messages, value.get("current_leaf_message_uuid"))
        yield ConversationStart()
        yield Ignored(OTHER_BRANCH, len(messages) - len(path))
        for key in path:
            time = messages[key].get("created_at") or value.get("created_at")
            for n, part in enumerate(_parts(messages[key], key)):
                if isinstance(part, dict):
                    yield Turn(thread, f"{key} {n}", part, "anthropic", time, value.get("name"))
                elif isinstance(part, InvalidInput):
                    yield Skipped(f"{thread}, message {shown(key)}: {part}")
                else:
                    yield part


def _current(messages: dict[str, Message], leaf: object) -> list[str]:
    parents = {key: message.get("parent_message_uuid") for key, message in messages.items()}
    if not any(parents.values()):
        return list(messages)
    newest = max(reversed(messages), key=lambda key: str(messages[key].get("created_at")))
    return branch(parents, leaf) or branch(parents, newest)


def _parts(given: Message, key: str) -> Iterator[Message | Ignored | InvalidInput]:
    """A message for each block, since a reply holds its tools' results and the API wants them apart."""
    if (sender := given.get("sender")) not in ("human", "assistant"):
        yield unknown("Its sender", sender)
        return
    role = "user" if sender == "human" else "assistant"
    blocks = items(given.get("content")) or [{"type": "text", "text": given.get("text")}]
    waiting: list[object] = []
    for n, block in enumerate(map(fields, blocks)):
        match str(block.get("type")):
            case "text" | "voice_note":
                text = paragraphs([block.get("title"), block.get("text")])
                yield {"role": role, "content": text} if text else Ignored(EMPTY)
            case "tool_use":
                waiting.append(call_id := block.get("id") or f"toolu_{key}_{n}")
                call = {"id": call_id, "name": block.get("name"), "input": block.get("input") or {}}
                yield {"role": "assistant", "content": [{"type": "tool_use", **call}]}
            case "tool_result":
                call_id = block.get("tool_use_id") or (waiting[0] if waiting else f"toolu_{key}_{n}")
                waiting = [other for other in waiting if other != call_id]
                result = {"tool_use_id": call_id, "content": _result(block.get("content"))}
                yield {"role": "user", "content": [{"type": "tool_result", **result}]}
            case kind:
                yield Ignored(_IGNORED[kind]) if kind in _IGNORED else unknown("A block's type", kind)
    for file in map(fields, items(given.get("attachments")) + items(given.get("files"))):
        text = paragraphs([f"[file: {file.get('file_name') or 'pasted'}]", file.get("extracted_content")])
        yield {"role": role, "content": text}


def _result(content: object) -> str:
    return paragraphs(
        paragraphs(map(part.get, ("title", "url", "text"))) or compact_json(part)
        if isinstance(part, dict)
        else part
        for part in (content if isinstance(content, list) else [content])
    )
