"""Providers' rules that depend on what else is on the desk. The messages before an entry decide its form."""

from collections.abc import Iterator
from dataclasses import replace

from library_of_context.core.formats.base import MessageFormat
from library_of_context.governor.desk.model import RenderedEntry, Turn


def applied(entries: list[RenderedEntry], message_format: MessageFormat) -> list[RenderedEntry]:
    if any(each.as_text for each in entries):
        entries = list(_late_results(entries, message_format))
    return _summary_first(entries, message_format)


def _late_results(entries: list[RenderedEntry], message_format: MessageFormat) -> Iterator[RenderedEntry]:
    """A result is refused unless its call is in the request and still open. Then it is sent as text."""
    open_calls: set[str] = set()
    for each in entries:
        if each.message and isinstance(turn := each.entry, Turn) and not turn.plain:
            reading = message_format.read(each.message)
            if each.as_text and not open_calls.issuperset(reading.results):
                yield replace(each, entry=replace(turn, plain=True), message=each.as_text)
                continue
            open_calls.difference_update(reading.results)
            open_calls.update(reading.pending)
        yield each


def _summary_first(entries: list[RenderedEntry], message_format: MessageFormat) -> list[RenderedEntry]:
    """If the turns open with the provider's summary of earlier ones, what we add goes after that summary."""
    n = next((n for n, each in enumerate(entries) if isinstance(each.entry, Turn)), 0)
    if not n or not (message := entries[n].message) or not (parts := message_format.split_opening(message)):
        return entries
    summary, rest = (replace(entries[n], message=part) for part in parts)
    return [summary, *entries[:n], rest, *entries[n + 1 :]]
