"""Builds a converter's output, so that headings and tables look the same for every format."""

import re
from collections.abc import Sequence

from library_of_context.text.documents import limits, marks
from library_of_context.text.documents.document import (
    Block,
    Document,
    Heading,
    Outline,
    Refused,
    Sheet,
    Table,
)
from library_of_context.text.documents.plain import header_row, outline_of

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LARGEST_SPELLED = 3999
_BAR = re.compile(r"(?<!\\)\|")


class Writer:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._length = 0
        self._headings: list[Heading] = []
        self._tables: list[Table] = []
        self._blocks: list[Block] = []
        self._sheets: list[Sheet] = []
        self._pages: list[int] = []

    def page(self) -> None:
        self._pages.append(self._length)

    def sheet(self, name: str) -> None:
        self._sheets.append(Sheet(self._length, name))
        self.heading(name, 1)

    def heading(self, title: str, level: int) -> None:
        if title := " ".join(marks.resolve(title).split()):
            self._headings.append(Heading(self._length, self._length + len(title), level, title))
            self.paragraph(title)

    def paragraph(self, text: str) -> None:
        if (text := marks.resolve(text)).strip():
            self._write(text.rstrip().lstrip("\n") + "\n\n")

    def listing(self, text: str) -> None:
        start = self._length
        self.paragraph(text)
        self._blocks.append(Block(start, self._length - 1))

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Write a line for each row that is not empty."""
        rows = [row for row in rows if any(map(str.strip, row))]
        if not rows:
            return
        header = header_row(rows)
        self._write("".join(map(_line, rows[:header])))
        start = self._length
        self._write(_line(rows[header]))
        body = self._length
        for row in rows[header + 1 :]:
            self._write(_line(row))
        self._tables.append(Table(start, body, self._length))
        self._write("\n")

    def include(self, document: Document, *, below: int = 0) -> None:
        """Append another document, without its page numbers. Its headings move down by `below` levels."""
        if not document.text.strip():
            return
        outline, at = document.outline or outline_of(document.text, document.format), self._length
        self._headings += [
            Heading(at + start, at + end, level + below, title)
            for start, end, level, title in outline.headings
        ]
        self._tables += [Table(at + start, at + body, at + end) for start, body, end in outline.tables]
        self._blocks += [Block(at + start, at + end) for start, end in outline.blocks]
        self._write(document.text + ("\n" if document.text.endswith("\n") else "\n\n"))

    def text(self) -> str:
        return "".join(self._pieces)

    def document(self, format: str) -> Document:
        if not self._length:
            raise Refused("No text: it is empty, or holds only images or scripts.")
        outline = Outline(self._headings, self._tables, self._blocks, self._sheets, self._pages)
        return Document(self.text().removesuffix("\n"), format, converted=True, outline=outline)

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        self._length += len(text)
        limits.check_size("its text", self._length, limits.TEXT_BYTES)


def list_label(number: int, marker: str) -> str:
    """`marker` is bullet, decimal, lower_alpha, upper_alpha, lower_roman or upper_roman."""
    if marker == "bullet":
        return "-"
    if marker == "decimal" or not 0 < number <= _LARGEST_SPELLED:
        return f"{number}."
    if marker.endswith("alpha"):
        rounds, letter = divmod(number - 1, 26)
        spelled = chr(ord("a") + letter) * (rounds + 1)
    else:
        spelled = ""
        for numeral, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            spelled += numeral * times
    return f"{spelled.upper() if marker.startswith('upper') else spelled}."


def _line(row: Sequence[str]) -> str:
    """A bar within a cell is escaped, or the later cells would seem to be in other columns."""
    cells = (" ".join(marks.resolve(cell).split()) for cell in row)
    return "| " + " | ".join(_BAR.sub(r"\\|", cell) if "|" in cell else cell for cell in cells) + " |\n"
