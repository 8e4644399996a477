"""What PDFium does not see in a page, from pdf-inspector: tables, struck words and right-to-left text.

pdf-inspector guesses more than PDFium does, and at times drops or changes a character. So its text is used
only where it has the characters that PDFium found.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import pdf_inspector

from library_of_context.text.documents import marks

Box: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top, in points."""

HYPHEN = "\ufffe"
"""PDFium's mark for a hyphen at the end of a line, which it joins to the next."""
RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u064a\u066e-\u06d3]")
_TAGS = {"<s>": marks.STRUCK[0], "</s>": marks.STRUCK[1], "<sup>": marks.RAISED[0], "</sup>": marks.RAISED[1]}
_TAGS |= {"<sub>": marks.LOWERED[0], "</sub>": marks.LOWERED[1]}
_TAG = re.compile("</?(?:s|u|sup|sub)>")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])([^*]+)\1")
_LINK = re.compile(r"\[([^\[\]]*)\]\([a-z]+:[^()\s]*\)")
_RULE = re.compile(r"\|(?:-+\|)+")
_TWO_NUMBERS = re.compile(r"\d\S* \S*\d")
_UNCOUNTED = re.compile("[\\s\ufdd0-\ufdd7]")
_SHORT_CELL_CHARACTERS = 80
_PAGE_NUMBER_DIGITS = 4


class Line(NamedTuple):
    text: str
    size: float = 0
    cells: Sequence[str] = ()
    """Empty unless it is a row of a table."""
    level: int | None = None
    """Set if it is known to be a heading."""
    span: tuple[int, int] = (0, 0)
    """Its place in PDFium's text of the page."""


class Layout:
    def __init__(self, data: bytes) -> None:
        self._pages: dict[int, str] = {}
        self._struck: dict[int, list[Box]] = {}
        try:
            self._pages = {
                page.page: page.markdown for page in pdf_inspector.extract_pages_markdown_bytes(data).pages
            }
            if struck := [index + 1 for index, markdown in self._pages.items() if "<s>" in markdown]:
                for item in pdf_inspector.extract_text_with_positions_bytes(data, struck):
                    if item.is_strikeout:
                        box = item.x, item.y, item.x + item.width, item.y + item.height
                        self._struck.setdefault(item.page - 1, []).append(box)
        except BaseException:  # PDFium reads files that it cannot. A panic in Rust is no Exception.
            return

    def struck(self, page: int) -> list[Box]:
        """The boxes of struck text, measured from the corner of the page's visible part."""
        return self._struck.get(page, [])

    def right_to_left(self, page: int, lines: Sequence[Line]) -> list[Line] | None:
        """A page in Arabic or Hebrew as pdf-inspector orders it. None for others, or if text is lost."""
        if not any(RIGHT_TO_LEFT.search(line.text) for line in lines):
            return None
        read = list(self._lines(page))
        found = Counter(filter(str.isalnum, _key("".join(line.text for line in lines))))
        lost = found - Counter(_key("".join(line.text for line in read)))
        if lost.total() > _PAGE_NUMBER_DIGITS or not all(map(str.isdigit, lost)):
            return None
        return read

    def with_tables(self, page: int, lines: Sequence[Line], gaps: Callable[[Line], int]) -> list[Line]:
        """Replaces each run of lines that makes up a row of a table. `gaps` counts a line's wide spaces."""
        rows = [row for row in self._lines(page) if row.cells]
        keys = [_key(line.text) for line in lines] if rows else []
        placed: dict[int, Line | None] = {}  # A row takes its first line's place, and the others are dropped.
        for row in rows:
            for run in _runs_with(row, keys):
                if any(index in placed for index in run):
                    continue
                if _is_row(row, lines[run.start : run.stop], gaps, follows_a_row=run.start - 1 in placed):
                    placed |= dict.fromkeys(run) | {run.start: row}
                    break
        return [kept for index, line in enumerate(lines) if (kept := placed.get(index, line))]

    def _lines(self, page: int) -> Iterator[Line]:
        for line in self._pages.get(page, "").splitlines():
            text = _TAG.sub(lambda tag: _TAGS.get(tag[0], ""), _EMPHASIS.sub(r"\2", _LINK.sub(r"\1", line)))
            if heading := re.match("(#+) ", text):
                yield Line(text[heading.end() :], level=len(heading[1]))
            elif not text.startswith("|"):
                if text.strip():
                    yield Line(text)
            elif not _RULE.fullmatch(text) and text.strip("| "):
                cells = text[1:-1].split("|")
                yield Line(" ".join(cells), cells=cells)


def _is_row(row: Line, lines: Sequence[Line], gaps: Callable[[Line], int], *, follows_a_row: bool) -> bool:
    """Whether PDFium's lines confirm a row. Prose or code that happens to line up has no wide spaces."""
    text = "".join(line.text for line in lines)
    if (marks.STRUCK[0] in text) != (marks.STRUCK[0] in row.text):
        return False
    filled = sum(bool(cell.strip()) for cell in row.cells)
    if filled <= 1:
        return follows_a_row
    is_in_order = _key(row.text) == "".join(_key(line.text) for line in lines)
    breaks = len(lines) - 1 + sum(map(gaps, lines)) if is_in_order else max(map(gaps, lines))
    return 2 * breaks >= filled


def _runs_with(row: Line, keys: Sequence[str]) -> Iterator[range]:
    """The runs of lines that hold exactly the characters of a row. Wrapped cells can change their order."""
    key = _key(row.text)
    in_any_order = None if any(map(_is_doubtful, row.cells)) else sorted(key)
    lines_before = {offset: index for index, offset in enumerate(accumulate(map(len, keys), initial=0))}
    for offset, first in lines_before.items():
        if run := range(first, lines_before.get(offset + len(key), first)):
            text = "".join(keys[first : run.stop])
            if text == key or sorted(text) == in_any_order:
                yield run


def _is_doubtful(cell: str) -> bool:
    """A long cell may be a column of prose, and one with two numbers may be two rows taken for one."""
    return len(cell) > _SHORT_CELL_CHARACTERS or _TWO_NUMBERS.search(cell) is not None


def _key(text: str) -> str:
    """The characters on which both libraries should agree."""
    return _UNCOUNTED.sub("", unicodedata.normalize("NFKC", text)).replace(HYPHEN, "-")
