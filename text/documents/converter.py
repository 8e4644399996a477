"""Reads one file as a ``Document``. A bad file is refused, and affects no other."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.encoding import decode
from library_of_context.text.documents.sandbox import Worker

CONVERSION_VERSION = 6
"""Raise this whenever the same file would give different text or parts."""

# A link or a pipe can take a file's place after the folder was listed.
_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def conversion_details(document: Document) -> dict[str, Any]:
    """How a file was read. Store it with the file, and pass it to `Converter.is_current` later."""
    return {
        "conversion": CONVERSION_VERSION,
        "encoding": document.encoding,
        "unread": list(document.unread),
        "needs_ocr": document.needs_ocr,
    }


class Converter:
    """Reads files one at a time. Its process starts with the first file that needs converting."""

    def __init__(self, *, encoding: str | None = None, timeout_seconds: float = limits.SECONDS) -> None:
        self._encoding = encoding
        self._worker = Worker(timeout_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._worker.stop()

    def is_current(self, details: Mapping[str, Any]) -> bool:
        """Whether a file with these `conversion_details` needs no new reading, if its bytes are the same.

        A file keeps the encoding that was once set for it, until it is edited or another is set.
        """
        if details["conversion"] != CONVERSION_VERSION:
            return False
        if self._encoding and details.get("encoding") not in (None, self._encoding):
            return False
        return not (details.get("needs_ocr") and formats.has_ocr())

    def read(self, path: Path) -> Document:
        """The file's text, which is empty if a plain file is. Raises `Refused` with the cause."""
        named = formats.named_format(path.suffix)
        try:
            with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _OPEN_FLAGS)) as file:
                reader, data = _load(file, named)
        except OSError as error:
            cause = "it is a link" if os.path.islink(path) else (error.strerror or str(error)).lower()
            raise Refused(f"Unreadable: {cause}.") from error
        if reader:
            return self._worker.convert(data, named, self._encoding)
        return decode(data, named, self._encoding)


def _load(file: BinaryIO, named: str) -> tuple[formats.Reader | None, bytes]:
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        raise Refused("Unreadable: it is not a regular file.")
    head = file.read(formats.HEAD_BYTES)
    reader = formats.reader_for(head, named, status.st_size)
    # No further than the size that was checked, though a log may have grown since.
    return reader, head + file.read(max(status.st_size - len(head), 0))
