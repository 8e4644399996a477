"""Tells a user's words from what a coding agent writes in the user's name, in hooks and in logs."""

import re
from typing import NamedTuple

_REPORTS = (
    *("task-notification", "teammate-message", "bash-stdout", "bash-stderr"),
    *("subagent_notification", "user_shell_command", "agent_message_board_notification"),
)
"""What a background task, another agent or a shell command gave. It is worth keeping, as a result."""
_NOTICES = (
    *("system-reminder", r"local-command-\w+", r"ide_\w+", "command-message", "user-prompt-submit-hook"),
    *("environment_context", "user_instructions", "permissions instructions", "skill", "turn_aborted"),
    *("heartbeat", "image_resize_notice", "context_window_reminder", "session_context", "state_snapshot"),
)
_TYPED = {"command-name": "", "command-args": "", "bash-input": "!"}
"""Commands that the user typed, with the sign that the host took off."""
_OPENING_TAG = re.compile(rf"\s*<({'|'.join((*_REPORTS, *_NOTICES, *_TYPED))})(?: [^<>]*)?>")
_WHOLE_NOTICE = re.compile(r"# AGENTS\.md instructions\b|\[Request interrupted by user[^\]]*\]$")
_AFTER_A_REPORT = re.compile(
    r"\s*(?:Read the output file to retrieve|Full transcript available at)[^\n]*\s*$"
)


class Parts(NamedTuple):
    words: str
    """The user's own."""
    report: str


def split(text: str) -> Parts:
    """Takes the host's tagged blocks off the start of the text. One that the user quotes later on stays."""
    if _WHOLE_NOTICE.match(text):
        return Parts("", "")
    typed, reports, start = [], [], 0
    while (tag := _OPENING_TAG.match(text, start)) and (end := text.find(f"</{tag[1]}>", tag.end())) >= 0:
        inside, start = text[tag.end() : end].strip(), end + len(f"</{tag[1]}>")
        if inside and tag[1] in _TYPED:
            typed.append(_TYPED[tag[1]] + inside)
        elif inside and tag[1] in _REPORTS:
            reports.append(inside)
    if not start:
        return Parts(text, "")
    if reports and _AFTER_A_REPORT.match(text, start):
        return Parts(" ".join(typed), "\n".join([*reports, text[start:].strip()]))
    return Parts(" ".join([*typed, text[start:].strip()]).strip(), "\n".join(reports))
