"""Threads to look at. An open library loads a model to index what is queued; this only reads."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from library_of_context.core import limits, ranges
from library_of_context.core.errors import NotFound
from library_of_context.core.ranges import page_of
from library_of_context.core.records import Record, ThreadSummary
from library_of_context.core.request import Request
from library_of_context.core.validation import check_name, shown
from library_of_context.governor.desk_store import DeskStore
from library_of_context.interfaces.cli.options import check_library
from library_of_context.store import pages, scope, threads
from library_of_context.store.connection import Connection, Store


@dataclass(frozen=True)
class ReadingRoom:
    """One snapshot of a namespace. Unlike a governor, it takes an unknown thread for a mistake."""

    db: Connection
    namespace: str

    def summaries(self, offset: int, limit: int) -> list[ThreadSummary]:
        return threads.listing(self.db, self.namespace, limit, offset)

    def history(self, thread_id: str, after: int, limit: int, preview_characters: int | None) -> list[Record]:
        events = threads.events_backwards(self.db, self._find(thread_id), after, after + limit, retired=True)
        return page_of(ranges.preview(event, preview_characters) for event in events)[::-1]

    def latest_request(self, thread_id: str) -> Request:
        saved, _ = DeskStore().load(self.db, self._find(thread_id).id)
        if saved is None:
            raise NotFound(f"Thread {shown(thread_id)} has no desk until a request is prepared for it.")
        return saved.outcome.request(saved.tools)

    def records(self, thread_id: str, ids: Iterable[str]) -> list[Record]:
        """Previews of those that the thread can still see."""
        seen = scope.Scope.of(self.db, self.namespace, self._find(thread_id))
        found = (scope.read(self.db, seen, record_id) for record_id in ids)
        filled = (pages.filled(self.db, record) for record in found if record)
        return [ranges.preview(record, limits.USUAL_PREVIEW_CHARACTERS) for record in filled]

    def _find(self, thread_id: str) -> threads.Thread:
        thread = threads.find(self.db, self.namespace, check_name(thread_id, "thread"))
        if thread is threads.UNBORN:
            known = [summary.id for summary in self.summaries(0, limits.PAGE_RECORDS)]
            close = difflib.get_close_matches(thread_id, known, n=1)
            advice = f"Did you mean {shown(close[0])}?" if close else "`libctx threads` lists them."
            raise NotFound(f"Namespace {shown(self.namespace)} has no thread {shown(thread_id)}. {advice}")
        return thread


@contextmanager
def reading_room(path: Path, namespace: str) -> Iterator[ReadingRoom]:
    with closing(Store(check_library(path))) as store, store.reading() as db:
        yield ReadingRoom(db, check_name(namespace, "namespace"))
