"""Indexing through a private Redis and two workers, against two bare ONNX loops on the same texts.

Ours runs from the commit of a backlog until its last vector is on disk. The loops store nothing.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks import corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context.core.settings import DEFAULT_NAMESPACE
from library_of_context.governor.engine import Engine
from library_of_context.ops import private_redis
from library_of_context.workers.jobs import JOB_PASSAGES, text_to_embed

WORKERS = 2


@contextmanager
def pipeline(path: Path) -> Iterator[Engine]:
    url = private_redis.url(path)
    with ExitStack() as stack:
        stack.enter_context(support.libctx("redis", "--db", path))
        engine = stack.enter_context(closing(Engine(path, url)))
        for command in ("dispatch", *["work"] * WORKERS):
            stack.enter_context(support.libctx(command, "--db", path, "--redis-url", url))
        support.wait_until(
            lambda: (pool := engine.worker_pool()).dispatchers and pool.workers == WORKERS,
            "Redis and the workers",
        )
        yield engine


def embed(texts: Sequence[str]) -> int:
    return len(libraries.embedder().embed(texts))


def as_embedded(said: Sequence[corpus.Turn]) -> list[str]:
    return [text_to_embed(turn.text, None, turn.author) for turn in said]


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=1_024, help="in each round")
    flags.add_argument("--rounds", type=int, default=3)
    given = flags.parse_args(arguments)
    warm_up = min(given.passages, 4 * WORKERS * JOB_PASSAGES)  # Enough that every process loads its model.
    history, timings = corpus.history(warm_up + given.rounds * given.passages), Timings()
    with (
        support.scratch(given.folder) as scratch,
        pipeline(scratch / "library.sqlite") as engine,
        support.fresh_processes(WORKERS) as loops,
    ):
        for count in (warm_up, *[given.passages] * given.rounds):
            said = list(itertools.islice(history, count))
            texts = as_embedded(said)
            with timings.of("bare"):
                sum(loops.map(embed, [texts[n : n + JOB_PASSAGES] for n in range(0, count, JOB_PASSAGES)]))
            with engine.store.writing() as db:
                libraries.append(db, said)
            with timings.of("ours"):
                indexed = engine.flush(DEFAULT_NAMESPACE, support.PATIENCE_SECONDS)
            support.require(indexed, "the workers left passages without a vector.")
    ours, bare = (
        1000 * given.rounds * given.passages / sum(timings.samples[name][1:]) for name in ("ours", "bare")
    )
    rows = [Row("Indexing through Redis and two workers", ours, bare, "passages/s", at_least=0.9)]
    notes = [f"{given.rounds} backlogs of {given.passages:,} passages."]
    support.report("indexing", rows, given.folder, notes=notes)


if __name__ == "__main__":
    main()
