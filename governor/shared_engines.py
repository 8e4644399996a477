"""One engine for each open file in this process, so that opening a library again costs almost nothing."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

from library_of_context.core.errors import StorageError
from library_of_context.core.process_forks import fork_safe_lock
from library_of_context.governor.engine import Engine
from library_of_context.text.embedding import Embedder
from library_of_context.workers.model import EmbedderChoice, check_embedder


@dataclass
class _Shared:
    engine: Engine
    holders: set["EngineHold"] = field(default_factory=set)


_lock = fork_safe_lock()
_open: dict[Hashable, _Shared] = {}


class EngineHold:
    """Keeps a file's engine open. The engine closes when its last hold is released.

    Only callers with the same settings share one. An embedder object counts as the same only if it is the
    very same object, since two may differ in ways that we cannot see, such as their keys.
    """

    def __init__(self, path: Path, redis_url: str, embedder: EmbedderChoice) -> None:
        choice = check_embedder(embedder)
        self._key = os.path.realpath(path), redis_url, id(choice) if isinstance(choice, Embedder) else choice
        if not self._join():
            # Opening can wait for another process, so it is done without the lock.
            self._shared = _Shared(Engine(path, redis_url, embedder), {self})
            with _lock:
                first = _open.setdefault(self._key, self._shared)
                own, self._shared = self._shared, first
                first.holders.add(self)
            if own is not first:
                own.engine.close()
        self.engine = self._shared.engine

    def release(self) -> None:
        """Releasing again does no harm."""
        with _lock:
            self._shared.holders.discard(self)
            if self._shared.holders:
                return
            self._withdraw()
        self._shared.engine.close()

    def _join(self) -> bool:
        with _lock:
            if (shared := _open.get(self._key)) is None:
                return False
            self._shared = shared
            shared.holders.add(self)
        try:
            shared.engine.resume()
        except BaseException as error:
            if is_replaced := isinstance(error, StorageError):  # The file at the path is another one now.
                with _lock:
                    self._withdraw()
            self.release()
            if not is_replaced:
                raise
            return False
        return True

    def _withdraw(self) -> None:
        if _open.get(self._key) is self._shared:
            del _open[self._key]
