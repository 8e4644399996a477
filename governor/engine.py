"""One open library file: its store, model and indexes, and the embedded indexer or the link to Redis.

The libraries that a process opens on one file share an engine, so opening another costs almost nothing.
"""

import copy
import os
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from library_of_context.core import redis_names
from library_of_context.core.errors import InvalidInput, StorageError
from library_of_context.core.process_forks import fork_safe_lock, order_fork_hooks
from library_of_context.governor.desk_store import DeskStore
from library_of_context.governor.indexes import Indexes
from library_of_context.producers.notices import Notices
from library_of_context.store import namespaces, progress, vectors
from library_of_context.store.connection import Store
from library_of_context.text.embedding import Embedder
from library_of_context.workers.embedded import EmbeddedIndexer
from library_of_context.workers.jobs import WorkerPool
from library_of_context.workers.model import EmbedderChoice, LibraryModel, check_embedder

FLUSH_POLL_SECONDS = 0.01
"""How often a flush looks at work that another process is doing."""
FLUSH_OVERSHOOT = 0.01
"""The share of the time waited that is added to the poll interval. Polling takes CPU from the workers."""
WORKER_POLL_SECONDS = 0.5
WORKER_GRACE_SECONDS = 5.0
"""How long a flush waits for a missing Redis, dispatcher or worker, which may be just starting."""


class Engine:
    """Shared by all namespaces and threads. An empty ``redis_url`` means embedded mode."""

    def __init__(self, path: Path, redis_url: str, embedder: EmbedderChoice = None) -> None:
        self.redis_url = redis_url
        self._check_settings(embedder)
        order_fork_hooks()
        self.store = Store(path)
        self.model = LibraryModel(self.store, embedder)
        self.indexes = Indexes(self.store)
        self.desks = DeskStore()
        self._notices = Notices(redis_url, self.store.library_id) if redis_url else None
        self._indexer = (
            None if redis_url else EmbeddedIndexer(self.store, self.model, self.indexes.refresh_loaded)
        )
        self.store.on_queued = self._notify
        if redis_url and embedder is not None:
            with self.store.reading() as db:
                undecided = vectors.model(db) is None
            if undecided:
                self.model.load()  # Or the dispatcher would give the new library the default model.

    def resume(self) -> None:
        """Readies the engine for another holder. Raises ``StorageError`` if its file has been replaced."""
        self.store.check_file()
        with self.store.connection():  # A forked child learns of a restore only when it connects.
            pass
        if self._indexer:
            self._indexer.wake()

    def flush(self, namespace: str, timeout: float) -> bool:
        """Wait until what the namespace can read is indexed. Returns early if nothing can index it."""
        deadline = time.monotonic() + timeout
        with self.store.reading() as db:
            readable, last = namespaces.readable_from(db, namespace), progress.last_queued(db)
        if not readable:
            return True
        waiting = partial(self._is_queued, readable, last, quarantined=False)
        if self._indexer:
            self._wait_for_indexer(self._indexer, waiting, deadline)
        else:
            self._wait_for_workers(waiting, deadline)
        complete = not waiting() and not self._is_queued(readable, last, quarantined=True)
        for each in readable:
            self.indexes.refresh(each)
        return complete

    def drop_void_jobs(self, redis_url: str) -> None:
        """Remove from Redis the jobs whose lease has ended, since they hold copies of texts."""
        if redis_url:
            from library_of_context.workers import inflight_jobs

            inflight_jobs.drop_void(redis_url, self.store)

    def worker_pool(self) -> WorkerPool:
        own = [self.model.problem] if self.model.problem else []
        try:
            self.store.check_file()
        except StorageError as error:
            own.insert(0, str(error))
        if self._indexer:
            self._indexer.wake()  # A forked child has no thread until it needs one.
            problems = list(dict.fromkeys(filter(None, [*own, self._indexer.problem])))
            return WorkerPool(dispatchers=0, workers=0 if problems else 1, problems=problems)
        from library_of_context.workers import heartbeats

        remote = heartbeats.worker_pool(self.redis_url, self.store.library_id)
        return replace(remote, problems=own + remote.problems)

    def close(self) -> None:
        for part in (self._indexer, self._notices, self.indexes, self.store):
            if part is not None:
                part.close()

    def _notify(self, record_seqs: Sequence[int]) -> None:
        """The store calls this after a commit, so no writer has to."""
        if self._indexer:
            self._indexer.wake()
        elif self._notices:
            self._notices.post(record_seqs)

    def _check_settings(self, embedder: EmbedderChoice) -> None:
        choice = check_embedder(embedder)
        if self.redis_url:
            redis_names.server(self.redis_url)
            if isinstance(choice, Embedder):
                raise InvalidInput(
                    f"The embedder {choice.name!r} is a Python object, which workers cannot load. "
                    'Name a hub model or a folder, or pass redis_url="".'
                )

    def _wait_for_indexer(
        self, indexer: EmbeddedIndexer, waiting: Callable[[], bool], deadline: float
    ) -> None:
        while waiting() and (left := deadline - time.monotonic()) > 0:
            if indexer.hurry(min(left, WORKER_POLL_SECONDS)) and not self.worker_pool().workers:
                return

    def _wait_for_workers(self, waiting: Callable[[], bool], deadline: float) -> None:
        started = running_at = asked_at = time.monotonic()
        while waiting() and (now := time.monotonic()) < min(deadline, running_at + WORKER_GRACE_SECONDS):
            time.sleep(min(FLUSH_POLL_SECONDS + (now - started) * FLUSH_OVERSHOOT, WORKER_POLL_SECONDS))
            if now - asked_at > WORKER_POLL_SECONDS:
                asked_at = now
                if (pool := self.worker_pool()).dispatchers and pool.workers:
                    running_at = now

    def _is_queued(self, readable: Sequence[int], last: int, *, quarantined: bool) -> bool:
        with self.store.connection() as db:
            return any(progress.is_queued(db, n, up_to=last, quarantined=quarantined) for n in readable)


