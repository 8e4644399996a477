"""The part of a thread that a laying chooses from: its newest input, and the steps before it."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from library_of_context.core.formats.base import MessageFormat
from library_of_context.core.records import Event
from library_of_context.governor.desk.steps import Step, steps_backwards

MOST_NEWEST_STEPS = 32
MOST_STEPS = 1_500
CHARACTERS_PER_TOKEN_OF_CHAT, CHARACTERS_PER_TOKEN_OF_WORK = 6, 40
"""How far back a laying reads, per token of budget. Tool use reads more, as it revisits old steps."""
ATTACHMENT_CHARACTERS = 20_000


@dataclass(frozen=True)
class History:
    steps: list[Step]
    """Oldest first. They end with the newest input."""
    newest: int
    """The index of the first step of the input."""
    unbroken_from: int
    """Before this index the steps are not consecutive: only those that may have to stay were read."""
    complete: bool
    """Whether these are all of the thread's steps."""

    @property
    def has_calls(self) -> bool:
        return any(step.kind == "round" for step in self.steps)


def read_history(
    events: Iterable[Event],
    landmarks: Iterable[Event],
    message_format: MessageFormat,
    *,
    system_prompt: str,
    input_position: int,
    budget_tokens: int,
) -> History:
    """Both iterables run from the newest event back, and are read no further than is needed.

    ``landmarks`` are the events that may have to stay however old they are, such as instructions.
    """
    newest, earlier = split_newest(steps_backwards(events, message_format, system_prompt), input_position)
    recent: list[Step] = []
    size, per_token = 0, CHARACTERS_PER_TOKEN_OF_CHAT
    complete = True
    for step in itertools.chain(reversed(newest), earlier):
        reach = per_token * budget_tokens
        whole_events = not recent or step.position != recent[-1].events[0].event.position
        if whole_events and len(recent) > len(newest) and (size > reach or len(recent) >= MOST_STEPS):
            complete = False
            break
        recent.append(step)
        per_token = CHARACTERS_PER_TOKEN_OF_WORK if step.kind == "round" else per_token
        characters = (len(e.reading.text) + ATTACHMENT_CHARACTERS * len(e.media) for e in step.events)
        size += min(sum(characters), reach // 10)  # One huge result must not hide all that came before it.
    older: list[Step] = []
    if not complete:
        start = min(each.event.position for step in recent for each in step.events)
        before = (event for event in landmarks if event.position < start)
        older = list(steps_backwards(before, message_format, system_prompt))
    steps = [*reversed(older), *reversed(recent)]
    return History(steps, len(steps) - len(newest), len(older), complete)


def split_newest(steps: Iterator[Step], input_position: int) -> tuple[list[Step], Iterator[Step]]:
    """Splits off the input's steps, oldest first, from the rest. Results come with the reply that called."""
    tail: list[Step] = []
    for step in steps:
        tail.append(step)
        if step.has_reply or len(tail) == MOST_NEWEST_STEPS:
            break
    if not tail:
        return [], steps
    last = tail[-1]
    is_input = last.position >= input_position or all(step.kind != "said" for step in tail)
    answered = last.has_reply and last.kind == "round" and is_input
    paused = len(tail) == 1 and last.events[-1].reading.may_end_request
    if answered or paused:
        return tail[::-1], steps
    inputs = [step for step in tail if not step.has_reply]
    count = max(sum(step.position >= input_position for step in inputs), min(len(inputs), 1))
    return tail[:count][::-1], itertools.chain(tail[count:], steps)
