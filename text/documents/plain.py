"""Finds the structure of plain text: Markdown's headings, fences and tables, and a CSV file's rows."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, islice
from typing import TYPE_CHECKING

from library_of_context.text.documents.document import Block, Heading, Outline, Table

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"---\n(?:.*\n){1,200}?(?:---|\.\.\.)\n")
_MARKDOWN_LINES = 1_000_000  # The parser needs about 200 bytes for each line.
_LINE = re.compile(r".+\n?")
_QUOTED = re.compile(r'(?<![^,;\t|\n])"(?:[^"]++|"")*+"')
_HEADER_WITHIN_ROWS = 20


def outline_of(text: str, format: str) -> Outline:
    if format in ("markdown", "mdx") and text.count("\n") <= _MARKDOWN_LINES:
        return _markdown(text)
    if format in ("csv", "tsv"):
        return _delimited(text)
    return Outline()


def header_row(rows: Sequence[Sequence[str]]) -> int:
    """The index of the first row that fills half of the columns. A title above the table does not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:_HEADER_WITHIN_ROWS]]
    enough = max(2, (max(filled, default=0) + 1) // 2)
    return next((index for index, count in enumerate(filled) if count >= enough), 0)


class _OutlineTokens(list["Token"]):
    """Keeps only the tokens that an outline needs. All of them would take 200 times the text's memory."""

    def append(self, token: "Token") -> None:
        is_title = bool(self) and self[-1].type == "heading_open"
        if is_title or token.type in ("heading_open", "table_open", "fence"):
            super().append(token)


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Slow to load.

    # With HTML off, a heading directly under a tag is found too.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.parse("Text")  # It prepares its rules on first use, which two threads must not do at once.
    return parser


def _markdown(text: str) -> Outline:
    skipped = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    body = text[skipped:]
    starts = list(accumulate((len(line) + 1 for line in body.split("\n")), initial=skipped))
    starts[-1] = len(text)
    parser, tokens = _markdown_parser(), _OutlineTokens()
    parser.block.parse(body, parser, {}, tokens)
    headings, tables, blocks = [], [], []
    for index, token in enumerate(tokens):
        if not token.map:
            continue
        first, after = token.map
        start, end = starts[first], starts[after]
        before_line_feed = end - text.endswith("\n", start, end)
        if token.type == "heading_open" and token.level == 0:
            title = " ".join(tokens[index + 1].content.split("\n"))
            headings.append(Heading(start, before_line_feed, int(token.tag[1]), title))
        elif token.type == "table_open":
            tables.append(Table(start, starts[first + 1], end))
        elif token.type == "fence":
            blocks.append(Block(start, before_line_feed))
    return Outline(headings=headings, tables=tables, blocks=blocks)


def _delimited(text: str) -> Outline:
    blocks = [Block(*found.span()) for found in _QUOTED.finditer(text) if "\n" in found[0]]
    # With quoted cells masked, a line is a row and a delimiter is a delimiter.
    head = _QUOTED.sub(lambda found: "x" * len(found[0]), text[:65_536])
    lines = list(islice(_LINE.finditer(head), _HEADER_WITHIN_ROWS))
    if not lines:
        return Outline()
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line[0] for line in lines))
    header = lines[header_row([line[0].split(delimiter) for line in lines])]
    return Outline(tables=[Table(*header.span(), len(text))], blocks=blocks)
