"""Chooses where to split a text: at the largest breaks that give pieces which fit, merging small ones.

Which breaks remain depends on a hash of the text after each, not on its offset. So an edit moves only the
splits near it, and the other parts keep their text and their vectors.
"""

import re
import unicodedata
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from library_of_context.text.documents.document import Outline

PART_CHARACTERS = 1500

_SMALL_CHARACTERS = 300  # A section or page of this size stands alone.
_CLOSEST_CHARACTERS = 24  # Nearer breaks are passed over, which bounds the work on a file of tiny lines.

_UNINDENTED_PARAGRAPH = re.compile(r"\n\n(?=\S)")
_PARAGRAPH = re.compile(r"\n[ \t]*+\n(?!\n)")
_SENTENCE_AT_LINE_END = re.compile(r"[.!?。！？।؟]\n")
_LINE = re.compile(r"\n")
_SENTENCE = re.compile(r"""[.!?।؟۔]["'”’»)]?\s|[。！？][”」』）]?""")
_CLAUSE = re.compile(r"[,;:،]\s|[，、；]")
_WORD = re.compile(r"[\s\u200b]")

_Finder = Callable[[int, int], list[int]]


def find_cuts(text: str, outline: Outline) -> list[int]:
    """The end of each part, in order. No part spans two sheets."""
    cutter = _Cutter(text, outline)
    bounds = sorted({0, *(sheet.start for sheet in outline.sheets), len(text)})
    return [cut for start, end in pairwise(bounds) for cut in cutter.cuts(start, end)]


class _Cutter:
    def __init__(self, text: str, outline: Outline) -> None:
        self._text = text
        # A heading stays with what follows it, and a header row with the first row.
        self._openings = sorted(
            [(heading.end - 1, heading.end + len("\n\n") + 1) for heading in outline.headings]
            + [(table.body - 1, table.body + 1) for table in outline.tables]
        )
        levels: dict[int, list[int]] = {}
        for heading in outline.headings:
            levels.setdefault(heading.level, []).append(heading.start)
        sections = [levels[level] for level in sorted(levels)] + [sorted(set(outline.pages))]
        self._section_levels = len(sections)
        self._finders: list[_Finder] = [partial(_between, starts) for starts in sections]

        # Only in running text is a line that ends a sentence a better break than any other line.
        lines = [_SENTENCE_AT_LINE_END, _LINE] if outline.pages else [_LINE]
        by_line = [_UNINDENTED_PARAGRAPH, _PARAGRAPH, *lines]
        if outline.blocks:
            self._finders += [partial(self._matches, pattern, outline.blocks) for pattern in by_line]
        self._finders += [
            partial(self._matches, pattern, ()) for pattern in (*by_line, _SENTENCE, _CLAUSE, _WORD)
        ]

    def cuts(self, start: int, end: int, level: int = 0) -> list[int]:
        if end - start <= PART_CHARACTERS:
            return [end]
        if level == len(self._finders):
            return list(self._anywhere(start, end))
        breaks = self._finders[level](start, end)
        if not breaks:
            return self.cuts(start, end, level + 1)

        sections = level < self._section_levels
        bounds, removable = [start], []
        for left, right in pairwise([start, *breaks, end]):
            inner = self.cuts(left, right, level + 1)
            bounds += inner
            # The end of a long section is not merged into the next one, which has another heading.
            if right < end and not (sections and len(inner) > 1):
                removable.append(len(bounds) - 1)
        return self._merged(bounds, removable, _SMALL_CHARACTERS if sections else PART_CHARACTERS)

    def _merged(self, bounds: list[int], removable: list[int], small: int) -> list[int]:
        """Drop each removable bound whose two sides fit together, if one of them is small."""
        before, after = list(range(-1, len(bounds))), list(range(1, len(bounds) + 1))
        dropped = set()
        for index in sorted(removable, key=lambda index: self._weight(bounds[index])):
            left, right = before[index], after[index]
            sides = bounds[index] - bounds[left], bounds[right] - bounds[index]
            if sum(sides) <= PART_CHARACTERS and min(sides) < small:
                after[left], before[right] = right, left
                dropped.add(index)
        return [bound for index, bound in enumerate(bounds) if index and index not in dropped]

    def _weight(self, at: int) -> int:
        return zlib.crc32(self._text[at : at + 32].encode(errors="replace"))

    def _matches(
        self, pattern: re.Pattern[str], whole: Sequence[tuple[int, int]], start: int, end: int
    ) -> list[int]:
        breaks = []
        while (found := pattern.search(self._text, start + _CLOSEST_CHARACTERS, end)) and found.end() < end:
            start = found.end()
            if _inside(whole, start) or _inside(self._openings, start):
                start -= _CLOSEST_CHARACTERS
            else:
                breaks.append(start)
        return breaks

    def _anywhere(self, start: int, end: int) -> Iterator[int]:
        while end - start > PART_CHARACTERS:
            limit = start + min(PART_CHARACTERS, end - start - _SMALL_CHARACTERS)  # Avoids a tiny last part.
            # An accent or a vowel sign stays with its letter.
            letters = (at for at in range(limit, limit - 8, -1) if not _is_mark(self._text[at]))
            yield (start := next(letters, limit))
        yield end


def _between(positions: Sequence[int], start: int, end: int) -> list[int]:
    return list(positions[bisect_right(positions, start) : bisect_left(positions, end)])


def _inside(spans: Sequence[tuple[int, int]], at: int) -> bool:
    index = bisect_left(spans, (at,))
    return index > 0 and at < spans[index - 1][1]


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
