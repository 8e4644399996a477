"""The input and the results of the doctor's checks."""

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
        """A failed finding, from an error message whose last sentence is the remedy."""
        message, _, remedy = problem.rpartition(". ")
        return cls(check, False, f"{message}." if message else problem, remedy if message else "See the log.")
