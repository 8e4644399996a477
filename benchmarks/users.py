"""Many users on one file: what 1,000 more add to a process, and ``prepare`` among 10,000 against among 10.

Every user has a namespace and reads a team's help pages. A hash of the words stands in for the model, with
vectors of the same size. The model's time is the same for any number of users, and would only hide a gap.
"""

import os
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks import corpus, support
from benchmarks.support import Row, Timings
from library_of_context import ContextGovernor, LibraryOfContext
from library_of_context.core import inputs
from library_of_context.core.formats import FORMATS
from library_of_context.producers import turns
from library_of_context.store import sharing, threads

FEW = 10
HELP_PAGES = 10
MOST_MEGABYTES_PER_USER = 0.2


class HashEmbedder:
    name, dimensions = "hash", 384

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        rows = np.zeros((len(texts), self.dimensions), np.float32)
        for row, text in zip(rows, texts, strict=True):
            np.add.at(row, [zlib.crc32(word.encode()) % self.dimensions for word in text.split()], 1)
        return rows


def ingest_help(library: LibraryOfContext, folder: Path) -> None:
    (pages := folder / "help").mkdir(exist_ok=True)
    writer = corpus.Writer("help")
    for n in range(HELP_PAGES):
        (pages / f"page-{n}.md").write_text(writer.statement(writer.topic(), 300), encoding="utf-8")
    library.ingest(pages, team="help")
    support.require(library.flush(support.PATIENCE_SECONDS), "the help pages were not indexed.")


def chat_of(library: LibraryOfContext, user: str) -> ContextGovernor:
    """What a service does at the start of each request."""
    (own := library.in_namespace(user)).join_team("help")
    return own.open_context_governor("chat", token_budget=4_000)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--users", type=int, default=1_000, help="how many more the process serves")
    flags.add_argument("--namespaces", type=int, default=10_000)
    flags.add_argument("--rounds", type=int, default=200)
    given = flags.parse_args(arguments)
    with (
        support.scratch(given.folder) as folder,
        _opened(folder, "few") as few,
        _opened(folder, "many") as many,
    ):
        _add_idle_users(many, given.namespaces - given.users - FEW)
        for library in (few, many):
            _serve(library, range(FEW))
        before = _usage()
        _serve(many, range(FEW, FEW + given.users))
        after = _usage()
        support.require(len(many.namespaces()) == given.namespaces + 1, "some users are missing.")
        timings = _prepare_in_turn({"few": few, "many": many}, given.rounds)
    more, among = (
        f"{given.users:,} more users",
        f"prepare among {given.namespaces:,} namespaces, against {FEW}",
    )
    allowed = MOST_MEGABYTES_PER_USER * given.users
    rows = [
        Row(f"{more}: memory added, against the limit", after[0] - before[0], allowed, "MB", at_most=1),
        Row(f"{more}: descriptors, against before", after[1], before[1], "open", at_most=1),
        Row(f"{more}: threads, against before", after[2], before[2], "running", at_most=1),
        Row(f"{among}, median", timings.median("many"), timings.median("few"), at_most=1.3),
        Row(f"{among}, p95", timings.p95("many"), timings.p95("few")),
    ]
    support.report("users", rows, given.folder, against="Against")


@contextmanager
def _opened(folder: Path, name: str) -> Iterator[LibraryOfContext]:
    with LibraryOfContext(folder / f"{name}.sqlite", redis_url="", embedder=HashEmbedder()) as library:
        ingest_help(library, folder)
        yield library


def _add_idle_users(library: LibraryOfContext, count: int) -> None:
    """Users of earlier days, each with one exchange. They are stored in one transaction, to save time."""
    store, history = library.engine.store, corpus.history(2 * count)
    with store.writing() as db:
        for name in (f"idle-{n}" for n in range(count)):
            sharing.join_team(db, name, "help")
            thread = threads.ensure(db, name, "chat")
            said = [
                inputs.from_parts(t.role, t.text, None, FORMATS["openai"])
                for t in (next(history), next(history))
            ]
            batch = turns.Batch((store.library_id, name, "chat"), said, datetime.now(UTC))
            turns.apply(db, thread, turns.drafts(db, thread, batch, turns.plan(db, thread, batch)))
    last = library.in_namespace(f"idle-{count - 1}")
    support.require(last.flush(support.PATIENCE_SECONDS), "the idle users were not indexed.")


def _serve(library: LibraryOfContext, users: range) -> None:
    """Each user opens the library as a program of its own would, and has two exchanges."""
    script = iter(corpus.exchanges(2 * len(users), 1_000, seed=f"serve-{users.start}"))
    for user in users:
        with LibraryOfContext(
            library.engine.store.path, redis_url="", embedder=library.engine.model.choice
        ) as own:
            chat = chat_of(own, f"user-{user}")
            for said, reply in (next(script), next(script)):
                chat.prepare(said)
                chat.commit(reply)
    library.in_namespace(f"user-{users[-1]}").flush()


def _usage() -> tuple[float, int, int]:
    time.sleep(0.2)  # The thread that renews a job's lease ends just after the job.
    return support.resident_megabytes(), len(os.listdir("/dev/fd")), threading.active_count()


def _prepare_in_turn(libraries: dict[str, LibraryOfContext], rounds: int) -> Timings:
    """Before each ``prepare`` another user takes a reply back, so every cache has to be checked."""
    timings = Timings()
    for n, (said, reply) in enumerate(corpus.exchanges(rounds + FEW, 1_000, seed="users")):
        for name, library in libraries.items():
            (other := chat_of(library, "user-0")).commit(reply)
            other.rewind()
            other.flush()
            with timings.of(name if n >= FEW else "first after a pause"):
                (chat := chat_of(library, f"user-{1 + n % (FEW - 1)}")).prepare(said)
            chat.commit(reply)
            chat.flush()
    return timings


if __name__ == "__main__":
    main()
