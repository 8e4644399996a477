"""The structure that plain text shows: Markdown's headings, fences and tables, and a CSV file's rows."""

import re
from collections.abc import Sequence
from itertools import islice

from library_of_context.text.documents.document import Block, Heading, Outline, Table

_FRONT_MATTER = re.compile(r"---\n(?:.*\n){1,200}?(?:---|\.\.\.)\n")
_MARKUP = re.compile(
    r"""^(?:
        [ \t]*+(?:[-*+][ ]|\d+\.[ ])?(?P<fence>`{3,}+(?!.*`)|~{3,}+).*
      | [ ]{0,3}(?P<hashes>\#{1,6})[ \t]++(?P<title>.+)
      | (?P<header>(?=.*\|).*+\n(?=.*\|)(?=.*-)[-|: \t]++$\n?)(?:(?!\#)(?=.*\|).*+\n?)*+
      | (?:\A|(?<=\n\n))(?P<underlined>[^\s>*-].*+)\n(?P<rule>={2,}+|-{2,}+)[ \t]*+$
    )""",
    re.MULTILINE | re.VERBOSE,
)
_LINE = re.compile(r".+\n?")
_QUOTED = re.compile(r'(?<![^,;\t|\n])"(?:[^"]++|"")*+"')
_HEADER_WITHIN_ROWS = 20


def outline_of(text: str, format: str) -> Outline:
    if format in ("markdown", "mdx"):
        return _markdown(text)
    if format in ("csv", "tsv"):
        return _delimited(text)
    return Outline()


def header_row(rows: Sequence[Sequence[str]]) -> int:
    """Which row names the columns: the first that fills most of them, and so not a title above it."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:_HEADER_WITHIN_ROWS]]
    enough = max(2, (max(filled, default=0) + 1) // 2)
    return next((index for index, count in enumerate(filled) if count >= enough), 0)


def _markdown(text: str) -> Outline:
    headings, tables, blocks = [], [], []
    at = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    while found := _MARKUP.search(text, at):
        start, at = found.span()
        if fence := found["fence"]:
            closing = re.compile(rf"^[ \t]*+{fence[0]}{{{len(fence)},}}+[ \t]*$", re.MULTILINE)
            at = closed.end() if (closed := closing.search(text, at)) else len(text)
            blocks.append(Block(start, at))
        elif found["header"]:
            tables.append(Table(start, text.index("\n", start) + 1, at))
        elif found["hashes"]:
            headings.append(Heading(start, at, len(found["hashes"]), _without_closing(found["title"])))
        else:
            headings.append(Heading(start, at, 1 if "=" in found["rule"] else 2, found["underlined"].strip()))
    return Outline(headings=headings, tables=tables, blocks=blocks)


def _without_closing(title: str) -> str:
    """`Usage ##` loses its hashes; `C#` keeps its own."""
    bare = title.rstrip().rstrip("#")
    return bare.rstrip() if bare.endswith(" ") else title.rstrip()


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
