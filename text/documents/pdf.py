"""PDF files: each page's text in the order it was written, with its comments and filled-in fields."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.writer import Writer

_HYPHEN = "\ufffe"  # PDFium's mark for a hyphen at the end of a line, which it joins to the next.
_BROKEN_WORD = re.compile(rf"\b(\w*+){_HYPHEN}(?=(\w*))")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"\b(\w++)-(?=(\w+))")
# Ligatures, Arabic letters in their joined shapes, and radicals that stand for the ideographs they resemble.
_GLYPH = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\xad\ud800-\udfff\uffff]")
_LINE = re.compile(r"[^\s](?:[^\r\n]*\S)?")

_NOT_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_HEADING_SCALE = 1.15
_HEADING_CHARACTERS = 150


class _Line(NamedTuple):
    text: str
    size: float


def convert(data: bytes) -> Document:
    with closing(_open(data)) as pdf:
        if len(pdf) > limits.PAGES:
            raise Refused(
                f"Too many pages: it has {len(pdf):,}, and the limit is {limits.PAGES:,}. Split it."
            )
        pages = [_read(page) for page in pdf]
        bookmarks = _bookmarks(pdf)
    lines = [line for page in pages for line in page]
    if not lines:
        raise Refused("No text: its pages are scans or drawings. Run OCR on it first.")
    words = _Vocabulary("\n".join(line.text for line in lines))
    levels_by_size = {} if bookmarks else _heading_sizes(lines)

    writer = Writer()
    for index, page in enumerate(pages):
        writer.page()
        levels = [_level(line, bookmarks.get(index, {}), levels_by_size) for line in page]
        for level, run in groupby(zip(levels, page, strict=True), key=lambda pair: pair[0]):
            text = words.mend("\n".join(line.text for _, line in run))
            if level is None or len(text) > 2 * _HEADING_CHARACTERS:
                writer.paragraph(text)
            else:
                writer.heading(text, level)
    return writer.document("pdf")


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError:
        if raw.FPDF_GetLastError() in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise formats.locked() from None
        raise


def _read(page: pdfium.PdfPage) -> list[_Line]:
    lines = []
    with closing(page), closing(page.get_textpage()) as layer:
        for found in _LINE.finditer(layer.get_text_range()):
            size = min(_size(layer, found.start()), _size(layer, found.end() - 1))
            lines.append(_Line(found[0], size))
        lines += [_Line(note, 0) for note in _annotations(page)]
    return [_Line(text, size) for glyphs, size in lines if (text := _letters(glyphs)).strip()]


def _letters(glyphs: str) -> str:
    return _NOT_TEXT.sub("", _GLYPH.sub(lambda glyph: unicodedata.normalize("NFKC", glyph[0]), glyphs))


def _size(layer: pdfium.PdfTextPage, at: int) -> float:
    """The font size as drawn, to half a point. Many files use a one-point font and scale it."""
    index, matrix = raw.FPDFText_GetCharIndexFromTextIndex(layer, at), raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(layer, index, matrix)
    points: float = raw.FPDFText_GetFontSize(layer, index) * math.hypot(matrix.c, matrix.d)
    return round(2 * points, 0) / 2


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            if (answer := _entry(annotation, b"V")) not in ("", "Off"):
                yield f"[{_entry(annotation, b'T') or 'field'}] {answer}"
        elif kind not in _NOT_COMMENTS and (comment := _entry(annotation, b"Contents")):
            yield f"[comment] {comment}"
        raw.FPDFPage_CloseAnnot(annotation)


def _entry(annotation: object, key: bytes) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    raw.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "ignore").split())


def _bookmarks(pdf: pdfium.PdfDocument) -> dict[int, dict[str, int]]:
    """By page: the level of each title that points there."""
    found: dict[int, dict[str, int]] = {}
    for bookmark in pdf.get_toc():
        if (target := bookmark.get_dest()) and (page := target.get_index()) is not None:
            found.setdefault(page, {})[_title_key(bookmark.get_title())] = bookmark.level + 1
    return found


def _title_key(title: str) -> str:
    """A bookmark often leaves out the number that the page shows."""
    return "".join(_WORD.findall(title.casefold())).lstrip("0123456789")


def _heading_sizes(lines: list[_Line]) -> dict[float, int]:
    """Sizes well above that of most of the text, the largest as level 1."""
    characters: Counter[float] = Counter()
    for line in lines:
        characters[line.size] += len(line.text)
    [(body, _)] = characters.most_common(1)
    larger = sorted((size for size in characters if size > body * _HEADING_SCALE), reverse=True)
    return {size: min(level, 6) for level, size in enumerate(larger, 1)}


def _level(line: _Line, bookmarked: dict[str, int], by_size: dict[float, int]) -> int | None:
    if len(line.text) > _HEADING_CHARACTERS or not (key := _title_key(line.text)):
        return None
    return bookmarked.get(key) or by_size.get(line.size)


class _Vocabulary:
    """Decides whether a hyphen at a line's end belongs to the word, from the document's other spellings."""

    def __init__(self, text: str) -> None:
        whole = re.sub(rf"\b\w*+{_HYPHEN}\w*", " ", text.lower())
        self._words = set(_WORD.findall(whole))
        self._compounds = set(_COMPOUND.findall(whole))

    def mend(self, text: str) -> str:
        mended = _BROKEN_WORD.sub(lambda word: word[1] + "-" * self._is_compound(word[1], word[2]), text)
        return mended.replace(_HYPHEN, "-")

    def _is_compound(self, first: str, second: str) -> bool:
        halves = first.lower(), second.lower()
        if halves in self._compounds:
            return True
        if "".join(halves) in self._words:
            return False
        if not (first + second).isalpha() or first[-1:].islower() != second[:1].islower():
            return True
        return all(len(half) > 2 and half in self._words for half in halves)
