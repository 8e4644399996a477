"""What a bulk operation did."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class IngestReport:
    """Files by their paths relative to the folder, sorted, with ``/`` between names."""

    seen: int = 0
    """Files that were looked at: the new, edited, restored, moved, unchanged and refused."""
    converted: int = 0
    """Files that went through a converter in this run."""
    parts: int = 0
    """Parts that this run wrote."""
    redacted: int = 0
    """Keys, tokens and passwords that were taken out of those parts."""
    new: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    """Files that had been missing or pruned, and are back."""
    moved: list[str] = field(default_factory=list)
    """The new paths of files that were renamed or moved, and not edited."""
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Files that the library held and the folder no longer offers."""
    pruned: list[str] = field(default_factory=list)
    """The missing files that this run retired."""
    refused: dict[str, str] = field(default_factory=dict)
    """The cause for each. An earlier version of the file stays."""
    encodings: dict[str, str] = field(default_factory=dict)
    """The encoding of each file that is not valid Unicode. It is a guess, unless ``encoding`` set it.

    A UTF-8 file with a damaged byte is listed too. ``encoding="utf-8"`` then reads its accents rightly.
    """
    unread: dict[str, list[str]] = field(default_factory=dict)
    """What could not be read in a file that went in, such as scanned pages. Its text marks each place."""


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    threads: int = 0
    records: int = 0
    """Tombstones included."""


@dataclass(frozen=True, kw_only=True)
class BackupReport:
    path: str
    records: int
    """Of every namespace, tombstones included."""
    bytes: int


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    format: str
    """What the file was recognised as. For a folder or an archive, each format in it, with commas between."""
    complete: bool = True
    """False if the file was cut off or has lost lines. What it holds was imported all the same."""
    threads: int = 0
    """Threads of the file that are now in the library, whether or not they were before."""
    new: int = 0
    """Records that this run wrote."""
    unchanged: int = 0
    """Records that the library already held."""
    erased: int = 0
    """Records that were kept out because they, or what they are copies or parts of, were erased here."""
    skipped: int = 0
    """Lines and links that could not be taken."""
    reasons: list[str] = field(default_factory=list)
    """Where and why, for the first hundred that were skipped."""
    ignored: dict[str, int] = field(default_factory=dict)
    """How many of a transcript's entries were left out on purpose, by reason."""
    redacted: int = 0
    """Keys, tokens and passwords that were taken out of the new records."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The name here of each thread whose own name was taken, as by an earlier branch of it."""
