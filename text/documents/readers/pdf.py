"""Reads a PDF's pages in order. It finds the headings, and joins words that are hyphenated across lines."""

import re
from collections import Counter
from contextlib import closing
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.readers import pdf_pages
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.pdf_layout import HYPHEN, Layout, Line
from library_of_context.text.documents.writer import Writer

_BROKEN_WORD = re.compile(rf"\b(\w*+){HYPHEN}(?=(\w*))")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"\b(\w++)-(?=(\w+))")

_HEADING_SCALE = 1.15
_HEADING_CHARACTERS = 150


def convert(data: bytes, job: Job) -> Document:
    with closing(_open(data)) as pdf:
        if len(pdf) > limits.PAGES:
            raise Refused(
                f"Too many pages: it has {len(pdf):,}, and the limit is {limits.PAGES:,}. Split it."
            )
        pdf.init_forms()
        layout = Layout(data)
        pages = [pdf_pages.read(pdf, index, layout, job) for index in range(len(pdf))]
        bookmarks = _bookmarks(pdf)
    lines = [line for page in pages for line in page.lines]
    if not lines and not (formats.has_ocr() and any(page.scanned for page in pages)):
        remedy = "OCR found none." if formats.has_ocr() else formats.INSTALL_OCR
        raise Refused(f"No text: its pages are scans or drawings. {remedy}")
    words = _Vocabulary("\n".join(line.text for line in lines))
    levels_by_size = {} if bookmarks or not lines else _heading_sizes(lines)

    writer = Writer()
    for index, page in enumerate(pages):
        writer.page()
        kinds = [
            (len(line.cells), _level(line, bookmarks.get(index, {}), levels_by_size)) for line in page.lines
        ]
        for (columns, level), pairs in groupby(zip(kinds, page.lines, strict=True), key=lambda pair: pair[0]):
            run = [line for _, line in pairs]
            text = words.mend("\n".join(line.text for line in run))
            if columns:
                writer.table([line.cells for line in run])
            elif level is None or len(text) > 2 * _HEADING_CHARACTERS:
                writer.paragraph(text)
            else:
                writer.heading(text, level)
        writer.paragraph(page.scanned)
    return writer.document("pdf")


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError:
        if raw.FPDF_GetLastError() in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise formats.locked() from None
        raise


def _bookmarks(pdf: pdfium.PdfDocument) -> dict[int, dict[str, int]]:
    """By page: the level of each title that points there."""
    found: dict[int, dict[str, int]] = {}
    for bookmark in pdf.get_toc():
        if (target := bookmark.get_dest()) and (page := target.get_index()) is not None:
            found.setdefault(page, {})[_title_key(bookmark.get_title())] = bookmark.level + 1
    return found


def _title_key(title: str) -> str:
    """A title's letters, for comparison. A bookmark often leaves out the number that the page shows."""
    return "".join(_WORD.findall(title.casefold())).lstrip("0123456789")


def _heading_sizes(lines: list[Line]) -> dict[float, int]:
    """Sizes well above that of most of the text, the largest as level 1."""
    characters: Counter[float] = Counter()
    for line in lines:
        characters[line.size] += len(line.text)
    del characters[0]  # Lines whose size is not known.
    body = max(characters, key=characters.__getitem__, default=0)
    larger = sorted((size for size in characters if size > body * _HEADING_SCALE), reverse=True)
    return {size: min(level, 6) for level, size in enumerate(larger, 1)}


def _level(line: Line, bookmarked: dict[str, int], by_size: dict[float, int]) -> int | None:
    if line.cells or len(line.text) > _HEADING_CHARACTERS or not (key := _title_key(line.text)):
        return None
    return bookmarked.get(key) or line.level or by_size.get(line.size)


class _Vocabulary:
    """Decides whether a hyphen at a line's end belongs to the word, from the document's other spellings."""

    def __init__(self, text: str) -> None:
        whole = re.sub(rf"\b\w*+{HYPHEN}\w*", " ", text.lower())
        self._words = set(_WORD.findall(whole))
        self._compounds = set(_COMPOUND.findall(whole))

    def mend(self, text: str) -> str:
        mended = _BROKEN_WORD.sub(
            lambda word: f"{word[1]}-" if self._is_compound(*word.groups()) else word[1], text
        )
        return mended.replace(HYPHEN, "-")

    def _is_compound(self, first: str, second: str) -> bool:
        halves = first.lower(), second.lower()
        if halves in self._compounds:
            return True
        if "".join(halves) in self._words:
            return False
        if not (first + second).isalpha() or first[-1:].islower() != second[:1].islower():
            return True
        return all(len(half) > 2 and half in self._words for half in halves)
