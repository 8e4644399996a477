"""Claude Code's session logs. Turns come in the order of the file, and a subagent has its own thread."""

from collections.abc import Iterator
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
    items,
    unknown,
)
from library_of_context.producers.transcripts.sessions import Tree, without_notices


class ClaudeCode(Reader):
    """Entries name their parents. Parallel calls branch too, so only a prompt can leave a branch behind."""

    name = "claude-code"
    is_session_log = True

    def __init__(self) -> None:
        self._trees: dict[str, Tree] = {}
        """The prompts of each thread."""
        self._prompts: dict[str, str | None] = {}
        """For each entry, the prompt that it follows."""
        self._chains: dict[str, str] = {}
        """The first entry of each entry's side chain, for logs that name no agent."""

    @staticmethod
    def recognises(value: object) -> bool:
        entry = fields(value)
        if entry.get("type") in ("user", "assistant"):
            return "sessionId" in entry and isinstance(entry.get("message"), dict)
        is_bookkeeping = "type" in entry and entry.keys().isdisjoint(("role", "messages"))
        return is_bookkeeping and not entry.keys().isdisjoint(("sessionId", "leafUuid", "snapshot"))

    def read(self, value: Any, line: int) -> Iterator[Item]:
        entry = fields(value)
        kind, attachment = entry.get("type"), fields(entry.get("attachment"))
        chain = self._chain(entry) if entry.get("isSidechain") else ""
        self._note_prompt(entry)
        if kind == "attachment" and attachment.get("type") == "queued_command":
            # What the user typed while the agent was working is logged only here.
            yield from self._said(entry, chain, "user", attachment.get("prompt"))
        elif kind == "attachment" or entry.get("isMeta") or entry.get("isApiErrorMessage"):
            yield Ignored(HOST_TEXT)
        elif kind in ("user", "assistant"):
            yield from self._said(entry, chain, kind, fields(entry.get("message")).get("content"))
        elif isinstance(kind, str) and not ("uuid" in entry and "content" in fields(entry.get("message"))):
            # The log's copies of API requests hold messages too, but are no entries of the conversation.
            yield Ignored(BOOKKEEPING)
        else:
            raise unknown("Its type", kind)

    def _note_prompt(self, entry: Message) -> None:
        """An entry follows the same prompt as its parent."""
        key, parent = str(entry.get("uuid")), entry.get("parentUuid", "")
        # A compaction has no parent either, but the conversation goes on.
        is_compaction = "logicalParentUuid" in entry or "compactMetadata" in entry
        if str(parent) in self._prompts:
            self._prompts.setdefault(key, self._prompts[str(parent)])
        elif parent is None and not is_compaction:
            self._prompts.setdefault(key, None)

    def _said(self, entry: Message, chain: str, role: str, content: object) -> Iterator[Item]:
        thread = f"{self.name}:{check_name(entry.get('sessionId'), 'sessionId')}{chain}"
        key, has_begun = check_name(entry.get("uuid"), "uuid"), thread in self._trees
        tree = self._trees.setdefault(thread, Tree(thread))
        prompt = self._prompts.get(key, tree.newest)  # An entry whose parent is not here just goes on.
        if entry.get("isCompactSummary") or (prompt is not None and prompt not in tree):
            prompt = tree.newest
        self._prompts[key] = prompt
        if entry.get("isCompactSummary") and has_begun:
            yield Ignored(SUMMARY)
            return
        turn = Turn(thread, key, {"role": role, "content": content}, "anthropic", entry.get("timestamp"))
        found = without_notices(turn)
        if entry["type"] == "user" and any(map(_is_prompt, found)):
            yield from tree.grow(key, prompt)
            prompt = self._prompts[key] = key
        yield from tree.hold(prompt, found)

    def _chain(self, entry: Message) -> str:
        if agent := entry.get("agentId"):
            return f"/{agent}"
        own = str(entry.get("uuid"))
        self._chains[own] = self._chains.get(str(entry.get("parentUuid")), own)
        return f"/{self._chains[own]}"


def _is_prompt(item: Item) -> bool:
    """Whether the user said it to the model. A result or a shell command is no prompt."""
    if not isinstance(item, Turn) or item.message["role"] != "user":
        return False
    if isinstance(content := item.message["content"], str):
        return not content.startswith("!")
    return all(fields(block).get("type") != "tool_result" for block in items(content))
