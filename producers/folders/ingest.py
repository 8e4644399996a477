"""One run over a folder. A file is committed whole or not at all, and an unchanged one costs no write."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from library_of_context.core import limits
from library_of_context.core.reports import IngestReport
from library_of_context.producers.folders import versions
from library_of_context.producers.folders.files import FoundFile, Root, Unreadable, cause_of, spelt, walk
from library_of_context.producers.folders.versions import Version
from library_of_context.producers.skipped_files import own_files
from library_of_context.store import folders, namespaces
from library_of_context.store.connection import Store
from library_of_context.store.folders import StoredFile
from library_of_context.text.documents import Converter, Refused

BATCH_RECORDS = 256
"""Large enough to spread the cost of a commit, and small enough that other writers wait only briefly."""
BATCH_SECONDS = 1.0
REHASHED_BYTES = 2**18
"""A file up to this size whose times alone changed is hashed on every run, which saves a write."""
LONGEST_PATH = limits.LABEL_CHARACTERS - len("file_path:")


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
        root = Root.at(self.path)
        with Converter(encoding=self.encoding) as converter:
            run = _Run(self, root, converter)
            for entry in walk(root, own_files(self.store.path)):
                on_file(entry.name)
                run.take(entry)
        return run.finish()


class _Run:
    def __init__(self, intake: IngestRun, root: Root, converter: Converter) -> None:
        self._intake, self._store, self._root, self._converter = intake, intake.store, root, converter
        self._labels = sorted(intake.labels)
        self._started_micros = time.time_ns() // 1000
        with self._store.reading() as db:
            self._namespace = namespaces.find(db, intake.namespace)
        self._batch: list[Version] = []
        self._batch_records, self._batch_due = 0, 0.0
        self._mounts: dict[int, str | None] = {}
        self._changes: dict[versions.Change, list[str]] = defaultdict(list)
        self._refused: dict[str, str] = {}
        self._encodings: dict[str, str] = {}
        self._unread: dict[str, list[str]] = {}
        self._converted = self._parts = self._redacted = 0

    def take(self, entry: FoundFile | Unreadable) -> None:
        if isinstance(entry, Unreadable):
            self._refused[entry.name] = entry.cause
            return
        try:
            version = self._examine(entry)
        except Refused as refusal:
            self._refused[entry.name] = str(refusal)
        except OSError as error:
            self._refused[entry.name] = cause_of(error)
        else:
            if version is None:
                self._changes["unchanged"].append(entry.name)
            else:
                self._hold(version)
        if self._batch and (self._batch_records >= BATCH_RECORDS or time.monotonic() > self._batch_due):
            self._commit()

    def finish(self) -> IngestReport:
        if self._batch:
            self._commit()
        seen = set(self._refused).union(*self._changes.values())
        missing = self._missing(seen)
        # A disk that is not mounted looks like a folder with no files.
        is_pruning = self._intake.prune and seen
        # A file that is still there was skipped on purpose, so it must stop reaching requests.
        pruned = self._prune(
            [name for name in missing if is_pruning or os.path.lexists(self._root.folder / name)]
        )
        return IngestReport(
            seen=len(seen),
            converted=self._converted,
            parts=self._parts,
            redacted=self._redacted,
            new=sorted(self._changes["new"]),
            edited=sorted(self._changes["edited"]),
            restored=sorted(self._changes["restored"]),
            unchanged=sorted(self._changes["unchanged"]),
            missing=missing,
            pruned=pruned,
            refused=dict(sorted(self._refused.items())),
            encodings=dict(sorted(self._encodings.items())),
            unread=dict(sorted(self._unread.items())),
        )

    def _examine(self, found: FoundFile) -> Version | None:
        """What to write, if anything. The cheapest test comes first: the stamp, the bytes, then the text."""
        if not stat.S_ISREG(found.status.st_mode):
            raise Refused("It is a pipe, a socket or a device, not a file.")
        key = self._root.key_of(found.name)
        files = self._stored(key)
        stored = files[0] if files else None
        known = stored.details if stored else {}
        # A file belongs to the outermost folder that was ingested, so that its labels stay the same.
        inherited = stored and stored.current and self._root.lies_within(known["root"])
        details = {
            "root": known["root"] if inherited else self._root.key,
            "path": known["path"] if inherited else spelt(found.name),
            "labels": self._labels,
        }
        stamp = versions.settled_stamp(found.status)
        is_current = stored and known["path"] == details["path"] and self._converter.is_current(known)
        if not (stored and is_current and _same_bytes(found, known)):
            return self._read(found, key, details | {"stamp": stamp})
        self._report_conversion(found.name, known)
        restamp = stamp != known["stamp"] and stamp and found.status.st_size > REHASHED_BYTES
        doubled = any(twin.current for twin in files[1:])
        if stored.current and not (restamp or doubled) and details.items() <= known.items():
            return None
        return Version(found.name, key, known | details | {"stamp": stamp}, parts=None)

    def _read(self, found: FoundFile, key: str, details: dict[str, Any]) -> Version:
        if (length := len(details["path"])) > LONGEST_PATH:
            raise Refused(f"Its path has {length:,} characters; the limit is {LONGEST_PATH:,}. Shorten it.")
        refused_stamp, cause = self._intake.refusals.pop(found.name, (None, ""))
        try:
            if refused_stamp == versions.stamp(found.status):
                raise Refused(cause)
            document = self._converter.read(Path(found.path))
        except Refused as refusal:
            if details["stamp"]:
                self._intake.refusals[found.name] = (details["stamp"], str(refusal))
            raise
        self._converted += document.converted
        if found.status.st_dev not in self._mounts:
            self._mounts[found.status.st_dev] = self._root.mount_of(found.name)
        source = {
            "size": found.status.st_size,
            "bytes_sha256": versions.hash_of_bytes(found),
            "mount": self._mounts[found.status.st_dev],
        }
        content, parts = versions.describe(document, details["path"])
        self._report_conversion(found.name, content)
        return Version(found.name, key, details | content | source, parts)

    def _report_conversion(self, name: str, details: dict[str, Any]) -> None:
        if encoding := details.get("encoding"):
            self._encodings[name] = encoding
        if unread := details.get("unread"):
            self._unread[name] = unread

    def _stored(self, key: str) -> list[StoredFile]:
        if self._namespace is None:
            return []
        with self._store.connection() as db:
            return folders.files_at(db, self._namespace, key)

    def _hold(self, version: Version) -> None:
        if not self._batch:
            self._batch_records, self._batch_due = 0, time.monotonic() + BATCH_SECONDS
        self._batch.append(version)
        self._batch_records += 1 + version.details["parts"]

    def _commit(self) -> None:
        with self._store.writing() as db:
            self._namespace = namespace = namespaces.ensure(db, self._intake.namespace)
            outcomes = [versions.write(db, namespace, self._root, version) for version in self._batch]
        for version, written in zip(self._batch, outcomes, strict=True):
            self._changes[written.change].append(version.name)
            self._parts += written.parts
            self._redacted += version.details["redacted"] if written.parts else 0
        self._batch.clear()

    def _missing(self, seen: set[str]) -> list[str]:
        root = self._root
        if self._namespace is None or root.path != root.folder:
            return []
        with self._store.reading() as db:
            return sorted(
                name
                for file in folders.current_files_under(db, self._namespace, root.prefix)
                if (name := root.name_of(file.key)) not in seen and self._was_expected(name, file)
            )

    def _was_expected(self, name: str, file: StoredFile) -> bool:
        if file.at_micros > self._started_micros:  # Another run wrote it after this run started.
            return False
        if any(str(parent) in self._refused for parent in PurePosixPath(name).parents):
            return False
        if (owner := file.details["root"]) == self._root.key or self._root.lies_within(owner):
            return True
        # It was ingested on its own, from a place that this walk may skip.
        return not os.path.lexists(self._root.folder / name)

    def _prune(self, missing: list[str]) -> list[str]:
        pruned = []
        for start in range(0, len(missing), BATCH_RECORDS):
            with self._store.writing() as db:
                namespace = namespaces.ensure(db, self._intake.namespace)
                for name in missing[start : start + BATCH_RECORDS]:
                    stored = folders.files_at(db, namespace, self._root.key_of(name))
                    gone = [file for file in stored if file.current and not _is_unmounted(file)]
                    for file in gone:
                        folders.retire_file(db, file)
                    if gone:
                        pruned.append(name)
        return pruned


def _same_bytes(found: FoundFile, known: dict[str, Any]) -> bool:
    if known["size"] != found.status.st_size:
        return False
    return known["bytes_sha256"] is not None and (
        known["stamp"] == versions.stamp(found.status)
        or known["bytes_sha256"] == versions.hash_of_bytes(found)
    )


def _is_unmounted(file: StoredFile) -> bool:
    return (mount := file.details["mount"]) is not None and not os.path.ismount(mount)
