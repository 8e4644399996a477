"""What particular coding agents put into a thread. Each host has a module with the same two functions.

``label`` says what a text in the user's role is, or gives ``None`` if the host did not write it.
``plan_key`` names the part of a plan that a call writes. A newer call with the same key replaces it.

The hosts' tags are listed in ``text/host_notices.py``, which hooks and imports use too.
"""

import re

from library_of_context.core.formats.parser import Call
from library_of_context.governor.desk.hosts import claude_code, codex
from library_of_context.governor.desk.hosts.labels import NOTICE, Label, instruction
from library_of_context.text import host_notices

_HOSTS = (claude_code, codex)
_ONE_TURN = re.compile("|".join((*host_notices.REPORTS, *host_notices.NOTICES)))


def label(text: str) -> Label | None:
    return next((found for host in _HOSTS if (found := host.label(text))), None) or _by_tag(text)


def plan_key(call: Call) -> str | None:
    return next((found for host in _HOSTS if (found := host.plan_key(call))), None)


def hooks_thread(name: str) -> str | None:
    """For a host's thread in the proxy, the thread in which its hooks store the same session."""
    found = re.match(r"(claude-code|codex)-proxy:([^/]+)", name)
    return f"{found[1]}:{found[2]}" if found else None


def system_label(text: str, system_prompt: str) -> Label:
    """A system message is an instruction, unless the host also sends its passing reminders in that role."""
    if claude_code.sent_prompt(system_prompt):
        return claude_code.reminder(text)
    return codex.label(text) or _by_tag(text) or instruction(text)


def _by_tag(text: str) -> Label | None:
    tag = host_notices.enclosing_tag(text) or ""
    if tag in host_notices.SETTINGS:
        return instruction(tag)
    return NOTICE if _ONE_TURN.fullmatch(tag) else None
