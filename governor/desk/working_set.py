"""The working set: the older steps about the files and ids that the agent is using."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from library_of_context.core.formats.parser import Call
from library_of_context.core.values import strings
from library_of_context.governor.desk.steps import Step
from library_of_context.governor.desk.subjects import identity, mentioned, reads_or_changes, subjects

LONGEST_LISTING = 4_000
"""In characters. A longer text is treated as content, not as a list of paths or ids."""
OWN_AGE = 0.3
"""How much a step's own age counts beside the time since its subject was used. Old text is often stale."""
JUST_NOW = 3
"""Added to ages, in steps, so that the last few steps count as about equally recent."""
IDLE = 3
"""Of parallel calls, one is idle if its subject was last used this many times as long ago as another's."""

LEAST_NEW_LINES = 0.45
"""A step with a smaller share of lines that the desk lacks is a repeat."""
SHORTEST_LINE = 9
_LINE_NUMBER = " \t0123456789→"


class Member(NamedTuple):
    age: float
    step: int
    idle_calls: Collection[str]
    """The ids of its calls whose subjects the agent has left. If the step is cut, their results go first."""


def working_set(steps: Sequence[Step]) -> list[Member]:
    """The steps, those of the most recently used subject first.

    A step is about what its calls read or change, and about what its result listed for a later call to use.
    It is left out once each of its calls has been repeated.
    """
    last_uses, members = _LastUses(), []
    first_use: dict[str, int] = {}
    repeated: set[str] = set()
    for n, step in reversed(list(enumerate(steps))):
        age = len(steps) - n + JUST_NOW
        last_uses.add(step, age)
        of_calls = {
            call.id: min(map(last_uses.age, own)) for call in step.calls if (own := _content_of(call))
        }
        uses = [*of_calls.values(), *(first_use.pop(subject) for subject in _listed(step) & first_use.keys())]
        first_use |= dict.fromkeys(_own_subjects(step), age)
        calls = set(map(identity, step.calls))
        if uses and not calls <= repeated:
            idle = [call for call, since in of_calls.items() if since > IDLE * min(uses)]
            members.append(Member(min(uses) * age**OWN_AGE, n, idle))
        repeated |= calls
    return sorted(members)


class _LastUses:
    """How long ago a call or the user last named each subject. Add steps newest first."""

    def __init__(self) -> None:
        self._in_calls: dict[str, int] = {}
        self._said: dict[str, int] = {}

    def add(self, step: Step, age: int) -> None:
        for subject in (subject for call in step.calls for subject in subjects(call)):
            self._in_calls.setdefault(subject, age)
        for word in _words(step.text[:LONGEST_LISTING]) if step.kind == "said" else ():
            self._said.setdefault(word, age)

    def age(self, subject: str) -> float:
        """A user seldom gives a file's whole name: "the footer" names ``footer.ts``."""
        words = _words(subject.rsplit(".", 1)[0])
        said = max((self._said.get(word, math.inf) for word in words), default=math.inf)
        return min(self._in_calls[subject], said)


class ShownLines:
    """The lines that the desk shows of each subject. Agents read a file many times, in overlapping parts."""

    def __init__(self) -> None:
        self._lines: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, step: Step) -> None:
        for subject in _own_subjects(step):
            self._lines[subject] |= _lines(step)

    def cover(self, step: Step) -> bool:
        """Whether the step would add little to them."""
        shown = [self._lines[subject] for subject in _own_subjects(step) if subject in self._lines]
        if not shown:
            return False
        lines = _lines(step)
        return len(lines.difference(*shown)) < LEAST_NEW_LINES * len(lines)


def _own_subjects(step: Step) -> set[str]:
    return {subject for call in step.calls for subject in _content_of(call)}


def _content_of(call: Call) -> set[str]:
    return subjects(call) if reads_or_changes(call) else set()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _results(step: Step) -> list[str]:
    return [each.text for each in step.events if each.reading.results]


def _listed(step: Step) -> set[str]:
    return {subject for text in _results(step) if len(text) <= LONGEST_LISTING for subject in mentioned(text)}


def _lines(step: Step) -> set[str]:
    texts = [*_results(step), *(text for call in step.calls for text in strings(call.arguments))]
    lines = (line.lstrip(_LINE_NUMBER).rstrip() for text in texts for line in text.splitlines())
    return {line for line in lines if len(line) >= SHORTEST_LINE}
