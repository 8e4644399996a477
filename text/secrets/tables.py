"""Finds secrets by the header of their column: in CSV, a spreadsheet, or a database client's output."""

import re
from collections.abc import Iterator

from library_of_context.text.secrets.forms import Secret
from library_of_context.text.secrets.names import Hint, hint_of, kind_of
from library_of_context.text.secrets.values import is_secret

_HEADER = (
    r"(?=[PSApsa])(?i:pass(?:word|wd|phrase)|secret(?: access key)?|api[_ ]?key)"
    r"[\"\\ ]{0,40}+(?![^,;|│\r\n\v])"
)
_LINE = r"[^\r\n\v]{0,2000}+"
_LINE_END = r"[\r\n\v]{1,8}+(?:[\"',]{1,2}\n)?"
_RULE = r"[^A-Za-z]*[-─=]{3}[^A-Za-z]*"
_HEADER_CHARACTERS = 300


def find(text: str) -> Iterator[Secret]:
    done = 0
    for word in re.finditer(_HEADER, text):
        if word.start() < done:
            continue
        lead = text[max(0, word.start() - _HEADER_CHARACTERS) : word.start()]
        *above, lead = re.split(r"[\r\n\v]+", lead)
        # A list in code or prose has a space after each comma.
        if not (mark := re.search(r"(?:([|│]) *|([,;])(?! ))[\w\"\\ .-]{0,30}$", lead)):
            continue
        separator = mark[1] or mark[2]
        start, done = word.start() - len(lead), _end_of_line(text, word.end())
        header = _cells(text, start, done, separator)
        is_first = not above or above[-1].count(separator) != len(header) - 1
        names = [text[slice(*cell)] for cell in header]
        # A column with none before it names the rows, as in ``| password | string |``.
        columns = [
            n
            for n, name in enumerate(names)
            if n and hint_of(name) == Hint.CERTAIN and re.search(r"[A-Za-z]{2}\d*$", names[n - 1][-10:])
        ]
        if not (is_first and columns and all(re.fullmatch(r"[\w .#/-]*", name) for name in names[2:])):
            continue
        while line_end := re.compile(_LINE_END).match(text, done):
            start, end = line_end.end(), _end_of_line(text, line_end.end())
            row = _cells(text, start, end, separator)
            if len(row) != len(header) and not re.fullmatch(_RULE, text[start:end]):
                break
            done = end
            for n in columns if len(row) == len(header) else ():
                # Under "API key" a manual may say "needed".
                hint = Hint.CERTAIN if kind_of(names[n]) == "password" else Hint.LIKELY
                if is_secret(text[slice(*row[n])], names[n], hint):
                    yield Secret(kind_of(names[n]), *row[n])


def _end_of_line(text: str, start: int) -> int:
    line = re.compile(_LINE).match(text, start)
    assert line
    return line.end()


def _cells(text: str, start: int, end: int, separator: str) -> list[tuple[int, int]]:
    """Where each cell's text stands, without its quotes and padding."""
    cell = re.compile(rf' *+(?:\\*+"([^"]*?)\\*+" *+(?=[{separator}]|$)|([^{separator}]*+))')
    spans = []
    while start <= end and (found := cell.match(text, start, end)):
        first, value = found.start(found.lastindex or 0), found[found.lastindex or 0]
        spans.append((first, first + len(value.rstrip())))
        start = found.end() + 1
    return spans
