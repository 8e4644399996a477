"""Ingesting ten times the files, and ingesting them again unchanged.

The clock stops when every file is found by keyword. No worker runs, so embedding takes no part. The
process's bounded cache of words is filled beforehand, so that its filling is not taken for growth.
"""

import random
import resource
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import support
from benchmarks.support import Row
from library_of_context import LibraryOfContext
from library_of_context.text.terms import terms

GROWTH = 10
FILES_PER_FOLDER = 100
CACHED_WORDS = 100_000
WORDS = [f"word{rank}" for rank in range(1, 5_001)]
FREQUENCIES = [1 / rank for rank in range(1, len(WORDS) + 1)]


def write_files(folder: Path, count: int) -> None:
    """Markdown notes of about 3 KB, each with one word of its own."""
    chance = random.Random(count)
    for n in range(count):
        paragraphs = [" ".join(chance.choices(WORDS, FREQUENCIES, k=80)) + "." for _ in range(5)]
        path = folder / f"shelf{n // FILES_PER_FOLDER}" / f"{n}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n\n".join([f"# Note only{n}x", *paragraphs]), encoding="utf-8")


def ingest_twice(folder: Path, count: int, scratch: Path) -> tuple[float, float, float]:
    """Seconds for the first run and for the second, and the peak of resident megabytes."""
    for n in range(CACHED_WORDS):
        terms(f"filler{n}")
    with LibraryOfContext(scratch / "library.sqlite", redis_url=f"unix://{scratch}/absent.sock") as library:
        (scratch / "empty").mkdir()
        library.ingest(scratch / "empty")  # Imports would flatter the ratios.
        started = time.perf_counter()
        first = library.ingest(folder)
        between = time.perf_counter()
        second = library.ingest(folder)
        ended = time.perf_counter()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        hits = library.search(f"only{count - 1}x")
    support.require(len(first.new) == len(second.unchanged) == count, "not every file went in.")
    support.require(hits and f"file_name:{count - 1}.md" in hits[0].labels, "the last file was not found.")
    return between - started, ended - between, peak / 1e6


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--files", type=int, default=1_000, help="in the smaller folder")
    flags.add_argument("--rounds", type=int, default=3)
    given = flags.parse_args(arguments)
    few, many = given.files, given.files * GROWTH
    runs: dict[int, list[tuple[float, float, float]]] = {few: [], many: []}
    with support.scratch(given.folder) as files:
        for count in runs:
            write_files(files / str(count), count)
        for count in [few, many] * given.rounds:
            with support.scratch(given.folder) as scratch:
                runs[count].append(support.in_fresh_process(ingest_twice, files / str(count), count, scratch))
    small, _, small_peak = map(statistics.median, zip(*runs[few], strict=True))
    large, again, large_peak = map(statistics.median, zip(*runs[many], strict=True))
    rows = [
        Row(f"Ingest {many:,} files, against {few:,}", large, small, "s", at_most=12),
        Row(f"Peak memory for {many:,} files, against {few:,}", large_peak, small_peak, "MB", at_most=1.2),
        Row(f"Unchanged rerun of {many:,} files, against the first run", again, large, "s", at_most=0.1),
    ]
    support.report("intake", rows, given.folder, against="Against")


if __name__ == "__main__":
    main()
