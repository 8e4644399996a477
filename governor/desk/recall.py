"""Chooses which of the recalled passages go on the desk: those that add to what it shows, and fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from library_of_context.core.briefs import flat
from library_of_context.core.records import Passage
from library_of_context.core.staleness import split_warning
from library_of_context.governor.desk import fence
from library_of_context.governor.desk.budget import RecallLimits
from library_of_context.governor.desk.cues import Cue
from library_of_context.governor.desk.fence import Dated
from library_of_context.governor.desk.model import (
    Brief,
    Considered,
    Quote,
    Recall,
    RecallOutcome,
    RenderedEntry,
    Turn,
)
from library_of_context.governor.desk.render import Renderer
from library_of_context.governor.recall import confidence
from library_of_context.text.passages import QUESTION_MARKS

# Scores are log-odds. These are relative to the best turn that the desk shows.
LEAD_OVER_DESK = 0.3
BELOW_DESK_FOR_QUESTION = -3.0

WORK_DEPTH = 3.0
"""How far below the best score a tool's call or result may lie, and any passage while tool work goes on."""
LATEST_EVENTS = 6
"""A question keeps to the subject if one of this many events before it is a sure match."""
LEAST_OF_RECALL = 0.5
"""With room for less than this part of what was recalled, the desk counts as full."""

FENCE_TOKENS = 28
_GAP_TOKENS, _TITLE_TOKENS = 2, 5


class NoRoom(Exception):
    """Too little of what was recalled would fit."""


class Candidate(NamedTuple):
    dated: Dated
    score: float
    why: str
    confidence: float = 1
    has_rare_term: bool = False
    below_cut: bool = False
    corrects: Passage | None = None
    """An earlier candidate, which this one may correct and so must accompany."""
    reading: int = 0
    """Which reading of the input found it. Scores compare only within one, and two can find one passage."""


class _Choice(NamedTuple):
    taken: list[tuple[Dated, Quote]]
    tokens: int
    outcomes: dict[Dated, RecallOutcome]


@dataclass(slots=True)
class Recalled:
    """What recall offers for one request. The candidates come in the order in which to take them."""

    renderer: Renderer
    cue: Cue | None = None
    candidates: Sequence[Candidate] = ()
    limits: RecallLimits = field(default_factory=RecallLimits)
    considered: tuple[Considered, ...] = field(default=(), init=False)
    """What became of each candidate in the latest call of ``entries``, best first."""

    def wanted_tokens(self, on_desk: Sequence[RenderedEntry]) -> int:
        """How much room to leave for it beside these entries."""
        return self._choose(_Shown(on_desk), self.limits.most).tokens if self.candidates else 0

    def entries(
        self, on_desk: Sequence[RenderedEntry], room: int, *, least_part: float = 0
    ) -> list[RenderedEntry]:
        """The best passages that the desk lacks.

        Raises ``NoRoom`` if less than ``least_part`` of them fit.
        """
        if not self.candidates:
            return []
        shown = _Shown(on_desk)
        choice = self._choose(shown, self.limits.most)
        if choice.tokens > room:
            if room < choice.tokens * least_part:
                raise NoRoom
            choice = self._choose(shown, room)
        entries = self._fitting(choice, min(room, self.limits.most))
        surest = {c.dated: c for c in sorted(self.candidates, key=lambda each: each.confidence)}
        considered = [
            Considered(d.passage.record_id, d.passage.start, surest[d].score, surest[d].confidence, outcome)
            for d, outcome in choice.outcomes.items()
        ]
        self.considered = tuple(sorted(considered, key=lambda each: -each.score))
        return entries

    def _choose(self, shown: "_Shown", room: int) -> _Choice:
        """A passage that the desk already shows still counts toward the limit.

        The model needs the best passages that fit the limit, not that many more.
        """
        count, with_id = self.renderer.count, bool(self.renderer.read_tool)
        cuts = {
            n: _Cut([each for each in self.candidates if each.reading == n], shown, self.cue)
            for n in sorted({each.reading for each in self.candidates})
        }
        cut, lines, spent = cuts[min(cuts)], _Lines(), FENCE_TOKENS
        most, beside_tools, tools_left = (limit - spent for limit in self.limits)
        left = tools_left if cut.continues_work else beside_tools if cut.uses_tools else most
        taken: list[tuple[Dated, Quote]] = []
        outcomes: dict[Dated, RecallOutcome] = {}
        facts: set[Passage | None] = set()
        for candidate in self.candidates:
            if (passage := (dated := candidate.dated).passage) in facts:
                continue
            is_shown = shown.as_turn(passage) or shown.as_quote(passage)
            if not (candidate.corrects in facts or cuts[candidate.reading].passes(candidate)):
                outcomes.setdefault(dated, "on the desk" if is_shown else "below the cut")
                continue
            tokens = count(fence.label(passage, with_id=with_id) + passage.text)
            cost = tokens + 1 + lines.tokens(dated, self.renderer)
            if is_shown:
                outcomes[dated] = "on the desk"
                cost *= not (shown.as_turn(passage) and _is_question(passage))
            elif cost <= min(left, room - spent, tools_left if passage.in_tool_step else left):
                outcomes[dated] = "recalled"
                span = passage.record_id, passage.start, passage.end
                _, warning = split_warning(passage.source)
                taken.append((dated, Quote(*span, tokens, candidate.why, dated.day, dated.own, warning)))
                lines.add(dated)
                spent += cost
            else:
                outcomes[dated] = "no room"
                continue
            left, tools_left = left - cost, tools_left - cost * passage.in_tool_step
            facts.add(passage)
        return _Choice(taken, spent if taken else 0, outcomes)

    def _fitting(self, choice: _Choice, room: int) -> list[RenderedEntry]:
        """Renders the passages, dropping the last until the whole fits. Separate counts can be too low."""
        taken = choice.taken
        while taken:
            quotes = dict(taken)
            ordered = fence.in_reading_order(quotes)
            entry = Recall(tuple([quotes[each] for each in ordered]))
            if (rendered := self.renderer.recall(entry, [each.passage for each in ordered])).tokens <= room:
                return [rendered]
            choice.outcomes[taken.pop()[0]] = "no room"
        return []


