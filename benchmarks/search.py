"""Our ``search`` beside LanceDB's hybrid search, with and without its vector index.

Both have the same text and vectors, embed each question within the timed call, and return ten hits with
their text. LanceDB has its default settings and every core. It works on a local folder, and its metrics
go nowhere unless a program asks for them. Needs the ``benchmarks`` extra.
"""

import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import lancedb
import pyarrow as pa
from lancedb.index import FTS, IvfPq
from lancedb.table import Table

from benchmarks import bare, corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext

HITS = 10
WARM_UP_ROUNDS = 5


def lance_table(library: Path) -> Table:
    """Built once, beside the library."""
    folder = library.with_suffix(".lancedb")
    if not folder.exists():
        vectors = bare.read_vectors(library)
        columns = {
            "id": range(len(vectors)),
            "text": [turn.text for turn in corpus.history(len(vectors))],
            "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        }
        with support.scratch(library.parent) as scratch:
            table = lancedb.connect(scratch / folder.name).create_table("passages", pa.table(columns))
            table.create_index("text", config=FTS())
            table.create_index("vector", config=IvfPq())
            (scratch / folder.name).rename(folder)
    return lancedb.connect(folder).open_table("passages")


def hybrid(table: Table, question: str, *, indexed: bool) -> list[int]:
    vector = libraries.embedder().embed_query(question)
    query = table.search(query_type="hybrid").vector(vector).text(question).select(["id", "text"]).limit(HITS)
    return (query if indexed else query.bypass_vector_index()).to_arrow()["id"].to_pylist()


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=100_000)
    flags.add_argument("--rounds", type=int, default=60)
    given = flags.parse_args(arguments)
    path = libraries.cached(given.folder, given.passages)
    table, timings, shared = lance_table(path), Timings(), []
    exchanges = corpus.exchanges(WARM_UP_ROUNDS + given.rounds, given.passages, seed="search")
    with LibraryOfContext(path, redis_url="") as library:
        searches = [
            ("ours", partial(library.search, limit=HITS)),
            ("flat", partial(hybrid, table, indexed=False)),
            ("indexed", partial(hybrid, table, indexed=True)),
        ]
        for number, (question, _) in enumerate(exchanges):
            if number == WARM_UP_ROUNDS:
                timings, shared = Timings(), []
            found, first = {}, number % len(searches)
            for name, search in searches[first:] + searches[:first]:
                with timings.of(name):
                    found[name] = search(question)
                support.require(found[name], f"the search {name!r} found nothing.")
            shared.append(len(set(found["flat"]) & set(found["indexed"])) / len(found["flat"]))
        support.require(library.status()["healthy"], "the model did not load, so ours used keywords alone.")
    rows = [
        Row(
            f"{given.passages:,} passages, LanceDB {name}, {label}",
            figure("ours"),
            figure(name),
            at_most=1 if label == "median" else None,
        )
        for name in ("flat", "indexed")
        for label, figure in (("median", timings.median), ("p95", timings.p95))
    ]
    notes = [
        f"LanceDB {lancedb.__version__}. With its IVF-PQ index it returns {statistics.mean(shared):.0%} "
        "of the hits that it returns without."
    ]
    support.report("search", rows, given.folder, notes=notes, against="LanceDB")


if __name__ == "__main__":
    main()
