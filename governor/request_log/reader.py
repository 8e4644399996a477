"""Reads the log: its entries, their costs, and past requests with today's erasures applied."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, cast

from library_of_context.core.briefs import Line
from library_of_context.core.costs import Cost
from library_of_context.core.errors import NotFound
from library_of_context.core.request import CountKind, LoggedRequest, Request
from library_of_context.core.times import from_micros, to_micros
from library_of_context.core.validation import shown
from library_of_context.governor import desk_store
from library_of_context.governor.desk.model import RENDER_VERSION, Brief, Entry, Protection, Recall, Remark
from library_of_context.governor.desk_store import Saved
from library_of_context.governor.request_log import counts, usage, writer
from library_of_context.store import request_log, scope, threads
from library_of_context.store.connection import Connection, Store
from library_of_context.store.pages import ERASED
from library_of_context.store.request_log import Row
from library_of_context.store.scope import Scope
from library_of_context.store.threads import Thread


@dataclass(frozen=True, kw_only=True)
class ThreadCost:
    thread: str
    last_request: int
    last_at: datetime
    model: str | None
    """The model of its latest reply."""
    cost: Cost


class Ranking(NamedTuple):
    """How recall judged a record's best passage."""

    id: str
    confidence: float
    outcome: str


@dataclass(frozen=True)
class PastRequest:
    logged: LoggedRequest
    saved: Saved | None
    """``None`` if the release that made the request rendered desks differently."""
    prefix_tokens: int
    """Tokens at its start that the previous request had too, by our tokenizer."""
    considered: list[Ranking]
    """The records that recall ranked highest, best first."""

    def request(self) -> Request:
        if self.saved is None:
            raise NotFound(
                f"Request {self.logged.number:,} was made by another release, so its text cannot be shown. "
                "The request log still has its counts, and the ids that came and went."
            )
        return self.saved.outcome.request(self.saved.tools)


def entries(store: Store, namespace: str, name: str, after: int, limit: int) -> list[LoggedRequest]:
    with store.reading() as db:
        thread = threads.find(db, namespace, name)
        return [logged(row) for row in request_log.rows(db, thread.id, after, limit)]


def request(store: Store, namespace: str, name: str, number: int) -> Request:
    with store.reading() as db:
        return past(db, namespace, name, number).request()


def cost_of_requests(store: Store, requests: Iterable[tuple[int, int]]) -> Cost:
    """Each request is a thread's id and a number in its log. Those erased or pruned are left out."""
    cost = Cost()
    with store.reading() as db:
        for thread_id, number in requests:
            rows = request_log.rows(db, thread_id, number - 1, 1)
            cost = sum((usage.cost_of(row) for row in rows if row.number == number), cost)
    return cost


def thread_costs(db: Connection, namespace: str, since: datetime | None) -> list[ThreadCost]:
    """A total for each thread that has requests, the most recently used first."""
    active = request_log.active_threads(db, namespace, to_micros(since) if since else 0)
    return [found for id_, name in active.items() if (found := thread_cost(db, id_, name, since))]


def thread_cost(db: Connection, thread: int, name: str, since: datetime | None = None) -> ThreadCost | None:
    first = request_log.first_since(db, thread, to_micros(since) if since else 0)
    if first is None or (last := request_log.last(db, thread)) is None:
        return None
    cost = usage.decoded(last.earlier_cost) - usage.decoded(first.earlier_cost) + usage.cost_of(last)
    model = last.model or request_log.rows(db, thread, last.number - 2, 1)[0].model
    return ThreadCost(
        thread=name, last_request=last.number, last_at=from_micros(last.at), model=model, cost=cost
    )


def logged(row: Row) -> LoggedRequest:
    came, went = json.loads(row.swaps)
    return LoggedRequest(
        number=row.number,
        at=from_micros(row.at),
        position=row.position,
        laid=row.laid,
        token_count=row.token_count,
        token_budget=row.token_budget,
        count_kind=cast(CountKind, row.count_kind),
        sections=dict(counts.sections_of(row)),
        swapped_in=tuple(came),
        swapped_out=tuple(went),
        model=row.model,
        cost=usage.cost_of(row),
    )


