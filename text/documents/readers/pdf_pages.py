"""One page of a PDF: its text in the order it was written, its comments and fields, and any scan on it."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from library_of_context.text.documents import marks
from library_of_context.text.documents.readers import ocr
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.pdf_layout import HYPHEN, RIGHT_TO_LEFT, Box, Layout, Line

# Ligatures, Arabic letters in their joined shapes, and radicals that stand for the ideographs they resemble.
_GLYPH = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\xad\ud800-\udfff\uffff]")
_LINE = re.compile(r"[^\s](?:[^\r\n]*\S)?")

_NOT_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
# Asking for the font of every letter would be slow. A Greek letter follows a number, or is in a short word.
_SYMBOL = re.compile(r"[\uf020-\uf0ff]|(?:(?<=\d)|(?<=\d ))[A-Za-z]+|\b[A-Za-z]{1,3}\b")
_DIGITS = re.compile(r"\d+\xad*[-−–]?\d+")  # These can hide an exponent or a subscript.
_BREAK = re.compile(r"(?<=\S) ?\r\n ?(?=\S)")
_SPACE = re.compile(" +")
_WIDE_SPACE = 0.75  # Of the font's size. A space in a listing is 0.6.

_ARABIC_WORD = re.compile("[\u0620-\u064a\u066e-\u06d3]{2,}")
_LATIN_WORDS = re.compile(r"[A-Za-z][!-~]*(?: [A-Za-z][!-~]*)+")
_MIRRORED = re.compile(r"^[^()]*(?:\)[^()]*\([^()]*)+$")

_UNMAPPED = re.compile(
    "[\x00-\x08\x0e-\x1f\ue000-\uefff\ufffd]"
)  # What a font without a character map gives.
_CAPTION_CHARACTERS = 200  # A scan often has a line of real text, such as a stamp or a signing service's id.
_SCAN_SHARE = 0.3  # Of the page's area.
_OUTLINED_LETTERS = 100  # With more path segments than this, a page without text may have drawn letters.


class Page(NamedTuple):
    lines: list[Line]
    scanned: str
    """What OCR read, or a mark that says it was not read."""


def read(pdf: pdfium.PdfDocument, index: int, layout: Layout, job: Job) -> Page:
    place = f"page {index + 1}"
    with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
        text = _BREAK.sub(partial(_line_break, layer), layer.get_text_range())
        is_garbled = len(_UNMAPPED.findall(text)) > len(text) / 4
        left, bottom, _, _ = page.get_bbox()
        struck = [(a + left, b + bottom, c + left, d + bottom) for a, b, c, d in layout.struck(index)]
        lines = [] if is_garbled else _lines(layer, text, [*struck, *_struck_by_annotation(page)])
        lines = layout.right_to_left(index, lines) or layout.with_tables(
            index, lines, partial(_wide_spaces, layer, text)
        )
        known, scanned = " ".join(line.text for line in lines), ""
        if is_garbled or _has_scan(page, layer, has_text=bool(lines)):
            kind = ocr.UNNAMED_LETTERS if is_garbled else ocr.IMAGE
            scanned = ocr.scan(lambda: _drawn(page), place, job, known=known, kind=kind)
        return Page(lines + [Line(_letters(note)) for note in dict.fromkeys(_notes(page))], scanned)


def _lines(layer: pdfium.PdfTextPage, text: str, struck: list[Box]) -> list[Line]:
    """The lines of a page's text, with symbols, Arabic ligatures, exponents and struck text put right."""
    shown = list(text)
    for at in (at for found in _SYMBOL.finditer(text) for at in range(*found.span())):
        if marks.is_symbol_font(font := _font(layer, at)):
            shown[at] = marks.symbol(text[at], font)
    for word in _ARABIC_WORD.finditer(text):  # PDFium reverses the letters that one glyph stands for.
        for _, glyph in groupby(range(*word.span()), key=lambda at: _box(layer, at)):
            places = list(glyph)
            shown[places[0] : places[-1] + 1] = (text[at] for at in reversed(places))
    for found in _DIGITS.finditer(text):
        _mark_shifted(layer, *found.span(), shown)
    for at in range(len(text)) if struck else ():
        if not text[at].isspace() and text[at] != HYPHEN and _is_within(layer, at, struck):
            shown[at] = marks.wrap(shown[at], marks.STRUCK)
    lines = []
    for found in _LINE.finditer(text):
        if RIGHT_TO_LEFT.search(found[0]):
            _mend_direction(layer, found, shown)
        if (letters := _letters("".join(shown[found.start() : found.end()]))).strip():
            size = min(_size(layer, found.start()), _size(layer, found.end() - 1))
            lines.append(Line(letters, size, span=found.span()))
    return lines


