"""From opening a library to its first desk with recall, against reading its vectors into an array.

Each is timed in a fresh process, with the file in the system's cache. The model, the tokenizer and the
code are loaded beforehand, by a call on a tiny library.
"""

import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import bare, libraries, support
from benchmarks.prepare import exchanges_about_stored
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext

TINY_PASSAGES = 100


def restart(path: Path, tiny: Path, question: str) -> float:
    embedder = libraries.embedder()
    with LibraryOfContext(tiny, redis_url="", embedder=embedder) as library:
        library.open_context_governor(libraries.THREAD).preview(question)
    started = time.perf_counter()
    with LibraryOfContext(path, redis_url="", embedder=embedder) as library:
        governor = library.open_context_governor(libraries.THREAD)
        desk = governor.prepare(question).desk
        seconds = time.perf_counter() - started
        support.require({item.id for item in desk.recalled} & set(desk.swapped_in), "nothing was recalled.")
        governor.commit("Noted.")
        support.require(library.flush() and library.status()["healthy"], "the model did not load.")
    return 1000 * seconds


def read(path: Path) -> float:
    started = time.perf_counter()
    bare.read_vectors(path)
    return 1000 * (time.perf_counter() - started)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=100_000)
    flags.add_argument("--rounds", type=int, default=5)
    given = flags.parse_args(arguments)
    timings, tiny = Timings(), libraries.cached(given.folder, TINY_PASSAGES)
    with libraries.copy(given.folder, given.passages) as path:
        for _, question, _ in exchanges_about_stored(path, given.passages, given.rounds, seed="restart"):
            timings.samples["bare"].append(support.in_fresh_process(read, path))
            timings.samples["ours"].append(support.in_fresh_process(restart, path, tiny, question))
    name = f"Restart with {given.passages:,} passages, median"
    rows = [Row(name, timings.median("ours"), timings.median("bare"), at_most=3)]
    support.report("restart", rows, given.folder)


if __name__ == "__main__":
    main()