class _Cut:
    """What a candidate needs, given what the desk shows already."""

    def __init__(self, candidates: Sequence[Candidate], shown: "_Shown", cue: Cue | None) -> None:
        self._best, self._surest, on_desk, same_subject = -math.inf, 0.0, -math.inf, False
        for each in (each for each in candidates if not each.below_cut):
            self._best = max(self._best, each.score)
            if not shown.as_turn(passage := each.dated.passage):
                self._surest = max(self._surest, each.confidence)
            elif each.confidence > 0 and not _is_question(passage):
                on_desk = max(on_desk, each.score)
                is_latest = cue is not None and passage.position >= cue.position - LATEST_EVENTS
                same_subject |= is_latest and not passage.in_tool_step and each.confidence >= confidence.SURE
        self._asks, resumed = (cue.asks, cue.resumed) if cue else (True, False)
        self.uses_tools = shown.has_tool_steps or bool(cue and cue.working)
        self.continues_work = resumed or (self.uses_tools and (same_subject or not self._asks))
        """Whether the input goes on with tool work that the desk shows. Recall then adds little."""
        self._score = on_desk + (BELOW_DESK_FOR_QUESTION if self._asks else LEAD_OVER_DESK)
        self._work_score = max(on_desk + LEAD_OVER_DESK, self._best - WORK_DEPTH)

    def passes(self, candidate: Candidate) -> bool:
        if candidate.below_cut:
            return False
        if self.continues_work:
            # The desk keeps what the work needs from its own thread. Turns that only sound alike are noise.
            is_wanted = self._asks or candidate.has_rare_term or not candidate.dated.own
            if not is_wanted or candidate.confidence < confidence.SURE:
                return False
        is_work = self.continues_work or candidate.dated.passage.in_tool_step
        return candidate.score > (self._work_score if is_work else self._score) and confidence.passes(
            self._best - candidate.score, candidate.confidence, self._surest
        )


def _is_question(passage: Passage) -> bool:
    """An earlier question may match very well, but it is no answer."""
    return passage.text.rstrip().endswith(QUESTION_MARKS)


class _Lines:
    """Estimates the tokens of the title, date and gap lines that a further passage brings with it."""

    def __init__(self) -> None:
        self._groups: set[tuple[int, int]] = set()
        self._days: set[tuple[tuple[int, int], str]] = set()
        self._places: set[tuple[tuple[int, int], int]] = set()

    def tokens(self, dated: Dated, renderer: Renderer) -> int:
        group, position = dated.group, dated.passage.position
        date = 0 if (group, dated.day) in self._days else renderer.count(dated.day) + 1
        if group not in self._groups:
            return date + _TITLE_TOKENS * bool(dated.title)
        joins = (group, position - 1) in self._places or (group, position + 1) in self._places
        return date + _GAP_TOKENS * (not joins)

    def add(self, dated: Dated) -> None:
        self._groups.add(group := dated.group)
        self._days.add((group, dated.day))
        self._places.add((group, dated.passage.position))


class _Shown:
    def __init__(self, entries: Sequence[RenderedEntry]) -> None:
        self._whole: set[str] = set()
        self._excerpts: dict[str, str] = {}
        self._quoted: set[tuple[str, int]] = set()
        self._briefed: dict[str, str] = {}
        self.has_tool_steps = any(isinstance(e.entry, Turn) and e.entry.role == "tool" for e in entries)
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
        """It goes by lines, since a passage can reach across blocks that the desk shows apart."""
        if excerpt := self._excerpts.get(passage.record_id):
            return all(line.strip() in excerpt for line in passage.text.splitlines())
        return passage.record_id in self._whole

    def as_quote(self, passage: Passage) -> bool:
        if (lines := self._briefed.get(passage.record_id)) and flat(passage.text) in lines:
            return True
        return (passage.record_id, passage.start) in self._quoted