def _line_break(layer: pdfium.PdfTextPage, found: re.Match[str]) -> str:
    """Undo the line break that PDFium puts beside raised or lowered text. Soft hyphens keep the length."""
    last, first = found.start() - 1, found.end()
    _, bottom, right, top = _box(layer, last)
    next_left, next_bottom, _, next_top = _box(layer, first)
    gap, height = next_left - right, max(top - bottom, next_top - next_bottom)
    if min(top, next_top) <= max(bottom, next_bottom) or not -height / 4 < gap < height:
        return found[0]
    is_apart = gap > height / 8 or (
        found.string[first].isdigit() and _size(layer, first) >= _size(layer, last)
    )
    return (" " if is_apart else "").ljust(len(found[0]), "\xad")


def _mend_direction(layer: pdfium.PdfTextPage, line: re.Match[str], shown: list[str]) -> None:
    """In Arabic or Hebrew, PDFium can mirror brackets, and list Latin words from right to left."""
    if _MIRRORED.match(line[0]):
        for at in range(*line.span()):
            shown[at] = shown[at].translate(str.maketrans("()", ")("))
    for run in _LATIN_WORDS.finditer(line.string, *line.span()):
        if _box(layer, run.start())[0] > _box(layer, run.end() - 1)[0]:
            words = "".join(shown[run.start() : run.end()]).split(" ")
            shown[run.start() : run.end()] = [" ".join(reversed(words))] + [""] * (len(run[0]) - 1)


def _wide_spaces(layer: pdfium.PdfTextPage, text: str, line: Line) -> int:
    sides = (
        (_box(layer, each.start() - 1), _box(layer, each.end())) for each in _SPACE.finditer(text, *line.span)
    )
    return sum(
        max(after[0] - before[2], before[0] - after[2]) > _WIDE_SPACE * line.size for before, after in sides
    )


def _mark_shifted(layer: pdfium.PdfTextPage, start: int, end: int, shown: list[str]) -> None:
    """Mark the end of a run of digits if it turns smaller."""
    if (size := _size(layer, start)) > _size(layer, end - 1):
        mark = marks.RAISED if _box(layer, end - 1)[1] > _box(layer, start)[1] else marks.LOWERED
        for at in range(start, end):
            if shown[at] != "\xad" and _size(layer, at) < size:
                shown[at] = marks.wrap(shown[at], mark)


def _box(layer: pdfium.PdfTextPage, at: int) -> Box:
    index = raw.FPDFText_GetCharIndexFromTextIndex(layer, at)
    box: Box = layer.get_charbox(index, loose=True) if index >= 0 else (0, 0, 0, 0)
    return box


def _is_within(layer: pdfium.PdfTextPage, at: int, boxes: list[Box]) -> bool:
    left, bottom, right, top = _box(layer, at)
    x, y = (left + right) / 2, (bottom + top) / 2
    return any(box[0] <= x <= box[2] and box[1] <= y <= box[3] for box in boxes)


