"""The doctor's checks of Redis, the dispatcher and the workers. No finding contains a password."""

from collections.abc import Iterator, Mapping
from typing import Any

from redis import AuthenticationError, RedisError, ResponseError

from library_of_context.core import redis_names
from library_of_context.core.errors import InvalidInput
from library_of_context.ops.findings import Finding
from library_of_context.workers import heartbeats

OLDEST_VERSION = (6, 2)


def examine(redis_url: str, library_id: str | None) -> Iterator[Finding]:
    try:
        with heartbeats.connect(redis_url) as redis:
            redis.ping()
            try:
                facts: Any = redis.info()
            except ResponseError:
                facts = None
    except InvalidInput as error:
        yield Finding("redis", False, str(error), "Correct --redis-url or LIBRARY_OF_CONTEXT_REDIS_URL.")
        return
    except heartbeats.ClusterRefused as error:
        yield Finding.fault("redis", heartbeats.unreachable(redis_url, error))
        return
    except RedisError as error:
        yield Finding("redis", False, heartbeats.unreachable(redis_url, error), _remedy(error))
        return
    server = redis_names.server(redis_url)
    if facts is None:
        yield Finding("redis", True, f"Redis at {server} answers, but does not tell its version or policy.")
    else:
        yield from _settings(server, facts)
    if library_id:
        pool = heartbeats.worker_pool(redis_url, library_id)
        yield from (Finding.fault("workers", problem) for problem in pool.problems)
        if not pool.problems:
            yield Finding("workers", True, f"Dispatchers: {pool.dispatchers:,}. Workers: {pool.workers:,}.")


def _settings(server: str, facts: Mapping[str, Any]) -> Iterator[Finding]:
    version, policy = str(facts.get("redis_version", "")), facts.get("maxmemory_policy", "noeviction")
    old = tuple(int(part) for part in version.split(".") if part.isdecimal()) < OLDEST_VERSION
    remedy = f"Upgrade it to {'.'.join(map(str, OLDEST_VERSION))} or later." if old else None
    yield Finding("redis", not old, f"Redis at {server} answers, and is version {version}.", remedy)
    if facts.get("maxmemory") and policy != "noeviction":
        yield Finding(
            "redis",
            False,
            f"Its policy, {policy}, can evict jobs and workers' heartbeats, which holds indexing up.",
            "Set maxmemory-policy to noeviction.",
        )
    else:
        yield Finding("redis", True, "It evicts nothing.")


def _remedy(error: RedisError) -> str:
    if isinstance(error, AuthenticationError):
        return "Check the user and the password in the URL."
    if "certificate" in str(error).lower():
        return "Check its certificate, and name your own authority with ?ssl_ca_certs=FILE in the URL."
    return "Start it, or check the URL. A server with TLS needs rediss://."
