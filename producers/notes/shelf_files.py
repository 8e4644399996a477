"""Writes each shelf as a Markdown file beside the database. The files are copies, and are never read back.

They are written after the notes have committed, under the write lock, and the library records the progress of
each. So any process can finish what another began, and a failed write loses no note.
"""

import hashlib
import logging
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from library_of_context.core import files
from library_of_context.core.errors import StorageError
from library_of_context.core.note_types import SHELVES, Shelf
from library_of_context.core.notes import Mark, Note, given_labels, summary_of
from library_of_context.core.scopes import PROPOSALS_PREFIX
from library_of_context.store import namespaces, notes, records
from library_of_context.store.connection import Connection, Store
from library_of_context.store.notes import ShelfEntry, ShelfProgress

# Terminal control codes, unusual line separators, and characters that UTF-8 cannot encode.
_UNSAFE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


BATCH_ENTRIES = 1_000
"""Small enough that other writers wait only briefly while a long shelf is written."""

log = logging.getLogger(__name__)


def _markdown_header(namespace: str, shelf: Shelf) -> str:
    return (
        f"# The {shelf} shelf\n\n{_block([('namespace', namespace)])}\n"
        "Oldest first. A note holds unless a later entry with its id marks it. This file is a copy: to\n"
        "change what it says, use `libctx note` and `libctx mark`. If it is edited, it is set aside.\n"
    )


def _markdown_entry(written: ShelfEntry) -> str:
    note = written.note
    if written.entry_kind == "note" or not note.mark:
        return _note(note)
    if written.entry_kind == "mark":
        return _mark(note, note.mark)
    return f"\n## {_name(note.id)}: successor named\n\n{_block([('successor', note.mark.successor)])}"


def _note(note: Note) -> str:
    facts = [
        ("source", note.source),
        ("author", note.author),
        ("cites", ", ".join(note.cites)),
        ("labels", ", ".join(given_labels(note))),
        *(("check", summary_of(check)) for check in note.checks),
    ]
    retired = ", no longer holds" if note.state != "current" and not note.mark else ""
    return _section(note.id, f"{note.category}, {note.basis}{retired}", note.at, note.text, facts)


def _mark(note: Note, mark: Mark) -> str:
    facts = [("successor", mark.successor), ("author", mark.author)]
    return _section(note.id, f"marked {mark.name}", mark.at, mark.why, facts)


def _section(id_: str, title: str, at: datetime, text: str, facts: Iterable[tuple[str, str | None]]) -> str:
    quoted = "".join(f"    > {_spelt(line)}\n" for line in re.split("\r?\n", text.strip("\r\n")))
    return f"\n## {_name(id_)}: {title} ({at.astimezone(UTC):%Y-%m-%d %H:%M} UTC)\n\n{quoted}{_block(facts)}"


def _name(id_: str) -> str:
    return re.sub("[^A-Za-z0-9-]", "?", id_)  # An import may bring any id.


def _block(facts: Iterable[tuple[str, str | None]]) -> str:
    return "".join(f"    {name}: {_spelt(value)}\n" for name, value in facts if value)


def _spelt(line: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], line)


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    namespace: int
    namespace_name: str
    shelf: Shelf


def folder(store: Store, namespace: str) -> Path:
    """The namespace's folder. A hash is added to a name that a file system could refuse or confuse."""
    name = re.sub("[^a-z0-9_-]+", "-", namespace.lower())[:48].strip("-")
    if namespace == namespaces.LIBRARY_WIDE:
        name = "library.wide"
    elif name != namespace:
        name += "~" + hashlib.sha256(namespace.encode()).hexdigest()[:16]
    return Path(f"{store.path.resolve()}-shelves", name)


def update(store: Store, namespace: str | None = None) -> list[str]:
    """Updates the files of every shelf that a namespace reads, or of all. Returns the failures."""
    problems: list[str] = []
    try:
        with store.reading() as db:
            files = [file for file in _files(store, db, namespace) if _needs_work(db, file)]
        while files:
            with store.writing() as db:
                files = [file for file in files if _advance_or_report(db, file, problems)]
    except StorageError as error:
        problems.append(f"The shelf files are not up to date: {error}")
    for problem in problems:
        log.warning("%s", problem, extra={"action": "shelf_file_unwritten"})
    return problems


def remove(store: Store, namespace: str) -> list[str]:
    """Deletes the files and the folder of a namespace that no longer exists. Returns the failures."""
    place = folder(store, namespace)
    try:
        for shelf in SHELVES if place.is_dir() else ():
            (place / f"{shelf}.md").unlink(missing_ok=True)
        if place.is_dir() and not set_aside(store, namespace):
            place.rmdir()
    except OSError as error:
        return [f"{place} cannot be removed: {error.strerror}. Delete it."]
    return []


