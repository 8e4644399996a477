"""Word documents, as they read with tracked changes accepted.

The XML is read here because a part needs what text extractors flatten away: outline levels, clause
numbers, and which cells were merged.
"""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from library_of_context.text.documents.document import Document
from library_of_context.text.documents.docx_numbers import Numbering
from library_of_context.text.documents.office import Package, text_of, value
from library_of_context.text.documents.writer import WIDEST_SPAN, Writer, is_power

_NOTES = {"footnote": "Footnotes", "endnote": "Endnotes", "comment": "Comments"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNREAD = {"del", "moveFrom", "pPr", "rPr", "rt"}
# An equation keeps its operators. Without them, 1/2 would read as 12.
_OPERATORS = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})"}
_HEADING_STYLE = re.compile(r"heading ?([1-9])", re.IGNORECASE)
_BODY_LEVEL = 9


def convert(package: Package) -> Document:
    reader, writer = _Reader(package), Writer()
    reader.margins("header", writer)
    reader.blocks(package.root, writer)
    for diagram in package.linked_xml(package.main, "diagramData"):
        writer.paragraph(text_of(diagram))
    reader.margins("footer", writer)
    for kind, title in _NOTES.items():
        if notes := list(reader.notes(kind)):
            writer.heading(title, 1)
            for note in notes:
                writer.paragraph(note)
    return writer.document("docx")


class _Reader:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._styles = {style.get("styleId"): style for style in self._part("styles").findall("style")}
        self._numbering = Numbering(self._part("numbering"))
        self._cited: dict[str, dict[str, int]] = {kind: {} for kind in _NOTES}

    def blocks(self, parent: Element, writer: Writer) -> None:
        for block in _within(parent, "p", "tbl"):
            if block.tag == "p":
                self._paragraph(block, writer)
            else:
                self._table(block, writer)

    def margins(self, kind: str, writer: Writer) -> None:
        """Each different header or footer, once."""
        for text in dict.fromkeys(map(self._text, self._package.linked_xml(self._package.main, kind))):
            writer.paragraph(text)

    def notes(self, kind: str) -> Iterator[str]:
        for note in self._part(f"{kind}s"):
            if text := self._text(note).strip():
                author = f"{note.get('author')}: " if note.get("author") else ""
                yield f"{self._mark(kind, note)} {author}{text}"

    def _paragraph(self, paragraph: Element, writer: Writer) -> None:
        boxes: list[Element] = []
        text = self._inline(paragraph, boxes)
        # Marked at the end, since a comment is no part of the sentence that it is about.
        text += "".join(f" {self._mark('comment', each)}" for each in _within(paragraph, "commentReference"))
        if text.strip() or paragraph.find("pPr/rPr/del") is None:
            lineage = self._lineage(paragraph)
            depth = int(_inherited(lineage, "pPr/numPr/ilvl") or 0)
            label = self._numbering.next_label(_inherited(lineage, "pPr/numPr/numId") or "", depth)
            if label and text.strip():
                text = f"{label} {text}"
            if (level := _heading_level(lineage)) is None:
                writer.paragraph(text)
            else:
                writer.heading(text, level)
        for box in boxes:
            self.blocks(box, writer)

    def _inline(self, element: Element, boxes: list[Element]) -> str:
        tag = element.tag
        if tag == "t":
            return (element.text or "").replace("\xad", "")
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag == "txbxContent":
            boxes.append(element)
            return ""
        if tag in ("footnoteReference", "endnoteReference"):
            return self._mark(tag.removesuffix("Reference"), element)
        text = ""
        for child in _children(element):
            piece = self._inline(child, boxes)
            raised = is_power(text, piece) and value(child, "rPr/vertAlign") == "superscript"
            text += f"^{piece}" if raised else piece
        return _OPERATORS[tag].format(text) if text and tag in _OPERATORS else text

    def _table(self, table: Element, writer: Writer) -> None:
        rows = [row for row in _within(table, "tr") if row.find("trPr/del") is None]
        if all(len(list(_within(row, "tc"))) == 1 for row in rows):  # One column is only a frame.
            for row in rows:
                self.blocks(row, writer)
            return
        grid: list[list[str]] = []
        for row in rows:
            above = grid[-1] if grid else []
            cells = [""] * min(int(value(row, "trPr/gridBefore") or 0), WIDEST_SPAN)
            for cell in _within(row, "tc"):
                text = self._text(cell)
                continues = cell.find("tcPr/vMerge") is not None and value(cell, "tcPr/vMerge") != "restart"
                if continues and not text and len(cells) < len(above):
                    text = above[len(cells)]  # Repeated, since a part may begin at this row.
                cells += [text] + [""] * (min(int(value(cell, "tcPr/gridSpan") or 1), WIDEST_SPAN) - 1)
            grid.append(cells)
        writer.table(grid)

    def _text(self, parent: Element) -> str:
        writer = Writer()
        self.blocks(parent, writer)
        return writer.text()

    def _mark(self, kind: str, element: Element) -> str:
        """Notes are numbered as they are first cited; their ids are arbitrary."""
        cited = self._cited[kind]
        return f"[{kind} {cited.setdefault(element.get('id', ''), len(cited) + 1)}]"

    def _lineage(self, paragraph: Element) -> list[Element]:
        """The paragraph, its style, and the styles on which that is based."""
        lineage, name = [paragraph], value(paragraph, "pPr/pStyle")
        while name and (style := self._styles.get(name)) is not None and style not in lineage:
            lineage.append(style)
            name = value(style, "basedOn")
        return lineage

    def _part(self, kind: str) -> Element:
        return next(self._package.linked_xml(self._package.main, kind), Element(kind))


def _children(element: Element) -> list[Element]:
    if element.tag == "AlternateContent":  # The same content, for newer and older readers.
        return element[:1]
    return [child for child in element if child.tag not in _UNREAD]


def _within(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through content controls and other wrappers."""
    for child in _children(parent):
        if child.tag in tags:
            yield child
        else:
            yield from _within(child, *tags)


def _inherited(lineage: list[Element], path: str) -> str | None:
    return next(filter(None, (value(each, path) for each in lineage)), None)


def _heading_level(lineage: list[Element]) -> int | None:
    if outline := _inherited(lineage, "pPr/outlineLvl"):
        return int(outline) + 1 if int(outline) < _BODY_LEVEL else None
    name = _inherited(lineage, "name") or value(lineage[0], "pPr/pStyle") or ""
    if numbered := _HEADING_STYLE.fullmatch(name):
        return int(numbered[1])
    return 0 if name.lower() == "title" else None
