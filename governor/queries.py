"""Reads outside any request: get, search, list and follow links, within the same scopes as recall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import chain

from library_of_context.core import ranges
from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.process_forks import whole_import
from library_of_context.core.ranges import page_of
from library_of_context.core.records import Event, Hit, LabelCount, Record, Related, ThreadSummary
from library_of_context.core.request import Request
from library_of_context.core.staleness import FILE_GONE, FILE_UNREADABLE, split_warning
from library_of_context.core.times import from_micros
from library_of_context.core.validation import shown
from library_of_context.governor.engine import Engine
from library_of_context.governor.recall.query import Filters, Question, Ranked
from library_of_context.store import links, listings, pages, parts, passages, records, scope, threads
from library_of_context.store.connection import Connection, Store
from library_of_context.store.listings import Selection as Selection
from library_of_context.store.scope import Scope

RELATED_PER_LABEL = 1_000
"""Only this many of a label's newest records are used. A more common label says little."""
REPLACEMENTS, AS_SURE = 10, 0.7
"""How far below a file that is gone its replacement is looked for, and the share of its confidence needed."""
_PLACE_IN_FILE = "chunk_index:"
"""This label is a part's number in its file, so sharing it does not make two records related."""


def read(
    engine: Engine, namespace: str, thread: str | None, record_id: str, *, filled: bool = True
) -> Record:
    """Reads one record.

    With ``filled=False`` it is returned as stored: a paging answer has no quoted text, and a file is only its
    path.
    """
    with engine.store.reading() as db:
        record = required(db, namespace, thread, record_id)
        if not filled:
            return record
        if record.kind != "file":
            return pages.filled(db, record)
        texts = parts.latest_texts(db, scope_of(db, namespace, thread), record.id)
    erased_in_part = len(texts) < record.details["parts"] or bool(record.details.get("left_out"))
    return replace(
        record, text="".join(text for _, text in texts), heading=record.text, truncated=erased_in_part
    )


def required(db: Connection, namespace: str, thread: str | None, record_id: str) -> Record:
    """The record, or ``NotFound``. The error is the same whether it is hidden, erased or never existed."""
    record = scope.read(db, scope_of(db, namespace, thread), record_id)
    if record is None or record.state == "erased":
        advice = "Check the id" if thread else "Check the id, and pass thread_id for a private thread's event"
        raise NotFound(
            f"No record with the id {shown(record_id)} can be seen from {shown(namespace)}. {advice}."
        )
    return record


def search(
    engine: Engine, namespace: str, thread: str | None, query: str, limit: int, filters: Filters
) -> list[Hit]:
    best = ranked(engine, namespace, thread, query, limit, filters)
    ids = [found.passage.record_id for found in best]
    with engine.store.reading() as db:
        known, headers = passages.descriptions(db, ids), parts.table_headers(db, ids)
    hits = []
    for found in best:
        passage = found.passage
        kind, author, heading, warning, record_labels = known[passage.record_id]
        hits.append(
            Hit(
                id=passage.record_id,
                text=passage.text,
                score=found.score,
                why=found.why,
                confidence=round(found.confidence, 2),
                at=from_micros(passage.at_micros),
                kind=kind,
                labels=record_labels,
                author=author,
                heading=heading,
                table_header=headers.get(passage.record_id),
                warning=warning,
            )
        )
    return hits


def ranked(
    engine: Engine,
    namespace: str,
    thread: str | None,
    query: str,
    limit: int,
    filters: Filters | None = None,
    *,
    zone: tzinfo | None = None,
) -> list[Ranked]:
    with whole_import():
        from library_of_context.governor.recall import search as recall

    with engine.store.reading() as db:
        seen = scope_of(db, namespace, thread)
    question = Question.of(query, datetime.now().astimezone(zone), literal=True)
    if not question:
        return []
    best = recall.search(engine, seen, question, filters or Filters(), limit)
    if len(best) == limit and any(map(_is_stale, best)):
        best = recall.search(engine, seen, question, filters or Filters(), limit + REPLACEMENTS)
    return _replacements_first(best)[:limit]


def _is_stale(found: Ranked) -> bool:
    return split_warning(found.passage.source)[1] in (FILE_GONE, FILE_UNREADABLE)


def _replacements_first(best: Sequence[Ranked]) -> list[Ranked]:
    """A file that has left its folder goes after the other files that answer about as surely."""
    present = [
        (n, each.confidence) for n, each in enumerate(best) if each.passage.file and not _is_stale(each)
    ]

    def place(n: int) -> float:
        if not _is_stale(best[n]):
            return n
        least = AS_SURE * best[n].confidence
        return max([n, *(m + 0.5 for m, sure in present if m <= n + REPLACEMENTS and sure > least)])

    return [best[n] for n in sorted(range(len(best)), key=place)]


