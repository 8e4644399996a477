"""``commit`` of a 20-word reply, against a bare durable insert of the same text.

Each follows a pause, as a reply follows the model's, in which earlier turns are embedded.
"""

import time
from collections.abc import Sequence
from contextlib import closing

from benchmarks import bare, corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext

PAUSE_SECONDS = 0.005


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=100_000)
    flags.add_argument("--rounds", type=int, default=100)
    given = flags.parse_args(arguments)
    timings = Timings()
    with (
        libraries.copy(given.folder, given.passages) as path,
        libraries.watching(path) as settle,
        closing(bare.Log(path.with_name("bare.sqlite"))) as log,
        LibraryOfContext(path, redis_url="") as library,
    ):
        governor = library.open_context_governor(libraries.THREAD)
        for said, reply in corpus.exchanges(given.rounds, given.passages, seed="commit"):
            governor.prepare(said)
            for name, write in (("bare", log.insert), ("ours", governor.commit)):
                settle()
                time.sleep(PAUSE_SECONDS)
                with timings.of(name):
                    write(reply)
    rows = [
        Row("commit, median", timings.median("ours"), timings.median("bare"), at_most=5),
        Row("commit, p95", timings.p95("ours"), timings.p95("bare")),
    ]
    support.report("commit", rows, given.folder, notes=[f"In a thread of {given.passages:,} events."])


if __name__ == "__main__":
    main()
