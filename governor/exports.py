"""Writes an export from one snapshot. The file is written atomically, and only its owner can read it."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from library_of_context.core import drafts, files
from library_of_context.core.errors import Conflict, InvalidInput, NotFound, StorageError
from library_of_context.core.export_lines import FORMAT, VERSION, End, Header, RecordLine, encode
from library_of_context.core.reports import ExportReport
from library_of_context.core.validation import shown
from library_of_context.store import exports, inspection, namespaces, threads
from library_of_context.store.connection import Connection, Store

_OWN_SUFFIXES = ("", "-wal", "-shm", "-journal", "-lock")


@dataclass(frozen=True, slots=True)
class Export:
    store: Store
    namespace: str | None
    """``None`` exports every namespace."""
    threads: Sequence[str]
    labels: Sequence[str]
    since_micros: int | None
    until_micros: int | None

    def to_stream(self, stream: IO[bytes]) -> ExportReport:
        counts: Counter[str] = Counter()
        with self.store.reading() as db:
            extent = self._extent(db)
            stream.write(encode(Header(format=FORMAT, version=VERSION)))
            for line in exports.lines(db, extent):
                stream.write(encode(line))
                counts["stand-in" if isinstance(line, RecordLine) and line.stand_in else line.type] += 1
        stream.write(encode(End(lines=counts.total())))
        return ExportReport(threads=counts["thread"], records=counts["record"])

    def to_file(self, path: Path) -> ExportReport:
        check_not_own(self.store, path)
        target = Path(os.path.realpath(path))
        if os.path.exists(path) and not os.path.isfile(path):
            raise InvalidInput(f"{shown(str(path))} is a folder, a pipe or a device. Name a file to write.")
        try:
            if inspection.is_database(target):
                raise Conflict(
                    f"{shown(str(path))} is a library, a backup or another database. Name another file."
                )
            with (
                drafts.beside(target, self.store.path) as draft,
                files.atomic_write(target, draft=draft) as file,
            ):
                return self.to_stream(file)
        except OSError as error:
            raise StorageError(
                f"{shown(str(path))} cannot be written: {error.strerror}. Check its folder and the disk."
            ) from error

    def _extent(self, db: Connection) -> exports.Extent:
        if self.namespace is None:
            return exports.Extent(None, (), self.labels, self.since_micros, self.until_micros)
        chosen = []
        for name in self.threads:
            if (thread := threads.find(db, self.namespace, name)) is threads.UNBORN:
                raise NotFound(f"{shown(self.namespace)} has no thread {shown(name)}. Check the name.")
            chosen.append(thread.id)
        own = namespaces.find(db, self.namespace) or 0
        return exports.Extent(own, chosen, self.labels, self.since_micros, self.until_micros)


def check_not_own(store: Store, path: Path) -> None:
    """Refuses the library's own files. Opening and closing one would release this process's SQLite locks."""
    for own in (f"{os.path.realpath(store.path)}{suffix}" for suffix in _OWN_SUFFIXES):
        with suppress(OSError):
            if os.path.realpath(path) == own or os.path.samefile(path, own):
                raise InvalidInput(f"{shown(str(path))} is one of the library's own files. Name another.")
