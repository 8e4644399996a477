"""Less than a whole record: a preview for a listing, or a range that a reader asked for."""

from dataclasses import replace

from library_of_context.core.records import Event, Record
from library_of_context.core.values import compact_json

MESSAGE_OVERHEAD_CHARACTERS = 1_000
"""What a previewed message may hold beside its text. An image, for one, is far more."""


def preview(record: Record, characters: int | None) -> Record:
    """The record's start, or with ``None`` all of it."""
    if characters is None:
        return record
    if len(record.text) > characters or (
        isinstance(record, Event)
        and len(compact_json(record.message)) > characters + MESSAGE_OVERHEAD_CHARACTERS
    ):
        return _cut_to(record, record.text[:characters])
    return record


def within(record: Record, start_line: int, end_line: int | None, offset: int, length: int | None) -> Record:
    """Lines count from 1 and include the last. ``offset`` and ``length`` are characters of those lines."""
    text = record.text
    start = _after_lines(text, 0, start_line - 1)
    end = len(text) if end_line is None else _after_lines(text, start, end_line - start_line + 1)
    start += offset
    if length is not None:
        end = min(end, start + length)
    part = text[start:end]
    return record if len(part) == len(text) else _cut_to(record, part)


def _after_lines(text: str, start: int, lines: int) -> int:
    for _ in range(lines):
        if not (start := text.find("\n", start) + 1):
            return len(text)
    return start


def _cut_to(record: Record, text: str) -> Record:
    if isinstance(record, Event):  # Its original message would bring back all that was cut.
        record = replace(record, message={"role": record.role, "content": text}, format=None)
    return replace(record, text=text, truncated=True)
