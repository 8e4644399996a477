"""Looking at threads without opening the whole library, which would load a model to index what is queued."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from library_of_context.core import limits, ranges
from library_of_context.core.errors import NotFound
from library_of_context.core.records import Event, Record, ThreadSummary
from library_of_context.core.request import Request
from library_of_context.core.validation import check_name, shown
from library_of_context.governor import queries
from library_of_context.governor.desk_store import DeskStore
from library_of_context.store import pages, scope, threads
from library_of_context.store.connection import Connection, Store


class ThreadReader:
    """The threads of one namespace. An unknown thread is an error here, while a governor would create it."""

    def __init__(self, path: Path, namespace: str) -> None:
        self._namespace = check_name(namespace, "namespace")
        self._store = Store(path)

    def close(self) -> None:
        self._store.close()

    def summaries(self, offset: int, limit: int) -> list[ThreadSummary]:
        return queries.thread_summaries(self._store, self._namespace, queries.Page(limit, offset))

    def history(self, thread_id: str, after: int, limit: int, preview_characters: int | None) -> list[Event]:
        """Retired events are included."""
        with self._store.reading() as db:
            self._find(db, thread_id)
        return queries.history(
            self._store,
            self._namespace,
            thread_id,
            after,
            limit,
            None,
            retired=True,
            preview_characters=preview_characters,
        )

    def latest_request(self, thread_id: str) -> Request:
        with self._store.reading() as db:
            saved, _ = DeskStore().load(db, self._find(db, thread_id).id)
        if saved is None:
            raise NotFound(f"Thread {shown(thread_id)} has no desk until a request is prepared for it.")
        return saved.outcome.request(saved.tools)

    def previews(self, thread_id: str, ids: Iterable[str]) -> list[Record]:
        """The start of each of these records that the thread can still see."""
        with self._store.reading() as db:
            visible = scope.Scope.of(db, self._namespace, self._find(db, thread_id))
            found = (scope.read(db, visible, record_id) for record_id in ids)
            filled = (pages.filled(db, record) for record in found if record)
            return [ranges.preview(record, limits.USUAL_PREVIEW_CHARACTERS) for record in filled]

    def _find(self, db: Connection, thread_id: str) -> threads.Thread:
        thread = threads.find(db, self._namespace, check_name(thread_id, "thread"))
        if thread is threads.UNBORN:
            known = [summary.id for summary in threads.listing(db, self._namespace, limits.PAGE_RECORDS, 0)]
            close = difflib.get_close_matches(thread_id, known, n=1)
            advice = f"Did you mean {shown(close[0])}?" if close else "`libctx threads` lists them."
            raise NotFound(f"Namespace {shown(self._namespace)} has no thread {shown(thread_id)}. {advice}")
        return thread
