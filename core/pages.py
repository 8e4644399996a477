"""A page of records fits in memory, however large each record is."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Event, Record

Listed = TypeVar("Listed", bound=Record)


def page_of(records: Iterable[Listed]) -> list[Listed]:
    """Refused as soon as it is too large, and never cut: a short page means that there is no more.

    One record is always a page, so that all that was stored can be read.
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
