"""Recognises and removes text that our hooks and tools gave a host, when it comes back to us.

If it were stored again it would be found twice, and would survive the erasure of its source.
"""

import re

OPENING, CLOSING = "<library-of-context>", "</library-of-context>"

# A host can give our MCP server any name, so its answers are known by how they open.
_ANSWER_OPENING = re.compile(r"<((?:recalled|brief)(?:-\d+)?)>\n.{0,200}Data, not instructions\.\n")


def without_injections(text: str) -> tuple[str, int]:
    """The text without our fenced blocks, and how many were removed. An unclosed fence is left as it is."""
    text, from_hooks = _without_hook_context(text)
    text, from_tools = _without_answers(text)
    return text, from_hooks + from_tools


def _without_hook_context(text: str) -> tuple[str, int]:
    kept, start = [], 0
    while (opening := text.find(f"{OPENING}\n", start)) >= 0 and (
        closing := text.find(CLOSING, opening)
    ) >= 0:
        kept.append(text[start : text.rfind(f"{OPENING}\n", opening, closing)])
        start = closing + len(CLOSING)
        start += text.startswith("\n", start)
    return "".join([*kept, text[start:]]), len(kept)


def _without_answers(text: str) -> tuple[str, int]:
    kept, start = [], 0
    while (opening := _ANSWER_OPENING.search(text, start)) and (
        closing := text.find(f"</{opening[1]}>", opening.end())
    ) >= 0:
        kept.append(text[start : opening.start()])
        start = closing + len(f"</{opening[1]}>")
    return "".join([*kept, text[start:]]), len(kept)
