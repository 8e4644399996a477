"""Vectors, and the one model that all of them come from."""

from collections.abc import Iterable

from library_of_context.store import outbox
from library_of_context.store.connection import Connection
from library_of_context.text.embedding import ModelIdentity


def model(db: Connection) -> ModelIdentity | None:
    """``None`` until a model is first used."""
    recorded: str | None = db.execute("SELECT embedder FROM library").get
    return ModelIdentity.from_json(recorded) if recorded else None


def generation(db: Connection) -> int:
    current: int = db.execute("SELECT vector_generation FROM library").get
    return current


def next_generation(db: Connection) -> None:
    """Have every process drop the vectors and keywords that it holds in memory."""
    db.execute("UPDATE library SET vector_generation = vector_generation + 1")


def adopt_model(db: Connection, identity: ModelIdentity, in_place_of: ModelIdentity | None = None) -> None:
    """Make this the library's model, unless it has another. Its vectors stay."""
    if model(db) == in_place_of:
        db.execute("UPDATE library SET embedder = ?", (identity.to_json(),))


def switch_model(db: Connection, identity: ModelIdentity) -> int:
    """Drop every vector. Returns how many records are queued to get new ones."""
    db.execute("DELETE FROM vectors")
    db.execute("UPDATE library SET embedder = ?", (identity.to_json(),))
    next_generation(db)
    return outbox.requeue(db)


def insert(db: Connection, rows: Iterable[tuple[int, int, bytes]]) -> None:
    """Rows of passage, namespace and data. A passage that has a vector keeps it."""
    db.executemany("INSERT OR IGNORE INTO vectors (passage, namespace, data) VALUES (?, ?, ?)", list(rows))


def count(db: Connection, namespace: int) -> int:
    total: int = db.execute("SELECT count(*) FROM vectors WHERE namespace = ?", (namespace,)).get
    return total


def last(db: Connection) -> int:
    """The ``seq`` of the vector that was committed last, or 0."""
    return int(db.execute("SELECT ifnull(max(seq), 0) FROM vectors").get)


def namespaces_with_newer(db: Connection, seq: int) -> list[int]:
    query = "SELECT DISTINCT namespace FROM vectors NOT INDEXED WHERE seq > ?"
    return [namespace for (namespace,) in db.execute(query, (seq,))]
