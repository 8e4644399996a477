"""Reads the current version of a file, and stores it.

Converting, redacting and splitting are slow, so they happen outside the write lock. What to store is
decided under the lock, so two runs at once store nothing twice.
"""

import hashlib
import itertools
import os
import posixpath
import time
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.core.times import from_micros
from library_of_context.core.values import digest, to_bytes
from library_of_context.producers.folders.files import FoundFile, Root, path_of, spelt
from library_of_context.store import folders, records
from library_of_context.store.connection import Connection
from library_of_context.store.folders import StoredFile
from library_of_context.text import secrets
from library_of_context.text.documents import Part, conversion_details, cut
from library_of_context.text.documents.document import Block, Document, Heading, Outline, Sheet, Table

OWN_LABELS = 6
"""How many labels a part has besides the caller's."""
SETTLE_SECONDS = 2
"""The coarsest timestamp of a common file system. Two edits within it can have the same times."""
PATH_CHARACTERS, HEADINGS_CHARACTERS, HEADER_CHARACTERS = 120, 160, 240
"""A heading is embedded and shown with each passage, so it must leave room for the passage."""

_UNDATED = from_micros(0)


Change: TypeAlias = Literal["new", "edited", "restored", "unchanged"]


def without_secrets(document: Document) -> tuple[Document, int]:
    """The redacted document, and the number of secrets removed. Every line keeps its number."""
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


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    key: str
    details: dict[str, Any]
    """The details of the file's record."""
    parts: Sequence[records.Draft] | None
    """They have no time or labels yet. ``None`` if the bytes are unchanged, and so were not converted."""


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


def describe(document: Document, path: str) -> tuple[dict[str, Any], list[records.Draft]]:
    """The details for the file's record, and its parts, both with secrets removed."""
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
        **conversion_details(document),
        "redacted": redacted,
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


@dataclass(frozen=True, slots=True)
class Written:
    change: Change
    parts: int = 0


def write(db: Connection, namespace: int, root: Root, version: Version) -> Written:
    files = folders.files_at(db, namespace, version.key)
    stored = files[0] if files else None
    for twin in files[1:]:
        if twin.current:
            folders.retire_file(db, twin)
    if stored and stored.details["parts_sha256"] == version.details["parts_sha256"]:
        written = _keep(db, stored, version)
    elif version.parts is None:  # Another run has replaced or erased it since we looked.
        return Written("unchanged")
    elif stored:
        written = _replace(db, namespace, stored, version)
    else:
        return _add(db, namespace, root, version)
    if stored.details["root"] != version.details["root"] == root.key:
        folders.move_file(db, stored.seq, _folder(db, namespace, root))
    return written


def _add(db: Connection, namespace: int, root: Root, version: Version) -> Written:
    folder = _folder(db, namespace, root)
    file = _file_record(new_id(), version, time.time_ns() // 1000)
    seq = _insert_container(db, namespace, file, version.key)
    records.link(db, seq, folders.PART_OF, folder)
    parts = _parts_of(file, version)
    folders.add_parts(db, namespace, file.id, parts, {})
    return Written("new", len(parts))


def _replace(db: Connection, namespace: int, stored: StoredFile, version: Version) -> Written:
    # A version's parts are identified by its time, so that must increase even if the clock does not.
    file = _file_record(stored.id, version, max(time.time_ns() // 1000, stored.at_micros + 1))
    earlier = folders.latest_parts(db, stored)
    folders.retire_parts(db, stored)
    folders.rewrite_file(db, stored, file)
    parts = _parts_of(file, version)
    folders.add_parts(db, namespace, file.id, parts, earlier)
    return Written("edited" if stored.current else "restored", len(parts))


def _keep(db: Connection, stored: StoredFile, version: Version) -> Written:
    """Updates a file whose text is unchanged.

    Its parts keep their ids, so desks that show them stay valid.
    """
    before, after = labels_of(stored.id, stored.details), labels_of(stored.id, version.details)
    folders.relabel_parts(db, stored, dropped=before - after, added=after - before)
    folders.rewrite_file(db, stored, _file_record(stored.id, version, stored.at_micros))
    if stored.current:
        return Written("unchanged")
    folders.restore_parts(db, stored)
    return Written("restored")


def _folder(db: Connection, namespace: int, root: Root) -> str:
    key = root.folder.as_uri()
    if found := folders.folder_id(db, namespace, key):
        return found
    folder = Record(id=new_id(), text=spelt(str(root.folder)), at=datetime.now(UTC), kind="folder")
    _insert_container(db, namespace, folder, key)
    return folder.id


def _insert_container(db: Connection, namespace: int, record: Record, key: str) -> int:
    return records.insert(db, namespace, records.draft(record, key=key), priority=records.BULK_PRIORITY)


def _file_record(file_id: str, version: Version, at_micros: int) -> Record:
    return Record(
        id=file_id,
        text=spelt(path_of(version.key)),
        at=from_micros(at_micros),
        kind="file",
        labels=tuple(labels_of(file_id, version.details)),
        details=version.details,
    )


def _parts_of(file: Record, version: Version) -> list[records.Draft]:
    return [
        replace(part, record=replace(part.record, at=file.at, labels=(*{*file.labels, f"chunk_index:{n}"},)))
        for n, part in enumerate(version.parts or ())
    ]
