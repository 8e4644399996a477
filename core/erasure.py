"""What to erase, and what an erasure did."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The checked arguments of a ``forget``. Exactly one selector is set."""

    ids: tuple[str, ...] = ()
    threads: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()
    before: datetime | None = None
    everything: bool = False
    thread_id: str | None = None
    """Not a selector: the thread from which ``ids`` are seen, or to which ``before`` is limited."""
    kinds: tuple[str, ...] = ()
    """Narrows ``before`` and ``everything``. Empty means all kinds."""
    all_namespaces: bool = False

    def takes(self, kind: str) -> bool:
        return not self.kinds or kind in self.kinds


@dataclass(frozen=True, kw_only=True)
class ErasureReport:
    """What went or, after a dry run, what would go."""

    dry_run: bool
    records: int
    """This includes copies and parts, and excludes records that were already erased."""
    kinds: dict[str, int] = field(hash=False)
    """How many of the records are of each kind."""
    threads: list[str] = field(hash=False)
    """The names of the threads that were erased whole."""
    paths: list[str] = field(hash=False)
    """The paths of the erased files and folders."""
    not_found: list[str] = field(hash=False)
    """The threads and paths that were named, and that the namespace does not hold."""
    namespaces: list[str] = field(default_factory=list, hash=False)
    """Where it looked: the caller's namespace, or with ``all_namespaces`` each that had older text."""
    kept_libraries: list[str] = field(default_factory=list, hash=False)
    """The former libraries that ``restore`` kept. The same is erased in them, and is not counted here."""
    leftovers: list[str] = field(default_factory=list, hash=False)
    """Where erased text may still lie, and what to do about it."""
