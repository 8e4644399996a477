"""Computes the edit that makes a thread's current events equal to a client's transcript. It does no I/O.

``match`` pairs the transcript's messages with events, and ``edit`` gives every event its position. An event
that the client removed is retired where it is. A changed message takes its old version's position, and
that version moves to the end. So a change costs one record, however much of the conversation follows it.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from library_of_context.core.records import Role
from library_of_context.store.transcript_hashes import Entry, Hashes


@dataclass(frozen=True)
class Match:
    """Events by the index of their message in the transcript."""

    paired: dict[int, Entry]
    """Events that are the same message, perhaps in another form, in order. A retired one is restored."""
    erased: dict[int, Entry]


@dataclass
class Edit:
    length: int
    """The thread's length after the edit, without the new input."""
    input: list[int] = field(default_factory=list)
    """The indexes of the new messages after the last reply, which are stored with their desk."""
    added: dict[int, int] = field(default_factory=dict)
    """The position for each other new message, by its index."""
    moves: dict[int, int] = field(default_factory=dict)
    retired: list[int] = field(default_factory=list)
    restored: list[int] = field(default_factory=list)
    """``retired`` and ``restored`` are positions before the moves."""
    copies: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of positions after the moves. Erasing the second must also erase the first."""
    inserted_at: int | None = None
    """The first position where a turn was inserted, not replaced. A stored desk cannot detect that."""

    @property
    def first_changed(self) -> int | None:
        return min((*self.moves, *self.retired, *self.restored), default=None)


def match(entries: Sequence[Entry], messages: Sequence[Hashes], role: Callable[[int], Role]) -> Match:
    """``role`` reads the message at an index. It is asked only about those that match no current event."""
    current = [entry for entry in entries if entry.state == "current"]
    paired = _align(current, messages)
    if len(current) == len(entries):
        return Match(paired, {})
    paired = _with_restored(paired, [entry for entry in entries if entry.state == "retired"], messages)
    return Match(paired, _erased(paired, entries, messages, role))


def _align(events: Sequence[Entry], messages: Sequence[Hashes]) -> dict[int, Entry]:
    ours, theirs = [event.key for event in events], [message.key for message in messages]
    if ours[: len(theirs)] == theirs[: len(ours)]:
        return dict(enumerate(events[: len(messages)]))
    same = next(n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    paired = dict(enumerate(events[:same]))
    for a, b, size in SequenceMatcher(None, ours[same:], theirs[same:]).get_matching_blocks():
        paired.update(enumerate(events[same + a : same + a + size], same + b))
    return paired


def _gaps(paired: dict[int, Entry], count: int) -> list[tuple[range, int, float]]:
    """Each run of indexes that are not paired, and the positions that it lies between."""
    ends = [(-1, 0), *((index, entry.position) for index, entry in paired.items()), (count, float("inf"))]
    return [(range(i + 1, j), int(p), q) for (i, p), (j, q) in itertools.pairwise(ends) if j > i + 1]


def _with_restored(
    paired: dict[int, Entry], retired: Sequence[Entry], messages: Sequence[Hashes]
) -> dict[int, Entry]:
    """Adds retired events that the client sends again, if they are still in the right order."""
    by_form = defaultdict(list)
    for entry in retired:
        by_form[entry.form].append(entry)
    restored = {}
    for indexes, after, before in _gaps(paired, len(messages)):
        for index in indexes:
            if back := next((e for e in by_form[messages[index].form] if after < e.position < before), None):
                restored[index], after = back, back.position
    return dict(sorted((paired | restored).items())) if restored else paired


def _erased(
    paired: dict[int, Entry],
    entries: Sequence[Entry],
    messages: Sequence[Hashes],
    role: Callable[[int], Role],
) -> dict[int, Entry]:
    """Finds the client's copies of erased events. The same text at the very end counts as a new message."""
    tombstones = [entry for entry in entries if entry.state == "erased"]
    gaps = _gaps(paired, len(messages)) if tombstones else []
    found: dict[int, Entry] = {}
    by_key = defaultdict(list)
    for entry in tombstones:
        by_key[entry.key].append(entry)
    for indexes, after, _ in gaps:
        for index in indexes:
            earliest = after if index == len(messages) - 1 else 0
            same = by_key[messages[index].key]
            if known := next((entry for entry in same if entry.position > earliest), None):
                same.remove(found.setdefault(index, known))

    # Two kinds are known by their place instead: an event that was erased before it had a hash, and the
    # first or the newest input, which hosts change from one request to the next.
    inputs = [e.position for e in entries if e.state == "current" and e.role != "assistant"]
    taken, newest = set(found.values()), max(inputs, default=0)
    left = [e for e in tombstones if e not in taken and (e.key is None or not 1 < e.position < newest)]
    for entry in left:
        indexes = next((run for run, after, before in gaps if after < entry.position < before), range(0))
        for index in (index for index in indexes if index not in found and index < len(messages) - 1):
            reply = paired.get(index + 1) or found.get(index + 1)
            is_answered = reply is not None and reply.position == entry.position + 1
            if (entry.key is None or is_answered) and entry.role == role(index):
                found[index] = entry
                break
    return found


