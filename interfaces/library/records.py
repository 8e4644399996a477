"""Adding records, and finding them."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from library_of_context.core import limits, ranges
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import KINDS, OWN_RELATIONS, Hit, Kind, LabelCount, Record, Related
from library_of_context.core.times import check_time, to_micros
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_labels,
    check_name,
    check_text,
    check_words,
    shown,
)
from library_of_context.governor import queries
from library_of_context.governor.recall.query import Filters
from library_of_context.interfaces.library.wing import Wing, check_thread
from library_of_context.producers import texts
from library_of_context.store.listings import Selection


class Records(Wing):
    """Each method sees the namespace's shared records, and those of the thread that ``thread_id`` names."""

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
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
    ) -> list[Hit]:
        """The best passages of the namespace's shared records and of the named thread, best first.

        A hit has all the ``labels``, and a time from ``since`` up to but not including ``until``.
        Folders, files and marks are found only if ``kinds`` names them.
        """
        return queries.search(
            self._engine,
            self._namespace,
            check_thread(thread_id),
            check_text(query, "query"),
            check_count(limit, "limit", 1, limits.SEARCH_HITS),
            Filters(check_labels(labels), _micros(since, "since"), _micros(until, "until"), _kinds(kinds)),
        )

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
        """Current records with every label in ``all_of`` and one in ``any_of``, newest first.

        A file's parts are in order. With ``preview_characters``, a longer text is cut and its record
        marked ``truncated``; with none, records are whole.
        """
        selection = Selection(
            all_of=check_labels(all_of, "all_of"),
            any_of=check_labels(any_of, "any_of"),
            since_micros=_micros(since, "since"),
            until_micros=_micros(until, "until"),
            kinds=_kinds(kinds),
        )
        thread, page = check_thread(thread_id), _page(limit, offset, preview_characters)
        return queries.select(self._engine.store, self._namespace, thread, selection, page, newest_first=True)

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
        """Current records with all the ``labels``, oldest first. The other arguments are ``gather``'s."""
        selection = Selection(
            all_of=check_labels(labels),
            since_micros=_micros(since, "since"),
            until_micros=_micros(until, "until"),
            kinds=_kinds(kinds),
        )
        thread, page = check_thread(thread_id), _page(limit, offset, preview_characters)
        return queries.select(
            self._engine.store, self._namespace, thread, selection, page, newest_first=False
        )

    def labels(
        self,
        *,
        prefix: str = "",
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[LabelCount]:
        """The labels in use, in order, each with the number of records that ``gather`` finds for it.

        For the values of one key, pass a ``prefix`` such as ``topic:``.
        """
        return queries.labels(
            self._engine.store,
            self._namespace,
            check_thread(thread_id),
            Selection(kinds=_kinds(kinds)),
            "" if prefix == "" else check_name(prefix, "prefix", limits.LABEL_CHARACTERS),
            _page(limit, offset),
        )

    def link(
        self, source: str, target: str, *, relation: str = "related_to", thread_id: str | None = None
    ) -> None:
        """Link two records by their ids, to be read as "source relation target". Again, it is a no-op."""
        if check_name(source, "source") == check_name(target, "target"):
            raise InvalidInput(f"source and target are both {shown(source)}; pass two records' ids.")
        if check_name(relation, "relation").strip().casefold() in OWN_RELATIONS:
            raise InvalidInput(
                f"relation is {shown(relation)}; the library keeps {', '.join(OWN_RELATIONS)} for itself. "
                "Choose another word."
            )
        queries.link(self._engine.store, self._namespace, check_thread(thread_id), source, relation, target)

    def traverse(
        self,
        id: str,
        *,
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Related]:
        """The current records one step away: those linked either way, then those that share a label.

        The rarest label comes first, and each leads to its newest 1,000 records at most.
        """
        thread, page = check_thread(thread_id), _page(limit, offset, preview_characters)
        return queries.traverse(self._engine.store, self._namespace, thread, check_name(id, "id"), page)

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
        """A record, whole or in part. An event of a private thread needs its ``thread_id``.

        Lines count from 1 and include ``end_line``. ``offset`` and ``length`` count characters within
        those lines. A file's record is read with the file's text, and its path as ``heading``.
        """
        most = limits.LAST_POSITION
        wanted = (
            check_count(start_line, "start_line", 1, most),
            None if end_line is None else check_count(end_line, "end_line", start_line, most),
            check_count(offset, "offset", 0, most),
            None if length is None else check_count(length, "length", 0, most),
        )
        record = queries.read(self._engine, self._namespace, check_thread(thread_id), check_name(id, "id"))
        return ranges.within(record, *wanted)


def _micros(moment: object, field: str) -> int | None:
    return None if moment is None else to_micros(check_time(moment, field))


def _kinds(kinds: object) -> tuple[Kind, ...]:
    if isinstance(kinds, str | dict) or not isinstance(kinds, Iterable):
        raise InvalidInput(f"kinds is {shown(kinds)}; pass a list such as ['file'].")
    return tuple(check_choice(kind, "A kind in kinds", KINDS) for kind in kinds)


def _page(limit: object, offset: object, preview_characters: int | None = None) -> queries.Page:
    most = limits.PAGE_RECORDS
    if preview_characters is not None:
        check_count(preview_characters, "preview_characters", 0, limits.PREVIEW_CHARACTERS)
        most = limits.PREVIEW_RECORDS
    return queries.Page(
        check_count(limit, "limit", 1, most),
        check_count(offset, "offset", 0, limits.LAST_POSITION),
        preview_characters,
    )
