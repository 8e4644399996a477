"""Adding and finding records, on a running governor."""

from collections.abc import Sequence
from datetime import datetime

from library_of_context.core.records import Hit, Kind, LabelCount, Record, Related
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
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
    ) -> list[Hit]:
        filters = {"since": since, "until": until, "kinds": kinds, "thread_id": thread_id}
        return self._call("search", list[Hit], query=query, limit=limit, labels=labels, **filters)

    def gather(
        self,
        *,
        all_of: Sequence[str] = (),
        any_of: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Record]:
        filters = {"since": since, "until": until, "kinds": kinds, "thread_id": thread_id}
        page = {"limit": limit, "offset": offset, "preview_characters": preview_characters}
        return self._call("gather", list[Record], all_of=all_of, any_of=any_of, **filters, **page)

    def timeline(
        self,
        *,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Record]:
        filters = {"since": since, "until": until, "kinds": kinds, "thread_id": thread_id}
        page = {"limit": limit, "offset": offset, "preview_characters": preview_characters}
        return self._call("timeline", list[Record], labels=labels, **filters, **page)

    def labels(
        self,
        *,
        prefix: str = "",
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[LabelCount]:
        filters = {"prefix": prefix, "kinds": kinds, "thread_id": thread_id}
        return self._call("labels", list[LabelCount], limit=limit, offset=offset, **filters)

    def link(
        self, source: str, target: str, *, relation: str = "related_to", thread_id: str | None = None
    ) -> None:
        self._call("link", object, source=source, target=target, relation=relation, thread_id=thread_id)

    def traverse(
        self,
        id: str,
        *,
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Related]:
        page = {"limit": limit, "offset": offset, "preview_characters": preview_characters}
        return self._call("traverse", list[Related], id=id, thread_id=thread_id, **page)

    def read(
        self,
        id: str,
        *,
        thread_id: str | None = None,
        start_line: int = 1,
        end_line: int | None = None,
        offset: int = 0,
        length: int | None = None,
    ) -> Record:
        wanted = {"start_line": start_line, "end_line": end_line, "offset": offset, "length": length}
        return self._call("read", Record, id=id, thread_id=thread_id, **wanted)
