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
    unknown,
)

_BOOKKEEPING = (
    *("agent-color", "agent-name", "agent-setting", "ai-title", "attribution-snapshot"),
    *("content-replacement", "custom-title", "file-history-snapshot", "last-prompt", "mode"),
    *("permission-mode", "pr-link", "progress", "queue-operation", "summary", "system", "tag"),
    *("task-summary", "worktree-state"),
)


class ClaudeCode(Reader):
    name = "claude-code"
    is_session_log = True

    def __init__(self) -> None:
        self._begun: set[str] = set()
        self._chains: dict[str, str] = {}
        """The first entry of each entry's side chain, for logs that name no agent."""

    @staticmethod
    def recognises(value: object) -> bool:
        entry = fields(value)
        if entry.get("type") in ("user", "assistant"):
            return "sessionId" in entry
        return entry.get("type") in _BOOKKEEPING and bool(
            entry.keys() & {"sessionId", "leafUuid", "snapshot"}
        )

    def read(self, value: Any, line: int) -> Iterator[Item]:
        entry = fields(value)
        kind, attachment = entry.get("type"), fields(entry.get("attachment"))
        chain = self._chain(entry) if entry.get("isSidechain") else ""
        if kind in _BOOKKEEPING:
            yield Ignored(BOOKKEEPING)
        elif kind == "attachment" and attachment.get("type") == "queued_command":
            # What the user typed while the agent was working is logged only here.
            yield from self._said(entry, chain, "user", attachment.get("prompt"))
        elif kind == "attachment" or entry.get("isMeta") or entry.get("isApiErrorMessage"):
            yield Ignored(HOST_TEXT)
        elif kind in ("user", "assistant"):
            yield from self._said(entry, chain, kind, fields(entry.get("message")).get("content"))
        else:
            raise unknown("Its type", kind)

    def _said(self, entry: Message, chain: str, role: str, content: object) -> Iterator[Item]:
        thread = f"{self.name}:{check_name(entry.get('sessionId'), 'sessionId')}{chain}"
        if entry.get("isCompactSummary") and thread in self._begun:
            yield Ignored(SUMMARY)
            return
        self._begun.add(thread)
        key = check_name(entry.get("uuid"), "uuid")
        yield Turn(thread, key, {"role": role, "content": content}, "anthropic", entry.get("timestamp"))

    def _chain(self, entry: Message) -> str:
        if agent := entry.get("agentId"):
            return f"/{agent}"
        own = str(entry.get("uuid"))
        self._chains[own] = self._chains.get(str(entry.get("parentUuid")), own)
        return f"/{self._chains[own]}"
