"""``prepare`` with recall and default settings, against the floor.

The floor is one durable commit, one embedding of the same input, and one float32 FAISS flat scan on one
thread. Both median and p95 are held against its median. Each round adds an input and a reply to the
library. The library's own thread indexes them between timed calls, as it would during a model's.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import compress
from pathlib import Path
from statistics import median

import faiss

from benchmarks import bare, corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import ContextGovernor, LibraryOfContext

INPUT_WORDS = {"questions": None, "60-word turns": 60}
WARM_UP_ROUNDS = 3
LEAST_RECALLING = 0.25
"""The share of desks that must gain passages. On the others, recall is not sure or has nothing to add."""
MEDIAN_TARGETS = {1_000: 2.5, 100_000: 1.5, 1_000_000: 1}
"""For a question, by the number of passages."""


class Floor:
    PARTS = ("commit", "embedding", "scan")

    def __init__(self, library: Path) -> None:
        vectors = bare.read_vectors(library)
        faiss.omp_set_num_threads(1)
        self._index = faiss.IndexFlatIP(vectors.shape[1])
        self._index.add(vectors)
        self._log = bare.Log(library.with_name("bare.sqlite"))

    def time(self, text: str, timings: Timings) -> None:
        with timings.of("floor"):
            with timings.of("commit"):
                self._log.insert(text)
            with timings.of("embedding"):
                query = libraries.embedder().embed_query(text)
            with timings.of("scan"):
                self._index.search(query[None], 10)

    def close(self) -> None:
        self._log.close()


def converse(
    governor: ContextGovernor, floor: Floor, settle: Callable[[], None], exchanges: Sequence[tuple[str, str]]
) -> tuple[Timings, list[int]]:
    """The timings, and how many passages each call recalled that the desk before it lacked."""
    timings, gains = Timings(), []
    for number, (said, reply) in enumerate(exchanges):
        if floor_first := number % 2:  # Whichever goes first wakes an idle processor.
            floor.time(said, timings)
        with timings.of("prepare"):
            desk = governor.prepare(said).desk
        gains.append(len({item.id for item in desk.recalled} & set(desk.swapped_in)))
        governor.commit(reply)
        settle()
        if not floor_first:
            floor.time(said, timings)
    return timings, gains


def measure(folder: Path, passages: int, rounds: int) -> tuple[list[Row], list[str]]:
    rows, notes = [], []
    with (
        libraries.copy(folder, passages) as path,
        closing(Floor(path)) as floor,
        libraries.watching(path) as settle,
        LibraryOfContext(path, redis_url="") as library,
    ):
        governor = library.open_context_governor(libraries.THREAD)
        converse(governor, floor, settle, corpus.exchanges(WARM_UP_ROUNDS, passages, seed="warm up"))
        for kind, words in INPUT_WORDS.items():
            exchanges = corpus.exchanges(rounds, passages, seed=kind, words=words)
            timings, gains = converse(governor, floor, settle, exchanges)
            recalling = sum(map(bool, gains))
            enough = words or recalling >= int(LEAST_RECALLING * rounds)
            support.require(enough, f"only {recalling} of {rounds} {kind} recalled.")
            name, least = f"{passages:,} passages, {kind}", timings.median("floor")
            median_target, p95_target = (2, 3) if passages == 100_000 else (3, None)
            median_target = median_target if words else MEDIAN_TARGETS.get(passages, median_target)
            rows += [
                Row(f"{name}, median", timings.median("prepare"), least, at_most=median_target),
                Row(f"{name}, p95", timings.p95("prepare"), least, at_most=p95_target),
            ]
            if with_recall := list(compress(timings.samples["prepare"], gains)):
                rows.append(Row(f"{name}, median of those that recalled", median(with_recall), least))
            parts = " + ".join(f"{part} {timings.median(part):.2f}" for part in Floor.PARTS)
            notes.append(
                f"{name}: the floor is {parts} ms, and its own p95 {timings.p95('floor'):.2f} ms. "
                f"{recalling} of {rounds} desks gained passages, {sum(gains) / rounds:.0f} on average."
            )
        support.require(library.status()["healthy"], "the model did not load, so recall used keywords alone.")
    return rows, notes


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    flags.add_argument("--rounds", type=int, default=60, help="for each size and kind of input")
    given = flags.parse_args(arguments)
    rows, notes = [], ["New turns are embedded between the timed calls."]
    for passages in given.passages:
        more_rows, more_notes = measure(given.folder, passages, given.rounds)
        rows += more_rows
        notes += more_notes
    support.report("prepare", rows, given.folder, notes=notes, against="Floor")


if __name__ == "__main__":
    main()
