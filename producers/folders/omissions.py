"""Takes secrets and erased parts out of a document before it is split. Every line keeps its number."""

import itertools
import os
import stat
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from library_of_context.core.process_forks import whole_import
from library_of_context.producers.folders import versions
from library_of_context.producers.folders.files import FoundFile, Root, path_of
from library_of_context.producers.folders.moves import is_within_reach
from library_of_context.store import folders, namespaces, parts
from library_of_context.store.connection import Connection, Store
from library_of_context.store.erased_parts import MARKER
from library_of_context.store.folders import StoredFile
from library_of_context.store.scope import Scope
from library_of_context.text import secrets
from library_of_context.text.documents.breaks import PART_CHARACTERS
from library_of_context.text.documents.document import Block, Document, Heading, Outline, Sheet, Table

_ANCHOR_CHARACTERS = (400, 100, 25)


class Gap(NamedTuple):
    """Parts that a library of format 1 erased. It kept no fingerprint, so their neighbours locate them."""

    before: str
    after: str
    """Like ``before``, it is empty at the end of the file."""
    parts: int

    def span_in(self, text: str) -> tuple[int, int] | None:
        """A neighbour may have been edited or redacted since, so its nearest words alone are tried too."""
        before = _first_in(text, self.before, [self.before[-n:] for n in _ANCHOR_CHARACTERS])
        after = _first_in(text, self.after, [self.after[:n] for n in _ANCHOR_CHARACTERS])
        if before is None or after is None:
            return None
        start = text.find(before) + len(before)
        end = text.find(after, start) if after else min(len(text), start + self.parts * PART_CHARACTERS)
        return None if end < 0 else (start, end)


def _first_in(text: str, whole: str, pieces: Sequence[str]) -> str | None:
    return whole if whole in text else next((piece for piece in pieces if text.count(piece) == 1), None)


@dataclass(frozen=True, slots=True)
class Erased:
    """What was erased of a stored file."""

    fingerprints: Sequence[Sequence[Any]] = ()
    places: int = 0
    """How many places of the latest version had those fingerprints."""
    gaps: Sequence[Gap] = ()
    elsewhere: Sequence[Sequence[Any]] = ()
    """The fingerprints of other files, whose text may have moved into this one."""

    @classmethod
    def of(cls, db: Connection, namespace: int, file: StoredFile) -> "Erased":
        known = file.details
        places, gaps = known.get("left_out", 0), []
        if parts.any_erased(db, namespace, file.at_micros):
            texts = parts.latest_texts(db, Scope((namespace,), ()), file.id)
            if len(texts) < known["parts"]:
                pairs = itertools.pairwise([(-1, ""), *texts, (known["parts"], "")])
                gaps = [Gap(before, after, n - m - 1) for (m, before), (n, after) in pairs if n > m + 1]
        return cls(known.get("erased_parts", ()), places, gaps)


class ErasedElsewhere:
    """Follows erased parts to other files, for the changes that are not recognised as moves."""

    def __init__(self, store: Store, namespace: str, root: Root, labels: Sequence[str]) -> None:
        with store.reading() as db:
            files = folders.with_erased_parts(db, namespaces.find(db, namespace) or 0)
        self._files = [
            (file.details, _is_in_place(file)) for file in files if is_within_reach(file, root, labels)
        ]

    def fingerprints(self, bytes_sha256: str | None) -> list[Sequence[Any]]:
        """Those of files whose text this one may have: exact copies, and any that are gone or changed."""
        return [
            each
            for known, is_in_place in self._files
            if not is_in_place or known["bytes_sha256"] == bytes_sha256
            for each in known["erased_parts"]
        ]


def _is_in_place(file: StoredFile) -> bool:
    try:
        found = FoundFile(file.details["path"], path := path_of(file.key), os.lstat(path))
        return stat.S_ISREG(found.status.st_mode) and versions.has_bytes(found, file.details)
    except OSError:
        return False


def without_secrets(document: Document) -> tuple[Document, int]:
    """The redacted document, and the number of secrets removed."""
    if not (found := secrets.find(document.text)):
        return document, 0
    return _replaced(document, [(each.start, each.end, secrets.marker(each)) for each in found]), len(found)


def without_erased(document: Document, erased: Erased) -> tuple[Document, dict[str, Any], bool]:
    """The document, the details to store with its file, and whether all that was erased was found in it."""
    if not (erased.fingerprints or erased.gaps or erased.elsewhere):
        return document, {}, True
    with whole_import():
        from library_of_context.text import fingerprints

    text, known = document.text, {fingerprints.Fingerprint(*each) for each in erased.fingerprints}
    if others := {fingerprints.Fingerprint(*each) for each in erased.elsewhere} - known:
        known |= fingerprints.surely_in(text, others)
    if not (known or erased.gaps):
        return document, {}, True
    spans = fingerprints.find(text, known)
    gaps = [span for gap in erased.gaps if (span := gap.span_in(text))]
    all_found = len(spans) >= erased.places and len(gaps) == len(erased.gaps)
    learnt = {each for start, end in gaps if (each := fingerprints.of(text[start:end]))} - known
    spans += fingerprints.find(text, learnt)
    details = {"erased_parts": [list(each) for each in sorted(known | learnt)], "left_out": len(spans)}

    joined: list[tuple[int, int, str]] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end, MARKER))
    if outline := document.outline:  # A heading's title is repeated in the parts below it.
        kept = [h for h in outline.headings if not any(a < h.end and h.start < b for a, b, _ in joined)]
        document = replace(document, outline=replace(outline, headings=kept))
    return _replaced(document, joined), details, all_found


def _replaced(document: Document, spans: Sequence[tuple[int, int, str]]) -> Document:
    """Puts a marker in place of each span. The spans are in order, and do not overlap."""
    text, pieces, shifts, done = document.text, [], [0], 0
    for start, end, marker in spans:
        pieces += [text[done:start], marker + "\n" * text.count("\n", start, end)]
        shifts.append(shifts[-1] + len(pieces[-1]) - (end - start))
        done = end
    starts = [start for start, _, _ in spans]

    def moved(position: int) -> int:
        """A position within a span moves to the end of its marker."""
        passed = bisect_right(starts, position - 1)
        return max(position, spans[passed - 1][1]) + shifts[passed] if passed else position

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
    return replace(document, text="".join([*pieces, text[done:]]), outline=outline)
