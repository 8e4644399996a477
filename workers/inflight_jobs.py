"""The jobs that one dispatcher has handed to RQ and not yet heard back from."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from redis import Redis, RedisError

from library_of_context.core import redis_names
from library_of_context.core.errors import Unavailable
from library_of_context.store import outbox
from library_of_context.store.connection import Store
from library_of_context.workers import heartbeats
from library_of_context.workers.jobs import Job
from library_of_context.workers.worker import JOB_FUNCTION, EmbeddingJob, open_queue

JOB_SECONDS = 300
"""How long a job may wait, and again how long it may run, before it is taken to hang and is sent anew."""
MISSING_SECONDS = 0.9
"""A job is briefly nowhere as a worker picks it up, and as its result is on the way."""
FAILURE_KEPT_SECONDS = 10


@dataclass(slots=True)
class _Flight:
    sent_at: float
    seen_at: float
    orphaned: bool = False
    """Whether, at the last look, a worker had begun it and was gone."""
    excused: bool = False


class InflightJobs:
    """A job's id in RQ is its lease."""

    def __init__(self, redis: Redis, library: str) -> None:
        self._redis = redis
        self._queue = open_queue(redis, library)
        self._flights: dict[str, _Flight] = {}

    def __len__(self) -> int:
        return len(self._flights)

    def leases(self) -> list[str]:
        return list(self._flights)

    def send(self, job: Job) -> None:
        now = time.monotonic()
        self._flights[job.lease] = _Flight(now, now)  # First, so that a failed send is found to be lost.
        self._queue.enqueue_call(
            JOB_FUNCTION,
            kwargs=asdict(job),
            job_id=job.lease,
            description=f"Embed {len(job.texts)} passages",  # RQ's own would put the texts in logs.
            timeout=JOB_SECONDS,
            ttl=JOB_SECONDS,
            result_ttl=0,
            failure_ttl=FAILURE_KEPT_SECONDS,
        )

    def forget(self, lease: str) -> None:
        self._flights.pop(lease, None)

    def excuse(self) -> None:
        """Call on an outage, which makes live workers look dead."""
        for flight in self._flights.values():
            flight.excused = True

    def was_fatal(self, lease: str) -> bool:
        """Whether a lost job's worker died while running it."""
        flight = self._flights[lease]
        return flight.orphaned and not flight.excused

    def survey(self, runners: Collection[str]) -> tuple[list[str], list[str]]:
        """The jobs that one of these live workers is running or will come to, and the jobs that are lost."""
        with self._redis.pipeline() as pipeline:
            pipeline.lrange(self._queue.key, 0, -1)
            for lease in self._flights:
                pipeline.hmget(EmbeddingJob.key_for(lease), ["status", "worker_name"])
            replies: list[Any] = pipeline.execute()
        queued, *states = replies
        now = time.monotonic()
        for (lease, flight), (status, runner) in zip(self._flights.items(), states, strict=True):
            waiting = status == b"queued" and lease.encode() in queued and runners
            running = status == b"started" and runner and runner.decode() in runners
            flight.orphaned = status == b"started" and not running
            if (waiting or running) and now - flight.sent_at < 2 * JOB_SECONDS:
                flight.seen_at = now
        alive = [lease for lease, flight in self._flights.items() if flight.seen_at == now]
        lost = [lease for lease, flight in self._flights.items() if now - flight.seen_at > MISSING_SECONDS]
        return alive, lost

    def cancel(self, leases: Collection[str]) -> None:
        """Take the jobs, and so their texts, out of Redis."""
        with self._redis.pipeline() as pipeline:
            for lease in leases:
                self.forget(lease)
                pipeline.lrem(self._queue.key, 0, lease)
                pipeline.delete(EmbeddingJob.key_for(lease))
            pipeline.execute()


def drop_void(redis_url: str, store: Store) -> None:
    """Cancel the library's jobs that hold no lease, be they waiting, running, failed or orphaned."""
    queue, prefix = redis_names.queue(store.library_id).encode(), EmbeddingJob.redis_job_namespace_prefix
    try:
        with heartbeats.connect(redis_url) as redis:
            jobs = {
                key.decode().removeprefix(prefix)
                for key in redis.scan_iter(f"{prefix}*", count=1_000, _type="hash")
                if redis.hget(key, "origin") == queue
            }
            with store.reading() as db:  # After the scan, since a job is leased before it is sent.
                void = jobs - outbox.leases(db)
            InflightJobs(redis, store.library_id).cancel(void)
    except RedisError as error:
        raise Unavailable(heartbeats.unreachable(redis_url, error)) from error
