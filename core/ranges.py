"""Limits how much a read returns: a preview, a range of one record, or a page of records."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Event, Record
from library_of_context.core.values import compact_json

MESSAGE_OVERHEAD_CHARACTERS = 1_000
"""How much a previewed message may hold besides its text. An image is far more than this."""


Listed = TypeVar("Listed", bound=Record)


def preview(record: Listed, characters: int | None) -> Listed:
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


def _cut_to(record: Listed, text: str) -> Listed:
    if isinstance(record, Event):  # Its original message would bring back all that was cut.
        record = replace(record, message={"role": record.role, "content": text}, format=None)
    return replace(record, text=text, truncated=True)


def page_of(records: Iterable[Listed]) -> list[Listed]:
    """Collects a page, or refuses it as soon as it is too large.

    It is never cut, because a short page means that there are no more records. A single record is always
    allowed, so that everything stored can be read.
    """
    page: list[Listed] = []
    size = 0
    for record in records:
        message = record.message if isinstance(record, Event) else None
        size += _size([record.text, record.labels, record.details, message])
        if len(page) == limits.PAGE_RECORDS or (page and size > limits.PAGE_BYTES):
            fitted = len(page)
            page.clear()  # The error's traceback would keep it until the next collection.
            raise InvalidInput(
                f"The page is over the limit of {limits.PAGE_RECORDS:,} records or {limits.PAGE_BYTES:,} "
                f"bytes. Ask for less at a time, with a limit such as {fitted:,}."
            )
        page.append(record)
    return page


def _size(value: object) -> int:
    size = sys.getsizeof(value)
    if isinstance(value, dict):
        return size + sum(map(sys.getsizeof, value)) + sum(map(_size, value.values()))
    return size + sum(map(_size, value)) if isinstance(value, list | tuple) else size