def set_aside(store: Store, namespace: str) -> list[Path]:
    """The edited shelf files that were renamed, and have not been deleted yet."""
    try:
        return sorted(folder(store, namespace).glob("*.edited-*.md"))
    except OSError:
        return []  # ``update`` reports a folder that cannot be used.


def report(store: Store, namespace: str) -> list[str]:
    """Updates the namespace's shelf files, and returns the problems that need the owner's attention."""
    failures = update(store, namespace)
    with store.reading() as db:
        readable = _reach(db, namespace).values()
    return failures + [_edited(path) for name in readable for path in set_aside(store, name)]


def _reach(db: Connection, reader: str | None) -> dict[int, str]:
    return (
        namespaces.names(db) if reader is None else notes.shelves_of(db, namespaces.readable_from(db, reader))
    )


def _files(store: Store, db: Connection, reader: str | None) -> Iterator[_File]:
    for namespace, name in _reach(db, reader).items():
        if not name.startswith(PROPOSALS_PREFIX) and notes.last_shelf_entry(db, namespace):
            place = folder(store, name)
            yield from (_File(place / f"{shelf}.md", namespace, name, shelf) for shelf in SHELVES)


def _needs_work(db: Connection, file: _File) -> bool:
    known = notes.shelf_progress(db, file.namespace, file.shelf)
    return (
        known.through < notes.last_shelf_entry(db, file.namespace)
        or known.stamp != _stamp(file.path)
        or notes.shelf_is_outdated(db, file.namespace, known)
    )


def _advance_or_report(db: Connection, file: _File, problems: list[str]) -> bool:
    """Whether there is more to do."""
    try:
        now = _advance(db, file, notes.shelf_progress(db, file.namespace, file.shelf))
    except OSError as error:
        problems.append(
            f"{file.path} cannot be written: {error.strerror}. The notes are safe in the library, "
            "and the file catches up once that is mended."
        )
        return False
    notes.save_shelf_progress(db, file.namespace, file.shelf, replace(now, revision=records.revision(db)))
    return now.through < notes.last_shelf_entry(db, file.namespace)


def _advance(db: Connection, file: _File, known: ShelfProgress) -> ShelfProgress:
    """Appends one batch or removes the old file. It never does both, so a crash leaves a known state."""
    entries, through = notes.shelf_entries_after(db, file.namespace, file.shelf, known.through, BATCH_ENTRIES)
    opening = _markdown_header(file.namespace_name, file.shelf) if entries and not known.size else ""
    due = (opening + "".join(map(_markdown_entry, entries))).encode()
    outdated, stamp = notes.shelf_is_outdated(db, file.namespace, known), _stamp(file.path)
    done: int | None = 0
    if not stamp and known.size:
        return ShelfProgress()
    if stamp and (outdated or stamp != known.stamp):
        done = _appended(file.path, known, due)
    if done is None:
        aside = file.path.with_suffix(f".edited-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.md")
        file.path.rename(aside)
        log.warning("%s", _edited(aside), extra={"action": "shelf_file_set_aside"})
        return ShelfProgress()
    if outdated:
        if stamp:
            file.path.unlink()
        return ShelfProgress()
    if due[done:]:
        _append(file.path, due[done:])
        stamp = _stamp(file.path)
    return ShelfProgress(
        through, size=known.size + len(due), checksum=zlib.crc32(due, known.checksum), stamp=stamp
    )


def _appended(path: Path, known: ShelfProgress, due: bytes) -> int | None:
    """How many bytes of ``due`` a crashed process already wrote, or ``None`` if the file was edited."""
    found = path.lstat()
    if not stat.S_ISREG(found.st_mode) or not known.size <= found.st_size <= known.size + len(due):
        return None
    with path.open("rb") as file:
        checksum, rest = zlib.crc32(file.read(known.size)), file.read()
    return len(rest) if checksum == known.checksum and due.startswith(rest) else None


def _append(path: Path, data: bytes) -> None:
    for place in (path.parent.parent, path.parent):
        place.mkdir(mode=0o700, exist_ok=True)
    with open(path, "ab", opener=files.owner_only) as file:
        file.write(data)
        files.sync(file)  # Otherwise a power cut could leave it shorter than recorded, like an edit.


def _stamp(path: Path) -> str:
    """A value that changes with any edit, so an unchanged file need not be read. Empty for no file."""
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError:
        return "unreadable"
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _edited(path: Path) -> str:
    return (
        f"A shelf's file was edited, and is set aside as {path}. "
        "Enter what should be kept with `libctx note`, then delete it."
    )
