"""The fresh rebuild and the fresh index that a run's own are compared with."""

import itertools
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import library_of_context
from chaos import script
from library_of_context import Hit, LibraryOfContext

INDEXING_SECONDS = 1_800
QUERIES = 5


def finish(path: Path) -> None:
    """Whoever opens a library finishes its indexing. Each opening brings a thread to the work."""
    with ExitStack() as stack:
        opened = [LibraryOfContext(path, namespace=name, redis_url="") for name in script.NAMESPACES]
        for library in [stack.enter_context(each) for each in opened]:
            library.flush(INDEXING_SECONDS)


def rebuild(path: Path) -> Path:
    """An export has no keywords and no vectors, so importing it into an empty file makes them all anew."""
    exported, rebuilt = path.with_suffix(".jsonl"), path.with_stem(f"{path.stem}-rebuilt")
    with LibraryOfContext(path, redis_url="") as library:
        library.export(exported, all_namespaces=True)
    with LibraryOfContext(rebuilt, redis_url="") as library:
        library.import_(exported, all_namespaces=True)
    finish(rebuilt)
    return rebuilt


def searches(
    path: Path, socket: Path, seed: int
) -> Iterator[tuple[str, str | None, str, list[Hit], list[Hit]]]:
    """The namespace, thread and query, with the hits of the running governor and of a new index."""
    chance = random.Random(seed)
    for namespace in script.NAMESPACES:
        with (
            library_of_context.connect(socket, namespace=namespace) as served,
            LibraryOfContext(path, namespace=namespace, redis_url="") as fresh,
        ):
            threads = [None, *(thread.id for thread in fresh.threads() if not thread.shared)]
            for thread, _ in itertools.product(threads, range(QUERIES)):
                query = script.phrase(chance, 3)
                hits = served.search(query, thread_id=thread), fresh.search(query, thread_id=thread)
                yield namespace, thread, query, *hits
