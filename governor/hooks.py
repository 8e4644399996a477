"""What a coding agent's hook reads and writes in the library.

A hook is a short process, so this opens only the file and loads no model or index. Most hooks only store
a capture, so the code for recall and for the brief is imported when it is needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from library_of_context.producers.captures import store_waiting
from library_of_context.store import captures, namespaces, passages, threads
from library_of_context.store.connection import Store
from library_of_context.store.scope import Scope

if TYPE_CHECKING:
    from library_of_context.core.briefs import Line
    from library_of_context.core.records import Passage
    from library_of_context.governor.desk.fence import Dated

LOCK_WAIT_SECONDS = 1.0
STORE_SECONDS = 0.5
CHECK_SECONDS = 1.5


class HookLibrary:
    """The library as one session of a coding agent sees it."""

    def __init__(self, path: Path, namespace: str, thread: str) -> None:
        self._store = Store(path, patience_seconds=LOCK_WAIT_SECONDS)
        self.path, self.thread = self._store.path, thread
        with self._store.reading() as db:
            self.namespace = namespaces.of_project(db, namespace)

    def close(self) -> None:
        self._store.close()

    def store_captures(self) -> None:
        """Move captures from the spool into their threads. A later hook stores any that are left."""
        store_waiting(self._store, STORE_SECONDS)

    def brief(self, max_bytes: int) -> list[Line]:
        from library_of_context.governor.briefs import brief_lines

        return brief_lines(self._store, self.namespace, max_bytes, None, CHECK_SECONDS)

    def last_requests(self, limit: int) -> list[Passage]:
        """What the user said in this session, newest first."""
        with self._store.reading() as db:
            thread = threads.find(db, self.namespace, self.thread)
            return passages.at_spans(db, captures.last_requests(db, thread, limit))

    def recall(
        self, text: str, similar: Sequence[tuple[str, str]], since_micros: int, least: float
    ) -> list[Dated]:
        """Passages related to the text. Keyword matches of ``least`` confidence alternate with ``similar``.

        Each of ``similar`` is a record's id and a passage's text. The session's own events from
        ``since_micros`` on are left out, because the agent still has them.
        """
        from library_of_context.governor.desk.fence import Dated, day
        from library_of_context.governor.recall import by_keywords

        with self._store.reading() as db:
            thread = threads.find(db, self.namespace, self.thread)
            scope = Scope.of(db, self.namespace, thread)
            both = zip_longest(
                by_keywords.matches(db, scope, text, least),
                [captures.of_record(db, *hit) for hit in similar],
            )
            ranked = [passage for pair in both for passage in pair if passage is not None]
            found = by_keywords.read(db, scope, captures.Held(thread, since_micros), text, ranked)
        return [Dated(each, day(each), bool(each.thread) and each.thread == thread.id) for each in found]
