"""Running and repairing the indexing pipeline: dispatch, retry, reindex, and switching the embedder."""

import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from library_of_context.governor.engine import Engine
from library_of_context.ops import discovery
from library_of_context.store import namespaces, outbox
from library_of_context.store.connection import Store
from library_of_context.store.reindex import rebuild
from library_of_context.workers.model import EmbedderChoice, LibraryModel


def dispatch(database: Path, redis_url: str, embedder: EmbedderChoice, stop: threading.Event) -> None:
    """Hand indexing jobs to workers until ``stop`` is set."""
    from library_of_context.workers.dispatcher import Dispatcher  # Redis's client is slow to load.

    with closing(Store(database)) as store, discovery.announced(database, redis_url):
        Dispatcher(store, redis_url, LibraryModel(store, embedder)).run(stop)


def retry_quarantined(database: Path) -> int:
    """Returns how many records are queued again."""
    with closing(Store(database)) as store, store.writing() as db:
        return outbox.retry_quarantined(db)


def switch_embedder(database: Path, embedder: EmbedderChoice) -> int:
    """Returns how many records are queued for new vectors."""
    with closing(Store(database)) as store:
        return LibraryModel(store).switch(embedder)


def reindex(engine: Engine) -> Iterator[int]:
    """Rebuild all keywords, and queue all records for new vectors. Yields the passages done so far."""
    return rebuild(engine.store)


def namespace_names(engine: Engine) -> list[str]:
    with engine.store.reading() as db:
        return list(namespaces.names(db).values())
