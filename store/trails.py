"""Trails: for an event that came in a transcript, a hash of that transcript up to it."""

from collections.abc import Sequence
from typing import NamedTuple

from library_of_context.store import threads
from library_of_context.store.connection import Connection


class Step(NamedTuple):
    """A transcript up to and including one message."""

    digest: bytes
    tokens: int


class Found(NamedTuple):
    record: int
    position: int
    tokens: int
    owner: str
    """The thread that holds the event."""
    tip: str | None
    """A thread that ends with it, if one does."""


def find(db: Connection, digest: bytes) -> Found | None:
    row = db.execute(
        f"""
        SELECT s.record, r.position, s.tokens, owner.name, t.name
        FROM trails s JOIN records r ON r.seq = s.record JOIN threads owner ON owner.id = r.thread
        LEFT JOIN threads t ON t.id = ifnull(s.fork, r.thread) AND t.length = r.position AND {threads.NAMED}
        WHERE s.digest = ? ORDER BY s.record DESC LIMIT 1
        """,
        (digest,),
    ).get
    return Found(*row) if row else None


def insert(db: Connection, seqs: Sequence[int], steps: Sequence[Step | None]) -> None:
    db.executemany(
        "INSERT INTO trails (record, digest, tokens) VALUES (?, ?, ?)",
        [(seq, *step) for seq, step in zip(seqs, steps, strict=True) if step],
    )


def note_fork(db: Connection, record: int, fork: int) -> None:
    """So that a retry finds the fork that its first try made."""
    db.execute("UPDATE trails SET fork = ? WHERE record = ?", (fork, record))
