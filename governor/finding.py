"""Finding records outside any request, within the same scopes as recall."""

from collections.abc import Sequence
from datetime import datetime

from library_of_context.core.checks import shown
from library_of_context.core.errors import NotFound
from library_of_context.core.records import Hit, Record
from library_of_context.core.times import from_micros, to_micros
from library_of_context.governor.engine import Engine
from library_of_context.governor.recall.question import Filters, Question, Ranked
from library_of_context.store import pages, passages, scope, threads
from library_of_context.store.connection import Connection


def read(
    engine: Engine, namespace: str, thread: str | None, record_id: str, *, filled: bool = True
) -> Record:
    with engine.store.reading() as db:
        record = scope.read(db, _scope(db, namespace, thread), record_id)
        if record and filled:
            record = pages.filled(db, record)
    if record is None or record.state == "erased":
        advice = "Check the id" if thread else "Check the id, and pass thread_id for a private thread's event"
        raise NotFound(
            f"No record with the id {shown(record_id)} can be seen from {shown(namespace)}. {advice}."
        )
    return record


def search(
    engine: Engine,
    namespace: str,
    thread: str | None,
    query: str,
    *,
    limit: int,
    labels: Sequence[str] = (),
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Hit]:
    filters = Filters(labels, to_micros(since) if since else None, to_micros(until) if until else None)
    best = ranked(engine, namespace, thread, query, limit, filters)
    with engine.store.reading() as db:
        known = passages.descriptions(db, [found.passage.record_id for found in best])
    hits = []
    for found in best:
        passage = found.passage
        kind, author, heading, record_labels = known[passage.record_id]
        hits.append(
            Hit(
                id=passage.record_id,
                text=passage.text,
                score=found.score,
                why=found.why,
                at=from_micros(passage.at_micros),
                kind=kind,
                labels=record_labels,
                author=author,
                heading=heading,
            )
        )
    return hits


def ranked(
    engine: Engine, namespace: str, thread: str | None, query: str, limit: int, filters: Filters | None = None
) -> list[Ranked]:
    from library_of_context.governor.recall import search as recall

    with engine.store.reading() as db:
        seen = _scope(db, namespace, thread)
    question = Question.of(query, datetime.now().astimezone(), literal=True)
    return recall.search(engine, seen, question, filters or Filters(), limit) if question else []


def _scope(db: Connection, namespace: str, thread: str | None) -> scope.Scope:
    return scope.Scope.of(
        db, namespace, threads.UNBORN if thread is None else threads.find(db, namespace, thread)
    )
