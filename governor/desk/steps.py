"""Steps: the pieces of a thread that stay or leave together. A reply and its calls' results are one step.

A message that mixes results, a host's rules and the user's words is split into a step for each of them.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import MessageFormat, is_blank
from library_of_context.core.formats.parser import Call, Medium, ParsedMessage, Slot, text_reading
from library_of_context.core.records import Event
from library_of_context.core.values import Path
from library_of_context.governor.desk import hosts
from library_of_context.governor.desk.hosts import text_tools
from library_of_context.governor.desk.hosts.labels import NOTICE, REPLY, ROUND, SAID, Kind, Label, instruction

LONGEST_EXCHANGE = 2_000
"""In events. A result further than this from any reply is taken to have no call."""


@dataclass(frozen=True)
class ParsedEvent:
    """An event, or some of its blocks, as it reads in the request's format."""

    event: Event
    reading: ParsedMessage
    plain: bool
    blocks: tuple[int, ...] | None = None
    late: bool = False
    """Whether its results do not answer the reply before it."""

    @classmethod
    def of(cls, event: Event, message_format: MessageFormat, *, plain: bool = False) -> "ParsedEvent":
        if plain or event.format != message_format.name or event.state == "erased":
            return cls(event, text_reading(event.role, event.text), plain=True)
        return cls(event, message_format.read(event.message), plain=False)

    @cached_property
    def as_written(self) -> ParsedMessage:
        """In its own format, even where it is shown as text."""
        event = self.event
        if self.plain and event.format and event.state != "erased":
            return FORMATS[event.format].read(event.message)
        return self.reading

    @property
    def slots(self) -> dict[int, Slot]:
        return {n: slot for n, slot in enumerate(self.reading.slots) if self._holds(slot.path)}

    @property
    def media(self) -> list[Medium]:
        return [medium for medium in self.as_written.media if self._holds(medium.path)]

    @property
    def text(self) -> str:
        return self.reading.text if self.blocks is None else "\n".join(map(self.slot_text, self.slots))

    @property
    def is_text_result(self) -> bool:
        """Whether it is a tool's result that the agent sends as a user's message."""
        return (
            self.event.role == "user" and not self.reading.results and text_tools.is_result(self.reading.text)
        )

    def slot_text(self, n: int) -> str:
        slot = self.reading.slots[n]
        return self.reading.text[slot.start : slot.end]

    def as_plain(self) -> "ParsedEvent":
        return ParsedEvent(self.event, text_reading(self.event.role, self.text), True, self.blocks)

    def _holds(self, path: Path) -> bool:
        return self.plain or self.blocks is None or path[1] in self.blocks


@dataclass(frozen=True)
class Step:
    events: tuple[ParsedEvent, ...]
    label: Label
    unanswered: tuple[Call, ...] = ()
    result_erased: bool = False
    quoted: bool = False
    """Whether its reply is shown in the user's role, because it cannot be shown as the model wrote it."""

    @property
    def kind(self) -> Kind:
        return self.label.kind

    @property
    def position(self) -> int:
        """The position of its last event."""
        return self.events[-1].event.position

    @property
    def has_reply(self) -> bool:
        return self.events[0].event.role == "assistant"

    @property
    def ends_on_results(self) -> bool:
        is_answered = bool(self.unanswered) or self.events[-1].event.role != "assistant"
        return self.kind == "round" and self.has_reply and not self.quoted and is_answered

    @cached_property
    def feeds_program(self) -> bool:
        """Whether a program at the provider reads its results. They must not be cut or added to."""
        return any(each.reading.feeds_program for each in self.events)

    @property
    def must_be_last(self) -> bool:
        replies = [each.reading for each in self.events if each.event.role == "assistant"]
        waits = self.ends_on_results and (self.feeds_program or replies[-1].takes_only_results)
        return waits or self.events[-1].reading.must_be_last

    @property
    def may_end_request(self) -> bool:
        """A request ends on input, or on a reply that the provider is to go on with."""
        last = self.events[-1]
        return bool(self.unanswered) or last.event.role != "assistant" or last.reading.may_end_request

    @property
    def is_system(self) -> bool:
        return self.events[0].event.role == "system"

    @property
    def text(self) -> str:
        return "\n".join(each.text for each in self.events)

    @cached_property
    def calls(self) -> list[Call]:
        return [call for each in self.events for call in each.as_written.calls]

    def as_one_text(self) -> "Step":
        return replace(self, events=tuple(each.as_plain() for each in self.events))

    def as_quoted(self) -> "Step":
        return replace(self.as_one_text(), unanswered=(), quoted=True)


