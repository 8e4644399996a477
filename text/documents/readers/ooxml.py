"""Prepares DOCX and PPTX files for anydoc: marks how their text looks, and takes out headers and comments."""

from functools import cache

from lxml import etree

from library_of_context.text.documents import marks
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import (
    Element,
    Package,
    add,
    attribute,
    is_on,
    name_of,
    paragraphs,
)

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def convert_docx(package: Package, job: Job) -> Document:
    body, extras = package.xml(package.main), office.Extras()
    kinds = ("styles", "header", "footer", "comments", "footnotes", "endnotes")
    parts = {kind: list(package.linked_xml(package.main, kind)) for kind in kinds}
    styles = {attribute(style, "styleId"): style for part in parts.pop("styles") for style in part}
    _mark_runs([body, *(part for kind in parts.values() for part in kind)], styles)
    _accept_deletions(body)
    extras.headers = [text for part in parts["header"] for text in paragraphs(part)]
    extras.footers = [text for part in parts["footer"] for text in paragraphs(part)]

    citations = {attribute(reference, "id"): reference for reference in body.iter("{*}commentReference")}
    for comment in (comment for part in parts["comments"] for comment in part):
        mark = extras.comment(attribute(comment, "author"), "\n".join(paragraphs(comment)))
        if (reference := citations.get(attribute(comment, "id"))) is not None:
            # At the end, since a comment is no part of the sentence that it is about.
            paragraph = next(reference.iterancestors("{*}p"), body)
            _write(add(paragraph, "r/t"), mark)
            paragraph.extend([child for child in paragraph if _is_only_a_text_box(child)])
    for chunk in list(body.iter("{*}altChunk")):
        chunk.tag = etree.QName(etree.QName(chunk).namespace, "p").text
        _write(
            add(chunk, "r/t"), job.gap("an inserted file", "Word merges it in when it next saves the file")
        )
    return office.convert(package.edited(), "docx", job, extras)


def _is_only_a_text_box(element: Element) -> bool:
    return name_of(element) == "r" and element.find("{*}t") is None and element.find(".//{*}p") is not None


def _accept_deletions(body: Element) -> None:
    """anydoc drops deleted words, but keeps their row, and counts their clause."""
    rows = [row for row in body.iter("{*}tr") if row.find("{*}trPr/{*}del") is not None]
    clauses = [
        p for p in body.iter("{*}p") if p.find("{*}pPr/{*}rPr/{*}del") is not None and not paragraphs(p)
    ]
    for deleted in rows + clauses:
        if (parent := deleted.getparent()) is not None:
            parent.remove(deleted)


def _mark_runs(parts: list[Element], styles: dict[str, Element]) -> None:
    @cache
    def inherited(name: str) -> dict[str, Element]:
        """A style's run properties, over those of the styles on which it is based."""
        lineage: list[Element] = []
        while name and (style := styles.get(name)) is not None and style not in lineage:
            lineage.append(style)
            name = attribute(style.find("{*}basedOn"), "val")
        return {name_of(each): each for style in lineage[::-1] for each in style.iterfind("{*}rPr/*")}

    for paragraph in (paragraph for part in parts for paragraph in part.iter("{*}p")):
        base = inherited(attribute(paragraph.find("{*}pPr/{*}pStyle"), "val"))
        for run in paragraph.iter("{*}r"):
            if next(run.iterancestors("{*}p")) is paragraph:  # Not in a text box, which has its own.
                own = {name_of(each): each for each in run.iterfind("{*}rPr/*")}
                _mark_run(run, base | inherited(attribute(own.get("rStyle"), "val")) | own)


def _mark_run(run: Element, properties: dict[str, Element]) -> None:
    look = Look(
        struck=is_on(properties.get("strike")) or is_on(properties.get("dstrike")),
        raised=attribute(properties.get("vertAlign"), "val") == "superscript",
        font=attribute(properties.get("rFonts"), "ascii"),
    )
    for piece in run.iterchildren("{*}t", "{*}sym"):
        if name_of(piece) == "sym":
            text = marks.symbol(chr(int(attribute(piece, "char") or "3F", 16)), attribute(piece, "font"))
            piece.tag = etree.QName(etree.QName(run).namespace, "t").text
            _write(piece, look._replace(font="").apply(text))
        elif piece.text:
            piece.text = look.apply(piece.text)
        if is_on(properties.get("vanish")):
            piece.text = ""


def _write(element: Element, text: str) -> None:
    element.text = text
    element.set(_SPACE, "preserve")


def convert_pptx(package: Package, job: Job) -> Document:
    if not (parts := set(package.linked(package.main, "slide"))):
        raise Refused("No text: it has no slides.")
    for part in parts:
        slide = package.xml(part)
        for each in [slide, *package.linked_xml(part, "notesSlide")]:
            _mark_slide(each)
        for placeholder in slide.iterfind(".//{*}ph[@type='ftr']"):  # anydoc skips a footer.
            placeholder.tag = "unused"
        for shapes in slide.iterfind("{*}cSld/{*}spTree"):
            is_hidden = slide.get("show") in ("0", "false")
            shapes.insert(0, _text_box(shapes, marks.SLIDE + "[hidden slide]" * is_hidden))
            for comment in (comment for listed in package.linked_xml(part, "comments") for comment in listed):
                _text_box(shapes, f"[comment] {comment.findtext('{*}text') or ' '.join(paragraphs(comment))}")
    return office.convert(package.edited(), "pptx", job)


def _mark_slide(slide: Element) -> None:
    for run in slide.iter("{*}r"):
        if (text := run.find("{*}t")) is not None and text.text:
            # The font for symbols applies only to characters in the private range.
            font = attribute(run.find("{*}rPr/{*}sym"), "typeface")
            words = "".join(marks.symbol(each, font) if each >= "\uf000" else each for each in text.text)
            offset = attribute(run.find("{*}rPr"), "baseline")
            is_raised = offset[:1] not in ("", "0", "-")
            text.text = Look(False, is_raised, attribute(run.find("{*}rPr/{*}latin"), "typeface")).apply(
                words
            )
    for described in slide.iter("{*}cNvPr"):
        if described.get("hidden") in ("1", "true"):
            for text in list(described.iterancestors())[1].iter("{*}t"):
                text.text = marks.wrap(text.text or "", marks.HIDDEN)


def _text_box(shapes: Element, text: str) -> Element:
    shape = add(shapes, "sp")
    add(etree.SubElement(add(shape, "txBody"), f"{_DRAWING}p"), "r/t").text = text
    return shape