def past(db: Connection, namespace: str, name: str, number: int | None) -> PastRequest:
    """A request, by default the latest. Raises ``NotFound`` if the log does not have it."""
    thread = threads.find(db, namespace, name)
    row = _find(db, thread, name, number)
    changes = request_log.changes(db, thread.id, row.snapshot, row.number)
    entry, considered = logged(row), [Ranking(*each) for each in changes[-1][1].get("recall", ())]
    setup = next(each["setup"] for _, each in reversed(changes) if "setup" in each)
    if setup["render_version"] != RENDER_VERSION:
        return PastRequest(entry, None, row.prefix, considered)

    desk = [
        (tokens, desk_store.decoded(partial(request_log.brief, db, thread.id, written), *values))
        for written, (tokens, *values) in _replayed(changes)
    ]
    layout = {
        "setup": setup,
        "head_tokens": entry.sections["prompt"],
        "position": row.position,
        "laid": row.laid,
        "token_count": row.token_count,
        "count_kind": row.count_kind,
        "swaps": (entry.swapped_in, entry.swapped_out, ()),
        "revision": row.revision,
        "focus": "",
    }
    saved = desk_store.restored(db, layout, _still_readable(db, Scope.of(db, namespace, thread), desk), "")
    came, outcome = set(entry.swapped_in), saved.outcome
    swaps = replace(outcome.swaps, retained=tuple(id_ for id_ in outcome.desk.shown_ids if id_ not in came))
    return PastRequest(entry, replace(saved, outcome=replace(outcome, swaps=swaps)), row.prefix, considered)


def _find(db: Connection, thread: Thread, name: str, number: int | None) -> Row:
    last, pruned = request_log.last(db, thread.id), request_log.pruned(db, thread.id)
    if last is None and not pruned:
        raise NotFound(f"Thread {shown(name)} has no requests. Each prepare logs one.")
    if number is None:
        number = last.number if last else pruned
    if last and pruned < number <= last.number:
        return request_log.rows(db, thread.id, number - 1, 1)[0]
    held = f"The log has requests {pruned + 1:,} to {last.number:,}." if last else "The log has no later one."
    if number > pruned:
        raise NotFound(f"Thread {shown(name)} has no request {number:,}. {held}")
    raise NotFound(
        f"Request {number:,} of thread {shown(name)} was pruned: entries go after {writer.KEPT_DAYS} days, "
        f"past {writer.MOST_THREAD_BYTES >> 20} MiB for a thread, or with forget's before. {held}"
    )


def _replayed(changes: Sequence[tuple[int, Any]]) -> list[tuple[int, list[Any]]]:
    """The last desk's encoded entries, each with the number of the log's entry that wrote it."""
    desk: list[tuple[int, list[Any]]] = []
    for number, each in changes:
        before, desk = desk, []
        for part in each["entries"]:
            desk += before[part[0] : part[1]] if isinstance(part[1], int) else [(number, part)]
    return desk


def _still_readable(
    db: Connection, visible: Scope, desk: Sequence[tuple[int, Entry]]
) -> list[tuple[int, Entry]]:
    """Puts a mark in place of quoted records that have since been erased, or are no longer shared.

    ``desk_store.restored`` does the same for the thread's own events.
    """
    gone = scope.not_holding(db, visible, (i for _, entry in desk for i in _quoted(entry)), or_retired=True)
    readable: list[tuple[int, Entry]] = []
    for tokens, entry in desk:
        if gone.isdisjoint(_quoted(entry)):
            readable.append((tokens, entry))
        elif isinstance(entry, Brief):
            lines = (Line(ERASED, line.record_id) if line.record_id in gone else line for line in entry.lines)
            readable.append((tokens, replace(entry, lines=tuple(lines))))
        elif isinstance(entry, Recall) and (left := tuple(q for q in entry.quotes if q.id not in gone)):
            readable += [(tokens, replace(entry, quotes=left)), (0, Remark(ERASED))]
        else:
            readable.append((tokens, Remark(ERASED)))
    return readable


def _quoted(entry: Entry) -> Iterator[str]:
    if isinstance(entry, Protection):
        yield entry.id
    elif isinstance(entry, Recall):
        yield from (quote.id for quote in entry.quotes)
    elif isinstance(entry, Brief):
        yield from (line.record_id for line in entry.lines if line.record_id)
