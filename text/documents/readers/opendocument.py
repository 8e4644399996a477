"""Prepares ODT, ODS and ODP files for anydoc: marks how their text looks, and takes out headers."""

import re
from functools import cache

from lxml import etree

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import (
    Element,
    Package,
    add,
    attribute,
    name_of,
    style_chain,
    wrap_text,
)
from library_of_context.text.documents.readers.sheets import MOST_COLUMNS, signed, uncalculated

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_PRESENTATION = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}"
_MANIFEST = "meta-inf/manifest.xml"
_SHEET_FIELDS = [
    _TEXT + name for name in "date file-name page-count page-number sheet-name time title".split()
]
_AROUND_FIELDS = re.compile(r"(?:Page|of|\W)*")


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
    _drop_unseen(body)
    styles.mark(body, {})
    _keep_ticks(body, parts)
    for comment in list(body.iter("{*}annotation")):
        _cite(comment, extras)
    margins = {attribute(each, "name"): each.text for each in body.iter("{*}header-decl", "{*}footer-decl")}
    for slide in body.iterfind("{*}presentation/{*}page"):
        _mark_slide(slide, styles, margins)
    _take_margins(parts[0], styles, extras, is_sheet=format == "ods")
    return office.convert(package.edited(), format, job, extras)


def _take_margins(part: Element, styles: "_Styles", extras: office.Extras, *, is_sheet: bool) -> None:
    for margin in part.iterfind("{*}master-styles/{*}master-page/*"):
        kind = name_of(margin).partition("-")[0]
        if kind not in ("header", "footer") or attribute(margin, "display") == "false":
            continue
        styles.mark(margin, {})
        if is_sheet:  # Every spreadsheet has a header and a footer of fields, such as the page's number.
            etree.strip_elements(margin, *_SHEET_FIELDS, with_tail=False)
        texts = map(_words, margin.iter(f"{_TEXT}p"))
        kept = (text for text in texts if not (is_sheet and _AROUND_FIELDS.fullmatch(text)))
        (extras.headers if kind == "header" else extras.footers).extend(kept)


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
        chain = style_chain(name, self._styles, lambda style: attribute(style, "parent-style-name"))
        groups = (group for style in chain for group in style)
        return {key.rpartition("}")[2]: value for group in groups for key, value in group.items()}

    def mark(self, element: Element, inherited: dict[str, str]) -> None:
        """Apply the styles to all text within an element."""
        own = self.of(element) if name_of(element) in ("p", "h", "span", "table-cell") else {}
        if name_of(element) == "section" and attribute(element, "display") == "none":
            own = {"display": "none"}
        properties = inherited | own
        line_through = properties.get(
            "text-line-through-style", properties.get("text-line-through-type", "none")
        )
        look = Look(
            struck=line_through != "none",
            raised=properties.get("text-position", "0").startswith(("super", *"123456789")),
            lowered=properties.get("text-position", "0").startswith(("sub", "-")),
            font=self._fonts.get(properties.get("font-name", ""), ""),
        )
        is_hidden = properties.get("display") == "none"
        element.text = "" if is_hidden else look.apply(element.text or "")
        for child in element:
            self.mark(child, {} if name_of(child) in ("annotation", "binary-data") else properties)
            child.tail = "" if is_hidden else look.apply(child.tail or "")


def _drop_unseen(body: Element) -> None:
    """Remove ruby, hidden fields, and the preview picture of a table."""
    hidden = [each for each in body.iter("{*}hidden-text") if attribute(each, "is-hidden") == "true"]
    hidden += body.findall(".//{*}ruby-text")
    for element in hidden:
        element.clear(keep_tail=True)
    for frame in body.findall(".//{*}frame/{*}table/.."):
        etree.strip_elements(frame, "{*}image")
    for shape in body.iterfind(f".//{_TEXT}p/{{*}}custom-shape"):  # anydoc runs its words into the sentence.
        for paragraph in shape.iter(f"{_TEXT}p"):
            paragraph.text = f" {paragraph.text or ''}"
        shape.tail = f" {shape.tail or ''}"


def _keep_ticks(body: Element, parts: list[Element]) -> None:
    """Write a checklist's ticks into its items, because anydoc makes every bullet a dash."""
    ticks: dict[tuple[str, str], str] = {}  # By the list's style and the level.
    for level in (each for part in parts for each in part.iter("{*}list-level-style-bullet")):
        font = attribute(level.find("{*}text-properties"), "font-name")
        if tick := marks.tick(attribute(level, "bullet-char"), font):
            ticks[attribute(level.getparent(), "name"), attribute(level, "level")] = tick
    for paragraph in body.iterfind(".//{*}list-item/{*}p[1]"):
        lists = [attribute(each, "style-name") for each in paragraph.iterancestors("{*}list")]
        if tick := ticks.get((next(filter(None, lists), ""), str(len(lists))), ""):
            paragraph.text = f"{tick} {paragraph.text or ''}"


def _mark_slide(slide: Element, styles: _Styles, margins: dict[str, str | None]) -> None:
    def text_box(text: str | None) -> Element:
        etree.SubElement(add(slide, "frame/text-box"), f"{_TEXT}p").text = text
        return slide[-1]

    etree.strip_elements(slide, f"{_TEXT}page-number", with_tail=False)  # Its saved text is "<number>".
    style = styles.of(slide)
    start = text_box(marks.slide_start(is_hidden=style.get("visibility") == "hidden"))
    start.set(f"{_PRESENTATION}class", "title")  # anydoc reads titles first.
    slide.insert(0, start)
    for kind in "header", "footer":
        if style.get(f"display-{kind}") == "true":
            text_box(margins.get(attribute(slide, f"use-{kind}-name")))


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
            if (shown := cell.find(f"{_TEXT}p")) is not None and shown.text and not len(shown):
                shown.text = signed(shown.text, attribute(cell, "value"))
            if {attribute(row, "visibility"), attribute(column, "visibility")} & {"collapse", "filter"}:
                wrap_text(cell, marks.HIDDEN)


def _has_value(cell: Element) -> bool:
    return any(attribute(cell, f"{kind}value") for kind in ("", "date-", "time-", "boolean-", "string-"))


def _repeats(element: Element) -> int:
    return min(int(attribute(element, "number-columns-repeated") or 1), MOST_COLUMNS)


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
    return " ".join("".join(map(str, paragraph.itertext())).split())
