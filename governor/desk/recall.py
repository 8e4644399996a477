"""Chooses which of the ranked passages go on the desk.

Scores are log-odds, so a passage far below the best is not worth its tokens however much room there is.
During tool use, a passage must also score above every turn that the desk shows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from library_of_context.core.briefs import flat
from library_of_context.core.records import Passage
from library_of_context.governor.desk import fence
from library_of_context.governor.desk.model import Brief, Quote, Recall, RenderedEntry, Turn
from library_of_context.governor.desk.render import Renderer

DEPTH_LOOKING_UP = 8
DEPTH_WHILE_WORKING = 3
"""How far below the best score a passage may lie."""
LEAD_OVER_DESK = 0.3
LEAST_OF_RECALL = 0.5
"""With room for less than this part of what was recalled, the desk counts as full."""

FENCE_TOKENS = 28
_BYTES_PER_TOKEN = 4


class NoRoom(Exception):
    """Too little of what was recalled would fit."""


class Candidate(NamedTuple):
    passage: Passage
    score: float
    why: str


@dataclass(frozen=True, slots=True)
class Recalled:
    """What recall offers for one request."""

    renderer: Renderer
    candidates: Sequence[Candidate] = ()
    limit: int = 0
    looking_up: bool = False

    @classmethod
    def of(
        cls, renderer: Renderer, candidates: Sequence[Candidate], limit: int, *, looking_up: bool
    ) -> "Recalled":
        """Keeps the candidates near the best score. They come sorted by score per byte."""
        if not candidates:
            return cls(renderer)
        # The best goes first whatever its length, or shorter passages could fill a small share without it.
        best = max(candidates, key=lambda candidate: candidate.score)
        floor = best.score - (DEPTH_LOOKING_UP if looking_up else DEPTH_WHILE_WORKING)
        others = [c for c in candidates if c.score >= floor and c is not best]
        return cls(renderer, [best, *others], limit, looking_up)

    @property
    def expected_tokens(self) -> int:
        """How much room to leave for it, before it is known what the desk will show."""
        size = (
            sum(len(candidate.passage.text) + 40 for candidate in self.candidates) if self.looking_up else 0
        )
        return min(self.limit, size // _BYTES_PER_TOKEN)

    def entries(
        self, on_desk: Sequence[RenderedEntry], room: int, *, least_part: float = 0
    ) -> list[RenderedEntry]:
        """The best passages that the desk lacks.

        Raises ``NoRoom`` if less than ``least_part`` of them fit.
        """
        if not self.candidates:
            return []
        shown = _Shown(on_desk)
        chosen, tokens = self._choose(shown, self.limit)
        if chosen and tokens > room:
            if room < tokens * least_part:
                raise NoRoom
            chosen, _ = self._choose(shown, room)
        return self._fitting(chosen, min(room, self.limit))

    def _choose(self, shown: "_Shown", room: int) -> tuple[list[tuple[Passage, Quote]], int]:
        """Picks passages, and returns them with their cost.

        A passage that the desk already shows still counts toward the limit: the model needs the best
        ``limit`` tokens, not that many more.
        """
        scores_on_desk = (c.score for c in self.candidates if shown.as_turn(c.passage))
        to_beat = -math.inf if self.looking_up else max(scores_on_desk, default=-math.inf) + LEAD_OVER_DESK
        count, left, spent = self.renderer.count, self.limit - FENCE_TOKENS, FENCE_TOKENS
        chosen: list[tuple[Passage, Quote]] = []
        days: set[str] = set()
        for candidate in self.candidates:
            passage = candidate.passage
            tokens = count(fence.label(passage) + passage.text)
            if shown.as_turn(passage) or shown.as_quote(passage):
                left -= tokens
                continue
            day = fence.day(passage)
            cost = tokens + 1 + (0 if day in days else count(day) + 1)
            if candidate.score > to_beat and cost <= min(left, room - spent):
                quote = Quote(passage.record_id, passage.start, passage.end, tokens, candidate.why)
                chosen.append((passage, quote))
                days.add(day)
                left, spent = left - cost, spent + cost
        return chosen, spent

    def _fitting(self, chosen: list[tuple[Passage, Quote]], room: int) -> list[RenderedEntry]:
        """Renders the passages, dropping the last until the whole fits. Separate counts can be too low."""
        while chosen:
            passages, quotes = zip(*sorted(chosen, key=lambda pair: fence.time_order(pair[0])), strict=True)
            if (rendered := self.renderer.recall(Recall(quotes), passages)).tokens <= room:
                return [rendered]
            chosen.pop()
        return []


class _Shown:
    def __init__(self, entries: Sequence[RenderedEntry]) -> None:
        self._whole: set[str] = set()
        self._excerpts: dict[str, str] = {}
        self._quoted: set[tuple[str, int]] = set()
        self._briefed: dict[str, str] = {}
        for each in entries:
            if isinstance(entry := each.entry, Recall):
                self._quoted.update((quote.id, quote.start) for quote in entry.quotes)
            elif isinstance(entry, Brief):
                for item in each.items:
                    self._briefed[item.id] = self._briefed.get(item.id, "") + item.text
            elif isinstance(entry, Turn) and (entry.cuts or entry.blocks):
                self._excerpts[entry.id] = self._excerpts.get(entry.id, "") + each.items[0].text
            elif each.items:
                self._whole.add(each.items[0].id)

    def as_turn(self, passage: Passage) -> bool:
        excerpt = self._excerpts.get(passage.record_id)
        return passage.text.strip() in excerpt if excerpt else passage.record_id in self._whole

    def as_quote(self, passage: Passage) -> bool:
        if (lines := self._briefed.get(passage.record_id)) and flat(passage.text) in lines:
            return True
        return (passage.record_id, passage.start) in self._quoted
