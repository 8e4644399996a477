"""Which of the ranked passages go on the desk."""

from collections.abc import Sequence
from dataclasses import dataclass

from library_of_context.core.records import Passage
from library_of_context.governor.desk import fence
from library_of_context.governor.desk.layout import Quote, Recall, Slip, Turn
from library_of_context.governor.desk.typesetting import Typesetter

_FENCE_TOKENS = 28
_DAY_TOKENS = 7


@dataclass(frozen=True, slots=True)
class Candidate:
    passage: Passage
    score: float
    why: str


def recall_slip(
    candidates: Sequence[Candidate],
    on_desk: Sequence[Slip],
    limit: int,
    typesetter: Typesetter,
    room: int | None = None,
) -> Slip | None:
    """The best passages that the desk lacks, within the limit.

    A passage that the desk has already uses up its share all the same: the model needs the best
    ``limit`` tokens, not that many more.
    """
    shown = _Shown(on_desk)
    chosen: list[tuple[Quote, Passage]] = []
    days: set[str] = set()
    room = limit if room is None else min(room, limit)
    left, space = limit - _FENCE_TOKENS, room - _FENCE_TOKENS
    for candidate in candidates:
        passage = candidate.passage
        tokens = typesetter.count(fence.label(passage) + passage.text)
        if shown.has(passage):
            left -= tokens
            continue
        day = fence.day(passage)
        if (cost := tokens + 1 + (day not in days) * _DAY_TOKENS) <= min(left, space):
            chosen.append(
                (Quote(passage.record_id, passage.start, passage.end, tokens, candidate.why), passage)
            )
            days.add(day)
            left, space = left - cost, space - cost
    while chosen:
        ordered = sorted(chosen, key=lambda pair: (pair[1].at_micros, pair[1].order, pair[1].start))
        slip = typesetter.recall(
            Recall(tuple(quote for quote, _ in ordered)), [passage for _, passage in ordered]
        )
        if slip.tokens <= room:
            return slip
        chosen.pop()
    return None


class _Shown:
    def __init__(self, slips: Sequence[Slip]) -> None:
        self._whole: set[str] = set()
        self._excerpts: dict[str, str] = {}
        self._quoted: set[tuple[str, int]] = set()
        for slip in slips:
            match slip.entry:
                case Turn(id=record_id, excerpts=()):
                    self._whole.add(record_id)
                case Turn(id=record_id):
                    self._excerpts[record_id] = slip.items[0].text
                case Recall(quotes=quotes):
                    self._quoted.update((quote.id, quote.start) for quote in quotes)

    def has(self, passage: Passage) -> bool:
        record_id = passage.record_id
        return (
            record_id in self._whole
            or (record_id, passage.start) in self._quoted
            or passage.text.strip() in self._excerpts.get(record_id, "")
        )
