"""Prepares ODT, ODS, ODP and EPUB files for anydoc: marks how their text looks, and takes out the margins."""

import re
from contextlib import suppress
from functools import cache

from lxml import etree

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import Element, Package, add, attribute, name_of
from library_of_context.text.documents.readers.sheets import uncalculated

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MANIFEST = "meta-inf/manifest.xml"
_WIDEST_SHEET = 16_384
_CSS_CLASS = re.compile(r"\.([\w-]++)\s*\{([^{}]*)")
_RAISED = re.compile(r"(?:vertical-align|text-position)\s*:\s*super|(?<![\w-])top\s*:\s*-")


def convert(package: Package, job: Job) -> Document:
    if _MANIFEST in package.members and package.xml(_MANIFEST).find(".//{*}encryption-data") is not None:
        raise formats.locked()
    format, extras = package.format or "", office.Extras()
    parts = [package.xml(name) for name in ("styles.xml", "content.xml") if name in package.members]
    styles, [body] = _Styles(parts), parts[-1].iterfind("{*}body")
    for sheet in body.iterfind("{*}spreadsheet/{*}table"):
        _mark_sheet(sheet, styles, job)
        if not extras.first_sheet and sheet.find(f".//{_TEXT}p") is not None:
            extras.first_sheet = attribute(sheet, "name")
    styles.mark(body, {})
    for comment in list(body.iter("{*}annotation")):
        _cite(comment, extras)
    for slide in body.iterfind("{*}presentation/{*}page"):
        is_hidden = styles.of(slide).get("visibility") == "hidden"
        etree.SubElement(add(slide, "frame/text-box"), f"{_TEXT}p").text = (
            marks.SLIDE + "[hidden slide]" * is_hidden
        )
        slide.insert(0, slide[-1])
    for margin in parts[0].iterfind("{*}master-styles/{*}master-page/*"):
        if name_of(margin).startswith(("header", "footer")) and attribute(margin, "display") != "false":
            styles.mark(margin, {})
            # Every spreadsheet has margins that hold only fields, such as the page's number.
            kept = [p for p in margin.iter(f"{_TEXT}p") if format != "ods" or not _has_fields(p)]
            (extras.headers if name_of(margin).startswith("header") else extras.footers).extend(
                map(_words, kept)
            )
    return office.convert(package.edited(), format, job, extras)


class _Styles:
    def __init__(self, parts: list[Element]) -> None:
        self._styles = {attribute(style, "name"): style for part in parts for style in part.iter("{*}style")}
        self._fonts = {
            attribute(font, "name"): attribute(font, "font-family").strip("'")
            for part in parts
            for font in part.iter("{*}font-face")
        }
        self._named = cache(self._properties)

    def of(self, element: Element) -> dict[str, str]:
        return self._named(attribute(element, "style-name"))

    def _properties(self, name: str) -> dict[str, str]:
        lineage: list[Element] = []
        while name and (style := self._styles.get(name)) is not None and style not in lineage:
            lineage.append(style)
            name = attribute(style, "parent-style-name")
        groups = (group for style in lineage[::-1] for group in style)
        return {key.rpartition("}")[2]: value for group in groups for key, value in group.items()}

    def mark(self, element: Element, inherited: dict[str, str]) -> None:
        own = self.of(element) if name_of(element) in ("p", "h", "span", "table-cell") else {}
        if name_of(element) == "section" and attribute(element, "display") == "none":
            own = {"display": "none"}
        properties = inherited | own
        look = Look(
            struck=properties.get("text-line-through-style", properties.get("text-line-through-type", "none"))
            != "none",
            raised=properties.get("text-position", "0").startswith(("super", *"123456789")),
            font=self._fonts.get(properties.get("font-name", ""), ""),
        )
        is_hidden = properties.get("display") == "none"
        element.text = "" if is_hidden else look.apply(element.text or "")
        for child in element:
            self.mark(child, {} if name_of(child) in ("annotation", "binary-data") else properties)
            child.tail = "" if is_hidden else look.apply(child.tail or "")


def _mark_sheet(sheet: Element, styles: _Styles, job: Job) -> None:
    if styles.of(sheet).get("display") == "false":
        sheet.set(f"{_TABLE}name", f"{attribute(sheet, 'name')} (hidden)")
    columns = [each for each in sheet.iter("{*}table-column") for _ in range(_repeats(each))]
    for row in sheet.iter("{*}table-row"):
        index = 0
        for cell in row:
            column = columns[index] if index < len(columns) else None
            index += _repeats(cell)
            if not attribute(cell, "style-name"):
                cell.set(f"{_TABLE}style-name", attribute(column, "default-cell-style-name"))
            if (formula := attribute(cell, "formula")) and not (len(cell) or _has_value(cell)):
                place = f"a cell of {attribute(sheet, 'name')}"
                etree.SubElement(cell, f"{_TEXT}p").text = uncalculated(formula.partition("=")[2], place, job)
            if {attribute(row, "visibility"), attribute(column, "visibility")} & {"collapse", "filter"}:
                _wrap_text(cell, marks.HIDDEN)


def _has_value(cell: Element) -> bool:
    return any(attribute(cell, f"{kind}value") for kind in ("", "date-", "time-", "boolean-", "string-"))


def _has_fields(paragraph: Element) -> bool:
    return any(name_of(each) not in ("span", "s") for each in paragraph.iterdescendants())


def _repeats(element: Element) -> int:
    return min(int(attribute(element, "number-columns-repeated") or 1), _WIDEST_SHEET)


def _cite(comment: Element, extras: office.Extras) -> None:
    """Replace a comment with its mark. anydoc would run its text into the sentence, or drop it."""
    text = "\n".join(map(_words, comment.iter(f"{_TEXT}p")))
    mark = extras.comment(comment.findtext("{*}creator") or "", text)
    holder = next(comment.iterancestors(f"{_TEXT}p", f"{_TEXT}h", "{*}table-cell"), None)
    comment.clear(keep_tail=True)
    if holder is not None:
        etree.SubElement(holder, _TEXT + ("p" if name_of(holder) == "table-cell" else "span")).text = mark


def _words(paragraph: Element) -> str:
    for space in paragraph.iter(f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        space.text = " "
    return "".join(map(str, paragraph.itertext()))


def _wrap_text(element: Element, mark: str) -> None:
    for each in element.iter():
        each.text = each.text and marks.wrap(each.text, mark)
        if each is not element:
            each.tail = each.tail and marks.wrap(each.tail, mark)


def convert_epub(package: Package, job: Job) -> Document:
    if "meta-inf/rights.xml" in package.members and "meta-inf/encryption.xml" in package.members:
        raise formats.locked()
    sheets = b" ".join(package.open(name).read() for name in package.members if name.endswith(".css"))
    raised = {name for name, style in _CSS_CLASS.findall(sheets.decode("latin-1")) if _RAISED.search(style)}
    for name in package.members:
        if name.endswith((".xhtml", ".html", ".htm")):
            with suppress(etree.XMLSyntaxError):  # anydoc forgives more.
                for element in package.xml(name).iter(etree.Element):
                    if name_of(element) == "sup" or raised.intersection(element.get("class", "").split()):
                        _wrap_text(element, marks.RAISED)
                    if element.get("hidden") is not None:
                        _wrap_text(element, marks.HIDDEN)
    return office.convert(package.edited(), "epub", job)
