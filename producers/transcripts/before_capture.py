"""Finds the turns of a log that came before the first one which the hooks captured."""

from library_of_context.core.formats import FORMATS
from library_of_context.core.records import Event
from library_of_context.core.times import to_micros
from library_of_context.store.imports import FirstCapture


def count_earlier(events: list[Event], first: FirstCapture) -> int:
    """How many of the log's events, from the start, precede the capture.

    A log and a hook give one turn slightly different times. So the capture's own turn is found by its
    content, and of equal ones ("go on") it is the nearest in time.
    """
    times = [to_micros(event.at) - first.at_micros for event in events]
    same = (n for n, event in enumerate(events) if _is_same(event, first))
    own = min(same, key=lambda n: abs(times[n]), default=len(events))
    return next((n for n in range(own) if times[n] >= 0), own)


def _is_same(event: Event, first: FirstCapture) -> bool:
    if first.key.startswith("tool:") and event.format:
        calls = FORMATS[event.format].read(event.message).calls
        return any(first.key == f"tool:{call.id}" for call in calls)
    # An erased capture has no text, and its turn must stay out all the same.
    return event.role == first.role and (first.text is None or event.text.strip() == first.text.strip())
