"""One run over a folder. A file is committed whole or not at all, and an unchanged one costs no write."""

import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from library_of_context.core import fair_share, limits
from library_of_context.core.errors import NotFound
from library_of_context.core.reports import IngestReport
from library_of_context.core.values import to_bytes
from library_of_context.producers.folders import missing, omissions, versions, writer
from library_of_context.producers.folders.files import FoundFile, Root, Unreadable, cause_of, spelt, walk
from library_of_context.producers.folders.moves import Moves
from library_of_context.producers.folders.versions import Version
from library_of_context.producers.imports import exports
from library_of_context.producers.skipped_files import own_files
from library_of_context.store import erased_files, folders, namespaces
from library_of_context.store.connection import Connection, Store
from library_of_context.store.folders import StoredFile
from library_of_context.store.records import Draft
from library_of_context.text.documents import Converter, Document, Refused

BATCH_RECORDS = 256
"""Large enough to spread the cost of a commit, and small enough that other writers wait only briefly."""
BATCH_SECONDS = 1.0
REHASHED_BYTES = 2**18
"""A file up to this size whose times alone changed is hashed on every run, which saves a write."""
LONGEST_PATH = limits.LABEL_CHARACTERS - len("file_path:")
_HEADER_CHARACTERS = 1_000
_IS_EXPORT = "It is an export, which holds private threads and may hold erased text. Load it with import."
_WOULD_RETURN = (
    "A part of it was erased, and would come back if it were converted again. "
    "Take that text out of the file, or forget the file and ingest it."
)
_WAS_ERASED = "It was erased. To load it again, give ingest the file's own path."


@dataclass(frozen=True)
class IngestRun:
    """An ingest of one folder or file into a namespace. It can be run repeatedly."""

    store: Store
    namespace: str
    path: Path
    labels: Sequence[str]
    prune: bool
    encoding: str | None = None
    refusals: dict[str, tuple[list[int], str]] = field(default_factory=dict)
    """The stamp and cause of each refused file, so that a watch does not convert it again and again."""

    def run(self, on_file: Callable[[str], None] = lambda name: None) -> IngestReport:
        try:
            root = Root.at(self.path)
        except NotFound:
            missing.mark_all_at(self.store, self.namespace, self.path)
            raise
        with Converter(encoding=self.encoding) as converter:
            run = _Run(self, root, converter)
            for entry, stored in run.entries():
                on_file(entry.name)
                run.take(entry, stored)
        return run.finish()


