"""Importing transcripts from a file, an archive or a folder. Nothing is unpacked to disk."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, assert_never

from library_of_context.core.errors import InvalidInput
from library_of_context.core.reports import ImportReport
from library_of_context.producers.import_job import UNKNOWN_FORMAT, ImportCounts, Job
from library_of_context.producers.transcripts import entries
from library_of_context.producers.transcripts.chatgpt import ChatGPT
from library_of_context.producers.transcripts.claude_ai import ClaudeAI
from library_of_context.producers.transcripts.claude_code import ClaudeCode
from library_of_context.producers.transcripts.codex import Codex
from library_of_context.producers.transcripts.entries import Damage, Entry
from library_of_context.producers.transcripts.gemini_cli import GeminiCLI
from library_of_context.producers.transcripts.message_lists import MessageLists
from library_of_context.producers.transcripts.pi import Pi
from library_of_context.producers.transcripts.reader import (
    ConversationStart,
    Ignored,
    Item,
    Reader,
    Rewind,
    Skipped,
    Turn,
)
from library_of_context.producers.transcripts.writer import Writer

READERS: tuple[type[Reader], ...] = (GeminiCLI, ClaudeCode, Codex, Pi, ChatGPT, ClaudeAI, MessageLists)
ENTRIES_TO_RECOGNISE = 100
UNPACKED_BYTES = 2**34
OTHER_FILE = "file of another kind"

_ZIP = b"PK\x03\x04"
_ZSTD = b"\x28\xb5\x2f\xfd"
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_PACKED = (".zip", ".jsonl.zst")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


def recognises(head: bytes) -> bool:
    """Whether it can be an archive or JSON. Which format it is shows only in its entries."""
    return head.startswith((_ZIP, _ZSTD)) or b"{" in head or b"[" in head or head.endswith(b"\n")


def run(job: Job, head: bytes, stream: IO[bytes]) -> ImportReport:
    (work := _Import(job)).file("", head, stream)
    return work.report(UNKNOWN_FORMAT)


def run_folder(job: Job, folder: Path) -> ImportReport:
    (work := _Import(job)).folder(folder)
    return work.report("The folder holds no transcript that import knows. Load documents with ingest.")


class _Import:
    def __init__(self, job: Job) -> None:
        self._job, self._counts, self._complete = job, ImportCounts(), True
        self._formats: set[str] = set()
        self._threads: set[int] = set()

    def report(self, if_nothing: str) -> ImportReport:
        if not self._formats:
            raise InvalidInput(" ".join([if_nothing, *(f"At {why}" for why in self._counts.reasons[:1])]))
        self._counts.threads = len(self._threads)
        return self._counts.report(", ".join(sorted(self._formats)), complete=self._complete)

    def folder(self, root: Path) -> None:
        def refuse(error: OSError) -> None:
            self._counts.skip(os.path.relpath(error.filename, root), f"It cannot be read: {error.strerror}.")

        for folder, subfolders, names in os.walk(root, onerror=refuse):
            subfolders.sort()
            for path in (Path(folder, name) for name in sorted(names)):
                if not (path.name.lower().endswith(_SUFFIXES + _PACKED) and os.path.isfile(path)):
                    self._counts.ignore(OTHER_FILE)
                    continue
                name = ascii(str(path.relative_to(root)))[1:-1]
                try:
                    with path.open("rb") as stream:
                        self.file(name, stream.read(len(_ZIP)), stream)
                except OSError as error:
                    self._counts.skip(name, f"It cannot be read: {error.strerror}.")
                except InvalidInput as error:
                    self._counts.skip(name, error)

    def file(self, name: str, head: bytes, stream: IO[bytes]) -> None:
        if head.startswith(_ZSTD):
            self._compressed(name, entries.rejoined(head, stream))
            return
        if not head.startswith(_ZIP):
            self._transcript(name, entries.read(head, stream))
            return
        if not stream.seekable():
            raise InvalidInput("An archive cannot be read from a pipe. Pass its path.")
        try:
            with zipfile.ZipFile(stream) as archive:
                self._archive(name, archive)
        except _ZIP_ERRORS:
            raise InvalidInput("The archive is damaged or cut off. Download it again.") from None

    def _compressed(self, name: str, stream: IO[bytes]) -> None:
        import zstandard

        try:
            unpacked = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            self._transcript(name, entries.read(b"", unpacked))
        except zstandard.ZstdError:
            raise InvalidInput("The compressed file is damaged. Copy it again.") from None

    def _archive(self, name: str, archive: zipfile.ZipFile) -> None:
        files = [member for member in archive.infolist() if not member.is_dir()]
        wanted = [
            member
            for member in files
            if member.filename.lower().endswith(_SUFFIXES) and not member.filename.startswith("__MACOSX/")
        ]
        # A member is never read past the size that it declares.
        if (size := sum(member.file_size for member in wanted)) > UNPACKED_BYTES:
            raise InvalidInput(
                f"The archive holds {size:,} bytes of JSON; the limit is {UNPACKED_BYTES:,}. "
                "Unpack it and import the folder."
            )
        self._counts.ignore(OTHER_FILE, len(files) - len(wanted))
        for member in sorted(wanted, key=lambda member: member.filename):
            place = f"{name}/{member.filename}" if name else member.filename
            # Other compression methods can expand without limit in a single read.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                self._counts.skip(place, "It is encrypted, or not packed with deflate. Unpack it first.")
                continue
            try:
                with archive.open(member) as stream:
                    self._transcript(place, entries.read(b"", stream))
            except _ZIP_ERRORS:
                self._complete = False
                self._counts.skip(place, "It is damaged. Download the archive again.")

    def _transcript(self, name: str, found: Iterator[Entry | Damage]) -> None:
        first: list[Entry | Damage] = []
        for entry in islice(found, ENTRIES_TO_RECOGNISE):
            first.append(entry)
            for kind in READERS:
                if isinstance(entry, Entry) and kind.recognises(entry.value):
                    self._formats.add(kind.name)
                    self._read(name, kind(), chain(first, found))
                    return
        if first and isinstance(damage := first[0], Damage):
            self._counts.skip(_place(name, damage.line), damage.reason or "It is cut off, or is not JSON.")
        else:
            self._counts.ignore(OTHER_FILE)

    def _read(self, name: str, reader: Reader, found: Iterable[Entry | Damage]) -> None:
        writer, place = Writer(self._job, self._counts, reader, self._threads), name
        for entry in found:
            place = _place(name, entry.line)
            if isinstance(entry, Damage):
                self._complete &= not entry.is_last
                if entry.reason:
                    self._counts.skip(place, entry.reason)
            elif entry.value == []:
                self._take(writer, reader.close(), place)
            else:
                self._take(writer, reader.read(entry.value, entry.line), place)
        self._take(writer, reader.close(), place)
        writer.finish()
        for line, reason in reader.left_over():
            self._counts.skip(_place(name, line), reason)

    def _take(self, writer: Writer, items: Iterator[Item], place: str) -> None:
        try:
            for item in items:
                match item:
                    case Turn():
                        self._take_turn(writer, item, place)
                    case ConversationStart():
                        writer.open()
                    case Rewind():
                        writer.rewind(item)
                    case Ignored():
                        self._counts.ignore(item.reason, item.count)
                    case Skipped():
                        self._counts.skip(place, item.reason)
                    case _:
                        assert_never(item)
        except InvalidInput as error:
            self._counts.skip(place, error)

    def _take_turn(self, writer: Writer, turn: Turn, place: str) -> None:
        try:
            writer.take(turn, place)
        except InvalidInput as error:
            self._counts.skip(place, error)


def _place(name: str, line: int) -> str:
    return f"{name}, line {line}" if name else f"line {line}"
