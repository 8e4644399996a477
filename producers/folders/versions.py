"""A file as it is now, ready to be written. All the slow work happens here, outside the write lock."""

import hashlib
import os
import posixpath
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.core.times import from_micros
from library_of_context.core.values import digest, to_bytes
from library_of_context.producers.folders.places import spelt
from library_of_context.producers.folders.redaction import without_secrets
from library_of_context.producers.folders.walking import Found
from library_of_context.store import records
from library_of_context.text.documents import CONVERSION_VERSION, Document, Part, cut

OWN_LABELS = 6
"""How many labels a part has besides the caller's."""
SETTLE_SECONDS = 2
"""The coarsest clock of a common file system. Within one tick, a second edit leaves the same times."""
PATH_CHARACTERS, HEADINGS_CHARACTERS, HEADER_CHARACTERS = 120, 160, 240
"""A heading is embedded and shown with each passage, so it must leave room for the passage."""

_UNDATED = from_micros(0)


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    key: str
    details: dict[str, Any]
    """Those of the file's record."""
    parts: Sequence[records.Draft] | None
    """Without time or labels. ``None`` if the bytes are the stored version's, and so were not read."""


def stamp(status: os.stat_result) -> list[int]:
    """Unlike the time of modification, that of the last change cannot be set back."""
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def settled_stamp(status: os.stat_result) -> list[int] | None:
    """The stamp, if any edit from now on is sure to change it."""
    return stamp(status) if time.time() - status.st_ctime > SETTLE_SECONDS else None


def hash_of_bytes(found: Found) -> str | None:
    """``None`` if the file has changed since it was found, so that the next run reads it again."""
    with open(found.path, "rb", buffering=0) as file:
        hashed = hashlib.sha256()
        while block := file.read(2**16):
            hashed.update(block)
        return hashed.hexdigest() if stamp(os.fstat(file.fileno())) == stamp(found.status) else None


def describe(document: Document, path: str) -> tuple[dict[str, Any], list[records.Draft]]:
    """What the file's record says of the text, and the parts. Neither holds a secret."""
    document, redacted = without_secrets(document)
    parts = [_draft(part, path) for part in cut(document)]
    cuts = hashlib.sha256(document.format.encode())
    for part in parts:
        cuts.update(digest([part.digest and part.digest.hex(), part.record.details]))
    details = {
        "format": document.format,
        "sha256": hashlib.sha256(to_bytes(document.text)).hexdigest(),
        "parts": len(parts),
        "parts_sha256": cuts.hexdigest(),
        "conversion": CONVERSION_VERSION,
        "redacted": redacted,
    }
    return details, parts


def labels_of(file_id: str, details: dict[str, Any]) -> set[str]:
    """Those that a file shares with its parts."""
    folder, name = posixpath.split(details["path"])
    return {
        f"file_path:{details['path']}",
        f"folder:{folder or '.'}",
        f"file_name:{name}",
        f"file_format:{details['format']}",
        f"file_id:{file_id}",
        *details["labels"],
    }


def heading_of(part: Part, path: str) -> str:
    """It names no lines: they move with every edit above, and a new heading needs a new vector."""
    heading = path if len(path) <= PATH_CHARACTERS else "…" + path[-PATH_CHARACTERS:]
    if part.headings:
        heading += " > " + _trail([_one_line(title) for title in part.headings])
    if part.pages:
        first, last = part.pages
        heading += f", page {first}" if first == last else f", pages {first}-{last}"
    if part.sheet and part.sheet not in part.headings:
        heading += f", sheet {_start(_one_line(part.sheet), PATH_CHARACTERS)}"
    if part.table_header:
        heading += f", columns: {_start(_one_line(part.table_header), HEADER_CHARACTERS)}"
    return heading


def _draft(part: Part, path: str) -> records.Draft:
    place = {
        "headings": list(part.headings),
        "pages": part.pages and list(part.pages),
        "sheet": part.sheet,
        "lines": list(part.lines),
        "table_header": part.table_header,
    }
    record = Record(
        id=new_id(),
        text=part.text,
        at=_UNDATED,
        kind="part",
        heading=heading_of(part, path),
        details={name: value for name, value in place.items() if value},
    )
    return records.draft(record, digest=digest([record.heading, record.text]))


def _one_line(text: str) -> str:
    return spelt(" ".join(text.split()))


def _trail(titles: list[str]) -> str:
    """The inner headings say the most, so the outer ones go first."""
    while len(titles) > 1 and len(" > ".join(titles)) > HEADINGS_CHARACTERS:
        titles = titles[1:]
    return _start(" > ".join(titles), HEADINGS_CHARACTERS)


def _start(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[:longest] + "…"
