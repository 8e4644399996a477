"""Splits a document into parts that join back to exactly its text. Each records its place."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from library_of_context.core.truncation import shortened
from library_of_context.text.documents.breaks import find_cuts
from library_of_context.text.documents.document import Document, Heading, Sheet, Table
from library_of_context.text.documents.plain import outline_of

# Titles and header rows are repeated with every part under them, so each is bounded.
_TITLE_CHARACTERS = 200
_HEADER_CHARACTERS = 1000

_BLANK = re.compile(r"\s*")


@dataclass(frozen=True, slots=True)
class Part:
    """Pages and lines count from 1 and include their last. Lines are those of the document's text."""

    text: str
    headings: tuple[str, ...]
    """The headings above its first words, outermost first."""
    pages: tuple[int, int] | None
    sheet: str | None
    lines: tuple[int, int]
    table_header: str | None
    """The header row of the table in which the part begins, unless it begins with that row."""


def cut(document: Document) -> list[Part]:
    """The parts in order. An empty text has none."""
    text = document.text
    outline = document.outline or outline_of(text, document.format)
    spans = list(pairwise([0, *find_cuts(text, outline)]))
    parts, line = [], 1
    for (start, end), headings in zip(spans, _trails(text, outline.headings, spans), strict=True):
        parts.append(
            Part(
                text=text[start:end],
                headings=headings,
                pages=_pages(outline.pages, start, end),
                sheet=_sheet(outline.sheets, start),
                lines=(line, line + text.count("\n", start, end - 1)),
                table_header=_table_header(text, outline.tables, start),
            )
        )
        line += text.count("\n", start, end)
    return parts


def _trails(
    text: str, headings: Sequence[Heading], spans: Sequence[tuple[int, int]]
) -> Iterator[tuple[str, ...]]:
    trail: list[Heading] = []
    passed = 0
    for start, end in spans:
        while passed < len(headings) and (heading := headings[passed]).start < end:
            preamble = passed == 0 and heading.start < (start + end) / 2  # Front matter, or badges.
            if heading.start > start and not preamble and not _BLANK.fullmatch(text, start, heading.start):
                break
            trail = [*(outer for outer in trail if outer.level < heading.level), heading]
            start = max(start, heading.end)
            passed += 1
        yield tuple(shortened(heading.title, _TITLE_CHARACTERS) for heading in trail)


def _pages(starts: Sequence[int], start: int, end: int) -> tuple[int, int] | None:
    return (bisect_right(starts, start), bisect_left(starts, end)) if starts else None


def _sheet(sheets: Sequence[Sheet], at: int) -> str | None:
    index = bisect_right(sheets, at, key=lambda sheet: sheet.start)
    return sheets[index - 1].name if index else None


def _table_header(text: str, tables: Sequence[Table], at: int) -> str | None:
    index = bisect_left(tables, at, key=lambda table: table.start)
    if not index or at >= (table := tables[index - 1]).end:
        return None
    end = min(table.body, table.start + _HEADER_CHARACTERS + 1)  # A huge header is not copied for each part.
    return shortened(text[table.start : end], _HEADER_CHARACTERS).rstrip("\n")
