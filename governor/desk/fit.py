"""Makes steps fit a number of tokens, by cutting results and the user's texts. A reply is never cut."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from library_of_context.governor.desk.model import Cut, RenderedEntry, StandIn, Turn, Why, tokens_of
from library_of_context.governor.desk.render import Renderer
from library_of_context.governor.desk.steps import ParsedEvent, Step
from library_of_context.governor.desk.subjects import sought
from library_of_context.text.excerpts import clues, excerpt
from library_of_context.text.failures import reports_failure
from library_of_context.text.tokens import count_up_to

SMALLEST_EXCERPT = 44
"""Tokens for a first line and a mark."""
QUOTED_CALL_TOKENS = 120
"""Enough to say which call it was."""
_ID_TOKENS = 12
_LONGEST_TOKEN = 16
"""In characters. A text that is longer than its limit times this is not counted."""
_TRIES = 6

Shown: TypeAlias = list[RenderedEntry]
"""One step, as the desk shows it."""
_Sizes: TypeAlias = dict[tuple[int, int], int]
"""Tokens, by the number of an event among the steps' events, and of a slot in that event."""


@dataclass(frozen=True)
class Fitter:
    renderer: Renderer
    task: Sequence[str]
    """The texts that state the task. A cut keeps the places that share rare words with them."""
    _whole: dict[tuple[int, Why], tuple[Step, Shown]] = field(default_factory=dict, init=False, compare=False)
    """A laying selects twice. Each step is kept beside its entries, so that no other gets its ``id``."""

    def whole(self, step: Step, why: Why, limit: float = math.inf) -> Shown | None:
        if sum(len(each.text) for each in step.events) > limit * _LONGEST_TOKEN:
            return None
        if (key := (id(step), why)) not in self._whole:
            self._whole[key] = step, self._rendered([step], why, {}, media=True)[0]
        _, shown = self._whole[key]
        return shown if tokens_of(shown) <= limit else None

    def cut(
        self,
        steps: Sequence[Step],
        why: Why,
        limit: int,
        idle_calls: Collection[str] = (),
        *,
        media: bool = True,
    ) -> list[Shown] | None:
        """Cuts the largest texts first, so that small ones stay whole. ``None`` if the steps cannot fit.

        The results of ``idle_calls`` are cut to their shortest.
        """
        sizes = self._sizes(steps, limit)
        wanted = self._wanted(steps, sizes, idle_calls)
        available = limit - self._frame_tokens(steps, why, sizes, media=media)
        if available < 0:
            return None
        # Escaping and marks cost a little more than the text that was measured, so a try can miss.
        for attempt in range(1, _TRIES + 1):
            level = _level(list(wanted.values()), available) if attempt < _TRIES else 0
            granted = {key: min(size, max(level, SMALLEST_EXCERPT)) for key, size in wanted.items()}
            shown = self._rendered(steps, why, _cuts(granted, sizes), media=media)
            if (excess := sum(map(tokens_of, shown)) - limit) <= 0:
                return shown
            if level <= SMALLEST_EXCERPT:
                break
            available = min(available, sum(granted.values())) - excess * attempt
        return None

    def smallest(self, steps: Sequence[Step], why: Why) -> list[Shown]:
        sizes = self._sizes(steps, 4 * SMALLEST_EXCERPT)
        return self._rendered(steps, why, _cuts(dict.fromkeys(sizes, SMALLEST_EXCERPT), sizes), media=True)

    def with_thinking(self, step: Step, shown: Shown) -> Shown:
        signed = [
            self.renderer.turn(replace(each.entry, thinking=True), parsed)
            if isinstance(each.entry, Turn) and not parsed.plain and parsed.event.role == "assistant"
            else each
            for parsed, each in zip(step.events, shown, strict=False)
        ]
        return signed + shown[len(signed) :]

    def _sizes(self, steps: Sequence[Step], limit: int) -> _Sizes:
        """The token counts of the texts that may be cut."""
        return {
            (number, slot): count_up_to(self.renderer.count, parsed.slot_text(slot), limit)
            for number, (step, parsed) in enumerate(_events(steps))
            if step.quoted or not (parsed.event.role == "assistant" or step.feeds_program)
            for slot in parsed.slots
        }

    def _wanted(self, steps: Sequence[Step], sizes: _Sizes, idle_calls: Collection[str]) -> _Sizes:
        wanted, events = dict(sizes), _events(steps)
        for (number, slot), size in sizes.items():
            _, parsed = events[number]
            if parsed.as_written.calls:
                wanted[number, slot] = min(size, QUOTED_CALL_TOKENS)
            elif parsed.reading.slots[slot].call_id in idle_calls:
                wanted[number, slot] = min(size, SMALLEST_EXCERPT)
        return wanted

    def _frame_tokens(self, steps: Sequence[Step], why: Why, sizes: _Sizes, *, media: bool) -> int:
        """What the steps cost apart from the texts that may be cut."""
        tokens = sum(tokens_of(self._stand_ins(step)) for step in steps)
        for number, (step, parsed) in enumerate(_events(steps)):
            one_token_each = {slot: "x" for slot in parsed.slots if (number, slot) in sizes}
            message = self.renderer.turn_message(_turn(step, parsed, why, media), parsed, one_token_each)
            tokens += self.renderer.tokens(message) - len(one_token_each)
        return tokens

    def _rendered(self, steps: Sequence[Step], why: Why, cuts: _Sizes, *, media: bool) -> list[Shown]:
        shown, number = [], 0
        for step in steps:
            entries = []
            for parsed in step.events:
                turn = _turn(step, parsed, why, media)
                if cuts and (slots := [slot for slot in parsed.slots if (number, slot) in cuts]):
                    made = (self._cut(step, parsed, n, cuts[number, n]) for n in slots)
                    turn = replace(turn, cuts=tuple(made))
                entries.append(self.renderer.turn(turn, parsed))
                number += 1
            shown.append(entries + self._stand_ins(step))
        return shown

    def _cut(self, step: Step, parsed: ParsedEvent, slot: int, tokens: int) -> Cut:
        text, renderer = parsed.slot_text(slot), self.renderer
        call_id = parsed.reading.slots[slot].call_id
        asked = (each for call in step.calls if call.id == call_id for each in sought(call))
        words = clues(*asked, *self.task)
        spans = excerpt(text, words, tokens - _ID_TOKENS * bool(renderer.read_tool), renderer.count)
        is_result = parsed.reading.slots[slot].kind == "result" or parsed.is_text_result
        looks_well = is_result and not any(reports_failure(text[start:end]) for start, end in spans)
        return Cut(slot, tuple(spans), looks_well and reports_failure(text))

    def _stand_ins(self, step: Step) -> Shown:
        return [self.renderer.stand_in(StandIn(c.id, c.type, step.result_erased)) for c in step.unanswered]


def _events(steps: Sequence[Step]) -> list[tuple[Step, ParsedEvent]]:
    return [(step, parsed) for step in steps for parsed in step.events]


def _turn(step: Step, parsed: ParsedEvent, why: Why, media: bool) -> Turn:
    event = parsed.event
    keeps_media = media or event.role == "assistant" or not parsed.media
    role = "tool" if step.kind == "round" and event.role != "assistant" else event.role
    shape = parsed.blocks, parsed.plain, step.quoted, keeps_media
    return Turn(event.id, event.position, role, why, *shape, late=parsed.late)


def _cuts(granted: _Sizes, sizes: _Sizes) -> _Sizes:
    return {key: tokens for key, tokens in granted.items() if tokens < sizes[key]}


def _level(sizes: list[int], total: int) -> int:
    """The highest ceiling under which the sizes add up to at most the total."""
    for n, size in enumerate(sorted(sizes)):
        if size > (share := total / (len(sizes) - n)):
            return math.floor(share)
        total -= size
    return max(sizes, default=0)
