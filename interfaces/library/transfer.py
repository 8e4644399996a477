"""Exporting and importing."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO

from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.reports import ExportReport, ImportReport
from library_of_context.core.times import check_time, to_micros
from library_of_context.core.validation import check_flag, check_labels, check_name, check_path, shown
from library_of_context.interfaces.library.wing import Wing

if TYPE_CHECKING:
    from library_of_context.governor.exports import Export
    from library_of_context.producers.import_job import Job


class Transfer(Wing):
    _owns_engine: bool

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        threads: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        all_namespaces: bool = False,
    ) -> ExportReport:
        """Write the namespace, private threads included, as JSON Lines. A file at ``path`` is replaced.

        The other arguments narrow it to records in these ``threads``, with all these ``labels``, and in this
        time. An event brings those before it, and a part its file. ``all_namespaces`` is the owner's.
        """
        return self._export(threads, labels, since, until, all_namespaces).to_file(check_path(path))

    def import_(self, path: str | os.PathLike[str], *, all_namespaces: bool = False) -> ImportReport:
        """Add what an export, a transcript, or a folder or zip archive of transcripts holds.

        Nothing here is rewritten or brought back, and a rerun adds only what is new. A bad line is skipped
        and reported. With ``all_namespaces``, which is not for remote callers, an export of ours
        may write to any namespace and join teams.
        """
        return self._import_file(path, all_namespaces, lambda records: None)

    def _export(
        self, threads: object, labels: object, since: object, until: object, all_namespaces: object
    ) -> "Export":
        from library_of_context.governor.exports import Export

        everywhere, names = self._check_all_namespaces(all_namespaces), _check_threads(threads)
        if everywhere and names:
            raise InvalidInput("threads are named within one namespace. Leave out them or all_namespaces.")
        return Export(
            self._engine.store,
            None if everywhere else self._namespace,
            names,
            check_labels(labels),
            None if since is None else to_micros(check_time(since, "since")),
            None if until is None else to_micros(check_time(until, "until")),
        )

    def _import_file(
        self, path: object, all_namespaces: object, on_progress: Callable[[int], None]
    ) -> ImportReport:
        from library_of_context.governor.exports import check_not_own
        from library_of_context.producers import imports

        check_not_own(self._engine.store, source := check_path(path))
        try:
            if source.is_dir():
                return imports.run_folder(self._import_job(all_namespaces, on_progress), source)
            with open(source, "rb") as file:
                return self._import_stream(file, all_namespaces, on_progress)
        except FileNotFoundError:
            raise NotFound(f"{shown(str(source))} does not exist. Check the path.") from None
        except OSError as error:
            raise InvalidInput(
                f"{shown(str(source))} cannot be read: {error.strerror}. Name a readable file."
            ) from None

    def _import_stream(
        self, stream: BinaryIO, all_namespaces: object, on_progress: Callable[[int], None]
    ) -> ImportReport:
        from library_of_context.producers import imports

        return imports.run(self._import_job(all_namespaces, on_progress), stream)

    def _import_job(self, all_namespaces: object, on_progress: Callable[[int], None]) -> "Job":
        from library_of_context.producers.import_job import Job

        engine, everywhere = self._engine, self._check_all_namespaces(all_namespaces)
        return Job(engine.store, self._namespace, everywhere, engine.notify, on_progress)

    def _check_all_namespaces(self, value: object) -> bool:
        if (wanted := check_flag(value, "all_namespaces")) and not self._owns_engine:
            raise InvalidInput(
                "all_namespaces is not for remote callers. The owner can use the command line."
            )
        return wanted


def _check_threads(threads: object) -> list[str]:
    """An empty list is refused, so that it never exports more than was meant."""
    if threads is None:
        return []
    if isinstance(threads, str | dict) or not isinstance(threads, Iterable) or not (names := list(threads)):
        raise InvalidInput(f"threads is {shown(threads)}; pass a list of at least one name.")
    return [check_name(name, "A name in threads") for name in names]
