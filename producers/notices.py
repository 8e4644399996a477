"""Tells the dispatcher that records were committed. A notice is only a hint: the outbox holds the work.

A background thread posts them, so no write waits for Redis, for DNS or for a module to load.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from library_of_context.core import redis_names
from library_of_context.core.interrupts import Wakeup
from library_of_context.core.process_forks import BackgroundThread, reset_in_child, whole_import

MOST_NOTICES = 1_000
"""The limit on the Redis stream, and on the notices that wait to be posted."""
REDIS_SECONDS = 1.0
CLOSE_SECONDS = 0.1


class Notices:
    def __init__(self, redis_url: str, library_id: str) -> None:
        self._redis_url = redis_url
        self._stream = redis_names.notices(library_id)
        self._closing = False
        self._thread = BackgroundThread("libctx-notices")
        self._reset()
        reset_in_child(self, Notices._reset)

    def post(self, records: Sequence[int]) -> None:
        """Call after the commit. Never waits and never fails."""
        self._waiting.extend(records)
        self._woken.set()
        self._thread.start(self._run)

    def close(self) -> None:
        self._closing = True
        self._woken.set()
        self._thread.join(CLOSE_SECONDS)

    def _reset(self) -> None:
        self._waiting: deque[int] = deque(maxlen=MOST_NOTICES)
        self._woken = Wakeup()

    def _run(self) -> None:
        with whole_import():
            import redis
            from redis.backoff import NoBackoff
            from redis.retry import Retry

        with redis.Redis.from_url(
            self._redis_url,
            socket_timeout=REDIS_SECONDS,
            socket_connect_timeout=REDIS_SECONDS,
            retry=Retry(NoBackoff(), 0),
        ) as client:
            while records := self._take():
                with suppress(redis.RedisError, OSError), client.pipeline(transaction=False) as pipeline:
                    for record in records:
                        pipeline.xadd(self._stream, {"record": record}, maxlen=MOST_NOTICES)
                    pipeline.execute()

    def _take(self) -> list[int]:
        """Waits for records. Empty only on closing."""
        while not self._waiting and not self._closing:
            self._woken.wait()
        return [self._waiting.popleft() for _ in range(len(self._waiting))]
