"""Writes a workbook's cells as tables. anydoc shows each number in its format.

anydoc does not read the workbook itself: it refuses a large sheet, drops hidden cells without a trace, and
does not say which cells are struck out or have a formula with no value.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from library_of_context.text.documents import marks
from library_of_context.text.documents.readers import office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import archive
from library_of_context.text.documents.writer import Writer

GENERAL = 0
MOST_COLUMNS, MOST_ROWS = 16_384, 1_048_576

_BATCH, _ROW = 50_000, 100
_FIRST_CUSTOM_FORMAT = 164
_ASIAN_DATES = {*range(27, 32), 36, *range(50, 59)}  # Built-in formats that anydoc shows as bare numbers.
_ASIAN_TIMES = range(32, 36)
_DATE, _TIME, _TENTHS = 14, 21, 47
_SECOND_DECIMALS = re.compile(r"(?i)s\]?\.(0+)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_SECONDS = 86_400
_NEGATIVE = re.compile(r"[-−–(<▲△▼↓]|\b[CD]R\b", re.I)  # The ways in which a format writes the sign.
_WHOLE = re.compile(r"-?\d+")
_SCHEMAS = "http://schemas.openxmlformats.org"
_EXCEL = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[\w+-]{6}|\d+|.)')
_PAGE_NUMBER = re.compile(r"Page &P(?: of &N)?")
_MARGIN_TEXT = {"&&": "&", "&L": " ", "&C": " ", "&R": " "}


class Number(NamedTuple):
    value: str
    format: int | str
    """The number of a built-in format, or the code of another."""
    struck: bool


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    name: str
    is_hidden: bool
    rows: dict[int, dict[int, str | Number]] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged: list[tuple[range, int]] = field(default_factory=list)
    """The rows and the first column of each merged cell."""
    notes: list[str] = field(default_factory=list)


def is_number(value: str) -> bool:
    try:
        return math.isfinite(float(value))
    except ValueError:
        return False


def number_format(number: int, code: str | None) -> int | str:
    """The format to give anydoc: the file's own code, or else the number of a built-in format."""
    if code:
        return GENERAL if code.lower() == "general" else code
    if number == _TENTHS:
        return "mm:ss.0"
    if number in _ASIAN_DATES or number in _ASIAN_TIMES:
        return _DATE if number in _ASIAN_DATES else _TIME
    return number if number < _FIRST_CUSTOM_FORMAT else GENERAL


def signed(shown: str, value: str) -> str:
    """Add a minus sign if the format shows a negative number only by its colour."""
    lacks_sign = value.startswith("-") and re.search("[1-9]", shown) and not _NEGATIVE.search(shown)
    return f"-{shown.strip()}" if lacks_sign else shown


def uncalculated(formula: str, place: str, job: Job) -> str:
    job.not_read(place, "a formula with no saved value. Open the file and save it to calculate it")
    return f"[formula with no saved value: ={formula}]" if formula else "[formula with no saved value]"


def margin(coded: str) -> str:
    """The words of a printed page's header or footer."""
    text = _MARGIN_CODE.sub(lambda code: _MARGIN_TEXT.get(code[0], ""), _PAGE_NUMBER.sub("", coded))
    return " ".join(text.split())


def write(sheet: Sheet, writer: Writer, *, from_1904: bool) -> None:
    """Write a sheet, without the rows and columns that are wholly empty."""
    numbers = (cell for row in sheet.rows.values() for cell in row.values() if isinstance(cell, Number))
    shown = shown_numbers(numbers, from_1904=from_1904)

    def text(cell: str | Number, row: int, column: int) -> str:
        if isinstance(cell, Number):
            cell = marks.wrap(shown[cell], marks.STRUCK) if cell.struck else shown[cell]
        is_hidden = row in sheet.hidden_rows or column in sheet.hidden_columns
        return marks.wrap(cell, marks.HIDDEN) if is_hidden else cell

    for rows, column in sheet.merged:
        # A row may be read without the one above it, so a cell merged downwards is repeated.
        if cell := sheet.rows.get(rows[0], {}).get(column):
            for row in filter(sheet.rows.__contains__, rows):
                sheet.rows[row].setdefault(column, cell)
    columns = sorted({column for row in sheet.rows.values() for column in row})
    if columns or any(sheet.notes):
        writer.sheet(f"{sheet.name} (hidden)" if sheet.is_hidden else sheet.name)
        writer.table(
            [
                [text(cells[column], row, column) if column in cells else "" for column in columns]
                for row, cells in sorted(sheet.rows.items())
            ]
        )
        for note in dict.fromkeys(sheet.notes):
            writer.paragraph(note)


