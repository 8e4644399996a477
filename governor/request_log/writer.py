"""Adds an entry to the log, in the transaction of its ``prepare``, and prunes old entries.

An entry lists its desk as runs of the previous desk's entries, and the entries that are new. Now and then it
is a snapshot, which lists them all. A desk is read from the last snapshot on, and pruning removes a snapshot
together with the entries that depend on it.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from library_of_context.core.costs import Cost
from library_of_context.governor import desk_store
from library_of_context.governor.desk.model import (
    Brief,
    Considered,
    Desk,
    Ephemeral,
    RenderedEntry,
)
from library_of_context.governor.desk_store import Saved
from library_of_context.governor.request_log import counts, usage
from library_of_context.store import counters, request_log
from library_of_context.store.connection import Connection
from library_of_context.store.request_log import Row
from library_of_context.store.threads import Thread

KEPT_DAYS = 30
MOST_THREAD_BYTES = 32 * 2**20
SNAPSHOT_EVERY = 64
"""Requests between snapshots. A desk with more entries than this waits for as many requests."""
MOST_CONSIDERED = 20
"""How many of the records that recall ranked are logged."""

_DAY_MICROS = 86_400_000_000
_EXPIRED_AT_ONCE = 4
_ROW_BYTES = 250
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_NO_ENTRY = Row(0, 0, 0, 0, 0, 0, "", 0, 0, None, 0, 0, "", 0, 0, 0, 0, 0, 0, "", "", "")


class Answered(NamedTuple):
    """The cost of a request whose reply is about to be stored."""

    number: int
    cost: Cost
    model: str | None


def add(db: Connection, thread: Thread, text_bytes: int, saved: Saved, previous: Saved | None) -> Row:
    """Call it after the desk is saved. ``text_bytes`` is the thread's size with the new input."""
    outcome, desk, now = saved.outcome, saved.outcome.desk, time.time_ns() // 1000
    last = request_log.last(db, thread.id) or _NO_ENTRY
    before = previous.outcome.desk if previous and previous.stamp == last.stamp else None
    number = (last.number or request_log.pruned(db, thread.id)) + 1
    kept = len(before.entries) if before else 0
    if only_grew := bool(before and not desk.laid and desk.entries[:kept] == before.entries):
        counted = counts.after_append(last, desk.entries[kept:], text_bytes)
    else:
        counted = counts.after_laying(db, thread, last, before, desk, text_bytes)

    is_snapshot = before is None or _snapshot_is_due(last, desk, now)
    listed, written = _changes(None if is_snapshot else before, desk, kept if only_grew else None)
    changes: dict[str, object] = {"entries": listed}
    prompts: tuple[str, ...] = ()
    if is_snapshot or (before and before.setup != desk.setup):
        changes["setup"] = asdict(desk.setup)
    if "setup" in changes or saved.revision != last.revision:  # An erasure may have released them.
        prompts = desk.setup.system_prompt_digest, desk.setup.tools_digest
    if desk.considered:
        changes["recall"] = _best_records(desk.considered)
    lines = [line for each in written if isinstance(each.entry, Brief) for line in each.entry.lines]
    stored, swaps = _to_json(changes), _to_json([outcome.swaps.swapped_in, outcome.swaps.swapped_out])
    size = _ROW_BYTES + len(stored) + len(swaps) + sum(len(line.text) for line in lines)
    size += sum(each.size for each in written if isinstance(each.entry, Ephemeral))
    size += request_log.unlogged_prompt_bytes(db, prompts) if prompts else 0

    row = Row(
        number=number,
        at=now,
        snapshot=number if is_snapshot else last.snapshot,
        snapshot_at=now if is_snapshot else last.snapshot_at,
        bytes=last.bytes + size,
        snapshot_bytes=last.bytes if is_snapshot else last.snapshot_bytes,
        stamp=saved.stamp,
        revision=saved.revision,
        position=desk.position,
        laid=desk.laid,
        token_count=outcome.token_count,
        token_budget=desk.setup.budget_tokens,
        count_kind=outcome.count_kind,
        **counted._asdict(),
        swaps=swaps,
        earlier_cost=_cost_through(db, thread, last),
    )
    request_log.insert(db, thread.id, row, stored)
    if lines:
        request_log.save_brief(db, thread.id, number, lines)
    if prompts:
        request_log.keep_prompts(db, thread.id, row.snapshot, prompts)
    if is_snapshot:
        request_log.prune_to_size(db, thread.id, row, MOST_THREAD_BYTES)
        # The entries that depend on a snapshot are at most a day younger than it.
        request_log.prune_expired(db, now - (KEPT_DAYS + 1) * _DAY_MICROS, _EXPIRED_AT_ONCE)
    return row


