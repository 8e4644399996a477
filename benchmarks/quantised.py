"""Whether the quantised scan, with its best rows scored again, finds the top hits of an exact scan."""

from collections.abc import Sequence

import numpy as np

from benchmarks import bare, corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context.governor.recall.flat_index import FlatIndex
from library_of_context.governor.recall.namespace_index import RESCORED

DEPTHS = (1, 10, 32)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=100_000)
    flags.add_argument("--rounds", type=int, default=200)
    flags.add_argument("--real", action="store_true", help="embed every passage, which is slow")
    given = flags.parse_args(arguments)
    if given.real:
        vectors = libraries.embedder().embed([turn.text for turn in corpus.history(given.passages)])
    else:
        vectors = bare.read_vectors(libraries.cached(given.folder, given.passages))
    exact, quantised = (FlatIndex(vectors.shape[1], quantised=choice) for choice in (False, True))
    for index in (exact, quantised):
        index.add(np.arange(len(vectors)), vectors)
    visible, centre = np.ones(len(vectors), np.bool_), vectors.mean(axis=0)

    timings, found = Timings(), dict.fromkeys(DEPTHS, 0)
    for question, _ in corpus.exchanges(given.rounds, given.passages, seed="quantised"):
        query = libraries.embedder().embed_query(question) - centre  # As recall asks it.
        with timings.of("exact"):
            best = exact.nearest(query, RESCORED, visible)
        with timings.of("quantised"):
            candidates = quantised.nearest(query, RESCORED, visible)
        # One routine scores both, so that rounding cannot reorder near ties.
        best, rescored = (
            rows[np.argsort(-(vectors[rows].astype(np.float64) @ query))] for rows in (best, candidates)
        )
        for depth in DEPTHS:
            found[depth] += len(np.intersect1d(best[:depth], rescored[:depth]))
    rows = [Row(f"Top {n} found", found[n], n * given.rounds, "hits", at_least=1) for n in DEPTHS]
    rows.append(Row("Scan, median", timings.median("quantised"), timings.median("exact")))
    notes = [
        f"{given.passages:,} {'real' if given.real else 'synthetic'} vectors, {given.rounds} real questions, "
        f"{RESCORED} rows scored again."
    ]
    support.report("quantised", rows, given.folder, notes=notes, against="Exact")


if __name__ == "__main__":
    main()
