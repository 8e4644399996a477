"""Codex. It wraps each rule, setting and notice in a tag, in a user's or a developer's message."""

import re

from library_of_context.core.formats.parser import Call
from library_of_context.governor.desk.hosts.labels import NOTICE, Label, instruction

_RULE_FILE = "# AGENTS.md instructions"
_SUMMARY = "Another language model started to solve this problem"
_AGENTS_REPORT = "Message Type: FINAL_ANSWER"
_TAG = re.compile(r"\s*<([a-z_ ]{3,40})>")
_SKILL_NAME = re.compile(r"<name>([^<]*)</name>")
_STATES = frozenset(
    (
        *("user_instructions", "permissions instructions", "collaboration_mode", "multi_agent_mode"),
        *("skills_instructions", "apps_instructions", "plugins_instructions", "persistent_mode"),
        *("model_switch", "current_time_reminder", "context_window", "rollout_budget"),
    )
)
"""For these tags, the newest message replaces all earlier ones."""
_NOTICES = frozenset(
    (
        *("turn_aborted", "subagent_notification", "user_shell_command", "image_resize_notice", "heartbeat"),
        *("context_window_reminder", "agent_message_board_notification"),
    )
)
_OPENING_CHARACTERS = 300


def label(text: str) -> Label | None:
    opening = text[:_OPENING_CHARACTERS]
    if opening.startswith(_RULE_FILE):
        return instruction(opening.partition("\n")[0])
    if opening.startswith(_SUMMARY):
        return instruction("summary")
    if opening.startswith(_AGENTS_REPORT):
        return NOTICE
    if not (match := _TAG.match(opening)) or not text.rstrip().endswith(f"</{match[1]}>"):
        return None
    if (tag := match[1]) == "environment_context":
        # A later one may hold only the fields that changed.
        return instruction(f"{tag} {sorted(set(_TAG.findall(text)))}")
    if tag == "skill":
        return instruction(f"skill {_SKILL_NAME.findall(opening) or text}")
    return instruction(tag) if tag in _STATES else NOTICE if tag in _NOTICES else None


def plan_key(call: Call) -> str | None:
    """Newer models call their tools from a script, where the plan is not an argument."""
    in_script = isinstance(call.arguments, str) and "tools.update_plan(" in call.arguments
    return "plan" if in_script else None
