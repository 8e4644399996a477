"""Libraries of any size, built once in bulk and kept. Each is one shared thread, fully indexed.

Bulk vectors are synthetic: the real embedding of a turn's topic, plus noise. So they have the model's
common mean and its clusters, and a real query lands among them.
"""

import hashlib
import itertools
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import corpus, support
from library_of_context.core.ids import new_id
from library_of_context.core.records import Event
from library_of_context.core.settings import DEFAULT_NAMESPACE
from library_of_context.core.values import digest
from library_of_context.producers import turns
from library_of_context.store import migrations, progress, records, threads, vectors
from library_of_context.store.connection import Connection, Store
from library_of_context.text import passages, terms
from library_of_context.text.embedding import ModelIdentity, OnnxEmbedder, Vectors

THREAD = "history"
BATCH_TURNS = 20_000
NOISE = 0.8
"""The length of the noise beside a topic's unit vector. Turns on a topic then have a cosine of 0.6."""


@cache
def embedder() -> OnnxEmbedder:
    return OnnxEmbedder()


def cached(folder: Path, passages: int) -> Path:
    """Only to be read. It is built again when the schema, the terms or the corpus change."""
    path = folder / f"library-{passages}-{_recipe()}.sqlite"
    if not path.exists():
        print(f"Building a library of {passages:,} passages.", file=sys.stderr)
        with support.scratch(folder) as scratch:
            _build(scratch / path.name, passages)
            (scratch / path.name).rename(path)
    return path


@contextmanager
def copy(folder: Path, passages: int) -> Iterator[Path]:
    """A library to write to."""
    original = cached(folder, passages)
    with support.scratch(folder) as scratch:
        path = shutil.copyfile(original, scratch / "library.sqlite")
        with path.open("rb+") as file:
            os.fsync(file.fileno())  # Or the first timed checkpoint would pay for the copy.
        yield path


@contextmanager
def watching(path: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that waits until everything is embedded.

    Unlike ``flush`` it does no work itself: what the library leaves undone, the next timed call pays for.
    """

    def idle() -> bool:
        with store.reading() as db:
            return not progress.last_queued(db)

    def settle() -> None:
        support.wait_until(idle, "indexing")
        time.sleep(0.005)  # Or the indexing thread's last steps could slow the floor.

    with closing(Store(path)) as store:
        yield settle


def append(db: Connection, said: Sequence[corpus.Turn]) -> None:
    """Store turns as ``record`` would, but in the caller's transaction. Returns their ``seq``."""
    thread = threads.ensure(db, DEFAULT_NAMESPACE, THREAD)
    drafts = []
    for position, turn in enumerate(said, thread.length + 1):
        message = {"role": turn.role, "content": turn.text, "name": turn.author}
        event = Event(
            id=new_id(),
            text=turn.text,
            at=turn.at,
            author=turn.author,
            position=position,
            role=turn.role,
            message=message,
        )
        drafts.append(records.draft(event, digest=digest(message)))
    turns.apply(db, thread, drafts)


def _build(path: Path, passages: int) -> None:
    history, noise = corpus.history(passages), np.random.default_rng(0)
    with closing(Store(path)) as store:
        while said := list(itertools.islice(history, BATCH_TURNS)):
            with store.writing() as db:
                append(db, said)
                thread = threads.find(db, DEFAULT_NAMESPACE, THREAD)
                ids = range(thread.length - len(said) + 1, thread.length + 1)
                rows = zip(ids, _synthetic(said, noise), strict=True)
                vectors.insert(db, [(passage, thread.namespace, row.tobytes()) for passage, row in rows])
                db.execute("DELETE FROM outbox")
        with store.writing() as db:
            support.require(db.execute("SELECT max(id) FROM passages").get == passages, "a turn was split.")
            vectors.adopt_model(db, ModelIdentity.of(embedder()))
            threads.set_shared(db, thread, True)


def _synthetic(said: Sequence[corpus.Turn], noise: np.random.Generator) -> Vectors:
    rows = np.stack([_centre(turn.topic) for turn in said])
    rows += noise.standard_normal(rows.shape, np.float32) * (NOISE / rows.shape[1] ** 0.5)
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype("<f4")


@cache
def _centre(topic: int) -> Vectors:
    return embedder().embed([" ".join(corpus.topics()[topic])])[0]


def _recipe() -> str:
    sources = [*migrations.scripts(), terms.__file__, passages.__file__, corpus.__file__, __file__]
    content = b"".join(Path(source).read_bytes() for source in sources)
    return hashlib.sha256(content + sys.version.encode()).hexdigest()[:10]
