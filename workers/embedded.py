"""Indexing without Redis, in a thread of the caller's process. The next process does any unfinished work."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from library_of_context.core.errors import LibraryError, StorageError
from library_of_context.core.interrupts import Wakeup
from library_of_context.core.process_forks import BackgroundThread, fork_delayed, reset_in_child
from library_of_context.store import outbox
from library_of_context.store.connection import Store
from library_of_context.store.spans import ReadAhead
from library_of_context.workers import jobs
from library_of_context.workers.model import LibraryModel, LoadedModel

POLL_SECONDS = 0.5
"""How often to look for work that other processes queued."""
GATHER_SECONDS = 0.05
"""The pause after a small job, so that a burst of writes becomes one job."""
REST_SECONDS = 0.002
"""Keeps a flush from spinning the thread while another process holds the work."""
CLOSE_SECONDS = 1.0
TEXTS_PER_CALL = 8
"""Few enough that closing never waits long for the model."""
FORK_WAIT_SECONDS = 1.0
"""How long a fork waits for an embedder of the caller's own, which may be slow to answer."""

log = logging.getLogger(__name__)


class EmbeddedIndexer:
    def __init__(self, store: Store, model: LibraryModel, caught_up: Callable[[], None]) -> None:
        """``caught_up`` is called, in the thread, after the job that empties the queue."""
        self.problem: str | None = None
        """Why the last job failed, unless a record was the cause."""
        self._store = store
        self._model = model
        self._caught_up = caught_up
        self._closing = False
        self._thread = BackgroundThread("libctx-indexer")
        self._reset()
        reset_in_child(self, EmbeddedIndexer._reset)
        self.wake()
        atexit.register(self.close)  # Or the next process would wait for the lease to run out.

    def wake(self) -> None:
        """In a forked child, the first call starts the thread."""
        self._woken.set()
        self._thread.start(self._run)

    def hurry(self, timeout: float) -> bool:
        """Have the thread look for work now. Returns whether it finished a round in time."""
        round_ended = Wakeup()
        self._waiting.append(round_ended)
        self._hurried.set()
        self.wake()
        return round_ended.wait(timeout)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing = True
        self._hurried.set()
        self._woken.set()
        self._thread.join(CLOSE_SECONDS)
        self._give_back()  # The thread may be stuck in a download or a slow embedder.

    def _reset(self) -> None:
        self._lease: str | None = None
        self._ahead = ReadAhead()
        self._woken, self._hurried = Wakeup(), Wakeup()
        self._waiting: deque[Wakeup] = deque()

    def _run(self) -> None:
        while True:
            self._woken.clear()
            self._hurried.clear()
            if self._closing:
                return
            passages = self._round()
            while self._waiting:
                self._waiting.popleft().set()
            if self.problem:
                self._hurried.wait(POLL_SECONDS)
            elif passages == 0:
                time.sleep(REST_SECONDS)
                self._woken.wait(POLL_SECONDS)
            elif passages < jobs.JOB_PASSAGES:
                self._hurried.wait(GATHER_SECONDS)

    def _round(self) -> int:
        """Do one job, if there is one. Returns its number of passages."""
        try:
            model = self._model.load() if jobs.has_work(self._store) else None
            job = None
            if model and not self._closing:
                job = jobs.lease(self._store, model.identity, self._ahead, watched=False)
            if model and job:
                with self._holding(job.lease):
                    self._do(job, model)
                if not self._closing and not jobs.has_work(self._store):
                    self._caught_up()
        except Exception as error:  # The thread must survive a full disk, an embedder's outage and bugs.
            ours = isinstance(error, LibraryError)
            problem = str(error) if ours else f"Indexing failed ({type(error).__name__}). See the log."
            if problem != self.problem and not self._closing:
                log.warning("%s", problem, exc_info=not ours, extra={"action": "indexing_paused"})
            self.problem = problem
            return 0
        self.problem = None
        return len(job.passages) if job else 0

    def _do(self, job: jobs.Job, model: LoadedModel) -> None:
        outcomes: list[jobs.Outcome] = []
        for start in range(0, len(job.texts), TEXTS_PER_CALL):
            if self._closing:
                return
            with fork_delayed(FORK_WAIT_SECONDS):
                outcomes += jobs.embed(model.embedder, job.texts[start : start + TEXTS_PER_CALL])
        jobs.store_result(self._store, job.result(outcomes, model.identity))
        self._lease = None

    @contextmanager
    def _holding(self, lease: str) -> Iterator[None]:
        """Renews the lease however long the embedder takes, and gives it back unless it was settled."""
        done = threading.Event()

        def keep_renewing() -> None:
            while not done.wait(outbox.RENEW_SECONDS):
                with suppress(StorageError), self._store.writing() as db:
                    outbox.renew(db, [lease])

        self._lease = lease
        threading.Thread(target=keep_renewing, name="libctx-lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()
            self._give_back()

    def _give_back(self) -> None:
        lease, self._lease = self._lease, None
        if lease:
            with suppress(StorageError), self._store.writing() as db:  # If this fails, the lease expires.
                outbox.give_back(db, lease)
