"""Taking the secrets out of a document before it is cut, since a private key can span several parts."""

import itertools
from bisect import bisect_right
from dataclasses import replace

from library_of_context.text import secrets
from library_of_context.text.documents.document import Block, Document, Heading, Outline, Sheet, Table


def without_secrets(document: Document) -> tuple[Document, int]:
    """The document, and how many were taken out. Every line keeps its number."""
    if not (found := secrets.find(document.text)):
        return document, 0

    def marker(secret: secrets.Secret) -> str:
        return secrets.marker(secret) + "\n" * document.text.count("\n", secret.start, secret.end)

    starts = [secret.start for secret in found]
    shifts = list(itertools.accumulate(len(marker(each)) - (each.end - each.start) for each in found))

    def moved(position: int) -> int:
        """A position within a secret moves to the end of its marker."""
        last = bisect_right(starts, position - 1) - 1
        return position if last < 0 else max(position, found[last].end) + shifts[last]

    if outline := document.outline:
        outline = Outline(
            headings=[
                Heading(moved(start), moved(end), level, secrets.redact(title))
                for start, end, level, title in outline.headings
            ],
            tables=[Table(*map(moved, table)) for table in outline.tables],
            blocks=[Block(*map(moved, block)) for block in outline.blocks],
            sheets=[Sheet(moved(start), name) for start, name in outline.sheets],
            pages=[moved(start) for start in outline.pages],
        )
    return replace(document, text=secrets.replace(document.text, found, marker), outline=outline), len(found)
