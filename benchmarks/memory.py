"""Steady resident memory, against the size of the library's vectors as float32.

Ours is the whole of a fresh process, with Python and the model, after it has held a conversation.
"""

from collections.abc import Sequence
from pathlib import Path

from benchmarks import corpus, libraries, support
from benchmarks.support import Row
from library_of_context import LibraryOfContext


def converse(path: Path, exchanges: Sequence[tuple[str, str]]) -> list[float]:
    """Resident megabytes after each exchange."""
    resident, recalled = [], 0
    with LibraryOfContext(path, redis_url="") as library:
        governor = library.open_context_governor(libraries.THREAD)
        for said, reply in exchanges:
            recalled += len(governor.prepare(said).desk.recalled)
            governor.commit(reply)
            support.require(library.flush(), "the model did not load.")
            resident.append(support.resident_megabytes())
    support.require(recalled, "nothing was recalled.")
    return resident


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=1_000_000)
    flags.add_argument("--rounds", type=int, default=100)
    given = flags.parse_args(arguments)
    exchanges = corpus.exchanges(given.rounds, given.passages, seed="memory", words=60)
    with libraries.copy(given.folder, given.passages) as path:
        resident = support.in_fresh_process(converse, path, exchanges)
    vectors = given.passages * libraries.embedder().dimensions * 4 / 1e6
    rows = [Row(f"Resident with {given.passages:,} passages", resident[-1], vectors, "MB", at_most=1.5)]
    notes = [
        f"After the first of {given.rounds} exchanges: {resident[0]:,.0f} MB. "
        f"Halfway: {resident[given.rounds // 2]:,.0f} MB."
    ]
    support.report("memory", rows, given.folder, notes=notes, against="Vectors")


if __name__ == "__main__":
    main()
