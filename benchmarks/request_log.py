"""What the request log adds to ``prepare``, how its size grows, and the view of a long thread.

For the first, two copies of a library take the same calls in turn, and one has the log's writer switched
off. "Only appends" is the cheapest call there is: recall is off, and layings are left out.
For the second, one conversation runs under a small budget and under a large one.
For the third, ``libctx ui`` serves the page of each thread's latest request.
"""

import subprocess
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest import mock

from benchmarks import corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext
from library_of_context.governor.request_log import writer
from library_of_context.store import request_log

SMALL_BUDGET, LARGE_BUDGET = 2_000, 16_000


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=1_000)
    flags.add_argument("--rounds", type=int, default=150)
    flags.add_argument("--short", type=int, default=100, metavar="REQUESTS")
    flags.add_argument("--long", type=int, default=5_000, metavar="REQUESTS")
    given = flags.parse_args(arguments)
    rows = [
        _overhead("prepare, with the log and without", given.folder, given.passages, given.rounds, None),
        _overhead("The same, when it only appends", given.folder, given.passages, given.rounds, 0),
    ]
    with support.scratch(given.folder) as scratch:
        path, middle = scratch / "library.sqlite", min(given.long, 10 * given.short)
        sizes = {
            name: _converse(path, name, requests, budget)
            for name, requests, budget in (
                ("short", given.short, SMALL_BUDGET),
                ("long", given.long, SMALL_BUDGET),
                ("large", middle, LARGE_BUDGET),
            )
        }
        name = f"Log for each request, in a budget of {LARGE_BUDGET:,} against {SMALL_BUDGET:,}"
        rows.append(Row(name, sizes["large"], sizes["long"], "bytes", at_most=1.5))
        pages = _page_times(path, min(given.rounds, 30))
    name = f"A thread's page, {given.long:,} requests against {given.short:,}"
    rows.append(Row(name, pages.median("long"), pages.median("short"), at_most=3))
    support.report("request_log", rows, given.folder, against="Against")


def _overhead(name: str, folder: Path, passages: int, rounds: int, recall_tokens: int | None) -> Row:
    timings, sides = Timings(), []
    no_entry = request_log.Row(*[0] * len(request_log.Row._fields))

    def write_nothing(*_: object) -> request_log.Row:
        return no_entry

    with ExitStack() as stack:
        for side in ("with", "without"):
            path = stack.enter_context(libraries.copy(folder, passages))
            library = stack.enter_context(LibraryOfContext(path, redis_url=""))
            governor = library.open_context_governor(libraries.THREAD, recall_token_budget=recall_tokens)
            sides.append((side, governor, stack.enter_context(libraries.watching(path))))
        for said, reply in corpus.exchanges(rounds + 1, passages, seed="log"):
            sides.reverse()
            for side, governor, settle in sides:
                switch = mock.patch.object(writer, "add", write_nothing)
                with switch if side == "without" else nullcontext(), timings.of(side):
                    request = governor.prepare(said)
                if request.desk.laid and recall_tokens == 0:
                    timings.samples[side].pop()
                governor.commit(reply)
                settle()
        logged = {side: len(governor.requests()) for side, governor, _ in sides}
    support.require(logged == {"with": rounds + 1, "without": 0}, f"the log had {logged} entries.")
    return Row(name, timings.median("with"), timings.median("without"), at_most=1.05)


def _converse(path: Path, thread: str, requests: int, budget: int) -> float:
    """Returns the log's bytes for each request. No model runs: the Redis that would index is not there."""
    with LibraryOfContext(path, redis_url=f"unix://{path.parent}/absent") as library:
        governor = library.open_context_governor(thread, token_budget=budget, recall_token_budget=0)
        for said, reply in corpus.exchanges(requests, 1_000, seed="log"):
            governor.prepare(said)
            governor.commit(reply)
        with library.engine.store.reading() as db:
            last = request_log.last(db, governor.governed.find(db).id)
    support.require(last.number == requests, "a request was not logged.")
    return last.bytes / requests


def _page_times(path: Path, rounds: int) -> Timings:
    timings, browser = Timings(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    flags = "--db", path, "--redis-url", f"unix://{path.parent}/absent"
    with support.libctx("ui", *flags, stdout=subprocess.PIPE) as view:
        address = view.stdout.readline().decode().strip()
        for _ in range(rounds):
            for thread in ("short", "long"):
                with timings.of(thread), browser.open(f"{address}thread?thread={thread}") as response:
                    page = response.read()
                support.require(b"As the model read it" in page, "the page has no request.")
    return timings


if __name__ == "__main__":
    main()
