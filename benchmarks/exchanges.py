"""How many exchanges a second one file takes, from a process for each core that never pauses.

An exchange is ``prepare`` and ``commit`` for one of many users, with recall from a team's help pages. The
time runs until every turn has its vector. With the default model, the cores are the limit. With a hash in its
place, more of the time is the file's. The last row is the limit of the file's single writer, however many
cores there are: one second over the time for which an exchange holds the write lock.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks import bare, corpus, support
from benchmarks.support import Row
from benchmarks.users import HashEmbedder, chat_of, ingest_help
from library_of_context import LibraryOfContext
from library_of_context.store.lock import WriteLock

EXCHANGES_PER_USER = 5


class _TimedLock(WriteLock):
    seconds = 0.0

    @contextmanager
    def held(self) -> Iterator[None]:
        with super().held():
            started = time.perf_counter()
            yield
            self.seconds += time.perf_counter() - started


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--processes", type=int, default=os.cpu_count())
    flags.add_argument("--rounds", type=int, default=300, help="exchanges in each process")
    given = flags.parse_args(arguments)
    with support.scratch(given.folder) as folder:
        with closing(bare.Log(folder / "bare.sqlite")) as log:
            started = time.perf_counter()
            for _ in range(2 * given.rounds):
                log.insert("A short turn.")
            floor = given.rounds / (time.perf_counter() - started)
        with_model, _ = _measure(folder / "model", given.processes, given.rounds, hashed=False)
        with_hash, _ = _measure(folder / "hash", given.processes, given.rounds, hashed=True)
        _, of_writer = _measure(folder / "writer", 1, given.rounds, hashed=True)
    rows = [
        Row("exchanges with the default model", with_model, floor, "a second"),
        Row("exchanges with a hash for a model", with_hash, floor, "a second"),
        Row("the single writer's limit", of_writer, floor, "a second"),
    ]
    notes = [f"{given.processes} processes. Bare is two durable inserts of one row."]
    support.report("exchanges", rows, given.folder, notes=notes)


def _measure(folder: Path, processes: int, rounds: int, *, hashed: bool) -> tuple[float, float]:
    """Exchanges for each second of the run, and for each second that the write lock was held."""
    with _opened(folder, hashed) as library:
        ingest_help(library, folder)
    with support.fresh_processes(processes) as pool:
        runs = [pool.submit(_talk, folder, hashed, n, processes, rounds) for n in range(processes)]
        starts, ends, locked = zip(*(run.result() for run in runs), strict=True)
    return processes * rounds / (max(ends) - min(starts)), processes * rounds / sum(locked)


def _opened(folder: Path, hashed: bool) -> LibraryOfContext:
    return LibraryOfContext(
        folder / "library.sqlite", redis_url="", embedder=HashEmbedder() if hashed else None
    )


def _talk(folder: Path, hashed: bool, number: int, processes: int, rounds: int) -> tuple[float, float, float]:
    script = corpus.exchanges(rounds, 1_000, seed=f"exchanges-{number}")
    with _opened(folder, hashed) as library:
        chat_of(library, f"warming-up-{number}").preview(script[0][0])
        library.engine.store._lock = lock = _TimedLock(folder / "library.sqlite-lock")
        (folder / f"ready-{number}").touch()
        support.wait_until(lambda: len(list(folder.glob("ready-*"))) == processes, "the other processes")
        started = time.time()
        for n, (said, reply) in enumerate(script):
            chat = chat_of(library, f"user-{number}-{n % (rounds // EXCHANGES_PER_USER + 1)}")
            chat.prepare(said)
            chat.commit(reply)
        support.require(chat.flush(support.PATIENCE_SECONDS), "some turns were not indexed.")
        return started, time.time(), lock.seconds


if __name__ == "__main__":
    main()
