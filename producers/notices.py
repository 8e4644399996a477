"""Tells the dispatcher what was committed. A notice is only a hint, since the outbox holds the work.

A thread does the posting, so no write waits for Redis, for a name server or for an import.
"""

import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from library_of_context.core import redis_names

MOST_NOTICES = 1_000
"""The bound on the stream, and on what waits to be posted."""
REDIS_SECONDS = 1.0
CLOSE_SECONDS = 0.1


class Notices:
    def __init__(self, redis_url: str, library_id: str) -> None:
        self._redis_url = redis_url
        self._stream = redis_names.notices(library_id)
        self._waiting: deque[int] = deque(maxlen=MOST_NOTICES)
        self._changed = threading.Condition()
        self._closing = False
        self._thread: threading.Thread | None = None

    def post(self, records: Sequence[int]) -> None:
        """Call after the commit. Never waits and never fails."""
        with self._changed:
            self._waiting.extend(records)
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="libctx-notices", daemon=True)
                self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        if self._thread:
            self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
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
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            records = list(self._waiting)
            self._waiting.clear()
            return records
