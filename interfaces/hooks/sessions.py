"""What a session was shown since its last compaction. It is kept in a file, outside the library's lock.

The first line is the time of that compaction. Each other line is the checksum of something that was shown.
"""

import hashlib
import re
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from library_of_context.core import files
from library_of_context.core.ids import ID_LETTERS
from library_of_context.core.records import Passage
from library_of_context.core.values import to_bytes
from library_of_context.producers import spool

KEPT_DAYS = 30
_COMPACTED = "@"


class Session:
    def __init__(self, database: Path, thread: str) -> None:
        self._path = spool.private_file(
            database, "sessions", hashlib.sha256(thread.encode()).hexdigest()[:24]
        )
        self._shown: set[str] = set()
        self._unsaved: list[str] = []
        self.since_micros = 0
        with suppress(FileNotFoundError, ValueError):
            lines = self._path.read_text(encoding="ascii").split()
            self._shown = set(lines)
            self.since_micros = int(lines[0][1:]) if lines and lines[0].startswith(_COMPACTED) else 0

    def forget_shown(self) -> None:
        """Forget what was shown, because the host has dropped its context."""
        self.since_micros, self._shown = time.time_ns() // 1000, set()
        with open(self._path, "w", encoding="ascii", opener=files.owner_only) as file:
            file.write(f"{_COMPACTED}{self.since_micros}\n")

    def was_shown(self, passage: Passage) -> bool:
        return not self._shown.isdisjoint(_checksums_of(passage))

    def add(self, passage: Passage) -> None:
        self._add(_checksums_of(passage))

    def add_records_in(self, text: str) -> None:
        """A brief, or the answer of one of our tools, quotes the start of each record that it names."""
        self._add(_checksum(f"{word}:0") for word in set(re.findall(rf"\b[a-z]{{{ID_LETTERS}}}\b", text)))

    def save(self) -> None:
        if self._unsaved:
            with open(self._path, "a", encoding="ascii", opener=files.owner_only) as file:
                file.write("".join(f"{each}\n" for each in self._unsaved))

    def delete_idle_sessions(self) -> None:
        for path in self._path.parent.iterdir():
            with suppress(FileNotFoundError):
                if path != self._path and path.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                    path.unlink()

    def _add(self, checksums: Iterable[str]) -> None:
        new = set(checksums) - self._shown
        self._shown |= new
        self._unsaved += new


def _checksums_of(passage: Passage) -> tuple[str, str]:
    """Checksums of the passage's position and of its text, since another record may have the same text."""
    return _checksum(f"{passage.record_id}:{passage.start}"), _checksum(passage.text.strip())


def _checksum(text: str) -> str:
    return f"{zlib.crc32(to_bytes(text)):x}"
