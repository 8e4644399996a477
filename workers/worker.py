"""The worker: an RQ worker that turns texts into vectors. It holds no state and never opens SQLite.

Dispatchers' heartbeats tell it each library's model. It takes jobs only for the models that it has.
"""

import logging
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.job import Job as RqJob

from library_of_context.core import redis_names
from library_of_context.core.errors import Conflict, InvalidInput, LibraryError, Unavailable
from library_of_context.text.embedding import Embedder, EmbedderSpec, ModelIdentity, OnnxEmbedder
from library_of_context.workers import heartbeats, jobs
from library_of_context.workers.model import RETRY_SECONDS

JOB_FUNCTION = f"{__name__}.embed_job"
MOST_RESULTS = 500
"""The bound on a stream of results that no dispatcher is reading."""
WAIT_SECONDS = 1
"""The longest wait for a job, which is also the longest delay before a stop is noticed."""
ROSTER_SECONDS = 0.25

log = logging.getLogger(__name__)

_embedders: dict[str, Embedder] = {}
"""The loaded models by fingerprint. RQ calls a job by name, so this is how the job finds them."""


def embed_job(redis: Redis, job: jobs.Job) -> None:
    """Safe to repeat: a result counts only once."""
    embedder = _embedders[job.fingerprint]
    result = job.result(jobs.embed(embedder, job.texts), ModelIdentity.of(embedder))
    entry: dict[Any, Any] = jobs.encode_result(result)
    redis.xadd(redis_names.results(job.library), entry, maxlen=MOST_RESULTS, approximate=False)


