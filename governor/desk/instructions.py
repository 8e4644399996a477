"""Finds the steps that stay relevant for long: instructions, the plan, and the user's tasks and rules.

Each function takes the steps, oldest first, and gives indexes into them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from library_of_context.core.formats.parser import Call
from library_of_context.core.values import strings
from library_of_context.governor.desk import hosts
from library_of_context.governor.desk.steps import Step
from library_of_context.governor.desk.subjects import (
    LONGEST_ARGUMENT,
    changed_files,
    identity,
    reads_or_changes,
)
from library_of_context.text.rules import is_rule

TASK_CHARACTERS = 60
"""A shorter message, such as "Go on", is not taken to state a task by itself."""
MOST_TASK_MESSAGES = 4
LEAST_NEW_WORDS = 0.3
"""A message with a smaller share of words that no later one has is routine, as "Run the tests again" is."""
LONGEST_COMPARED = 1_000

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_]+")
_CHECKBOX = re.compile(r"^[-*\d. \t]*\[([ xX~-])\] ", re.MULTILINE)
_ASKS_THE_USER = re.compile(r"ask_?(?:user|human|followup)|request_user_input|^question$", re.IGNORECASE)
_SETS_PLAN = re.compile(r"(?i)(?:(?:set|update|write|create)_?)?(?:plan|todos?(?:_?list|_?write)?)")
_LOADS_A_SKILL = re.compile(r"(?:(?:activate|load|use)_)?skill")
_GUIDE = re.compile(r"\b(?:SKILL|AGENTS|CLAUDE|GEMINI)\.md\b")
_STATE_FIELDS = ("status", "state", "done", "completed")
_DONE = ("completed", "done", "cancelled")
_STATES = ("pending", "in_progress", "not_started", "todo", "open", *_DONE)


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
    """The user's messages that read as a rule, newest first."""
    return (n for n in said(steps) if is_rule(steps[n].text))


def users_words(steps: Sequence[Step]) -> list[int]:
    """The user's messages and answers to a tool's question, newest first, with the routine ones at the end.

    So a rule or a fact in any wording outlasts many a "Now do the next one".
    """
    answers = (n for n, step in enumerate(steps) if any(_ASKS_THE_USER.search(c.name) for c in step.calls))
    seen: set[str] = set()
    is_routine = {}
    for n in sorted((*said(steps), *answers), reverse=True):
        words = set(_WORD.findall(steps[n].text[:LONGEST_COMPARED].lower()))
        is_routine[n] = len(words - seen) < LEAST_NEW_WORDS * len(words)
        seen |= words
    return sorted(is_routine, key=is_routine.__getitem__)


def guides(steps: Sequence[Step]) -> list[int]:
    """The steps in which the agent loaded a skill or read a file of rules, newest first."""
    newest = {identity(call): n for n, step in enumerate(steps) for call in step.calls if _loads_guide(call)}
    return sorted(set(newest.values()), reverse=True)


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
            if (states := item_states(call)) and all(state in _DONE for state in states):
                newest.clear()
            elif key := hosts.plan_key(call) or (call.name if states or _sets_plan(call) else None):
                newest[key] = n
    return sorted(set(newest.values()), reverse=True)


def item_states(call: Call) -> list[str]:
    """The state of each item, if an argument of the call is a to-do list."""
    for value in call.arguments.values() if isinstance(call.arguments, dict) else ():
        is_checklist = isinstance(value, str) and _CHECKBOX.search(value, 0, 100) and not changed_files(call)
        items = value.splitlines() if is_checklist else value
        if isinstance(items, list):
            states = list(filter(None, map(_state, items)))
            if 2 * len(states) > len(items) and any(state in _STATES for state in states):
                return states
    return []


def _sets_plan(call: Call) -> bool:
    """For a plan in prose, whose items have no states."""
    return bool(call.arguments and _SETS_PLAN.fullmatch(call.name))


def _loads_guide(call: Call) -> bool:
    if _LOADS_A_SKILL.fullmatch(call.name):
        return True
    names_a_guide = any(_GUIDE.search(text, 0, LONGEST_ARGUMENT) for text in strings(call.arguments))
    return names_a_guide and reads_or_changes(call) and not changed_files(call)


def _until_a_task(steps: Sequence[Step], numbers: Iterable[int]) -> list[int]:
    taken = []
    for n in numbers:
        taken.append(n)
        if len(steps[n].text.encode(errors="replace")) >= TASK_CHARACTERS or len(taken) == MOST_TASK_MESSAGES:
            break
    return taken


def _state(item: object) -> str:
    if isinstance(item, str):
        box = _CHECKBOX.match(item)
        return "" if not box else "done" if box[1] in "xX" else "open"
    for state in (item[field] for field in _STATE_FIELDS if isinstance(item, dict) and field in item):
        if isinstance(state, bool):
            return "done" if state else "open"
        if isinstance(state, str):
            return re.sub(r"[ -]", "_", state[:20].lower())
    return ""
