"""Adding records, and finding them."""

from collections.abc import Sequence
from datetime import datetime

from library_of_context.core import limits
from library_of_context.core.checks import check_count, check_labels, check_name, check_text, check_words
from library_of_context.core.records import Hit, Record
from library_of_context.core.times import check_time
from library_of_context.governor import finding
from library_of_context.interfaces.library.wing import Wing, check_thread
from library_of_context.producers import texts


class Records(Wing):
    def add(self, text: str, *, labels: Sequence[str] = ()) -> Record:
        """Store any text as a record that the whole namespace can find. Labels are ``key:value`` strings."""
        record, seq = texts.add(
            self._engine.store, self._namespace, check_words(text, "text"), check_labels(labels)
        )
        self._engine.notify([seq])
        return record

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        thread_id: str | None = None,
    ) -> list[Hit]:
        """The best passages of the namespace's shared records and of the named thread, best first.

        A hit has all the ``labels``, and a time from ``since`` up to but not including ``until``.
        """
        return finding.search(
            self._engine,
            self._namespace,
            check_thread(thread_id),
            check_text(query, "query"),
            limit=check_count(limit, "limit", 1, limits.SEARCH_HITS),
            labels=check_labels(labels),
            since=None if since is None else check_time(since, "since"),
            until=None if until is None else check_time(until, "until"),
        )

    def read(self, id: str, *, thread_id: str | None = None) -> Record:
        """A whole record. An event of a private thread needs its ``thread_id``."""
        return finding.read(self._engine, self._namespace, check_thread(thread_id), check_name(id, "id"))
