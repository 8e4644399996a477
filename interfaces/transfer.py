"""Moving records in and out: folders of documents, imports and exports.

Commands call these directly, to show progress or to use a stream. The caller's access is not checked here.
"""

import codecs
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.reports import ImportReport
from library_of_context.core.validation import check_flag, check_labels, check_name, check_path, shown
from library_of_context.interfaces.arguments import check_micros

if TYPE_CHECKING:
    from library_of_context.governor.exports import Export
    from library_of_context.interfaces.library import LibraryOfContext
    from library_of_context.producers.folders.ingest import IngestRun
    from library_of_context.producers.import_job import Job


def intake(
    library: "LibraryOfContext", path: object, labels: object, prune: object, encoding: object = None
) -> "IngestRun":
    from library_of_context.producers.folders.ingest import IngestRun
    from library_of_context.producers.folders.versions import OWN_LABELS

    checked = check_labels(labels)
    if len(checked) > (most := limits.LABELS_PER_RECORD - OWN_LABELS):
        raise InvalidInput(f"labels has {len(checked):,} labels; pass at most {most}.")
    if any(label.startswith("chunk_index:") for label in checked):
        raise InvalidInput(
            "labels has the key chunk_index, which numbers a file's parts. Choose another key."
        )
    pruning = check_flag(prune, "prune")
    return IngestRun(
        library.engine.store, library.namespace, check_path(path), checked, pruning, _encoding(encoding)
    )


def _encoding(name: object) -> str | None:
    """Python's own name for a text encoding."""
    if name is None:
        return None
    if isinstance(name, str):
        with suppress(LookupError, ValueError):
            b"text".decode(name, "replace")  # Fails for codecs that are not for files, such as base64.
            return codecs.lookup(name).name
    raise InvalidInput(f"encoding {name!r:.80} is not known. Pass a name such as cp1252 or shift_jis.")


def export(
    library: "LibraryOfContext",
    threads: object,
    labels: object,
    since: object,
    until: object,
    all_namespaces: object,
) -> "Export":
    from library_of_context.governor.exports import Export

    everywhere, names = check_flag(all_namespaces, "all_namespaces"), _check_threads(threads)
    if everywhere and names:
        raise InvalidInput("threads are named within one namespace. Leave out them or all_namespaces.")
    return Export(
        library.engine.store,
        None if everywhere else library.namespace,
        names,
        check_labels(labels),
        check_micros(since, "since"),
        check_micros(until, "until"),
    )


def import_file(
    library: "LibraryOfContext", path: object, all_namespaces: object, on_progress: Callable[[int], None]
) -> ImportReport:
    from library_of_context.governor.exports import check_not_own
    from library_of_context.producers import imports

    check_not_own(library.engine.store, source := check_path(path))
    try:
        if source.is_dir():
            return imports.run_folder(_import_job(library, all_namespaces, on_progress), source)
        with open(source, "rb") as file:
            return import_stream(library, file, all_namespaces, on_progress)
    except FileNotFoundError:
        raise NotFound(f"{shown(str(source))} does not exist. Check the path.") from None
    except OSError as error:
        raise InvalidInput(
            f"{shown(str(source))} cannot be read: {error.strerror}. Name a readable file."
        ) from None


def import_stream(
    library: "LibraryOfContext", stream: BinaryIO, all_namespaces: object, on_progress: Callable[[int], None]
) -> ImportReport:
    from library_of_context.producers import imports

    return imports.run(_import_job(library, all_namespaces, on_progress), stream)


def _import_job(
    library: "LibraryOfContext", all_namespaces: object, on_progress: Callable[[int], None]
) -> "Job":
    from library_of_context.producers.import_job import Job

    everywhere = check_flag(all_namespaces, "all_namespaces")
    return Job(library.engine.store, library.namespace, everywhere, on_progress)


def _check_threads(threads: object) -> list[str]:
    """An empty list is refused, so that it never exports more than was meant."""
    if threads is None:
        return []
    if isinstance(threads, str | dict) or not isinstance(threads, Iterable) or not (names := list(threads)):
        raise InvalidInput(f"threads is {shown(threads)}; pass a list of at least one name.")
    return [check_name(name, "A name in threads") for name in names]
