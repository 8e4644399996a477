"""The arguments and the running counts that all importers share."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from library_of_context.core.reports import ImportReport
from library_of_context.store.connection import Store

MOST_REASONS = 100
UNKNOWN_FORMAT = (
    "The file is in no format that import knows. "
    "Pass a transcript or what export wrote, or load documents with ingest."
)


@dataclass(frozen=True, slots=True)
class Job:
    store: Store
    namespace: str
    all_namespaces: bool
    on_progress: Callable[[int], None]
    """Called after each commit, with the number of records so far."""


@dataclass(slots=True)
class ImportCounts:
    """The running counts that become an ``ImportReport``."""

    threads: int = 0
    new: int = 0
    unchanged: int = 0
    erased: int = 0
    skipped: int = 0
    reasons: list[str] = field(default_factory=list)
    ignored: dict[str, int] = field(default_factory=dict)
    redacted: int = 0
    renamed: dict[str, str] = field(default_factory=dict)

    def skip(self, place: str, reason: object) -> None:
        self.skipped += 1
        if len(self.reasons) < MOST_REASONS:
            self.reasons.append(f"{place}: {reason}")

    def ignore(self, reason: str, count: int = 1) -> None:
        if count:
            self.ignored[reason] = self.ignored.get(reason, 0) + count

    def report(self, format_name: str, *, complete: bool) -> ImportReport:
        return ImportReport(format=format_name, complete=complete, **asdict(self))
