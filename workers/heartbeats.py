"""Heartbeats: each dispatcher and worker keeps one in Redis, and it expires seconds after the process dies.

RQ's own registry takes minutes to notice a dead worker, and forgets live ones when Redis is flushed.
"""

import json
import os
import secrets
import socket
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from redis import ConnectionPool, Redis, RedisError, ResponseError
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from library_of_context.core import redis_names
from library_of_context.core.errors import InvalidInput
from library_of_context.workers.jobs import WorkerPool

BEAT_SECONDS = 0.5
EXPIRY_SECONDS = 3


class ClusterRefused(RedisError):
    """The server is part of a Redis Cluster, which cannot run our transactions over several keys."""


@dataclass(frozen=True)
class Heartbeat:
    role: Literal["dispatcher", "worker"]
    name: str
    models: dict[str, str | None] = field(default_factory=dict)
    """By library: the model that a dispatcher asks for or a worker has loaded, as JSON, if any yet."""
    problems: dict[str, str] = field(default_factory=dict)
    """By library: why this process cannot do its part."""
    runner: str | None = None
    """The name under which RQ knows a worker."""

    def serves(self, library: str) -> bool:
        return library in self.models


def connect(redis_url: str, timeout_seconds: float = 2.0) -> Redis:
    """A client that fails fast. The caller's loop does the retrying."""
    server = redis_names.server(redis_url)
    try:
        defaults = {
            "socket_timeout": timeout_seconds,
            "socket_connect_timeout": timeout_seconds,
            "retry": Retry(NoBackoff(), 0),
        }
        # These options decide the form of replies, so the URL may not override them.
        fixed = {"protocol": 2, "decode_responses": False, "redis_connect_func": _greet}
        pool = ConnectionPool(**defaults | parse_url(redis_url) | fixed)  # type: ignore[no-untyped-call]
        pool.connection_class(**pool.connection_kwargs)  # Or an unknown option would fail only in use.
    except (ValueError, TypeError, RedisError) as error:
        raise InvalidInput(f"The Redis URL for {server} has a bad option: {error}") from error
    return Redis.from_pool(pool)


def _greet(connection: Any) -> None:
    """Refuses a Redis Cluster on each new connection. It would otherwise fail later with unclear errors."""
    try:
        connection.on_connect()
    except RedisError as error:
        if "cluster" in str(error).lower():  # It has no numbered databases to select.
            raise ClusterRefused from error
        raise
    connection.send_command("INFO", "cluster")
    with suppress(ResponseError):  # Not every user may ask.
        if b"cluster_enabled:1" in connection.read_response():
            raise ClusterRefused


def unreachable(redis_url: str, error: Exception) -> str:
    if isinstance(error, ClusterRefused):
        return (
            f"{redis_names.server(redis_url)} is a Redis Cluster, which is not supported. Use a single Redis."
        )
    return f"Redis at {redis_names.server(redis_url)} cannot be used ({type(error).__name__})."


def read(redis: Redis) -> list[Heartbeat]:
    members: Any = redis.smembers(redis_names.ROSTER)
    keys = sorted(members)
    values: Any = redis.mget(keys) if keys else []
    beats = []
    for key, value in zip(keys, values, strict=True):
        if value is None:
            redis.srem(redis_names.ROSTER, key)
        else:
            with suppress(ValueError, TypeError):  # Another release may have written it.
                beats.append(Heartbeat(**json.loads(value)))
    return beats


class HeartbeatSender:
    """Sends this process's heartbeat from a thread, so that it continues while the main thread is busy."""

    def __init__(self, redis: Redis, role: Literal["dispatcher", "worker"]) -> None:
        self.current = Heartbeat(role, f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}")
        self._redis = redis
        self._key = redis_names.member(self.current.name)
        self._posting = threading.Lock()  # Otherwise an old heartbeat could overwrite a newer one.
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._run, name="libctx-presence", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join(BEAT_SECONDS)

    def announce(self, **changes: Any) -> None:
        """Changes fields of the heartbeat, and sends it if it changed."""
        if (beat := replace(self.current, **changes)) != self.current:
            self.current = beat
            self._post()

    def _run(self) -> None:
        self._post()
        while not self._leaving.wait(BEAT_SECONDS):
            self._post()
        with suppress(RedisError):
            self._redis.delete(self._key)

    def _post(self) -> None:
        with self._posting, suppress(RedisError), self._redis.pipeline() as pipeline:
            pipeline.set(self._key, json.dumps(asdict(self.current)), ex=EXPIRY_SECONDS)
            pipeline.sadd(redis_names.ROSTER, self._key)
            pipeline.execute()


def worker_pool(redis_url: str, library: str) -> WorkerPool:
    try:
        with connect(redis_url, timeout_seconds=0.5) as redis:
            beats = read(redis)
    except ClusterRefused as error:
        return WorkerPool(0, 0, [unreachable(redis_url, error)])
    except RedisError as error:
        return WorkerPool(0, 0, [f"{unreachable(redis_url, error)} Start it, or check the URL."])
    dispatchers = sum(beat.role == "dispatcher" and beat.serves(library) for beat in beats)
    workers = sum(beat.role == "worker" and library not in beat.problems for beat in beats)
    problems = [f"{c.role.title()} {c.name}: {c.problems[library]}" for c in beats if library in c.problems]
    if not dispatchers:
        problems.append("No dispatcher is running. Start one with `libctx dispatch`.")
    if not workers:
        problems.append("No worker is running that can do the work. Start one with `libctx work`.")
    return WorkerPool(dispatchers, workers, problems)
