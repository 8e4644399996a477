"""Units: the events that stay or leave together. A reply and the results of its calls are one unit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from library_of_context.core.formats.base import MessageFormat
from library_of_context.core.formats.reading import Call, Reading, text_reading
from library_of_context.core.records import Event
from library_of_context.governor.desk.layout import Turn

LONGEST_EXCHANGE = 2_000
"""Events. A result further than this from any reply is taken to have no call."""


@dataclass(frozen=True, slots=True)
class Leaf:
    """An event, and how it reads in the request's format."""

    event: Event
    reading: Reading
    plain: bool

    @classmethod
    def of(cls, event: Event, message_format: MessageFormat, *, plain: bool = False) -> "Leaf":
        if plain or event.format != message_format.name or event.state == "erased":
            return cls(event, text_reading(event.role, event.text), plain=True)
        return cls(event, message_format.read(event.message), plain=False)

    def slot_text(self, n: int) -> str:
        slot = self.reading.slots[n]
        return self.event.text[slot.start : slot.end]

    def turn(self, *, media: bool) -> Turn:
        """The entry that shows all of its text."""
        return Turn(self.event.id, self.event.position, self.plain, media or not self.reading.media)

    def as_plain(self) -> "Leaf":
        return Leaf(self.event, text_reading(self.event.role, self.event.text), plain=True)


@dataclass(frozen=True, slots=True)
class Unit:
    leaves: tuple[Leaf, ...]
    unanswered: tuple[Call, ...] = ()
    result_erased: bool = False

    @property
    def position(self) -> int:
        """Of its last event."""
        return self.leaves[-1].event.position

    @property
    def has_reply(self) -> bool:
        return self.leaves[0].event.role == "assistant"

    @property
    def is_round(self) -> bool:
        """Whether it is calls and their results, and nothing that the user said."""
        return self.has_reply and self.leaves[-1].event.role == "tool"

    @property
    def ends_on_input(self) -> bool:
        return bool(self.unanswered) or self.leaves[-1].event.role != "assistant"

    def holds(self, event: Event) -> bool:
        return any(leaf.event.id == event.id for leaf in self.leaves)

    def as_plain(self) -> "Unit":
        return replace(self, leaves=tuple(leaf.as_plain() for leaf in self.leaves), unanswered=())


def units_backwards(newest_first: Iterable[Event], message_format: MessageFormat) -> Iterator[Unit]:
    """Units from the newest to the oldest, reading hardly further than the caller does."""
    reply: list[Leaf] = []
    inputs: list[Leaf] = []

    def exchange() -> Iterator[Unit]:
        units = _paired(reply[::-1], inputs[::-1], message_format)
        reply.clear()
        inputs.clear()
        return reversed(units)

    for event in newest_first:
        leaf = Leaf.of(event, message_format)
        is_reply = event.role == "assistant"
        # Text between a call and its result is a part of that reply, however it was written.
        in_round = bool(inputs) and event.format is None
        joins_reply = is_reply and message_format.reply_spans_messages and (not leaf.plain or in_round)
        if reply and not joins_reply:
            yield from exchange()
        (reply if is_reply else inputs).append(leaf)
        may_have_a_call = bool(inputs) and (
            bool(inputs[0].reading.results) or inputs[0].event.state == "erased"
        )
        waits = (joins_reply or not leaf.plain) if is_reply else may_have_a_call
        if not waits or len(reply) + len(inputs) >= LONGEST_EXCHANGE:
            yield from exchange()
    yield from exchange()


def _paired(reply: Sequence[Leaf], inputs: Sequence[Leaf], message_format: MessageFormat) -> list[Unit]:
    """A reply with the results that answer it, then each other input.

    Results are matched within this one exchange, because real transcripts use a call's id again.
    """
    erased = any(leaf.event.state == "erased" for leaf in inputs)
    reply = _without_dangling([leaf for leaf in reply if leaf.event.state != "erased"], message_format)
    waiting = [call for leaf in reply for call in leaf.reading.calls]
    results, others = [], []
    for leaf in (leaf for leaf in inputs if leaf.event.state != "erased"):
        left = _answered(waiting, leaf.reading.results)
        if left is None:
            others.append(leaf.as_plain())
        elif leaf.reading.results:
            waiting = left
            results.append(leaf)
        else:
            others.append(leaf if leaf.event.role != "tool" else leaf.as_plain())
    units = [Unit((leaf,)) for leaf in others]
    if not reply:
        return units
    unit = Unit((*reply, *results), tuple(waiting), erased)
    can_close = all(message_format.answer(call, "") is not None for call in waiting)
    return [unit if can_close else unit.as_plain(), *units]


def _without_dangling(reply: Sequence[Leaf], message_format: MessageFormat) -> list[Leaf]:
    """Without reasoning that the rest of its reply, being cut off or empty, would not follow."""
    kept: list[Leaf] = []
    followed = False
    for leaf in reversed(reply):
        message = leaf.event.message
        if not message_format.needs_successor(message):
            followed |= not leaf.plain and message_format.tidy(message, thinking=False) is not None
        elif not followed:
            continue
        kept.append(leaf)
    return kept[::-1]


def _answered(waiting: Sequence[Call], results: Sequence[str]) -> list[Call] | None:
    """The calls that still wait after these results, or ``None`` if one of them answers no call."""
    left = list(waiting)
    for call_id in results:
        if (call := next((call for call in left if call.id == call_id), None)) is None:
            return None
        left.remove(call)
    return left