class EmbeddingJob(RqJob):
    """An ordinary RQ job can name any function, callback or webhook. This runs ``embed_job`` or nothing."""

    _was_fetched = False

    def restore(self, raw_data: dict[bytes, bytes]) -> None:
        super().restore({k: v for k, v in raw_data.items() if b"callback" not in k and k != b"webhooks"})
        self._was_fetched = True

    def to_dict(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        """A worker never writes the texts back, since an erasure may have deleted the job meanwhile."""
        fields = super().to_dict(*arguments, **options)
        return {name: value for name, value in fields.items() if name != "data" or not self._was_fetched}

    def _execute(self) -> None:
        if self.func_name != JOB_FUNCTION:
            raise InvalidInput(
                f"The job {self.id!r} names another function; workers run {JOB_FUNCTION} only."
            )
        try:
            embed_job(self.connection, jobs.Job(**self.kwargs))
        except Exception as error:
            # RQ logs and stores the whole exception chain, and foreign errors may quote a text.
            raise Unavailable(
                str(error) if isinstance(error, LibraryError) else f"{type(error).__name__} was raised."
            ) from None


def open_queue(redis: Redis, library: str) -> Queue:
    return Queue(redis_names.queue(library), redis, job_class=EmbeddingJob, serializer="json")


class _Runner(SimpleWorker):
    """Runs jobs in this process: a fork would load the model again, and can hang onnxruntime."""

    @property
    def connection_timeout(self) -> int:
        return WAIT_SECONDS + 2  # RQ's default would wait seven minutes for a frozen Redis.

    def handle_exception(self, job: RqJob, *exc_info: Any) -> None:
        """Replaces RQ's handler, which would log the job's arguments, and so its texts."""
        log.warning("A job failed, and will be sent again. %s", exc_info[1], extra={"action": "job_failed"})


class Worker:
    """With ``embedder``, it has that model only. Without, it loads the one that each library names."""

    def __init__(self, redis_url: str, embedder: Embedder | None = None) -> None:
        self._redis_url = redis_url
        self._redis = heartbeats.connect(redis_url)
        self._heartbeat = heartbeats.HeartbeatSender(heartbeats.connect(redis_url), "worker")
        self._own = embedder
        self._refusals: dict[str, tuple[str, float]] = {}
        self._connected = True

    def run(self, stop: threading.Event) -> None:
        """Call on the main thread. It outlasts any outage of Redis, and finishes its job when stopped."""
        if (rq_log := logging.getLogger("rq.worker")).getEffectiveLevel() > logging.DEBUG:
            rq_log.setLevel(logging.WARNING)  # Or it writes three lines for each job.
        with self._heartbeat, self._redis:
            while not stop.is_set():
                try:
                    if libraries := self._libraries():
                        self._work(libraries, stop)
                    else:
                        stop.wait(ROSTER_SECONDS)
                except heartbeats.ClusterRefused as error:
                    raise InvalidInput(heartbeats.unreachable(self._redis_url, error)) from error
                except RedisError as error:
                    if not stop.wait(ROSTER_SECONDS) and self._connected:
                        problem = heartbeats.unreachable(self._redis_url, error)
                        log.warning("%s Waiting for it.", problem, extra={"action": "redis_lost"})
                    self._connected = False

    def _work(self, libraries: list[str], stop: threading.Event) -> None:
        """Take jobs until the libraries change.

        RQ's own loop cannot change its queues, quits when Redis does, and can hang on SIGTERM.
        """
        queues = [open_queue(self._redis, library) for library in libraries]
        runner = _Runner(
            queues,
            # A new name each time, so that a job cut off by an outage has no live worker.
            name=f"{self._heartbeat.current.name}-{secrets.token_hex(2)}",
            connection=self._redis,
            job_class=EmbeddingJob,
            serializer="json",
            log_job_description=False,
            worker_ttl=30,
            maintenance_interval=60,
        )
        runner.register_birth()  # type: ignore[no-untyped-call]
        self._heartbeat.announce(runner=runner.name)
        log.info("Serving %s.", ", ".join(libraries), extra={"action": "worker_ready"})
        try:
            looked_at = time.monotonic()
            while not stop.is_set():
                if time.monotonic() - looked_at > WAIT_SECONDS:
                    if self._libraries() != libraries:
                        break
                    runner.heartbeat()
                    if runner.should_run_maintenance_tasks:
                        runner.run_maintenance_tasks()  # type: ignore[no-untyped-call]
                    looked_at = time.monotonic()
                self._run_one(runner, queues)
                queues.append(queues.pop(0))  # No library starves another.
        finally:
            self._heartbeat.announce(runner=None)
        runner.register_death()  # type: ignore[no-untyped-call]

    def _run_one(self, runner: _Runner, queues: Iterable[Queue]) -> None:
        with suppress(DequeueTimeout):
            if taken := Queue.dequeue_any(queues, WAIT_SECONDS, self._redis, EmbeddingJob, "json"):
                runner.execute_job(*taken)

    def _libraries(self) -> list[str]:
        """The libraries that have a dispatcher and whose model is loaded here."""
        beats = [beat for beat in heartbeats.read(self._redis) if beat.role == "dispatcher"]
        self._connected = True
        wanted = {library: model for beat in beats for library, model in beat.models.items() if model}
        problems = {library: why for library, model in wanted.items() if (why := self._refusal(model))}
        models = {library: model for library, model in wanted.items() if library not in problems}
        if models:  # A dispatcher that restarts finds its model still loaded.
            for unused in _embedders.keys() - {
                ModelIdentity.from_json(m).fingerprint for m in models.values()
            }:
                del _embedders[unused]
        self._heartbeat.announce(models=models, problems=problems)
        return sorted(models)

    def _refusal(self, model: str) -> str | None:
        """Why the model cannot be used here. ``None`` once it is loaded."""
        reason, retry_at = self._refusals.get(model, (None, 0.0))
        if time.monotonic() < retry_at:
            return reason
        try:
            self._load(ModelIdentity.from_json(model))
        except LibraryError as error:
            if str(error) != reason:
                log.warning("%s", error, extra={"action": "model_refused"})
            self._refusals[model] = str(error), time.monotonic() + RETRY_SECONDS
            return str(error)
        return None

    def _load(self, wanted: ModelIdentity) -> None:
        if wanted.fingerprint in _embedders:
            return
        embedder = self._own or OnnxEmbedder(_loadable(wanted))
        if (identity := ModelIdentity.of(embedder)).fingerprint != wanted.fingerprint:
            raise Conflict(
                f"The library's vectors come from {wanted}, but this worker has {identity}. "
                "Give it a copy of the first with --embedder."
            )
        _embedders[wanted.fingerprint] = embedder


def _loadable(model: ModelIdentity) -> EmbedderSpec:
    if model.spec is None:
        raise Unavailable(
            f"The library's vectors come from a Python object, {model}, which workers cannot load. "
            "Use embedded mode, or switch the library over with `libctx embedder NAME`."
        )
    return model.spec
