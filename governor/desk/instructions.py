"""Finds the steps that stay relevant for long: instructions, the plan, and the user's tasks and rules.

Each function takes the steps, oldest first, and gives indexes into them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from library_of_context.core.formats.parser import Call
from library_of_context.governor.desk import hosts
from library_of_context.governor.desk.steps import Step

TASK_CHARACTERS = 60
"""A shorter message, such as "Go on", is not taken to state a task by itself."""
MOST_TASK_MESSAGES = 4
LONGEST_RULE_CHARACTERS = 2_000

_RULE = re.compile(
    r"(?:^|[.!?:;,]\s+|\b(?:please|and|but|also)\s+)"
    r"(?:never\b(?!\s+(?:mind|\w+ed|been|had|thought|knew|seen|heard)\b)|always\b(?!\s+\w+ed\b)"
    r"|(?:do not|don['’]?t)\b(?!\s+(?:worry|know|think|have)\b)"
    r"|make sure|remember(?::| to| that)|avoid\b|only use|use only)"
    r"|\b(?:from now on|going forward|at all times|under no circumstances"
    r"|you must|must (?:not|never|always))\b",
    re.IGNORECASE | re.MULTILINE,
)
_RULE_WORDS = (
    *("never", "always", "do not", "don", "make sure", "remember", "avoid", "only", "must"),
    *("from now on", "going forward", "at all times", "under no"),
)
"""Every match of ``_RULE`` has one of these, and they are much quicker to look for."""
_STATE_FIELDS = ("status", "state", "done", "completed")
_DONE = ("completed", "done", "cancelled")
_STATES = ("pending", "in_progress", "in progress", "not_started", "todo", "open", *_DONE)


def current(steps: Sequence[Step], newest: int) -> list[bool]:
    """For each step, whether it still holds: no newer instruction replaced it, and it has not expired."""
    holds, keys = [], set()
    for n in reversed(range(len(steps))):
        step = steps[n]
        replaced = step.kind == "instruction" and step.label.key in keys
        expired = any(each.reading.one_turn for each in step.events)
        holds.append(n >= newest or not (replaced or expired))
        keys.add(step.label.key)
    return holds[::-1]


def binding(steps: Sequence[Step]) -> list[int]:
    """Instructions, and the steps that loaded tools or hold a provider's summary."""
    settings = {key: n for n, step in enumerate(steps) for e in step.events if (key := e.reading.setting)}
    return sorted({*settings.values(), *(n for n, step in enumerate(steps) if step.kind == "instruction")})


def current_task(steps: Sequence[Step]) -> list[int]:
    """What the user last said, back to a message that is long enough to state a task. Newest first."""
    return _until_a_task(steps, said(steps))


def opening_task(steps: Sequence[Step]) -> list[int]:
    return _until_a_task(steps, (n for n, step in enumerate(steps) if step.kind == "said"))


def rules(steps: Sequence[Step]) -> Iterator[int]:
    """The user's messages that read as a rule in English, newest first."""
    return (n for n in said(steps) if _is_rule(steps[n].text))


def said(steps: Sequence[Step]) -> Iterator[int]:
    """The user's messages, newest first. Of equal ones, only the newest."""
    seen = set()
    for n in reversed(range(len(steps))):
        if steps[n].kind == "said" and (text := steps[n].text) not in seen:
            seen.add(text)
            yield n


def plans(steps: Sequence[Step]) -> list[int]:
    """For each tool that holds a plan or a to-do list, its newest call. Newest first.

    A to-do list with every item done ends the plans before it.
    """
    newest: dict[str, int] = {}
    for n, step in enumerate(steps):
        for call in step.calls:
            if (states := item_states(call)) and all(state.lower() in _DONE for state in states):
                newest.clear()
            elif key := hosts.plan_key(call) or (call.name if states else None):
                newest[key] = n
    return sorted(set(newest.values()), reverse=True)


def item_states(call: Call) -> list[str]:
    """The state of each item, if an argument of the call is a to-do list."""
    for value in call.arguments.values() if isinstance(call.arguments, dict) else ():
        if isinstance(value, list) and value and _state(value[0]) and all(states := list(map(_state, value))):
            return states
    return []


def _is_rule(text: str) -> bool:
    if len(text) > LONGEST_RULE_CHARACTERS:
        return False
    return any(map(text.casefold().__contains__, _RULE_WORDS)) and bool(_RULE.search(text))


def _until_a_task(steps: Sequence[Step], numbers: Iterable[int]) -> list[int]:
    taken = []
    for n in numbers:
        taken.append(n)
        if len(steps[n].text.encode(errors="replace")) >= TASK_CHARACTERS or len(taken) == MOST_TASK_MESSAGES:
            break
    return taken


def _state(item: object) -> str:
    if isinstance(item, str):
        return {"[ ]": "open", "[x]": "done"}.get(item.lstrip("-* ")[:3], "")
    for state in (item[field] for field in _STATE_FIELDS if isinstance(item, dict) and field in item):
        if isinstance(state, bool):
            return "done" if state else "open"
        if str(state).lower() in _STATES:
            return str(state)
    return ""
