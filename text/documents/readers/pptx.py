"""Prepares PPTX files for anydoc: marks how their text looks, where slides start, and their comments."""

from collections.abc import Iterator

from lxml import etree

from library_of_context.text.documents import marks
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import charts, office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import Element, Package, add, attribute, paragraphs
from library_of_context.text.documents.writer import list_label

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_MARKERS = {
    "alphaLc": "lower_alpha",
    "alphaUc": "upper_alpha",
    "romanLc": "lower_roman",
    "romanUc": "upper_roman",
}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}


def convert(package: Package, job: Job) -> Document:
    if not (parts := dict.fromkeys(package.linked(package.main, "slide"))):
        raise Refused("No text: it has no slides.")
    extras = office.Extras()
    for part in parts:
        extras.footers += _background_text(package, part)
        slide = package.xml(part)
        for each in [slide, *package.linked_xml(part, "notesSlide")]:
            _mark_slide(each)
        charts.prepare(package, part)
        for placeholder in slide.iterfind(".//{*}ph[@type='ftr']"):  # anydoc skips a footer.
            placeholder.tag = "unused"
        for shapes in slide.iterfind("{*}cSld/{*}spTree"):
            is_hidden = slide.get("show") in ("0", "false")
            shapes.insert(0, _text_box(shapes, marks.slide_start(is_hidden=is_hidden)))
            for comment in (comment for listed in package.linked_xml(part, "comments") for comment in listed):
                _text_box(shapes, f"[comment] {comment.findtext('{*}text') or ' '.join(paragraphs(comment))}")
    return office.convert(package.edited(), "pptx", job, extras)


def _background_text(package: Package, part: str) -> Iterator[str]:
    """The text boxes that a slide shows from its layout and master, such as a notice on every slide."""
    for kind in "slideLayout", "slideMaster":
        if package.xml(part).get("showMasterSp") in ("0", "false") or not package.linked(part, kind):
            return
        part = package.linked(part, kind)[0]
        for shape in package.xml(part).iter("{*}sp"):
            if shape.find(".//{*}ph") is None and shape.find(".//{*}fld") is None:
                yield from paragraphs(shape)


def _mark_slide(slide: Element) -> None:
    for run in slide.iter("{*}r"):
        if (text := run.find("{*}t")) is not None and text.text:
            # The font for symbols applies only to characters in the private range.
            font = attribute(run.find("{*}rPr/{*}sym"), "typeface")
            words = "".join(marks.symbol(each, font) if each >= "\uf000" else each for each in text.text)
            offset = attribute(run.find("{*}rPr"), "baseline")
            look = Look(
                raised=offset[:1] not in ("", "0", "-"),
                lowered=offset.startswith("-"),
                font=attribute(run.find("{*}rPr/{*}latin"), "typeface"),
            )
            text.text = look.apply(words)
    for box in slide.iter("{*}txBody"):
        _write_labels(box)
    for described in slide.iter("{*}cNvPr"):
        if described.get("hidden") in ("1", "true"):
            for text in list(described.iterancestors())[1].iter("{*}t"):
                text.text = marks.wrap(text.text or "", marks.HIDDEN)


def _write_labels(box: Element) -> None:
    """Write out each list item's number or tick. anydoc never restarts a list, and drops ticks."""
    counts: dict[int, tuple[tuple[str, str], int]] = {}  # By level: the list's settings, and its last number.
    for paragraph in box.iterfind("{*}p"):
        if not paragraphs(paragraph):
            continue
        level = int(attribute(paragraph.find("{*}pPr"), "lvl") or 0)
        last_settings, last = counts.get(level, (None, 0))
        counts = {outer: count for outer, count in counts.items() if outer < level}
        if (bullet := paragraph.find("{*}pPr/{*}buAutoNum")) is not None:
            settings = bullet.get("type", ""), bullet.get("startAt", "1")
            number = last + 1 if settings == last_settings else int(settings[1])
            counts[level] = settings, number
            label = _number_label(number, scheme=settings[0])
        else:
            bullet = paragraph.find("{*}pPr/{*}buChar")
            label = marks.tick(
                attribute(bullet, "char"), attribute(paragraph.find("{*}pPr/{*}buFont"), "typeface")
            )
        if label and bullet is not None:
            bullet.tag = f"{_DRAWING}buNone"
            add(paragraph, "r/t").text = f"{label} "
            paragraph.insert(1, paragraph[-1])


def _number_label(number: int, scheme: str) -> str:
    """A scheme is a name such as arabicPeriod or alphaLcParenR."""
    marker = next((marker for name, marker in _MARKERS.items() if scheme.startswith(name)), "decimal")
    form = next((form for name, form in _PUNCTUATION.items() if scheme.endswith(name)), "{}.")
    return form.format(list_label(number, marker).removesuffix("."))


def _text_box(shapes: Element, text: str) -> Element:
    shape = add(shapes, "sp")
    add(etree.SubElement(add(shape, "txBody"), f"{_DRAWING}p"), "r/t").text = text
    return shape
