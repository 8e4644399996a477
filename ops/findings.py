"""What the doctor is given, and what it says."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class DoctorInput:
    database: Path
    socket: Path
    redis_url: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    ok: bool
    message: str
    remedy: str | None = None

    @classmethod
    def fault(cls, check: str, problem: str) -> "Finding":
        """From a message whose last sentence is the way out, as in all our errors."""
        message, _, remedy = problem.rpartition(". ")
        return cls(check, False, f"{message}." if message else problem, remedy if message else "See the log.")
