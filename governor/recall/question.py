"""What recall is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from library_of_context.core.records import Passage


@dataclass(frozen=True, slots=True)
class Ranked:
    passage: Passage
    score: float
    why: dict[str, float]


@dataclass(frozen=True, slots=True)
class Filters:
    labels: Sequence[str] = ()
    since_micros: int | None = None
    until_micros: int | None = None
