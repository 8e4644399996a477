"""The library, as users call it."""

import os
from typing import Any, Self

from library_of_context.core import limits, settings
from library_of_context.core.formats import FORMATS
from library_of_context.core.records import FormatName, ThreadSummary
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_flag,
    check_name,
    check_seconds,
)
from library_of_context.governor.engine import Engine
from library_of_context.governor.thread import GovernedThread
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.library.backups import Backups
from library_of_context.interfaces.library.briefs import Briefs
from library_of_context.interfaces.library.erasure import Erasure
from library_of_context.interfaces.library.folders import Folders
from library_of_context.interfaces.library.notes import Notes
from library_of_context.interfaces.library.projects import Projects
from library_of_context.interfaces.library.records import Records
from library_of_context.interfaces.library.sharing import Sharing
from library_of_context.interfaces.library.transfer import Transfer
from library_of_context.ops.status import library_status
from library_of_context.producers.notes import shelf_files
from library_of_context.store import threads
from library_of_context.text.tokens import TokenizerChoice, counter_for
from library_of_context.workers.model import EmbedderChoice

PROTECTED_SHARE = 0.2


class LibraryOfContext(Records, Folders, Erasure, Transfer, Notes, Briefs, Projects, Sharing, Backups):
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
        self._owns_engine = self._may_erase = self._is_owner = True
        # A process may have died between committing a note and appending it.
        shelf_files.update(self._engine.store, self._namespace)

    @classmethod
    def _sharing(cls, engine: Engine, namespace: str, *, may_erase: bool = False) -> Self:
        """A view on an engine that someone else closes."""
        view = cls.__new__(cls)
        view._namespace, view._engine, view._owns_engine = check_name(namespace, "namespace"), engine, False
        view._may_erase, view._is_owner = may_erase, False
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
        brief: bool = False,
    ) -> ContextGovernor:
        """The governor of a thread, new or stored. The budget covers a request's input only.

        The other budgets are ceilings that need not add up: on recent turns when a desk is laid, on
        protected text, and on what is recalled for each input. ``tokenizer`` is a hub name, a
        ``tokenizer.json``, a tiktoken encoding or a callable. A thread that was once ``shared`` stays
        so until ``share(False)``. With ``brief``, the desk opens with the namespace's brief.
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
                brief=check_flag(brief, "brief"),
            )
        )
        if check_flag(shared, "shared"):
            governor.share()
        return governor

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
