"""Forgetting for good."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime

from library_of_context.core.erasure import ErasureReport, Selection
from library_of_context.core.errors import InvalidInput
from library_of_context.core.times import check_time
from library_of_context.core.validation import check_flag, check_name, check_path, shown
from library_of_context.interfaces.library.wing import Wing, check_thread


class Erasure(Wing):
    def forget(
        self,
        ids: Sequence[str] | None = None,
        *,
        threads: Sequence[str] | None = None,
        paths: Sequence[str | os.PathLike[str]] | None = None,
        before: datetime | str | None = None,
        everything: bool = False,
        thread_id: str | None = None,
        dry_run: bool = False,
    ) -> ErasureReport:
        """Erase for good, with their copies and parts, the namespace's records that one selector names.

        The selectors are ``ids``, whole ``threads``, the ``paths`` of files and folders, all from ``before``
        a time, and ``everything``. ``thread_id`` lets ``ids`` name a private thread's events, or confines
        ``before`` to that thread. If the report has ``leftovers``, call again to clear them.
        """
        from library_of_context.governor import erasure
        from library_of_context.ops import discovery

        self._check_may_erase("Forgetting")
        selection = Selection(
            ids=tuple(check_name(each, "An id in ids") for each in _listed(ids, "ids")),
            threads=tuple(check_name(each, "A name in threads") for each in _listed(threads, "threads")),
            paths=tuple(check_path(each, "A path in paths") for each in _listed(paths, "paths")),
            before=None if before is None else check_time(before, "before"),
            everything=check_flag(everything, "everything"),
            thread_id=check_thread(thread_id),
        )
        _check_one_selector(selection)
        dry_run = check_flag(dry_run, "dry_run")
        redis_url = self._engine.redis_url or discovery.redis_url(self._engine.store.path)
        return erasure.forget(self._engine, self._namespace, selection, dry_run=dry_run, redis_url=redis_url)


def _listed(values: object, field: str) -> list[object]:
    """An empty list is refused, so that it never leaves a wider selector in force."""
    if values is None:
        return []
    if (
        isinstance(values, str | bytes | dict)
        or not isinstance(values, Iterable)
        or not (listed := list(values))
    ):
        raise InvalidInput(f"{field} is {shown(values)}; pass a list of at least one. Nothing was erased.")
    return listed


def _check_one_selector(selection: Selection) -> None:
    given = [name for name in ("ids", "threads", "paths", "before", "everything") if getattr(selection, name)]
    if len(given) != 1:
        raise InvalidInput(
            f"forget was given {' and '.join(given) or 'no selector'}; pass exactly one of ids, threads, "
            "paths, before and everything=True. Nothing was erased."
        )
    if selection.thread_id and given[0] not in ("ids", "before"):
        raise InvalidInput(
            f"A thread narrows only ids and before, not {given[0]}. Leave it out. Nothing was erased."
        )
