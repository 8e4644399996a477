"""Claude Code. It sends rules and notices as text blocks in the user's turn, or as system messages."""

import re

from library_of_context.core.formats.parser import Call
from library_of_context.governor.desk.hosts.labels import NOTICE, SAID, Label, instruction
from library_of_context.text import host_notices

_PROMPT = re.compile(r"You are (?:Claude Code|a Claude agent)|x-anthropic-billing-header")
_RULE_FILE = re.compile(r"^Contents of (\S[^\n]*?\.md)\b", re.MULTILINE)
_SKILL = "Base directory for this skill:"
_SUMMARY = "This session is being continued from a previous conversation"
_INTERJECTION = re.compile(r"^The user sent (?:a new|the following) message", re.MULTILINE)
_ADDITIONS = re.compile(
    r"^(?:# Environment$|# MCP Server Instructions|Available agent types|SessionStart\S* hook"
    r"|The following (?:deferred tools|skills))",
    re.MULTILINE,
)
"""These list only what is new, so a later one does not replace an earlier one."""
_STATES = {
    "plan mode": re.compile(r"^(?:Plan mode is active|#* ?Exited Plan Mode)", re.MULTILINE),
    "auto mode": re.compile(r"^#* ?(?:Exited )?Auto Mode", re.MULTILINE),
    "output style": re.compile(r"^[\w ]{1,40} output style is active", re.MULTILINE),
    "attribution": re.compile(r"^Attribution for git commits", re.MULTILINE),
    "context": re.compile(r"^As you answer the user's questions", re.MULTILINE),
}
_OPENING_CHARACTERS = 300


def sent_prompt(system_prompt: str) -> bool:
    return bool(_PROMPT.search(system_prompt, 0, 2 * _OPENING_CHARACTERS))


def label(text: str) -> Label | None:
    opening = text[:_OPENING_CHARACTERS].lstrip()
    if opening.startswith(_SKILL):
        return instruction(opening.partition("\n")[0])
    if opening.startswith(_SUMMARY):
        return instruction("summary")
    # In a message that is one string, words after the closing tag are the user's.
    return reminder(text) if host_notices.enclosing_tag(text) == host_notices.REMINDER else None


def reminder(text: str) -> Label:
    """For text that the host is known to have written. Most of it matters for one turn only."""
    if _INTERJECTION.search(text):
        return SAID
    if _ADDITIONS.search(text):
        return instruction(text)
    if files := _RULE_FILE.findall(text):
        return instruction(f"rules in {files}")
    return next((instruction(key) for key, pattern in _STATES.items() if pattern.search(text)), NOTICE)


def plan_key(call: Call) -> str | None:
    """``TodoWrite`` holds a list of open items, and so needs no rule of its own."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    if call.name == "TaskCreate":
        return f"task made by {call.id}"
    if call.name == "TaskUpdate":
        return f"state of task {arguments.get('taskId')}"
    return "plan" if call.name == "ExitPlanMode" else None
