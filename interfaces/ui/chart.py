"""The geometry of a thread's chart. Lengths are percentages of the plot, so it fits any window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from library_of_context.core.request import LoggedRequest

SECTION_NAMES = {
    "prompt": "System prompt and tools",
    "protected": "Protected",
    "brief": "Brief",
    "ephemeral": "Ephemeral text",
    "steps": "Step list and marks",
    "messages": "Messages",
    "results": "Tool results",
    "recalled": "Recalled",
    "margin": "Margin for the provider's count",
}
"""In the order in which a bar stacks them."""
LEAST_SLOTS = 30
"""A short thread leaves part of the plot empty, so that its bars are not huge."""
MOST_BUDGET_OVER_BARS = 5
"""A budget that is further above the tallest bar is not drawn, or the bars would be too low to read."""


class Piece(NamedTuple):
    section: str
    y: float
    height: float


class Bar(NamedTuple):
    request: LoggedRequest
    x: float
    pieces: list[Piece]


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    slot: float
    budget: int
    budget_line: str | None
    whole: int
    """The tokens of the whole transcript at its largest."""
    whole_area: str
    sent_area: str
    sections: list[str]
    """Those that any bar has."""

    @classmethod
    def of(cls, requests: Sequence[LoggedRequest]) -> "Chart":
        slot = 100 / max(len(requests), LEAST_SLOTS)
        tallest = max(each.token_count for each in requests)
        budgets = [each.token_budget for each in requests]
        with_budget = max(budgets) <= tallest * MOST_BUDGET_OVER_BARS
        top = max(budgets) if with_budget else tallest
        bars = [Bar(each, round(n * slot, 3), _pieces(each, top)) for n, each in enumerate(requests)]
        sent, whole = ([getattr(r.cost, way).sent for r in requests] for way in ("actual", "everything"))
        whole_area, sent_area = (
            f"0,100 {_steps(values, slot, max(*whole, *sent, 1))} {len(requests) * slot:.3f},100"
            for values in (whole, sent)
        )
        used = {piece.section for bar in bars for piece in bar.pieces}
        return cls(
            bars,
            round(slot, 3),
            budgets[-1],
            _steps(budgets + budgets[-1:] * (LEAST_SLOTS - len(budgets)), slot, top) if with_budget else None,
            max(whole),
            whole_area,
            sent_area,
            [name for name in SECTION_NAMES if name in used],
        )


def sections_of(request: LoggedRequest) -> dict[str, int]:
    """The sections that have tokens, with the margin for the provider's count."""
    tokens = request.sections | {"margin": request.token_count - sum(request.sections.values())}
    return {name: tokens[name] for name in SECTION_NAMES if tokens.get(name, 0) > 0}


def _pieces(request: LoggedRequest, top: int) -> list[Piece]:
    sections = sections_of(request)
    # The provider may count fewer tokens than we do, and the bar is as tall as its count.
    scale = 100 / top * request.token_count / sum(sections.values())
    pieces, y = [], 100.0
    for name, tokens in sections.items():
        y -= tokens * scale
        pieces.append(Piece(name, round(y, 2), round(tokens * scale, 2)))
    return pieces


def _steps(values: Sequence[int], slot: float, top: int) -> str:
    heights = enumerate(100 - 100 * value / top for value in values)
    return " ".join(f"{n * slot:.3f},{y:.2f} {(n + 1) * slot:.3f},{y:.2f}" for n, y in heights)
