"""Adding and finding records, on a running governor."""

from collections.abc import Sequence
from datetime import datetime

from library_of_context.core.records import Hit, Record
from library_of_context.interfaces.http.remote import Remote


class RemoteRecords(Remote):
    def add(self, text: str, *, labels: Sequence[str] = ()) -> Record:
        return self._call("add", Record, text=text, labels=labels)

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
        filters = {"labels": labels, "since": since, "until": until, "thread_id": thread_id}
        return self._call("search", list[Hit], query=query, limit=limit, **filters)

    def read(self, id: str, *, thread_id: str | None = None) -> Record:
        return self._call("read", Record, id=id, thread_id=thread_id)