def _font(layer: pdfium.PdfTextPage, at: int) -> str:
    name = ctypes.create_string_buffer(256)
    raw.FPDFText_GetFontInfo(layer, raw.FPDFText_GetCharIndexFromTextIndex(layer, at), name, len(name), None)
    font = name.value.decode("latin-1").rpartition("+")[2].partition(",")[0]
    return "Symbol" if font in ("OpenSymbol", "StandardSymbolsPS") else font


def _struck_by_annotation(page: pdfium.PdfPage) -> Iterator[Box]:
    corners = raw.FS_QUADPOINTSF()
    for kind, annotation in _annotations(page):
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            for line in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, line, corners)
                xs, ys = ([getattr(corners, f"{axis}{n}") for n in "1234"] for axis in "xy")
                yield min(xs), min(ys), max(xs), max(ys)


def _has_scan(page: pdfium.PdfPage, layer: pdfium.PdfTextPage, *, has_text: bool) -> bool:
    """Whether images cover much of a page, with little text over them.

    On a page without text, any image counts, as do letters that are drawn as shapes.
    """
    images: list[Box] = []
    shapes = 0
    for each in page.get_objects():
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            outermost = each
            while outermost.container:  # An image's own bounds are relative to the form that holds it.
                outermost = outermost.container
            images.append(outermost.get_bounds())
        elif each.type == raw.FPDF_PAGEOBJ_PATH and not has_text:
            shapes += raw.FPDFPath_CountSegments(each)
    width, height = page.get_size()
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
    if covered <= (_SCAN_SHARE * width * height if has_text else 0):
        return shapes > _OUTLINED_LETTERS
    lefts, bottoms, rights, tops = zip(*images, strict=True)
    over = layer.get_text_bounded(min(lefts), min(bottoms), max(rights), max(tops))
    return len(over) < _CAPTION_CHARACTERS


def _drawn(page: pdfium.PdfPage) -> Any:
    return page.render(scale=ocr.LONGEST_SIDE_PIXELS / max(page.get_size())).to_pil()


def _letters(glyphs: str) -> str:
    return _NOT_TEXT.sub("", _GLYPH.sub(lambda glyph: unicodedata.normalize("NFKC", glyph[0]), glyphs))


def _size(layer: pdfium.PdfTextPage, at: int) -> float:
    """The font size as drawn, to half a point. Many files use a one-point font and scale it."""
    index, matrix = raw.FPDFText_GetCharIndexFromTextIndex(layer, at), raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(layer, index, matrix)
    points: float = raw.FPDFText_GetFontSize(layer, index) * math.hypot(matrix.c, matrix.d)
    return round(2 * points, 0) / 2


def _annotations(page: pdfium.PdfPage) -> Iterator[tuple[int, object]]:
    """The kind and the handle of each annotation. A handle is valid until the next is taken."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        yield raw.FPDFAnnot_GetSubtype(annotation), annotation
        raw.FPDFPage_CloseAnnot(annotation)


def _notes(page: pdfium.PdfPage) -> Iterator[str]:
    """Comments, and the answers in a form. Every button of a group repeats the group's answer."""
    for kind, annotation in _annotations(page):
        if kind == raw.FPDF_ANNOT_WIDGET:
            if answer := _answer(page.formenv, annotation):
                yield answer
        elif kind not in _NOT_COMMENTS and (comment := _entry(annotation, b"Contents")):
            yield f"[comment] {comment}"


def _answer(form: object, widget: object) -> str:
    """A field's label and value. The form knows those that a widget inherits, as a radio button does."""
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, widget) or _entry(widget, b"V")
    label = (
        _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
        or _entry(widget, b"T")
        or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)
    )
    return "" if value in ("", "Off") else f"[{label or 'field'}] {value}"


def _entry(annotation: object, key: bytes) -> str:
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _string(function: Callable[..., int], *arguments: object) -> str:
    """Call a PDFium function that writes UTF-16 into a buffer."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "ignore").split())
