"""``prepare`` that only appends, in a long thread against a short one.

Recall is off, and calls that lay a desk afresh are left out. Both threads grow by two events a round,
which are embedded between the timed calls.
"""

from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks import corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--short", type=int, default=100, metavar="EVENTS")
    flags.add_argument("--long", type=int, default=100_000, metavar="EVENTS")
    flags.add_argument("--rounds", type=int, default=50)
    given = flags.parse_args(arguments)
    timings, threads = Timings(), {}
    with ExitStack() as stack:
        for name, events in (("short", given.short), ("long", given.long)):
            path = stack.enter_context(libraries.copy(given.folder, events))
            library = stack.enter_context(LibraryOfContext(path, redis_url=""))
            governor = library.open_context_governor(libraries.THREAD, recall_token_budget=0)
            governor.prepare()
            threads[name] = governor, stack.enter_context(libraries.watching(path))
        for said, reply in corpus.exchanges(given.rounds, given.short, seed="append"):
            for name, (governor, settle) in threads.items():
                with timings.of(name):
                    request = governor.prepare(said)
                if request.desk.laid:
                    timings.samples[name].pop()
                governor.commit(reply)
                settle()
    counts = [len(timings.samples[name]) for name in threads]
    support.require(all(counts), "every call laid a desk.")
    name = f"{given.long:,} events against {given.short:,}, median"
    rows = [Row(name, timings.median("long"), timings.median("short"), at_most=1.5)]
    notes = [
        f"Of {given.rounds} calls, {counts[0]} appended in the short thread and {counts[1]} in the long."
    ]
    support.report("append", rows, given.folder, notes=notes, against="Short thread")


if __name__ == "__main__":
    main()
