"""The dispatcher: leases work from the outbox, hands it to RQ, and stores the vectors that come back.

It renews a lease only while a live worker has the job or will take it. So work resumes seconds after a worker
dies, a job is lost or the dispatcher itself dies, and a slow worker may still finish.
"""

import logging
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from redis import RedisError, ResponseError

from library_of_context.core import redis_names
from library_of_context.core.errors import InvalidInput, StorageError
from library_of_context.store import outbox, vectors
from library_of_context.store.connection import Store
from library_of_context.store.spans import ReadAhead
from library_of_context.text.embedding import ModelIdentity
from library_of_context.workers import heartbeats, jobs
from library_of_context.workers.inflight_jobs import InflightJobs
from library_of_context.workers.model import LibraryModel

GROUP = "dispatchers"
JOBS_PER_WORKER = 3
"""Enough that a worker never waits for us, and few enough that a new turn is not stuck behind bulk work."""
POLL_SECONDS = 0.25
"""The longest that work waits if its notice was lost."""
REFUSAL_SHOWN_SECONDS = 60

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, store: Store, redis_url: str, model: LibraryModel) -> None:
        self._store = store
        self._library = store.library_id
        self._model = model
        self._redis_url = redis_url
        self._redis = heartbeats.connect(redis_url)
        self._heartbeat = heartbeats.HeartbeatSender(heartbeats.connect(redis_url), "dispatcher")
        self._inflight = InflightJobs(self._redis, self._library)
        self._streams = (redis_names.notices(self._library), redis_names.results(self._library))
        self._identity: ModelIdentity | None = None
        self._ahead = ReadAhead()
        self._runners: list[str] = []
        self._looked_at = self._renewed_at = 0.0
        self._outage: str | None = None
        self._refusal: tuple[str, float] | None = None

    def run(self, stop: threading.Event) -> None:
        """Runs until ``stop``, through any outage of Redis or the disk. Then it releases its leases."""
        self._announce()
        with self._heartbeat, self._redis:
            while not stop.is_set():
                try:
                    self._look_around()
                    self._send_jobs()
                    self._receive()
                    self._tend_leases()
                    self._outage = None
                except heartbeats.ClusterRefused as error:
                    raise InvalidInput(heartbeats.unreachable(self._redis_url, error)) from error
                except (RedisError, StorageError) as error:
                    self._inflight.excuse()
                    if not stop.wait(POLL_SECONDS):  # When everything is stopped, Redis may go first.
                        self._report_outage(error)
            with suppress(RedisError, StorageError):
                self._abandon(self._inflight.leases())

    def _look_around(self) -> None:
        """Find out the library's model, and which workers have it."""
        if time.monotonic() - self._looked_at < POLL_SECONDS:
            return
        with self._store.reading() as db:
            self._identity = vectors.model(db)
        # A new library's model is left open until there is work, in case its writer names one.
        undecided = self._identity is None and jobs.has_work(self._store)
        if undecided or self._model.choice is not None or self._model.problem:
            loaded = self._model.load()
            self._identity = loaded.identity if loaded else None
        self._announce()
        wanted = self._heartbeat.current.models[self._library]
        beats = heartbeats.read(self._redis)
        self._runners = [
            c.runner for c in beats if c.runner and wanted and c.models.get(self._library) == wanted
        ]
        self._looked_at = time.monotonic()

    def _send_jobs(self) -> None:
        """Without workers nothing is sent, so waiting work takes no room in Redis."""
        while self._identity and len(self._inflight) < JOBS_PER_WORKER * len(self._runners):
            busy = len(self._inflight) >= len(self._runners)
            if busy and not jobs.has_work(self._store, at_least=jobs.JOB_PASSAGES // 4):
                return  # Let a small backlog grow into one job until a worker is free.
            if (job := jobs.lease(self._store, self._identity, self._ahead)) is None:
                return
            self._inflight.send(job)
            self._cancel_void()  # An erasure may have searched Redis between the lease and the sending.

    def _receive(self) -> None:
        """Waits for a notice or a result. Lost entries are not redelivered: the outbox still has the work."""
        try:
            reply: Any = self._redis.xreadgroup(
                GROUP, GROUP, dict.fromkeys(self._streams, ">"), block=int(POLL_SECONDS * 1000), noack=True
            )
        except ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
            self._create_groups()  # Redis is new, or was flushed.
            return
        for stream, entries in reply or ():
            self._redis.xdel(stream, *(entry_id for entry_id, _ in entries))
            if stream.decode() == redis_names.results(self._library):
                for _, fields in entries:
                    self._store_result(fields)

    def _create_groups(self) -> None:
        for stream in self._streams:
            try:
                self._redis.xgroup_create(stream, GROUP, id="0", mkstream=True)
            except ResponseError as error:
                if not str(error).startswith("BUSYGROUP"):
                    raise

    def _store_result(self, fields: Mapping[bytes, bytes]) -> None:
        try:
            result = jobs.decode_result(fields)
            jobs.store_result(self._store, result)
        except InvalidInput as error:  # Its job will be found to be lost, and sent again.
            problem = f"A worker's result was refused. {error} Run the same release and model on all workers."
            log.warning("%s", problem, extra={"action": "result_refused"})
            self._refusal = problem, time.monotonic() + REFUSAL_SHOWN_SECONDS
        else:
            self._inflight.forget(result.lease)

    def _tend_leases(self) -> None:
        if not self._inflight or time.monotonic() - self._renewed_at < outbox.RENEW_SECONDS:
            return
        self._renewed_at = time.monotonic()
        self._cancel_void()
        alive, lost = self._inflight.survey(self._runners)
        if lost:
            log.info("%d jobs were lost, and will be sent again.", len(lost), extra={"action": "jobs_lost"})
            self._abandon(lost, fatal=[lease for lease in lost if self._inflight.was_fatal(lease)])
        if alive:
            with self._store.writing() as db:
                outbox.renew(db, alive)

    def _cancel_void(self) -> None:
        """An erasure ends leases, and its process may not know of Redis."""
        with self._store.reading() as db:
            void = set(self._inflight.leases()) - outbox.leases(db)
        self._inflight.cancel(void)

    def _abandon(self, leases: Collection[str], fatal: Collection[str] = ()) -> None:
        with self._store.writing() as db:
            for lease in leases:
                (outbox.blame if lease in fatal else outbox.give_back)(db, lease)
        self._inflight.cancel(leases)

    def _announce(self) -> None:
        if self._refusal and time.monotonic() > self._refusal[1]:
            self._refusal = None
        problem = self._model.problem or self._outage or (self._refusal[0] if self._refusal else None)
        self._heartbeat.announce(
            models={self._library: self._identity.to_json() if self._identity else None},
            problems={self._library: problem} if problem else {},
        )

    def _report_outage(self, error: RedisError | StorageError) -> None:
        problem = (
            heartbeats.unreachable(self._redis_url, error) if isinstance(error, RedisError) else str(error)
        )
        if problem != self._outage:
            log.warning("%s Waiting for it.", problem, extra={"action": "dispatch_paused"})
        self._outage = problem
