"""Helps a model that cannot see the labels in use: a summary of them, and the near ones for a wrong guess."""

import difflib
from collections import defaultdict
from collections.abc import Iterable

from library_of_context.core import limits
from library_of_context.core.records import LabelCount
from library_of_context.core.validation import shown
from library_of_context.interfaces.library import LibraryOfContext

VALUES_PER_KEY = 8
MOST_EXPLAINED, MOST_NEAR = 2, 3
"""Few enough that the advice fits the smallest result."""
_GENERATED = ("chunk_index:", "file_id:")
"""Nobody would guess these, and there is one for every file or part."""


def counted(label: LabelCount) -> str:
    return f"{label.label} ({label.count:,})"


def summary(library: LibraryOfContext, thread_id: str | None) -> list[str]:
    """A line for each key with its most used labels, so that a key with thousands hides no other."""
    by_key = defaultdict(list)
    for each in _in_use(library, thread_id):
        by_key[each.label.partition(":")[0]].append(each)
    lines = []
    for labels in by_key.values():
        labels.sort(key=lambda each: -each.count)
        more = [f"and {len(labels) - VALUES_PER_KEY:,} more"] if len(labels) > VALUES_PER_KEY else []
        lines.append(", ".join([*map(counted, labels[:VALUES_PER_KEY]), *more]))
    return lines


def advice(library: LibraryOfContext, thread_id: str | None, wanted: Iterable[str]) -> str:
    """Names each wanted label that no record has, and the labels near it. Empty if all are in use."""
    unused = [
        label
        for label in wanted
        if [each.label for each in library.labels(prefix=label, thread_id=thread_id, limit=1)] != [label]
    ]
    known = [each.label for each in _in_use(library, thread_id)] if unused else []
    sentences = []
    for label in unused[:MOST_EXPLAINED]:
        near = ", ".join(map(shown, _near(label, known)))
        remedy = f"Near it: {near}." if near else "The labels tool lists those in use."
        sentences.append(f"No record has the label {shown(label)}. {remedy}")
    return " ".join(sentences)


def _in_use(library: LibraryOfContext, thread_id: str | None) -> list[LabelCount]:
    found = library.labels(thread_id=thread_id, limit=limits.PAGE_RECORDS)
    return [each for each in found if not each.label.startswith(_GENERATED)]


def _near(label: str, known: list[str]) -> list[str]:
    """Those with a similar value under any key or, if there are none, those with the nearest key."""
    key, _, value = label.casefold().partition(":")
    by_value = defaultdict(list)
    for each in known:
        by_value[each.casefold().partition(":")[2]].append(each)
    value = (value or key).strip()
    values = difflib.get_close_matches(value, by_value, MOST_NEAR, cutoff=0.5) + [
        each for each in by_value if value in each
    ]
    keys = difflib.get_close_matches(key, {each.casefold().partition(":")[0] for each in known}, 1)
    same_key = [each for each in known if each.casefold().partition(":")[0] in keys]
    return list(dict.fromkeys([each for near in values for each in by_value[near]] or same_key))[:MOST_NEAR]