class _Run:
    def __init__(self, options: IngestRun, root: Root, converter: Converter) -> None:
        self._options, self._store, self._root, self._converter = options, options.store, root, converter
        self._labels = sorted(options.labels)
        self._started_micros = time.time_ns() // 1000
        with self._store.reading() as db:
            self._namespace = namespaces.find(db, options.namespace)
            self._had_files = self._namespace is not None and folders.has_files(db, self._namespace)
            self._erased_files = self._erased_hashes(db)
        self._moved: set[str] = set()
        self._batch: list[Version] = []
        self._batch_records, self._batch_due = 0, 0.0
        self._mounts: dict[int, str | None] = {}
        self._changes: dict[writer.Change, list[str]] = defaultdict(list)
        self._refused: dict[str, str] = {}
        self._encodings: dict[str, str] = {}
        self._unread: dict[str, list[str]] = {}
        self._converted = self._parts = self._redacted = 0

    def entries(self) -> Iterator[tuple[FoundFile | Unreadable, list[StoredFile]]]:
        """Each entry, with the files stored under its path. Those that may have moved here come last."""
        unknown = []
        for entry in walk(self._root, own_files(self._store.path)):
            stored = self._stored(entry.name)
            if (
                self._had_files
                and not stored
                and isinstance(entry, FoundFile)
                and stat.S_ISREG(entry.status.st_mode)
            ):
                unknown.append(entry)
            else:
                yield entry, stored
        if unknown and self._namespace is not None:
            self._moved = Moves(self._store, self._namespace, self._root, self._labels).follow(unknown)
        yield from ((entry, self._stored(entry.name)) for entry in unknown)

    def take(self, entry: FoundFile | Unreadable, stored: Sequence[StoredFile]) -> None:
        if isinstance(entry, Unreadable):
            self._refused[entry.name] = entry.cause
            return
        try:
            version = self._examine(entry, stored)
        except Refused as refusal:
            self._refused[entry.name] = str(refusal)
        except OSError as error:
            self._refused[entry.name] = cause_of(error)
        else:
            if version is None:
                self._count(entry.name, "unchanged")
            else:
                self._hold(version)
        fair_share.give_way()
        is_full = self._batch_records >= fair_share.batch_size(BATCH_RECORDS)
        if self._batch and (is_full or time.monotonic() > self._batch_due):
            self._commit()

    def finish(self) -> IngestReport:
        if self._batch:
            self._commit()
        seen = set(self._refused).union(*self._changes.values())
        gone, pruned = self._settle_missing(seen)
        return IngestReport(
            seen=len(seen),
            converted=self._converted,
            parts=self._parts,
            redacted=self._redacted,
            new=sorted(self._changes["new"]),
            edited=sorted(self._changes["edited"]),
            restored=sorted(self._changes["restored"]),
            moved=sorted(self._changes["moved"]),
            unchanged=sorted(self._changes["unchanged"]),
            missing=gone,
            pruned=pruned,
            refused=dict(sorted(self._refused.items())),
            encodings=dict(sorted(self._encodings.items())),
            unread=dict(sorted(self._unread.items())),
        )

    def _examine(self, found: FoundFile, files: Sequence[StoredFile]) -> Version | None:
        """What to write, if anything. The cheapest test comes first: the stamp, the bytes, then the text."""
        if not stat.S_ISREG(found.status.st_mode):
            raise Refused("It is a pipe, a socket or a device, not a file.")
        stored = files[0] if files else None
        if self._erased_files and not stored:
            self._refuse_if_erased(found)
        known = stored.details if stored else {}
        # A file belongs to the outermost folder that was ingested, so that its labels stay the same.
        inherited = stored and stored.current and self._root.lies_within(known["root"])
        stamp = versions.settled_stamp(found.status)
        details: dict[str, Any] = {
            "root": known["root"] if inherited else self._root.key,
            "path": known["path"] if inherited else spelt(found.name),
            "labels": self._labels,
            "missing": False,
            "unreadable": False,
        }
        same_bytes = stored is not None and versions.has_bytes(found, known)
        if not same_bytes:
            self._moved.discard(found.name)  # It is reported as edited.
        # A part's heading has its file's path, so a new path needs new parts.
        if stored and same_bytes and known["path"] == details["path"] and self._converter.is_current(known):
            self._report_conversion(found.name, known)
            return _with_same_parts(found, files, details, stamp)
        content, parts = self._read(found, details["path"], stored, same_bytes=same_bytes)
        self._report_conversion(found.name, content)
        key, at = self._root.key_of(found.name), versions.time_of(found.status, content)
        return Version(found.name, key, at, details | content | {"stamp": stamp}, parts, bool(stored))

    def _refuse_if_erased(self, found: FoundFile) -> None:
        """An erased file is followed through its edits and renames. Empty files are all alike."""
        hashes = {erased_files.hash_of_key(self._root.key_of(found.name))}
        if found.status.st_size and (content := versions.hash_of_bytes(found)):
            hashes.add(content)
        if hashes.isdisjoint(self._erased_files):
            return
        if not hashes <= self._erased_files:
            with self._store.writing() as db:
                erased_files.follow(db, self._namespace or 0, hashes)
        raise Refused(_WAS_ERASED)

    def _read(
        self, found: FoundFile, path: str, stored: StoredFile | None, *, same_bytes: bool
    ) -> tuple[dict[str, Any], list[Draft]]:
        """The file's details and parts. A refusal is remembered for as long as the file stays the same."""
        if len(path) > LONGEST_PATH:
            raise Refused(
                f"Its path has {len(path):,} characters; the limit is {LONGEST_PATH:,}. Shorten it."
            )
        refused_stamp, cause = self._options.refusals.pop(found.name, (None, ""))
        try:
            if refused_stamp == versions.stamp(found.status):
                raise Refused(cause)
            document = self._convert(found, stored.details.get("encoding") if stored and same_bytes else None)
            if exports.recognises(to_bytes(document.text[:_HEADER_CHARACTERS].partition("\n")[0])):
                raise Refused(_IS_EXPORT)
            document, redacted = omissions.without_secrets(document)
            sha256 = versions.hash_of_bytes(found)
            elsewhere = () if same_bytes else self._erased_elsewhere.fingerprints(sha256)
            wanted = replace(self._erased(stored), elsewhere=elsewhere)
            document, erased, all_found = omissions.without_erased(document, wanted)
            if same_bytes and not all_found:
                raise Refused(_WOULD_RETURN)
        except Refused as refusal:
            if stamp := versions.settled_stamp(found.status):
                self._options.refusals[found.name] = (stamp, str(refusal))
            if stored and not same_bytes:
                self._mark_unreadable(stored)
            raise
        self._converted += document.converted
        if found.status.st_dev not in self._mounts:
            self._mounts[found.status.st_dev] = self._root.mount_of(found.name)
        source = {
            "size": found.status.st_size,
            "bytes_sha256": sha256,
            "mount": self._mounts[found.status.st_dev],
            "redacted": redacted,
        }
        content, parts = versions.describe(document, path)
        return content | source | erased, parts

    def _mark_unreadable(self, seen: StoredFile) -> None:
        """The earlier version of a file that has changed stays, but must not pass for the present one."""
        if not seen.current or (seen.details.get("unreadable") and not seen.details.get("missing")):
            return
        with self._store.writing() as db:
            if seen in folders.files_at(db, self._namespace or 0, seen.key):  # Else another run was faster.
                folders.mark_stale(db, seen, "unreadable")

    def _convert(self, found: FoundFile, earlier_encoding: str | None) -> Document:
        """The same bytes keep their encoding under a new path, unless this run sets another."""
        if self._options.encoding or not earlier_encoding:
            return self._converter.read(Path(found.path))
        with Converter(encoding=earlier_encoding) as converter:
            return converter.read(Path(found.path))

    def _erased_hashes(self, db: Connection) -> set[str]:
        """The erased files to leave out. The caller gets back a file or a whole subfolder by naming it."""
        root, namespace = self._root, self._namespace or 0
        if root.path != root.folder or not (erased := erased_files.by_folder(db, namespace)):
            return set()
        is_empty = not folders.current_keys_under(db, namespace, root.prefix)
        return {each for folder, each in erased if not (is_empty and root.lies_within(folder))}

    def _erased(self, stored: StoredFile | None) -> omissions.Erased:
        if stored is None or self._namespace is None:
            return omissions.Erased()
        with self._store.reading() as db:
            return omissions.Erased.of(db, self._namespace, stored)

    @cached_property
    def _erased_elsewhere(self) -> omissions.ErasedElsewhere:
        """Found before the first new text is stored, while the library still shows which files changed."""
        return omissions.ErasedElsewhere(self._store, self._options.namespace, self._root, self._labels)

    def _report_conversion(self, name: str, details: dict[str, Any]) -> None:
        if encoding := details.get("encoding"):
            self._encodings[name] = encoding
        if unread := details.get("unread"):
            self._unread[name] = unread

    def _count(self, name: str, change: writer.Change) -> None:
        self._changes["moved" if name in self._moved else change].append(name)

    def _stored(self, name: str) -> list[StoredFile]:
        if self._namespace is None:
            return []
        with self._store.connection() as db:
            return folders.files_at(db, self._namespace, self._root.key_of(name))

    def _hold(self, version: Version) -> None:
        if not self._batch:
            self._batch_records, self._batch_due = 0, time.monotonic() + BATCH_SECONDS
        self._batch.append(version)
        self._batch_records += 1 + version.details["parts"]

    def _commit(self) -> None:
        with self._store.writing() as db:
            self._namespace = namespace = namespaces.ensure(db, self._options.namespace)
            outcomes = [writer.write(db, namespace, self._root, version) for version in self._batch]
        for version, written in zip(self._batch, outcomes, strict=True):
            self._count(version.name, written.change)
            self._parts += written.parts
            self._redacted += version.details["redacted"] if written.parts else 0
        self._batch.clear()

    def _settle_missing(self, seen: set[str]) -> tuple[list[str], list[str]]:
        """The names of the missing files, and of those among them that were retired."""
        root, namespace = self._root, self._namespace
        if namespace is None or root.path != root.folder:
            return [], []
        with self._store.reading() as db:
            files = missing.find(db, namespace, root, seen, self._refused, self._started_micros)
        # A disk that is not mounted looks like a folder with no files.
        retired = missing.Departures(self._store, namespace, self._options.prune and bool(seen)).settle(files)
        return sorted({root.name_of(file.key) for file in files}), sorted(map(root.name_of, retired))


def _with_same_parts(
    found: FoundFile, files: Sequence[StoredFile], details: dict[str, Any], stamp: list[int] | None
) -> Version | None:
    """What to write for a file that need not be converted, or ``None`` if its record is up to date."""
    stored, *twins = files
    known, at = stored.details, versions.time_of(found.status, stored.details)
    saves_hashing = stamp and stamp != known["stamp"] and found.status.st_size > REHASHED_BYTES
    outdated = saves_hashing or versions.is_dated_late(stored, at) or any(twin.current for twin in twins)
    if stored.current and not outdated and details.items() <= known.items():
        return None
    return Version(found.name, stored.key, at, known | details | {"stamp": stamp}, parts=None)
