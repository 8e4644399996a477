"""``prepare`` with recall and default settings, against the floor.

The floor is one durable commit, one embedding of the same input, and one float32 FAISS flat scan on one
thread. Both median and p95 are held against its median. Each round adds an input and a reply to the
library. The library's own thread indexes them between timed calls, as it would during a model's.

Each input repeats words of a stored turn, and that turn has its real vector, so there is something to recall.
"""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import apsw
import faiss

from benchmarks import bare, corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import ContextGovernor, LibraryOfContext
from library_of_context.text.english import STOP_WORDS

INPUT_WORDS = {"questions": None, "60-word turns": 60}
ASKED_ABOUT_WORDS = range(20, 50)
WARM_UP_ROUNDS = 3
LEAST_RECALLING = 0.9
"""The share of desks that must gain passages. The odd input has only common words."""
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


class Exchange(NamedTuple):
    stored: str
    """The turn that the input is about."""
    said: str
    reply: str


def exchanges_about_stored(
    library: Path, passages: int, count: int, *, seed: str, words: int | None = None
) -> list[Exchange]:
    """Questions about stored turns, or with ``words`` statements of that length, each with a short reply.

    Those turns get real vectors in place of their synthetic ones, so call it before opening the library.
    """
    writer, chance, made = corpus.Writer(seed), random.Random(seed), list[Exchange]()
    query = "SELECT CAST(text AS TEXT) FROM passages JOIN bodies USING (record) WHERE id = ?"
    with closing(apsw.Connection(str(library))) as db, db:
        for passage in chance.sample(range(1, passages + 1), passages):
            if len(made) == count:
                break
            if len(stored := (text := db.execute(query, (passage,)).get).split()) not in ASKED_ABOUT_WORDS:
                continue
            vector = libraries.embedder().embed([text]).astype("<f4").tobytes()
            db.execute("UPDATE vectors SET data = ? WHERE passage = ?", (vector, passage))
            if words is None:
                telling = [word.rstrip(".") for word in stored if word.lower() not in STOP_WORDS]
                said = f"What was there about {' '.join(telling[: chance.randint(5, 8)])}?"
            else:
                said = f"{text} {writer.statement(writer.topic(), words - len(stored))}"
            made.append(Exchange(text, said, writer.statement(writer.topic(), 20)))
    return made


def converse(
    governor: ContextGovernor,
    floor: Floor,
    settle: Callable[[], None],
    exchanges: Sequence[Exchange],
    rounds: int,
) -> tuple[Timings, list[int]]:
    """The timings, and how many passages each call recalled that the desk before it lacked.

    An exchange about a turn that the desk shows is skipped, since there would be nothing to recall.
    """
    timings, gains = Timings(), list[int]()
    latest = governor.latest_request()
    desk = latest.desk if latest else None
    for stored, said, reply in exchanges:
        if desk and any(item.text == stored for item in (*desk.recent, *desk.recalled)):
            continue
        if floor_first := len(gains) % 2:  # Whichever goes first wakes an idle processor.
            floor.time(said, timings)
        with timings.of("prepare"):
            desk = governor.prepare(said).desk
        gains.append(len({item.id for item in desk.recalled} & set(desk.swapped_in)))
        governor.commit(reply)
        settle()
        if not floor_first:
            floor.time(said, timings)
        if len(gains) == rounds:
            break
    support.require(len(gains) == rounds, f"the library has too few turns to ask about for {rounds} rounds.")
    return timings, gains


def measure(folder: Path, passages: int, rounds: int) -> tuple[list[Row], list[str]]:
    rows, notes = [], []
    with ExitStack() as stack:
        path = stack.enter_context(libraries.copy(folder, passages))
        warm_up = exchanges_about_stored(path, passages, 2 * WARM_UP_ROUNDS, seed="warm up")
        inputs = {
            kind: exchanges_about_stored(path, passages, 2 * rounds + 4, seed=kind, words=words)
            for kind, words in INPUT_WORDS.items()
        }
        floor = stack.enter_context(closing(Floor(path)))
        settle = stack.enter_context(libraries.watching(path))
        library = stack.enter_context(LibraryOfContext(path, redis_url=""))
        governor = library.open_context_governor(libraries.THREAD)
        converse(governor, floor, settle, warm_up, WARM_UP_ROUNDS)
        for kind, words in INPUT_WORDS.items():
            timings, gains = converse(governor, floor, settle, inputs[kind], rounds)
            recalling = sum(map(bool, gains))
            enough = recalling >= LEAST_RECALLING * rounds
            support.require(enough, f"only {recalling} of {rounds} {kind} recalled.")
            name, least = f"{passages:,} passages, {kind}", timings.median("floor")
            median_target, p95_target = (2, 3) if passages == 100_000 else (3, None)
            median_target = median_target if words else MEDIAN_TARGETS.get(passages, median_target)
            rows += [
                Row(f"{name}, median", timings.median("prepare"), least, at_most=median_target),
                Row(f"{name}, p95", timings.p95("prepare"), least, at_most=p95_target),
            ]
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
