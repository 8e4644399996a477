"""Finds the turns of a log that the hooks have also captured.

A log and a hook give one turn slightly different times. So a capture's turn is found by its content, and of
equal ones ("go on") it is the nearest in time.
"""

from collections import defaultdict

from library_of_context.core.formats import FORMATS
from library_of_context.core.records import Event
from library_of_context.core.times import to_micros
from library_of_context.store.imports import CapturedEvent

SAME_TURN_MICROS = 60 * 10**6
"""An equal text that is further off than this was said another time."""


class LogTurns:
    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self._by_call: defaultdict[str, list[int]] = defaultdict(list)
        self._by_text: defaultdict[tuple[str, str | None], list[int]] = defaultdict(list)
        for n, event in enumerate(events):
            for call in FORMATS[event.format].read(event.message).calls if event.format else ():
                self._by_call[f"tool:{call.id}"].append(n)
            self._by_text[event.role, event.text.strip()].append(n)
            self._by_text[event.role, None].append(n)  # An erased capture has no text.

    def count_before(self, first: CapturedEvent) -> int:
        """How many turns, from the start, precede the capture."""
        own = self._nearest(first)
        end = len(self._events) if own is None else own
        return next((n for n in range(end) if self._lag(n, first) >= 0), end)

    def find(self, capture: CapturedEvent) -> int | None:
        """The index of the capture's turn. For a captured result, that is its call."""
        own = self._nearest(capture)
        if own is None or capture.key in self._by_call:
            return own
        return own if abs(self._lag(own, capture)) <= SAME_TURN_MICROS else None

    def _nearest(self, capture: CapturedEvent) -> int | None:
        if capture.key.startswith("tool:"):
            same = self._by_call.get(capture.key, [])
        else:
            same = self._by_text.get((capture.role, capture.text and capture.text.strip()), [])
        return min(same, key=lambda n: abs(self._lag(n, capture)), default=None)

    def _lag(self, n: int, capture: CapturedEvent) -> int:
        return to_micros(self._events[n].at) - capture.at_micros
