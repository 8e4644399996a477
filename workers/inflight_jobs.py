"""Tracks the jobs that one dispatcher has sent to RQ and has no result for yet."""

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
"""How long a job may wait, and also how long it may run, before it is sent again."""
MISSING_SECONDS = 0.9
"""A job is briefly invisible while a worker picks it up, and while its result is in transit."""
FAILURE_KEPT_SECONDS = 10


@dataclass(slots=True)
class _SentJob:
    sent_at: float
    seen_at: float
    orphaned: bool = False
    """Whether, at the last check, the worker that started it had gone."""
    excused: bool = False


class InflightJobs:
    """A job's id in RQ is its lease."""

    def __init__(self, redis: Redis, library: str) -> None:
        self._redis = redis
        self._queue = open_queue(redis, library)
        self._sent: dict[str, _SentJob] = {}

    def __len__(self) -> int:
        return len(self._sent)

    def leases(self) -> list[str]:
        return list(self._sent)

    def send(self, job: Job) -> None:
        now = time.monotonic()
        self._sent[job.lease] = _SentJob(now, now)  # First, so that a failed send is found to be lost.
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
        self._sent.pop(lease, None)

    def excuse(self) -> None:
        """Call during an outage. It makes live workers look dead, so these jobs must not be blamed."""
        for sent in self._sent.values():
            sent.excused = True

    def was_fatal(self, lease: str) -> bool:
        """Whether a lost job's worker died while running it."""
        sent = self._sent[lease]
        return sent.orphaned and not sent.excused

    def survey(self, runners: Collection[str]) -> tuple[list[str], list[str]]:
        """Returns the jobs that a live worker is running or will take, and the jobs that are lost."""
        with self._redis.pipeline() as pipeline:
            pipeline.lrange(self._queue.key, 0, -1)
            for lease in self._sent:
                pipeline.hmget(EmbeddingJob.key_for(lease), ["status", "worker_name"])
            replies: list[Any] = pipeline.execute()
        queued, *states = replies
        now = time.monotonic()
        for (lease, sent), (status, runner) in zip(self._sent.items(), states, strict=True):
            waiting = status == b"queued" and lease.encode() in queued and runners
            running = status == b"started" and runner and runner.decode() in runners
            sent.orphaned = status == b"started" and not running
            if (waiting or running) and now - sent.sent_at < 2 * JOB_SECONDS:
                sent.seen_at = now
        alive = [lease for lease, sent in self._sent.items() if sent.seen_at == now]
        lost = [lease for lease, sent in self._sent.items() if now - sent.seen_at > MISSING_SECONDS]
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
    """Cancels the library's jobs that have no lease, whatever their state in RQ."""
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
