"""The working set: the older steps that are about what the agent is working on."""

from collections.abc import Sequence

from library_of_context.governor.desk.steps import Step
from library_of_context.governor.desk.subjects import identity, mentioned, reads_or_changes, subjects

LONGEST_LISTING = 4_000
"""In characters. A longer result is the content of something, and not a list of things."""


def working_set(steps: Sequence[Step]) -> list[int]:
    """The steps about a path or an id, those whose subject was used most recently first.

    A step is about what its calls read or change, and about what its result listed for a later call to use.
    A step is spent, and is left out, once each of its calls was made again.
    """
    last_use: dict[str, int] = {}
    first_use: dict[str, int] = {}
    repeated: set[str] = set()
    ranked = []
    for n in reversed(range(len(steps))):
        if not (calls := steps[n].calls):
            continue
        last_use = dict.fromkeys((s for call in calls for s in subjects(call)), n) | last_use
        uses = [last_use[s] for call in calls if reads_or_changes(call) for s in subjects(call)]
        results = (each.text for each in steps[n].events if each.reading.results)
        listed = {s for text in results if len(text) <= LONGEST_LISTING for s in mentioned(text)}
        uses += [first_use.pop(s) for s in listed & first_use.keys()]
        first_use |= {s: n for call in calls if reads_or_changes(call) for s in subjects(call)}
        if uses and not set(map(identity, calls)) <= repeated:
            ranked.append((max(uses), n))
        repeated.update(map(identity, calls))
    return [n for _, n in sorted(ranked, reverse=True)]
