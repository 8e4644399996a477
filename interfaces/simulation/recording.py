"""A recorded conversation as a series of model calls, with what sending all of it, or trimming it, takes."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import message_tokens
from library_of_context.core.formats.parser import Call
from library_of_context.core.records import Event, FormatName
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.head import Head
from library_of_context.governor.desk.model import Setup
from library_of_context.governor.desk.render import Renderer
from library_of_context.text.tokens import counter_for

TRIMMED_SHARE = 0.55
"""How much of the room trimming keeps. Dropping a step at a time would lose the cache at every request."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """One model call: the input since the last one, and the reply."""

    inputs: Sequence[Event]
    reply: Sequence[Event]
    end: int
    """How many of the recording's events come before the reply."""

    @property
    def calls(self) -> list[Call]:
        read = (FORMATS[event.format].read(event.message) for event in self.reply if event.format)
        return [call for message in read for call in message.calls]


class Window(NamedTuple):
    """A request that holds the events from ``start`` on."""

    start: int
    tokens: int


class Recording:
    def __init__(self, events: Sequence[Event]) -> None:
        opening = list(itertools.takewhile(lambda event: event.role == "system", events))
        self.system_prompt = "\n\n".join(event.text for event in opening)
        self.events = events = events[len(opening) :]
        formats = Counter(event.format for event in events if event.format)
        self.format: FormatName = formats.most_common(1)[0][0] if formats else "openai"
        self.exchanges = list(_exchanges(events))
        message_format, counter = FORMATS[self.format], counter_for(None)
        # A log has no definitions, but the governor works differently for an agent that has tools.
        names = sorted({call.name for exchange in self.exchanges for call in exchange.calls})
        self.tools = [message_format.tool(name, "", {"type": "object"}) for name in names]

        setup = Setup(self.format, counter.name, counter.kind, 0, "", "")
        self._calibration = Calibration.initial(setup, has_tools=bool(names))
        renderer = Renderer(message_format, counter.count, None)
        self._head = Head.of(renderer, self.system_prompt, self.tools, ()).tokens
        sizes = (message_tokens(e.message, FORMATS[e.format or self.format], counter.count) for e in events)
        self._before = [0, *itertools.accumulate(sizes)]
        self._steps = [
            n
            for n, event in enumerate(events)
            if not n or (event.role != "tool" and not event.role == events[n - 1].role == "assistant")
        ]

    def tokens(self, start: int = 0, end: int | None = None) -> int:
        """Of a request with these events, with the governor's own margin. By default, of the last."""
        if end is None:
            end = self.exchanges[-1].end if self.exchanges else 0
        return self._calibration.theirs(self._head + self._before[end] - self._before[start])

    def trimmed(self, budget: float) -> Iterator[Window]:
        """Each request of an agent that appends until the budget is full, and then keeps the newest steps.

        A call stays with its results. The newest step is sent whole, even over the budget.
        """
        start, head = 0, self.tokens(0, 0)
        for exchange in self.exchanges:
            if self.tokens(start, exchange.end) > budget:
                kept = head + TRIMMED_SHARE * (budget - head)
                first, last = (bisect.bisect_left(self._steps, n) for n in (start, exchange.end))
                steps = self._steps[first:last]
                start = next((n for n in steps if self.tokens(n, exchange.end) <= kept), steps[-1])
            yield Window(start, self.tokens(start, exchange.end))


def _exchanges(events: Sequence[Event]) -> Iterator[Exchange]:
    """A run of the assistant's events is one reply. A greeting that opens the log counts as input."""
    inputs: list[Event] = []
    end = 0
    for is_reply, group in itertools.groupby(events, key=lambda event: event.role == "assistant"):
        run = list(group)
        if is_reply and inputs:
            yield Exchange(inputs, run, end)
            inputs = []
        else:
            inputs += run
        end += len(run)
