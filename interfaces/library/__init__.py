"""The library, as users call it."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from library_of_context.core import limits, settings
from library_of_context.core.checks import (
    check_choice,
    check_count,
    check_flag,
    check_labels,
    check_name,
    check_seconds,
    check_text,
    check_words,
)
from library_of_context.core.formats import FORMATS
from library_of_context.core.records import FormatName, Hit, Record, ThreadSummary
from library_of_context.core.times import check_time
from library_of_context.governor import finding
from library_of_context.governor.engine import Engine
from library_of_context.governor.thread import GovernedThread
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.ops.status import library_status
from library_of_context.producers import texts
from library_of_context.store import threads
from library_of_context.text.counting import TokenizerChoice, counter_for
from library_of_context.workers.model import EmbedderChoice

PROTECTED_SHARE = 0.2


class LibraryOfContext:
    """One namespace of a library's file. It is safe to share between threads.

    An argument that is ``None`` is taken from ``LIBRARY_OF_CONTEXT_DB``, ``_NAMESPACE`` or ``_REDIS_URL``.
    Failing that, the file is in the user's data folder, and indexing runs in a thread of this process.
    ``embedder`` is by default the one that the file records.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        namespace: str | None = settings.DEFAULT_NAMESPACE,
        redis_url: str | None = None,
        embedder: EmbedderChoice = None,
    ) -> None:
        self._namespace = check_name(settings.namespace(namespace), "namespace")
        self._engine = Engine(settings.database_path(path), settings.redis_url(redis_url), embedder)
        self._owns_engine = True

    @classmethod
    def _sharing(cls, engine: Engine, namespace: str) -> Self:
        """A view on an engine that someone else closes."""
        view = cls.__new__(cls)
        view._namespace, view._engine, view._owns_engine = check_name(namespace, "namespace"), engine, False
        return view

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Returns promptly. Whoever opens the file next finishes any indexing."""
        if self._owns_engine:
            self._engine.close()

    def open_context_governor(
        self,
        thread_id: str,
        *,
        token_budget: int = 12_000,
        recent_token_budget: int | None = None,
        protected_token_budget: int | None = None,
        recall_token_budget: int | None = None,
        tokenizer: TokenizerChoice = None,
        format: FormatName = "openai",
        shared: bool = False,
    ) -> ContextGovernor:
        """The governor of a thread, new or stored. The budget covers a request's input only.

        The other budgets are ceilings that need not add up: on recent turns when a desk is laid, on
        protected text, and on what is recalled for each input. ``tokenizer`` is a hub name, a
        ``tokenizer.json``, a tiktoken encoding or a callable. A thread that was once ``shared`` stays
        so until ``share(False)``.
        """
        check_count(token_budget, "token_budget", limits.SMALLEST_BUDGET_TOKENS, limits.LARGEST_BUDGET_TOKENS)
        protected = _share(protected_token_budget, "protected_token_budget")
        governor = ContextGovernor(
            GovernedThread(
                engine=self._engine,
                namespace=self._namespace,
                name=check_name(thread_id, "thread_id"),
                format=FORMATS[check_choice(format, "format", FORMATS)],
                named_counter=None if tokenizer is None else counter_for(tokenizer),
                budget_tokens=token_budget,
                recent_tokens=_share(recent_token_budget, "recent_token_budget"),
                protected_tokens=int(token_budget * PROTECTED_SHARE)
                if protected is None
                else min(protected, token_budget),
                recall_tokens=_share(recall_token_budget, "recall_token_budget"),
            )
        )
        if check_flag(shared, "shared"):
            governor.share()
        return governor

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
            _thread(thread_id),
            check_text(query, "query"),
            limit=check_count(limit, "limit", 1, limits.SEARCH_HITS),
            labels=check_labels(labels),
            since=None if since is None else check_time(since, "since"),
            until=None if until is None else check_time(until, "until"),
        )

    def read(self, id: str, *, thread_id: str | None = None) -> Record:
        """A whole record. An event of a private thread needs its ``thread_id``."""
        return finding.read(self._engine, self._namespace, _thread(thread_id), check_name(id, "id"))

    def threads(self, *, limit: int = 100, offset: int = 0) -> list[ThreadSummary]:
        """The namespace's threads, the most recently active first."""
        check_count(limit, "limit", 1, limits.PAGE_RECORDS)
        check_count(offset, "offset", 0, limits.LAST_POSITION)
        with self._engine.store.reading() as db:
            return threads.listing(db, self._namespace, limit, offset)

    def flush(self, timeout: float = 60.0) -> bool:
        """Wait until the namespace is indexed, and say whether it is. Keywords never need this."""
        return self._engine.flush(self._namespace, check_seconds(timeout, "timeout"))

    def status(self) -> dict[str, Any]:
        """Watermarks, the queue, the embedder and any problems, ready for JSON."""
        return library_status(self._engine, self._namespace)


def _share(value: object, field: str) -> int | None:
    return None if value is None else check_count(value, field, 0, limits.LARGEST_BUDGET_TOKENS)


def _thread(thread_id: object) -> str | None:
    return None if thread_id is None else check_name(thread_id, "thread_id")
