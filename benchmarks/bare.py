"""The work that no library of this kind can avoid, done with nothing around it."""

from contextlib import closing
from pathlib import Path

import apsw
import numpy as np

from library_of_context.text.embedding import Vectors


class Log:
    """One table, as durable as a library's."""

    def __init__(self, path: Path) -> None:
        self._db = apsw.Connection(str(path))
        self._db.pragma("journal_mode", "wal")
        self._db.pragma("synchronous", "full")
        self._db.pragma("fullfsync", True)
        self._db.execute("CREATE TABLE log (text TEXT)")

    def insert(self, text: str) -> None:
        self._db.execute("INSERT INTO log VALUES (?)", (text,))

    def close(self) -> None:
        self._db.close()


def read_vectors(library: Path) -> Vectors:
    with closing(apsw.Connection(str(library))) as db:
        count, size = db.execute("SELECT max(seq), (SELECT length(data) FROM vectors) FROM vectors").get
        vectors = np.empty((count, size // 4), "<f4")
        memory = memoryview(vectors).cast("B")
        for row, (data,) in enumerate(db.execute("SELECT data FROM vectors ORDER BY seq")):
            memory[row * size : (row + 1) * size] = data
    return vectors
