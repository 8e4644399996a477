"""Gives text to the Word fields that have no saved result, such as SYMBOL. anydoc would drop them."""

import re

from library_of_context.text.documents import marks
from library_of_context.text.documents.readers.job import Job

_SYMBOL = re.compile(r'\s*SYMBOL\s+(\d+)\b(?:.*?\\f\s*"([^"]+)")?', re.S)
_DRAWN = {
    "EQ": "an equation or a word with ruby",
    "FORMCHECKBOX": "a check box",
    "FORMDROPDOWN": "a choice from a list",
}


def shown(code: str, job: Job) -> str:
    """The text for a field, or a mark that it was not read. Empty if the field shows nothing."""
    if symbol := _SYMBOL.match(code):
        return marks.symbol(chr(int(symbol[1]) % 0x10000), symbol[2] or "")
    kind = _DRAWN.get(next(iter(code.split()), ""))
    return job.not_read(kind, "a Word field with no saved text") if kind else ""
