"""Many clients at once over the socket, against one.

Each is a process with a thread of its own, and does ``prepare`` with recall over the whole library, then
``commit``, without pause. The server embeds the new turns meanwhile, and shares its cores with the clients.
"""

import multiprocessing
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier

from benchmarks import libraries, support
from benchmarks.prepare import exchanges_about_stored
from benchmarks.support import Row, Timings
from library_of_context import connect

Exchanges = Sequence[tuple[str, str]]


def converse(socket: Path, thread: str, exchanges: Exchanges, ready: Barrier) -> tuple[Timings, float, float]:
    """The timings, and when they began and ended. The first exchange only warms up."""
    timings = Timings()
    with connect(socket) as library:
        governor = library.open_context_governor(thread)
        governor.prepare(exchanges[0][0])
        governor.commit(exchanges[0][1])
        ready.wait(support.PATIENCE_SECONDS)
        started = time.time()
        for said, reply in exchanges[1:]:
            with timings.of("prepare"):
                request = governor.prepare(said)
            support.require(request.desk.recalled, "a desk had no recall.")
            with timings.of("commit"):
                governor.commit(reply)
        return timings, started, time.time()


def crowd(socket: Path, clients: int, exchanges: Exchanges) -> tuple[Timings, float]:
    """All the clients' timings, and their exchanges a second."""
    with multiprocessing.get_context("spawn").Manager() as manager, support.fresh_processes(clients) as pool:
        ready = manager.Barrier(clients)
        running = [
            pool.submit(converse, socket, f"client-{n}-of-{clients}", exchanges[n::clients], ready)
            for n in range(clients)
        ]
        each, starts, ends = zip(*(future.result() for future in running), strict=True)
    timings = Timings()
    for call in ("prepare", "commit"):
        timings.samples[call] = [sample for one in each for sample in one.samples[call]]
    return timings, len(timings.samples["prepare"]) / (max(ends) - min(starts))


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=100_000)
    flags.add_argument("--clients", type=int, default=16)
    flags.add_argument("--rounds", type=int, default=15, help="for each client; the lone one does them all")
    given = flags.parse_args(arguments)
    count = given.clients * (given.rounds + 1)
    with libraries.copy(given.folder, given.passages) as path, TemporaryDirectory() as short:
        made = exchanges_about_stored(path, given.passages, 2 * count, seed="clients")
        exchanges = [(each.said, each.reply) for each in made]
        socket = Path(short, "socket")  # A socket's path must be short.
        with support.libctx("serve", "--db", path, "--socket", socket):
            support.wait_until(lambda: support.answers(socket), "the server")
            one, rate_of_one = crowd(socket, 1, exchanges[:count])
            many, rate_of_many = crowd(socket, given.clients, exchanges[count:])
    name = f"{given.clients} clients"
    rows = [Row(f"{name}, throughput", rate_of_many, rate_of_one, "exchanges/s")]
    for call in ("prepare", "commit"):
        rows.append(Row(f"{name}, {call}, median", many.median(call), one.median(call)))
        rows.append(Row(f"{name}, {call}, p95", many.p95(call), one.p95(call)))
    notes = [f"{given.passages:,} passages."]
    support.report("clients", rows, given.folder, notes=notes, against="One client")


if __name__ == "__main__":
    main()