def steps_backwards(
    newest_first: Iterable[Event], message_format: MessageFormat, system_prompt: str = ""
) -> Iterator[Step]:
    """Groups events into steps, newest first. It reads only a little ahead of the caller."""
    return _with_server_work(_exchanges(newest_first, message_format, system_prompt))


def without_host_text(events: Iterable[Event], message_format: MessageFormat) -> Iterator[Event]:
    """The events, with only the user's own words as the text of a user's turn. One with none is dropped."""
    for event in events:
        if event.role != "user":
            yield event
            continue
        parts = _parts(ParsedEvent.of(event, message_format), "")
        if words := [part.text for label, part in parts if label == SAID]:
            yield event if len(parts) == 1 else replace(event, text="\n".join(words))


def _with_server_work(steps: Iterator[Step]) -> Iterator[Step]:
    """Makes one step of the replies over which a provider's tool or program runs, and all between them."""
    held: list[Step] = []
    wanted: set[str] = set()
    for step in steps:
        starts = {id_ for each in step.events for id_ in each.reading.starts}
        continues = {id_ for each in step.events for id_ in each.reading.continues}
        if held and step.has_reply and wanted.isdisjoint(starts | continues):  # Its start is gone.
            yield from (each.as_quoted() if each.has_reply else each for each in held)
            held, wanted = [], set()
        held.append(step)
        if not (wanted := (wanted | continues) - starts):
            yield step if len(held) == 1 else _merged(held[::-1])
            held = []
    yield from held  # Its start is before the events that were read, and so already on the desk.


def _merged(steps: Sequence[Step]) -> Step:
    events = tuple(each for step in steps for each in step.events)
    label = ROUND if any(step.kind == "round" for step in steps) else REPLY
    whole = Step(events, label, steps[-1].unanswered, steps[-1].result_erased)
    is_broken = any(step.quoted for step in steps) or any(step.unanswered for step in steps[:-1])
    return whole.as_quoted() if is_broken else whole


def _exchanges(
    newest_first: Iterable[Event], message_format: MessageFormat, system_prompt: str
) -> Iterator[Step]:
    reply: list[ParsedEvent] = []
    inputs: list[ParsedEvent] = []

    def exchange() -> Iterator[Step]:
        steps = _paired(reply[::-1], inputs[::-1], message_format, system_prompt)
        reply.clear()
        inputs.clear()
        return reversed(steps)

    for event in newest_first:
        parsed = ParsedEvent.of(event, message_format)
        is_reply = event.role == "assistant"
        # Text between a call and its result is a part of that reply, however it was written.
        in_round = bool(inputs) and event.format is None
        joins_reply = is_reply and message_format.reply_spans_messages and (not parsed.plain or in_round)
        if reply and not joins_reply:
            yield from exchange()
        (reply if is_reply else inputs).append(parsed)
        may_have_a_call = bool(inputs) and (
            bool(inputs[0].reading.results) or inputs[0].is_text_result or inputs[0].event.state == "erased"
        )
        waits = (joins_reply or not parsed.plain) if is_reply else may_have_a_call
        if not waits or len(reply) + len(inputs) >= LONGEST_EXCHANGE:
            yield from exchange()
    yield from exchange()