@dataclass
class _Shared:
    engine: Engine
    holders: int = 0


_shared_lock = fork_safe_lock()
_shared: dict[Hashable, _Shared] = {}


class EngineHold:
    """Keeps a file's engine open. The engine closes when its last hold is released.

    Only callers with the same settings share one. An embedder object counts as the same only if it is the
    very same object, since two may differ in ways that we cannot see, such as their keys.
    """

    def __init__(self, path: Path, redis_url: str, embedder: EmbedderChoice) -> None:
        choice = check_embedder(embedder)
        self._key = os.path.realpath(path), redis_url, id(choice) if isinstance(choice, Embedder) else choice
        self._held: _Shared | None = None
        held = self._join() or self._open(path, redis_url, embedder)
        self.engine = copy.copy(held.engine)
        """It has the shared engine's parts. After ``release`` it refuses work, even if others go on."""

    def release(self) -> None:
        """Releasing again does no harm."""
        self.engine.store = self.engine.store.closed_copy()
        self._leave()

    def _join(self) -> _Shared | None:
        with _shared_lock:
            if (held := _shared.get(self._key)) is None:
                return None
            held.holders += 1
            self._held = held
        try:
            held.engine.resume()
        except StorageError:  # The file at the path is another one now.
            self._leave(is_stale=True)
        except BaseException:
            self._leave()
            raise
        return self._held

    def _open(self, path: Path, redis_url: str, embedder: EmbedderChoice) -> _Shared:
        own = _Shared(Engine(path, redis_url, embedder))  # This can wait, so it is done without the lock.
        with _shared_lock:
            self._held = held = _shared.setdefault(self._key, own)
            held.holders += 1
        if held is not own:  # Another thread was first.
            own.engine.close()
        return held

    def _leave(self, *, is_stale: bool = False) -> None:
        with _shared_lock:
            held, self._held = self._held, None
            if held is None:
                return
            held.holders -= 1
            is_last = held.holders == 0
            if (is_last or is_stale) and _shared.get(self._key) is held:
                del _shared[self._key]
        if is_last:
            held.engine.close()
