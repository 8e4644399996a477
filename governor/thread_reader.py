"""Looking at threads without opening the whole library, which would load a model to index what is queued."""

import difflib
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from library_of_context.core import limits, ranges
from library_of_context.core.briefs import Line
from library_of_context.core.costs import Cost
from library_of_context.core.errors import NotFound
from library_of_context.core.notes import Note
from library_of_context.core.records import Event, Record, ThreadSummary
from library_of_context.core.request import LoggedRequest, Request
from library_of_context.core.validation import check_name, shown
from library_of_context.governor import briefs, queries
from library_of_context.governor.desk_store import DeskStore
from library_of_context.governor.request_log import reader, reasons
from library_of_context.governor.request_log.reader import PastRequest, ThreadCost
from library_of_context.store import overview, pages, records, scope, threads
from library_of_context.store.connection import Connection, Store


class ThreadReader:
    """The threads of one namespace. An unknown thread is an error here, while a governor would create it."""

    def __init__(self, library: Path | Store, namespace: str) -> None:
        self._namespace = check_name(namespace, "namespace")
        self._store = library if isinstance(library, Store) else Store(library)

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

    def length(self, thread_id: str) -> int:
        """The position of the thread's last event."""
        with self._store.reading() as db:
            return self._find(db, thread_id).length

    def version(self, thread_id: str | None, *, writes: bool) -> str:
        """A value that changes when text is erased or retired, or when the thread changes.

        With ``writes``, it also changes when anything is stored.
        """
        with self._store.reading() as db:
            thread = threads.find(db, self._namespace, thread_id) if thread_id else threads.UNBORN
            written = overview.newest_write(db) if writes else ""
            return f"{records.revision(db)}-{thread.id}-{thread.version}-{written}"

    def notes(self, offset: int, limit: int) -> list[Note]:
        """The namespace's notes, newest first, whether or not they still hold."""
        with self._store.reading() as db:
            return overview.all_notes(db, scope.Scope.of(db, self._namespace), limit, offset)

    def brief(self) -> list[Line]:
        """The brief. It runs the checks, and stores no outcome, so that looking changes no agent's desk."""
        store, namespace, size = self._store, self._namespace, limits.USUAL_BRIEF_BYTES
        with store.reading() as db:
            due = briefs.due_checks(db, scope.Scope.of(db, namespace))
        results = briefs.run_checks(store, namespace, due)
        with store.reading() as db:
            sections = briefs.Reader(db, scope.Scope.of(db, namespace), store.path, namespace)
            return sections.contents(results, size).lines(size)

    # The request log

    def costs(self, since: datetime | None) -> list[ThreadCost]:
        with self._store.reading() as db:
            return reader.thread_costs(db, self._namespace, since)

    def cost(self, thread_id: str, since: datetime | None = None) -> tuple[Cost, range]:
        """The cost of the thread's logged requests, and their numbers."""
        with self._store.reading() as db:
            found = reader.thread_cost(db, self._find(db, thread_id).id, thread_id, since)
        if found is None:
            return Cost(), range(0)
        return found.cost, range(found.last_request - found.cost.requests + 1, found.last_request + 1)

    def entries(self, thread_id: str, numbers: range) -> list[LoggedRequest]:
        return reader.entries(self._store, self._namespace, thread_id, numbers.start - 1, len(numbers))

    def past(self, thread_id: str, number: int | None) -> PastRequest:
        with self._store.reading() as db:
            self._find(db, thread_id)
            return reader.past(db, self._namespace, thread_id, number)

    def explain(self, thread_id: str, past: PastRequest, record_id: str) -> reasons.Explanation:
        with self._store.reading() as db:
            return reasons.explain(db, self._namespace, thread_id, past, check_name(record_id, "The id"))

    def _find(self, db: Connection, thread_id: str) -> threads.Thread:
        thread = threads.find(db, self._namespace, check_name(thread_id, "thread"))
        if thread is threads.UNBORN:
            known = [summary.id for summary in threads.listing(db, self._namespace, limits.PAGE_RECORDS, 0)]
            close = difflib.get_close_matches(thread_id, known, n=1)
            advice = f"Did you mean {shown(close[0])}?" if close else "`libctx threads` lists them."
            raise NotFound(f"Namespace {shown(self._namespace)} has no thread {shown(thread_id)}. {advice}")
        return thread
