"""Puts the text for one request, such as the time or the open page, on a desk.

It stands with the newest input, so the prompt's prefix is not changed. Earlier ones stay where they are until
the next laying.
"""

from collections.abc import Sequence
from dataclasses import replace

from library_of_context.core.formats import FORMATS
from library_of_context.governor.desk.model import Desk, Ephemeral, Remark, RenderedEntry, Turn


def is_newest(rendered: RenderedEntry, entries: Sequence[RenderedEntry]) -> bool:
    """Whether the newest ephemeral text among the entries says the same. It is then not repeated."""
    texts = (each.message for each in reversed(entries) if isinstance(each.entry, Ephemeral))
    return next(texts, None) == rendered.message


def placed(rendered: RenderedEntry, desk: Desk, previous: Desk | None) -> Desk:
    """The desk with the text before the user's new words, or else after the newest results."""
    entries = desk.entries
    if is_newest(rendered, entries) or _takes_only_results(desk):
        return desk
    sent = len(previous.entries) if previous and not desk.laid else 0
    if sent == len(entries):  # The same input is asked again, so the text replaces the one that it had.
        sent = 0
    place = len(entries)
    while place > sent and _role(entries[place - 1]) == "assistant":  # A reply that the model is to continue.
        place -= 1
    end = place
    while place > sent and _role(entries[place - 1]) in ("user", "system"):
        place -= 1
    if place == end < len(entries):
        return desk  # The reply answers exactly the request before it.
    replaces = place > sent and isinstance(entries[place - 1].entry, Ephemeral)
    return replace(desk, entries=(*entries[: place - replaces], rendered, *entries[place:]))


def _takes_only_results(desk: Desk) -> bool:
    """Whether the newest results go to a tool or a program that the provider is running."""
    if not desk.entries or _role(desk.entries[-1]) != "tool":
        return False
    call = next((each.message for each in reversed(desk.entries) if _role(each) == "assistant"), None)
    return call is not None and FORMATS[desk.setup.format].read(call).takes_only_results


def _role(rendered: RenderedEntry) -> str | None:
    entry = rendered.entry
    return entry.role if isinstance(entry, Turn) else "user" if isinstance(entry, Remark) else None
