"""What a bulk operation did."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class IngestReport:
    """Files by their paths relative to the folder, sorted, with ``/`` between names."""

    seen: int = 0
    """Files that were looked at: the new, edited, restored, unchanged and refused."""
    converted: int = 0
    """Files that went through a converter in this run."""
    parts: int = 0
    """Parts that this run wrote."""
    new: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    """Files that had been pruned and are back."""
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Files that the library held and the folder no longer offers."""
    pruned: list[str] = field(default_factory=list)
    """The missing files that this run retired."""
    refused: dict[str, str] = field(default_factory=dict)
    """The cause for each. An earlier version of the file stays."""
