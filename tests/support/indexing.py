"""Scripted embedders, and a way to write records below the public interface."""

import threading
import zlib
from datetime import UTC, datetime

import numpy as np

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.ops.status import library_status
from library_of_context.store import namespaces, records


class WordEmbedder:
    """Counts hashed words. It raises on a word in ``chokes_on``, and waits while not ``awake``."""

    def __init__(self, name="words", dimensions=16, chokes_on=()):
        self.name, self.dimensions, self.chokes_on = name, dimensions, set(chokes_on)
        self.down = False
        self.seen = []
        self.called = threading.Event()
        self.awake = threading.Event()
        self.awake.set()

    def embed(self, texts):
        self.called.set()
        self.awake.wait()
        rows = np.zeros((len(texts), self.dimensions))
        for row, text in zip(rows, texts, strict=True):
            if self.down or self.chokes_on & set(text.split()):
                raise RuntimeError(f"cannot embed {text}")
            for word in text.split():
                row[zlib.crc32(word.encode()) % self.dimensions] += 1
        self.seen += texts
        return rows


def insert(store, *texts, namespace="default", priority=records.TURN_PRIORITY) -> list[int]:
    drafts = [records.draft(Record(id=new_id(), text=text, at=datetime.now(UTC))) for text in texts]
    with store.writing() as db:
        return [
            records.insert(db, namespaces.ensure(db, namespace), new, priority=priority) for new in drafts
        ]


def write(engine, *texts, namespace="default") -> None:
    insert(engine.store, *texts, namespace=namespace)


def sentences(count: int, words: int = 8) -> list[str]:
    return [f"Entry {n}: " + "the quick build ran late " * (words // 5) for n in range(count)]


def status(engine, namespace="default") -> dict:
    return library_status(engine, namespace)
