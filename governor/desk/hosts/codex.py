"""Codex. It wraps each rule, setting and notice in a tag, in a user's or a developer's message."""

import re

from library_of_context.core.formats.parser import Call
from library_of_context.governor.desk.hosts.labels import NOTICE, Label, instruction
from library_of_context.text import host_notices

_SUMMARY = "Another language model started to solve this problem"
_AGENTS_REPORT = "Message Type: FINAL_ANSWER"
_TAG = re.compile(r"\s*<([a-z_ ]{3,40})>")
_SKILL_NAME = re.compile(r"<name>([^<]*)</name>")
_OPENING_CHARACTERS = 300


def label(text: str) -> Label | None:
    opening = text[:_OPENING_CHARACTERS]
    if opening.startswith(host_notices.RULE_FILE):
        return instruction(opening.partition("\n")[0])
    if opening.startswith(_SUMMARY):
        return instruction("summary")
    if opening.startswith(_AGENTS_REPORT):
        return NOTICE
    if (tag := host_notices.enclosing_tag(text)) == host_notices.ENVIRONMENT:
        # A later one may hold only the fields that changed.
        return instruction(f"{tag} {sorted(set(_TAG.findall(text)))}")
    if tag == host_notices.SKILL:
        return instruction(f"skill {_SKILL_NAME.findall(opening) or text}")
    return None


def plan_key(call: Call) -> str | None:
    """Newer models call their tools from a script, where the plan is not an argument."""
    in_script = isinstance(call.arguments, str) and "tools.update_plan(" in call.arguments
    return "plan" if in_script else None