def shown_numbers(numbers: Iterable[Number], *, from_1904: bool) -> dict[Number, str]:
    """The text that a spreadsheet shows for each number."""
    distinct = set(numbers)
    shown = {each: each.value for each in distinct if each.format == GENERAL and _WHOLE.fullmatch(each.value)}
    others = list(distinct - shown.keys())
    for start in range(0, len(others), _BATCH):
        batch = others[start : start + _BATCH]
        wholes, decimals = zip(*map(_split_second, batch), strict=True)
        for number, formatted, rest in zip(batch, _formatted(wholes, from_1904), decimals, strict=False):
            if rest and _DAY.fullmatch(formatted):  # anydoc leaves out the time at midnight.
                formatted += " 00:00:00"
            shown[number] = signed(formatted + rest if ":" in formatted else formatted, number.value)
    return shown


def _split_second(number: Number) -> tuple[Number, str]:
    """A time in whole seconds, and the decimals that its format shows. anydoc would round them away."""
    if not (zeros := _SECOND_DECIMALS.search(str(number.format))):
        return number, ""
    seconds, _, decimals = f"{float(number.value) * _DAY_SECONDS:.{len(zeros[1])}f}".partition(".")
    return number._replace(value=repr(float(seconds) / _DAY_SECONDS)), f".{decimals}"


def _formatted(numbers: Sequence[Number], from_1904: bool) -> Iterator[str]:
    """anydoc can format only cells, so it is given a workbook that holds just these numbers."""
    styles = {format: index for index, format in enumerate({each.format for each in numbers})}
    custom = dict(
        zip((each for each in styles if isinstance(each, str)), count(_FIRST_CUSTOM_FORMAT), strict=False)
    )
    codes = "".join(f'<numFmt numFmtId="{id}" formatCode={quoteattr(code)}/>' for code, id in custom.items())
    ids = "".join(f'<xf numFmtId="{custom[each] if isinstance(each, str) else each}"/>' for each in styles)
    cells = [f'<c s="{styles[format]}"><v>{float(value)!r}</v></c>' for value, format, _ in numbers]
    edge = '<c t="b"><v>1</v></c>'  # Keeps a row or a column in which every number is shown as blank.
    rows = (f"<row>{edge}{''.join(cells[at : at + _ROW])}{edge}</row>" for at in range(0, len(cells), _ROW))
    workbook = {
        "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _links(worksheet="sheet.xml", styles="styles.xml"),
        "xl/workbook.xml": f'<workbook {_EXCEL} xmlns:r="{_LINKS}"><workbookPr date1904="{from_1904:d}"/>'
        '<sheets><sheet name="A" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/styles.xml": f"<styleSheet {_EXCEL}><numFmts>{codes}</numFmts>"
        f"<cellXfs>{ids}</cellXfs></styleSheet>",
        "xl/sheet.xml": f"<worksheet {_EXCEL}><sheetData>{''.join(rows)}</sheetData></worksheet>",
    }
    [block] = office.parse(archive(workbook), "xlsx").blocks
    assert block.table
    for row in block.table.grid:
        for slot in row[1 : _ROW + 1]:
            blocks = slot.cell.blocks if slot.cell else []
            yield "".join(piece.text or "" for each in blocks for piece in each.content or ())


def _links(**targets: str) -> str:
    listed = (
        f'<Relationship Id="{kind}" Type="{_LINKS}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(listed)}</Relationships>'
