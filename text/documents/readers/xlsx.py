"""Lists the cells of an XLSX workbook with their formats and looks, and each sheet's comments and margins."""

import re
from collections.abc import Iterator
from functools import cache, reduce

from lxml import etree

from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import sheets
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import (
    Element,
    Package,
    attribute,
    is_on,
    name_of,
    paragraphs,
)
from library_of_context.text.documents.readers.sheets import Number, Sheet
from library_of_context.text.documents.writer import Writer

_TRUE = ("1", "true")
_DIGITS = "0123456789"
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")

_Runs = list[tuple[str, Look | None]]
"""A cell's text. A run with no look of its own has the cell's."""


def convert(package: Package, job: Job) -> Document:
    root, workbook, writer = package.xml(package.main), _Workbook(package, job), Writer()
    from_1904 = attribute(root.find("{*}workbookPr"), "date1904") in _TRUE
    parts = {link: part for link, kind, part in package.links(package.main) if kind == "worksheet"}
    for listed in root.iter("{*}sheet"):
        if part := parts.get(attribute(listed, "id")):  # Else it is a chart.
            sheet = Sheet(listed.get("name", ""), listed.get("state", "visible") != "visible")
            sheet.notes += _notes(package, part)
            workbook.fill(sheet, part)
            sheets.write(sheet, writer, from_1904=from_1904)
    return writer.document("xlsx")


class _Workbook:
    def __init__(self, package: Package, job: Job) -> None:
        self._package, self._job = package, job
        # Scripts that cannot calculate save a 0, and ask for every formula to be calculated on opening.
        self._is_uncalculated = (
            attribute(package.xml(package.main).find("{*}calcPr"), "fullCalcOnLoad") in _TRUE
        )
        self._strings = [
            _runs(each)
            for part in package.linked(package.main, "sharedStrings")
            for each in self._stream(part, "si")
        ]
        self._styles: dict[str, tuple[int | str, Look]] = {}
        for styles in package.linked_xml(package.main, "styles"):
            codes = {each.get("numFmtId"): each.get("formatCode") for each in styles.iterfind("{*}numFmts/*")}
            fonts = {str(index): _look(font) for index, font in enumerate(styles.iterfind("{*}fonts/*"))}
            for index, style in enumerate(styles.iterfind("{*}cellXfs/*")):
                number, look = style.get("numFmtId", "0"), fonts.get(style.get("fontId", "0"), Look())
                self._styles[str(index)] = sheets.number_format(int(number), codes.get(number)), look

    def fill(self, sheet: Sheet, part: str) -> None:
        row = -1
        for element in self._stream(part, "row", "col", "mergeCell", "headerFooter"):
            match name_of(element):
                case "row":
                    row = int(element.get("r", row + 2)) - 1
                    self._row(element, sheet, row)
                case "col" if element.get("hidden") in _TRUE:
                    last = min(int(element.get("max", 0)), sheets.MOST_COLUMNS)
                    sheet.hidden_columns.update(range(int(element.get("min", 1)) - 1, last))
                case "mergeCell":
                    if span := re.fullmatch(r"([A-Z]+)(\d+):[A-Z]+(\d+)", element.get("ref", "")):
                        rows = range(int(span[2]) - 1, min(int(span[3]), row + 1, sheets.MOST_ROWS))
                        if rows:
                            sheet.merged.append((rows, _column(span[1])))
                case "headerFooter":
                    sheet.notes += [sheets.margin(each.text or "") for each in element]

    def _row(self, element: Element, sheet: Sheet, row: int) -> None:
        if element.get("hidden") in _TRUE:
            sheet.hidden_rows.add(row)
        column = -1
        for cell in element:
            column = _column(place.rstrip(_DIGITS)) if (place := cell.get("r")) else column + 1
            if len(cell) and (held := self._cell(cell, sheet)):
                sheet.rows.setdefault(row, {})[column] = held

    def _cell(self, cell: Element, sheet: Sheet) -> str | Number:
        format, look = self._styles.get(cell.get("s", "0")) or (sheets.GENERAL, Look())
        kind, children = cell.get("t"), {name_of(child): child for child in cell}
        value = (children["v"].text or "").strip() if "v" in children else ""
        if "is" in children:
            return _text(_runs(children["is"]), look)
        if "f" in children:
            is_blank = not value and (kind != "str" or "v" not in children)
            if is_blank or (value == "0" and self._is_uncalculated):
                place = f"{sheet.name}!{cell.get('r', '')}"
                return sheets.uncalculated(children["f"].text or "", place, self._job)
        if not value:
            return ""
        if kind == "s":
            return _text(self._strings[int(value)], look)
        if kind == "b":
            value = "TRUE" if value in _TRUE else "FALSE"
        elif kind in (None, "n") and sheets.is_number(value):
            return Number(value, format, look.struck)
        return _text([(value, None)], look)

    def _stream(self, part: str, *names: str) -> Iterator[Element]:
        """A sheet can be too large to hold as a tree."""
        tags = [f"{{*}}{name}" for name in names]
        options = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
        for _, element in etree.iterparse(self._package.open(part), tag=tags, **options):
            yield element
            element.clear()


def _look(font: Element) -> Look:
    properties = {name_of(each): each for each in font}
    return Look(
        struck=is_on(properties.get("strike")),
        raised=attribute(properties.get("vertAlign"), "val") == "superscript",
        lowered=attribute(properties.get("vertAlign"), "val") == "subscript",
        font=attribute(properties.get("name", properties.get("rFont")), "val"),
    )


def _runs(string: Element) -> _Runs:
    runs: _Runs = []
    for child in string:
        if name_of(child) == "t":
            runs.append((child.text or "", None))
        elif name_of(child) == "r":
            font = child.find("{*}rPr")
            runs.append((child.findtext("{*}t") or "", None if font is None else _look(font)))
    return runs


def _text(runs: _Runs, look: Look) -> str:
    return "".join(
        (own or look).apply(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text)) for text, own in runs
    ).strip()


@cache
def _column(letters: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - ord("A") + 1, letters.upper(), 0) - 1


def _notes(package: Package, sheet: str) -> Iterator[str]:
    """Comments and text boxes."""
    threaded = [each for part in package.linked_xml(sheet, "threadedComment") for each in part]
    for comment in threaded:
        yield f"[comment on {comment.get('ref')}] {comment.findtext('{*}text', '')}"
    covered = {comment.get("ref") for comment in threaded}  # These have a copy for older readers.
    for part in package.linked_xml(sheet, "comments"):
        for comment in part.iter("{*}comment"):
            if comment.get("ref") not in covered:
                yield f"[comment on {comment.get('ref')}] {' '.join(paragraphs(comment))}"
    for drawing in package.linked_xml(sheet, "drawing"):
        yield from ("\n".join(paragraphs(box)) for box in drawing.iter("{*}txBody"))