def answered(db: Connection, thread: Thread, reported: usage.Usage) -> Answered | None:
    """Prices the request that the thread's next event replies to. Call it outside the write lock."""
    last = request_log.last(db, thread.id)
    if last is None or last.cost or last.position != thread.length:
        return None
    (previous,) = request_log.rows(db, thread.id, last.number - 2, 1)  # For the first entry, that entry.
    cost = usage.cost_with(last, reported, pause_seconds=(last.at - previous.at) / 1e6)
    return Answered(last.number, cost, reported.model)


def save_cost(db: Connection, thread: Thread, answer: Answered) -> None:
    if request_log.set_cost(db, thread.id, answer.number, usage.encoded(answer.cost), answer.model):
        _count(db, thread, answer.cost)


def _cost_through(db: Connection, thread: Thread, last: Row) -> str:
    """The cost of all entries so far. One that got no reply keeps its estimate, and is counted now."""
    if last is _NO_ENTRY:
        return usage.encoded(Cost())
    if last.cost:
        return usage.encoded_sum(last.earlier_cost, last.cost)
    _count(db, thread, cost := usage.cost_of(last))
    return usage.encoded_sum(last.earlier_cost, usage.encoded(cost))


def _count(db: Connection, thread: Thread, cost: Cost) -> None:
    """Metrics may only rise, so a request is counted once, when its cost is final."""
    amounts = {
        "weighted_tokens:actual": cost.actual.weighted,
        "weighted_tokens:everything": cost.everything.weighted,
        "dollars:actual": cost.dollars,
        "dollars:everything": cost.everything_dollars,
    }
    counters.add(db, thread.namespace, amounts)


def _snapshot_is_due(last: Row, desk: Desk, now: int) -> bool:
    return (
        last.number - last.snapshot + 1 >= max(SNAPSHOT_EVERY, len(desk.entries))
        or now - last.snapshot_at > _DAY_MICROS
        or last.bytes - last.snapshot_bytes > MOST_THREAD_BYTES // 4
    )


def _changes(
    before: Desk | None, desk: Desk, kept: int | None
) -> tuple[list[Sequence[object]], Sequence[RenderedEntry]]:
    """The desk as runs ``[start, stop]`` of the one before and as new entries; and those new entries.

    ``kept`` is given if the desk is known to start with all of the one before.
    """
    if before and kept is not None:
        return [[0, kept], *map(desk_store.encoded, desk.entries[kept:])], desk.entries[kept:]
    places = {(each.entry, each.tokens): n for n, each in enumerate(before.entries if before else ())}
    listed: list[Sequence[object]] = []
    written, run = [], [0, -1]
    for each in desk.entries:
        if (place := places.get((each.entry, each.tokens))) is None:
            listed.append(desk_store.encoded(each))
            written.append(each)
        elif place == run[1] and listed[-1] is run:
            run[1] += 1
        else:
            listed.append(run := [place, place + 1])
    return listed, written


def _best_records(considered: Sequence[Considered]) -> list[tuple[str, float, str]]:
    """For each of the best records, how its best passage fared."""
    best: dict[str, tuple[str, float, str]] = {}
    for each in considered:
        if each.id not in best:
            best[each.id] = each.id, round(each.confidence, 2), each.outcome
            if len(best) == MOST_CONSIDERED:
                break
    return list(best.values())
