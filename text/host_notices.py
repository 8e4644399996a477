"""The tags in which coding agents write in the user's name, and how to tell that text from the user's words.

Hooks and imports use ``split``. The desk sends all of a host's text, and asks only how long it holds.
"""

import re
from typing import NamedTuple

REPORTS = (
    *("task-notification", "teammate-message", "bash-stdout", "bash-stderr"),
    *("subagent_notification", "user_shell_command", "agent_message_board_notification", "user_action"),
)
"""What a background task, another agent or a shell command gave. It is worth keeping, as a result."""
NOTICES = (
    *(r"local-command-\w+", r"ide_\w+", "command-message", "user-prompt-submit-hook"),
    *("turn_aborted", "heartbeat", "image_resize_notice", "context_window_reminder"),
    *("codex_internal_context", "hook_prompt", "current_time_unavailable"),
)
"""These matter for one turn."""
SETTINGS = (
    *("user_instructions", "permissions instructions", "collaboration_mode", "multi_agent_mode"),
    *("skills_instructions", "apps_instructions", "plugins_instructions", "persistent_mode"),
    *("model_switch", "current_time_reminder", "context_window", "rollout_budget"),
    *("session_context", "state_snapshot", "recommended_plugins"),
)
"""Each holds until the next one with the same tag."""
REMINDER, ENVIRONMENT, SKILL = "system-reminder", "environment_context", "skill"
"""How long one of these holds depends on its text."""
RULE_FILE = "# AGENTS.md instructions"

_TYPED = {"command-name": "", "command-args": "", "bash-input": "!"}
"""Commands that the user typed, with the sign that the host took off."""
_TAGS = "|".join((*REPORTS, *NOTICES, *SETTINGS, REMINDER, ENVIRONMENT, SKILL, *_TYPED))
_OPENING_TAG = re.compile(rf"\s*<({_TAGS})(?: [^<>]*)?>")
_WHOLE_NOTICE = re.compile(rf"{re.escape(RULE_FILE)}\b|\[Request interrupted by user[^\]]*\]$")
_AFTER_A_REPORT = re.compile(
    r"\s*(?:Read the output file to retrieve|Full transcript available at)[^\n]*\s*$"
)


class Parts(NamedTuple):
    words: str
    """The user's own."""
    report: str


def enclosing_tag(text: str) -> str | None:
    """The host's tag that encloses all of the text, if it has no attributes."""
    if not (tag := _OPENING_TAG.match(text)) or not tag[0].endswith(f"<{tag[1]}>"):
        return None
    return tag[1] if text.rstrip().endswith(f"</{tag[1]}>") else None


def split(text: str) -> Parts:
    """Takes the host's tagged blocks off the start of the text, and its reminders off the end.

    A block that the user quotes in between stays.
    """
    text = _without_last_reminders(text)
    if _WHOLE_NOTICE.match(text):
        return Parts("", "")
    typed, reports, start = [], [], 0
    while (tag := _OPENING_TAG.match(text, start)) and (end := text.find(f"</{tag[1]}>", tag.end())) >= 0:
        inside, start = text[tag.end() : end].strip(), end + len(f"</{tag[1]}>")
        if inside and tag[1] in _TYPED:
            typed.append(_TYPED[tag[1]] + inside)
        elif inside and tag[1] in REPORTS:
            reports.append(inside)
    if not start:
        return Parts(text, "")
    if reports and _AFTER_A_REPORT.match(text, start):
        return Parts(" ".join(typed), "\n".join([*reports, text[start:].strip()]))
    return Parts(" ".join([*typed, text[start:].strip()]).strip(), "\n".join(reports))


def _without_last_reminders(text: str) -> str:
    end = len(text.rstrip())
    while text.endswith(f"</{REMINDER}>", 0, end) and (start := text.rfind(f"\n<{REMINDER}>", 0, end)) >= 0:
        end = start
        while end and text[end - 1].isspace():
            end -= 1
    return text if end == len(text.rstrip()) else text[:end]
