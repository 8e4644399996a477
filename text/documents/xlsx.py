"""Excel workbooks: every sheet as a table of its cells' values, followed by its notes."""

import io
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from xml.etree.ElementTree import fromstring

from python_calamine import CalamineSheet, CalamineWorkbook

from library_of_context.text.documents.document import Document
from library_of_context.text.documents.office import Package, text_of
from library_of_context.text.documents.writer import Writer

# Searched for, since parsing a large sheet a second time would take longer than all the rest.
_ERROR = re.compile(rb'<c r="([A-Z]+)(\d+)"[^<>]* t="e"[^<>]*>(?:<f[^<]*(?:</f>)?)?<v>(#[^<]+)')
_MARGIN = re.compile(rb"<((?:odd|even|first)(?:Header|Footer))>[^<]*</\1>")
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[\w+-]{6}|\d+|.)')
_MARGIN_TEXT = {"&&": "&", "&L": " ", "&C": " ", "&R": " "}


def convert(package: Package) -> Document:
    workbook, writer = CalamineWorkbook.from_filelike(io.BytesIO(package.data)), Writer()
    parts = {link: part for link, kind, part in package.links(package.main) if kind == "worksheet"}
    for sheet in package.root.iter("sheet"):
        name, part = sheet.get("name", ""), parts.get(sheet.get("id", ""))
        if part is None:  # A chart.
            continue
        xml = package.read(part)
        rows = _rows(workbook.get_sheet_by_name(name), xml)
        notes = [*_notes(package, part), *_margins(xml)]
        if rows or notes:
            writer.sheet(name)
            writer.table(rows)
            for note in notes:
                writer.paragraph(note)
    return writer.document("xlsx")


def _rows(sheet: CalamineSheet, xml: bytes) -> list[list[str]]:
    """Without the rows and columns that are wholly empty."""
    rows = [[_shown(cell) for cell in row] for row in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    for row_index, column, error in _errors(xml):
        rows[row_index - top][column - left] = error
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first >= top and 0 <= column - left < sheet.width:
            # A row may be read without the one above it, so a cell merged downwards is repeated.
            spanned = rows[first - top : last - top + 1]
            for row in spanned[1:]:
                if any(row) and not row[column - left]:
                    row[column - left] = spanned[0][column - left]
    rows = [row for row in rows if any(row)]
    used = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    return [[row[index] for index in used] for row in rows]


def _errors(xml: bytes) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of cells such as #DIV/0!, which calamine gives as empty."""
    for letters, number, error in _ERROR.findall(xml):
        column = reduce(lambda total, letter: total * 26 + letter - ord("A") + 1, letters, 0)
        yield int(number) - 1, column - 1, error.decode()


def _shown(cell: object) -> str:
    match cell:
        case bool():
            return str(cell).upper()
        case float() if cell.is_integer() and abs(cell) <= 2**53:
            return str(int(cell))
        case float():
            digits = f"{cell:.15g}"  # As Excel shows it: further digits are binary noise.
            return f"{Decimal(digits):f}" if 1e-20 < abs(cell) < 1e20 else digits
        case datetime() if cell.time() == time():
            return str(cell.date())
        case timedelta():
            minutes, seconds = divmod(abs(cell).total_seconds(), 60)
            sign = "-" if cell < timedelta() else ""
            return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
        case _:
            return str(cell).strip()


def _notes(package: Package, sheet: str) -> Iterator[str]:
    """Comments and text boxes."""
    threaded = [each for part in package.linked_xml(sheet, "threadedComment") for each in part]
    for comment in threaded:
        yield f"[comment on {comment.get('ref')}] {comment.findtext('text', '')}"
    covered = {comment.get("ref") for comment in threaded}  # These have a copy for older readers.
    for part in package.linked_xml(sheet, "comments"):
        for comment in part.iter("comment"):
            if comment.get("ref") not in covered:
                yield f"[comment on {comment.get('ref')}] {text_of(comment)}"
    for drawing in package.linked_xml(sheet, "drawing"):
        yield from filter(str.strip, map(text_of, drawing.iter("txBody")))


def _margins(xml: bytes) -> Iterator[str]:
    """The printed page's headers and footers."""
    for margin in _MARGIN.finditer(xml, max(xml.rfind(b"</sheetData>"), 0)):
        coded = fromstring(margin[0]).text or ""
        if text := _MARGIN_CODE.sub(lambda code: _MARGIN_TEXT.get(code[0], ""), coded).strip():
            yield text