def _paired(
    reply: Sequence[ParsedEvent], inputs: Sequence[ParsedEvent], message_format: MessageFormat, prompt: str
) -> list[Step]:
    """A reply with the results that answer it, then each other input.

    Results are matched within this one exchange, because real transcripts use a call's id again.
    """
    erased = any(each.event.state == "erased" for each in inputs)
    reply = _without_dangling([each for each in reply if each.event.state != "erased"], message_format)
    waiting = [call for each in reply for call in each.reading.calls]
    may_wait = {call_id for each in reply for call_id in each.reading.pending}
    results: list[ParsedEvent] = []
    others: list[Step] = []
    for each in (each for each in inputs if each.event.state != "erased"):
        if others:  # The result of a call that may stay open keeps its place after other input.
            waiting = [call for call in waiting if call.id not in may_wait]
        if each.is_text_result and reply and not (waiting or results or others):
            results.append(each)
            continue
        answered = _answer(waiting, each.reading.results)
        if (each.event.role == "tool" and each.plain) or not (
            all(answered) or message_format.has_late_results
        ):
            others.append(Step((each if each.plain else each.as_plain(),), ROUND))
            continue
        for label, part in _parts(each, prompt):
            for piece in _by_lateness(part, answered) if label is ROUND else [part]:
                if label is ROUND and answered and not piece.late:
                    results.append(piece)
                else:
                    others.append(Step((piece,), label))
    waiting = [call for call in waiting if call.id not in may_wait]
    if not reply:
        return others
    has_calls = any(each.as_written.calls for each in reply)
    step = Step((*reply, *results), ROUND if has_calls or results else REPLY, tuple(waiting), erased)
    foreign_calls = any(each.plain and each.as_written.calls for each in reply)
    can_close = all(message_format.answer(call, "") is not None for call in waiting)
    return [step if can_close and not foreign_calls else step.as_quoted(), *others]


def _parts(parsed: ParsedEvent, system_prompt: str) -> list[tuple[Label, ParsedEvent]]:
    """An input's results, and then each run of its other blocks that have one label."""
    reading, content = parsed.as_written, parsed.event.message.get("content")
    if parsed.event.role == "tool" or parsed.is_text_result:
        return [(ROUND, parsed)]
    if reading.one_turn:
        return [(NOTICE, parsed)]
    if parsed.event.role == "system":
        sets_more = reading.setting or parsed.event.message.get("output_config")
        own = instruction(f"{reading.setting} {sets_more} {reading.text}")
        return [(own if sets_more else hosts.system_label(reading.text, system_prompt), parsed)]
    if parsed.plain or not isinstance(content, list) or not content:
        return [(hosts.label(reading.text) or SAID, parsed)]

    texts = {slot.path[1]: parsed.slot_text(n) for n, slot in parsed.slots.items() if len(slot.path) == 3}
    answers = tuple(
        n for n, block in enumerate(content) if block["type"] == "tool_result" and reading.results
    )
    rest = (n for n in range(len(content)) if n not in answers and not is_blank([content[n]]))
    runs = itertools.groupby(rest, key=lambda n: hosts.label(texts.get(n, "")) or SAID)
    parts = [(ROUND, answers)] * bool(answers) + [(label, tuple(numbers)) for label, numbers in runs]
    if len(parts) < 2:
        return [(parts[0][0] if parts else SAID, parsed)]
    return [(label, replace(parsed, blocks=blocks)) for label, blocks in parts]


def _without_dangling(reply: Sequence[ParsedEvent], message_format: MessageFormat) -> list[ParsedEvent]:
    """The reply without reasoning items that nothing follows, which the provider would refuse."""
    kept: list[ParsedEvent] = []
    followed = False
    for each in reversed(reply):
        message = each.event.message
        if not message_format.needs_successor(message):
            followed |= not each.plain and message_format.tidy(message, thinking=False) is not None
        elif not followed:
            continue
        kept.append(each)
    return kept[::-1]


def _answer(waiting: list[Call], results: Sequence[str]) -> list[bool]:
    """Removes the calls that these results answer. Returns for each result whether it answered one."""
    answered = []
    for call_id in results:
        if call := next((call for call in waiting if call.id == call_id), None):
            waiting.remove(call)
        answered.append(call is not None)
    return answered


def _by_lateness(parsed: ParsedEvent, answered: Sequence[bool]) -> list[ParsedEvent]:
    """The results that answer the reply before them, and then the others."""
    if len(set(answered)) < 2:
        return [parsed if all(answered) else replace(parsed, late=True)]
    content = parsed.event.message["content"]
    numbers = [n for n, block in enumerate(content) if block["type"] == "tool_result"]
    on_time = tuple(itertools.compress(numbers, answered))
    late = tuple(n for n in numbers if n not in on_time)
    return [replace(parsed, blocks=on_time), replace(parsed, blocks=late, late=True)]