def edit(
    entries: Sequence[Entry],
    length: int,
    messages: Sequence[Hashes],
    matched: Match,
    role: Callable[[int], Role],
) -> Edit:
    """Plans the edit. ``entries`` are the events that the transcript covers: the last of ``length``."""
    # Usually all but the last few are as they were. They take no part, except for the last, which marks the
    # place where the rest begins.
    settled = max(_unchanged(entries, messages, matched) - 1, 0)
    entries = entries[settled:]
    paired = dict(itertools.islice(matched.paired.items(), settled, None))
    wanted = [index for index in range(settled, len(messages)) if index not in matched.erased]
    in_use = {entry.position for entry in paired.values()}
    removed = {entry.form for entry in entries if entry.state != "erased" and entry.position not in in_use}
    given = []
    while wanted and wanted[-1] not in paired and role(wanted[-1]) != "assistant":
        if messages[wanted[-1]].form in removed:
            break  # It has to be linked to its retired copy.
        given.append(wanted.pop())
    kept = {index: entry for index, entry in paired.items() if entry.form == messages[index].form}
    result = Edit(length + len(wanted) - len(kept), given[::-1])
    staying = {entry.position for entry in kept.values()}
    result.restored = [entry.position for entry in kept.values() if entry.state == "retired"]
    result.retired = [e.position for e in entries if e.state == "current" and e.position not in staying]

    start = entries[0].position - 1 if entries else length
    places = _places(wanted, paired, start, result.length)
    result.added = {index: place for index, place in places.items() if index not in kept}
    result.moves = {e.position: places[index] for index, e in kept.items() if e.position != places[index]}
    taken = set(places.values())
    others = {entry.position: entry for entry in entries if entry.position not in staying}
    free = (p for p in range(start + 1, result.length + 1) if p not in taken and p not in others)
    result.moves |= {position: next(free) for position in others if position in taken}

    replaced = set(result.retired)
    inserted = (place for place in result.added.values() if place not in replaced)
    result.inserted_at = min((*inserted, *result.restored, *(staying & result.moves.keys())), default=None)
    if others:
        result.copies = _copies(result.added, others, messages, paired, result.moves, replaced)
    return result


def _unchanged(entries: Sequence[Entry], messages: Sequence[Hashes], matched: Match) -> int:
    """How many events at the start are current, and are the transcript's first messages in the same form."""
    count = 0
    for entry, message in zip(entries, messages, strict=False):
        if entry.state != "current" or entry.form != message.form or matched.paired.get(count) is not entry:
            break
        count += 1
    return count


def _places(wanted: Sequence[int], paired: dict[int, Entry], start: int, length: int) -> dict[int, int]:
    """Paired messages keep their positions while those between them fit. The rest go to the end."""
    places: dict[int, int] = {}
    waiting: list[int] = []
    for index in wanted:
        waiting.append(index)
        if entry := paired.get(index):
            if entry.position - len(waiting) < start:
                break
            places.update(zip(waiting, itertools.count(entry.position - len(waiting) + 1)))
            start, waiting = entry.position, []
    rest = wanted[len(places) :]
    return places | dict(zip(rest, itertools.count(length - len(rest) + 1)))


def _copies(
    added: dict[int, int],
    others: dict[int, Entry],
    messages: Sequence[Hashes],
    paired: dict[int, Entry],
    moves: dict[int, int],
    replaced: set[int],
) -> list[tuple[int, int]]:
    """Which events to erase together: two forms of one message, and a message and its replacement."""
    by_form = {entry.form: entry for entry in others.values() if entry.state != "erased"}
    copies = []
    for index, place in added.items():
        if same := paired.get(index) or by_form.get(messages[index].form):
            old = moves.get(same.position, same.position)
            copies += [(old, place), (place, old)]
        elif place in replaced:
            copies.append((moves[place], place))
    return copies