def scope_of(db: Connection, namespace: str, thread: str | None) -> scope.Scope:
    return scope.Scope.of(
        db, namespace, threads.UNBORN if thread is None else threads.find(db, namespace, thread)
    )


@dataclass(frozen=True, slots=True)
class Page:
    limit: int
    offset: int
    preview_characters: int | None = None


def select(
    store: Store, namespace: str, thread: str | None, selection: Selection, page: Page, *, newest_first: bool
) -> list[Record]:
    with store.reading() as db:
        scope = scope_of(db, namespace, thread)
        ids = listings.page(db, scope, selection, page.limit, page.offset, newest_first=newest_first)
        return page_of(_listed(db, record_id, page) for record_id in ids)


def labels(
    store: Store, namespace: str, thread: str | None, selection: Selection, prefix: str, page: Page
) -> list[LabelCount]:
    with store.reading() as db:
        scope = scope_of(db, namespace, thread)
        return listings.label_counts(db, scope, selection, prefix, page.limit, page.offset)


def link(store: Store, namespace: str, thread: str | None, source: str, relation: str, target: str) -> None:
    with store.writing() as db:
        for end in (source, target):
            required(db, namespace, thread, end)
        # A link is kept, and exported, with its source.
        if not links.is_owned(db, namespace, source):
            raise InvalidInput(
                f"The source {shown(source)} is a team's or library-wide. Link from a record of your own."
            )
        links.add(db, source, relation, target)


def traverse(store: Store, namespace: str, thread: str | None, record_id: str, page: Page) -> list[Related]:
    with store.reading() as db:
        start, scope = required(db, namespace, thread, record_id), scope_of(db, namespace, thread)
        telling = [label for label in start.labels if not label.startswith(_PLACE_IN_FILE)]
        end = page.offset + page.limit
        ids = links.neighbours(db, scope, start.id, end)
        if len(ids) < end:
            ids = [one for one in dict.fromkeys(ids + _sharing(db, scope, telling)) if one != start.id]
        return [
            Related(
                record=record,
                outgoing=links.relations(db, start.id, record.id),
                incoming=links.relations(db, record.id, start.id),
                shared_labels=tuple(label for label in telling if label in record.labels),
            )
            for record in page_of(_listed(db, one, page) for one in ids[page.offset : end])
        ]


def _sharing(db: Connection, scope: Scope, any_of: Sequence[str]) -> list[str]:
    """Records that have any of these labels, rarest label first.

    Rarity counts only visible records, so the order reveals nothing about hidden ones.
    """
    groups = [
        listings.page(db, scope, Selection(all_of=[label]), RELATED_PER_LABEL, newest_first=True)
        for label in any_of
    ]
    groups.sort(key=len)
    return list(chain.from_iterable(groups))


def _listed(db: Connection, record_id: str, page: Page) -> Record:
    """Reads one record for a listing, so that only one whole text is in memory at a time."""
    record = records.by_id(db, [record_id])[record_id]
    return ranges.preview(pages.filled(db, record), page.preview_characters)


def thread_summaries(store: Store, namespace: str, page: Page) -> list[ThreadSummary]:
    with store.reading() as db:
        return threads.listing(db, namespace, page.limit, page.offset)


def history(
    store: Store,
    namespace: str,
    name: str,
    after: int,
    limit: int,
    event_id: str | None,
    *,
    retired: bool = False,
    preview_characters: int | None = None,
) -> list[Event]:
    """A thread's events after a position, in order. With ``event_id``, only those stored under it."""
    with store.reading() as db:
        thread = threads.find(db, namespace, name)
        through = thread.length
        if event_id is not None:
            if not (keyed := threads.keyed(db, thread, event_id, retired=retired)):
                return []
            after, through = max(after, keyed[0][0] - 1), keyed[-1][0]
        through = min(through, after + limit if retired else threads.page_end(db, thread, after, limit))
        events = threads.events_backwards(db, thread, after, through, retired=retired)
        return page_of(ranges.preview(event, preview_characters) for event in events)[::-1]


def latest_request(engine: Engine, namespace: str, name: str) -> Request | None:
    with engine.store.reading() as db:
        saved, _ = engine.desks.load(db, threads.find(db, namespace, name).id)
    return saved.outcome.request(saved.tools) if saved else None
