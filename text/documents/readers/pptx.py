"""Prepares PPTX files for anydoc: marks how their text looks, where slides start, and their comments."""

from lxml import etree

from library_of_context.text.documents import marks
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import Element, Package, add, attribute, paragraphs

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def convert(package: Package, job: Job) -> Document:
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
            shapes.insert(0, _text_box(shapes, marks.slide_start(is_hidden=is_hidden)))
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
            look = Look(raised=is_raised, font=attribute(run.find("{*}rPr/{*}latin"), "typeface"))
            text.text = look.apply(words)
    for described in slide.iter("{*}cNvPr"):
        if described.get("hidden") in ("1", "true"):
            for text in list(described.iterancestors())[1].iter("{*}t"):
                text.text = marks.wrap(text.text or "", marks.HIDDEN)


def _text_box(shapes: Element, text: str) -> Element:
    shape = add(shapes, "sp")
    add(etree.SubElement(add(shape, "txBody"), f"{_DRAWING}p"), "r/t").text = text
    return shape
