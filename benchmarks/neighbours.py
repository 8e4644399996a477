"""A quiet user's exchanges while a neighbour stores, imports and erases, against the same user alone.

An exchange is ``prepare`` and ``commit``, with the default model and a pause between exchanges. The neighbour
stores a 20 MB tool result, imports a transcript and then leaves. It runs in a thread, or in another process.
"""

import json
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import corpus, support
from benchmarks.support import Row, Timings
from benchmarks.users import chat_of, ingest_help
from library_of_context import LibraryOfContext

PAUSE_SECONDS = 0.05
STEPS = ("stores", "imports", "erases")


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--megabytes", type=float, default=20)
    flags.add_argument("--messages", type=int, default=10_000)
    flags.add_argument("--rounds", type=int, default=100, help="exchanges alone, before and after")
    flags.add_argument("--neighbour", choices=("thread", "process"), default="thread")
    given = flags.parse_args(arguments)
    timings, script = (
        Timings(),
        iter(corpus.exchanges(20_000 if given.rounds > 10 else 2_000, 1_000, seed="quiet")),
    )
    with (
        support.scratch(given.folder) as folder,
        LibraryOfContext(folder / "library.sqlite", redis_url="") as library,
        ThreadPoolExecutor(1) if given.neighbour == "thread" else support.fresh_processes(1) as neighbour,
    ):

        def talk(name: str, until: Callable[[], bool]) -> None:
            """Ten users take turns, so that their threads grow little during the run."""
            while not (timings.samples[name] and until()):
                chat, (said, reply) = (
                    chat_of(library, f"quiet-{len(timings.samples[name]) % 10}"),
                    next(script),
                )
                with timings.of(name):
                    chat.prepare(said)
                    chat.commit(reply)
                time.sleep(PAUSE_SECONDS)

        ingest_help(library, folder)
        _write_files(folder, given.megabytes, given.messages)
        talk("warming up", lambda: len(timings.samples["warming up"]) >= min(20, given.rounds))
        talk("alone", lambda: len(timings.samples["alone"]) >= given.rounds)
        for step in STEPS:
            talk(step, (work := neighbour.submit(_neighbour, folder, step)).done)
            support.require(work.result(), f"the neighbour's step {step!r} did nothing.")
        talk("alone", lambda: len(timings.samples["alone"]) >= 2 * given.rounds)
    timings.samples["all"] = [sample for step in STEPS for sample in timings.samples[step]]
    alone = timings.p95("alone")
    rows = [
        Row("p95 while a neighbour stores, imports and erases", timings.p95("all"), alone, at_most=3),
        *(Row(f"p95 while it {step}", timings.p95(step), alone) for step in STEPS),
        Row("the longest exchange", max(timings.samples["all"]), max(timings.samples["alone"])),
    ]
    counts = ", ".join(f"{len(timings.samples[step]):,} while it {step}" for step in STEPS)
    notes = [f"The neighbour is a {given.neighbour}. Exchanges: {counts}."]
    support.report("neighbours", rows, given.folder, notes=notes, against="Alone")


def _write_files(folder: Path, megabytes: float, messages: int) -> None:
    chance = random.Random(0)
    lines = (
        f"2026-01-01T00:00:{n % 60:02} INFO request {chance.getrandbits(64):016x} took {n % 911:3} ms\n"
        for n in range(int(megabytes * 1e6 / 62))
    )
    (folder / "result.log").write_text("".join(lines), encoding="utf-8")
    transcript = [{"role": turn.role, "content": turn.text} for turn in corpus.history(messages)]
    (folder / "transcript.json").write_text(json.dumps(transcript), encoding="utf-8")


def _neighbour(folder: Path, step: str) -> int:
    """Returns how much it did."""
    with LibraryOfContext(folder / "library.sqlite", namespace="neighbour", redis_url="") as library:
        if step == "imports":
            return library.import_(folder / "transcript.json").new
        if step == "erases":
            return library.forget(everything=True).records
        result = {"role": "tool", "tool_call_id": "a", "content": (folder / "result.log").read_text("utf-8")}
        return len(library.open_context_governor("logs").record("tool", result).text)


if __name__ == "__main__":
    main()
