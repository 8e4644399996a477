"""Describes the current version of a file: its time, its hashes and its parts.

Converting, redacting and splitting are slow, so they happen here, outside the write lock.
"""

import hashlib
import os
import posixpath
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.core.times import from_micros, to_micros
from library_of_context.core.values import digest, to_bytes
from library_of_context.producers.folders.files import FoundFile, spelt
from library_of_context.store import records
from library_of_context.store.folders import StoredFile
from library_of_context.text.documents import Part, conversion_details, cut
from library_of_context.text.documents.document import Document

OWN_LABELS = 6
"""How many labels a part has besides the caller's."""
SETTLE_SECONDS = 2
"""The coarsest timestamp of a common file system. Two edits within it can have the same times."""
PATH_CHARACTERS, HEADINGS_CHARACTERS, HEADER_CHARACTERS = 120, 160, 240
"""A heading is embedded and shown with each passage, so it must leave room for the passage."""

_UNDATED = from_micros(0)
_EARLIEST_MICROS = to_micros(datetime(1980, 1, 3, tzinfo=UTC))
"""Archives and reproducible builds put the start of 1970 or of 1980 for an unknown time."""


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    key: str
    at_micros: int
    details: dict[str, Any]
    """The details of the file's record."""
    parts: Sequence[records.Draft] | None
    """They have no time or labels yet. ``None`` if the bytes are unchanged, and so were not converted."""
    was_stored: bool = True


def stamp(status: os.stat_result) -> list[int]:
    """What is compared to detect an edit. It includes ctime, which unlike mtime cannot be set back."""
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def settled_stamp(status: os.stat_result) -> list[int] | None:
    """The stamp, or ``None`` if the file is so new that another edit might not change it."""
    return stamp(status) if time.time() - status.st_ctime > SETTLE_SECONDS else None


def hash_of_bytes(found: FoundFile) -> str | None:
    """``None`` if the file has changed since it was found, so that the next run reads it again."""
    with open(found.path, "rb", buffering=0) as file:
        hashed = hashlib.sha256()
        while block := file.read(2**16):
            hashed.update(block)
        return hashed.hexdigest() if stamp(os.fstat(file.fileno())) == stamp(found.status) else None


def has_bytes(found: FoundFile, known: dict[str, Any]) -> bool:
    """Whether the file has the bytes that a stored file with these details had."""
    if known["size"] != found.status.st_size or known["bytes_sha256"] is None:
        return False
    return bool(known["stamp"] == stamp(found.status) or known["bytes_sha256"] == hash_of_bytes(found))


def time_of(status: os.stat_result, details: dict[str, Any]) -> int:
    """The date that a file states, as mail does, or else its last change. Failing both, the present."""
    now = time.time_ns() // 1000
    for micros in (details.get("date_micros") or 0, status.st_mtime_ns // 1000):
        if _EARLIEST_MICROS < micros <= now:
            return micros
    return now


def is_dated_late(stored: StoredFile, own_micros: int) -> bool:
    """Whether a file is older than its record says. Format 1 gave each file the time of its ingest."""
    return stored.at_micros - own_micros > SETTLE_SECONDS * 1_000_000


def describe(document: Document, path: str) -> tuple[dict[str, Any], list[records.Draft]]:
    """The details for the file's record, and its parts."""
    parts = [_draft(part, path) for part in cut(document)]
    cuts = hashlib.sha256(document.format.encode())
    for part in parts:
        cuts.update(digest([part.digest and part.digest.hex(), part.record.details]))
    details = {
        "format": document.format,
        "sha256": hashlib.sha256(to_bytes(document.text)).hexdigest(),
        "parts": len(parts),
        "parts_sha256": cuts.hexdigest(),
        **conversion_details(document),
        **({"date_micros": int(document.date.timestamp()) * 1_000_000} if document.date else {}),
    }
    return details, parts


def labels_of(file_id: str, details: dict[str, Any]) -> set[str]:
    """The labels that a file shares with its parts."""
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
    """A part's heading. It has no line numbers, or every edit above the part would need a new vector."""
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
    """Joins the headings, and drops the outer ones first if they are too long."""
    while len(titles) > 1 and len(" > ".join(titles)) > HEADINGS_CHARACTERS:
        titles = titles[1:]
    return _start(" > ".join(titles), HEADINGS_CHARACTERS)


def _start(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[:longest] + "…"
