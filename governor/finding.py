"""Finding records outside any request, within the same scopes as recall."""

from dataclasses import replace
from datetime import datetime

from library_of_context.core.checks import shown
from library_of_context.core.errors import NotFound
from library_of_context.core.process_forks import whole_import
from library_of_context.core.records import Hit, Record
from library_of_context.core.times import from_micros
from library_of_context.governor.engine import Engine
from library_of_context.governor.recall.question import Filters, Question, Ranked
from library_of_context.store import contents, pages, passages, scope, threads
from library_of_context.store.connection import Connection


def read(
    engine: Engine, namespace: str, thread: str | None, record_id: str, *, filled: bool = True
) -> Record:
    """Unless ``filled``, as it is stored: a paging tool's answer is hollow, and a file is only its path."""
    with engine.store.reading() as db:
        record = required(db, namespace, thread, record_id)
        if not filled:
            return record
        if record.kind != "file":
            return pages.filled(db, record)
        parts = contents.of_file(db, scope_of(db, namespace, thread), record.id)
    erased_in_part = len(parts) < record.details["parts"]
    return replace(record, text="".join(parts), heading=record.text, truncated=erased_in_part)


def required(db: Connection, namespace: str, thread: str | None, record_id: str) -> Record:
    """The error is the same for a record that is hidden, erased or was never there."""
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
        known, headers = passages.descriptions(db, ids), contents.table_headers(db, ids)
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
                table_header=headers.get(passage.record_id),
            )
        )
    return hits


def ranked(
    engine: Engine, namespace: str, thread: str | None, query: str, limit: int, filters: Filters | None = None
) -> list[Ranked]:
    with whole_import():
        from library_of_context.governor.recall import search as recall

    with engine.store.reading() as db:
        seen = scope_of(db, namespace, thread)
    question = Question.of(query, datetime.now().astimezone(), literal=True)
    return recall.search(engine, seen, question, filters or Filters(), limit) if question else []


def scope_of(db: Connection, namespace: str, thread: str | None) -> scope.Scope:
    return scope.Scope.of(
        db, namespace, threads.UNBORN if thread is None else threads.find(db, namespace, thread)
    )
