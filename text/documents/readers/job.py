"""The state of one conversion. A file and its attachments share its limits and its list of unread places."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from library_of_context.core.truncation import shortened
from library_of_context.text.documents import limits, marks
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.encoding import decode

_PLACES_LISTED = 10
_CAUSES_LISTED = 100
_LINE_CHARACTERS = 2000


class Job:
    def __init__(self, encoding: str | None, more_time: Callable[[], None]) -> None:
        self.encoding = encoding
        self.more_time = more_time
        self.needs_ocr = False
        self.scans = 0
        self._encoding_used: str | None = None
        self._unpacked_bytes = 0
        self._attachments: list[str] = []  # The one being read, after those that contain it.
        self._unread: dict[tuple[str, str], dict[str, None]] = {}  # The places, by attachment and cause.

    def not_read(self, place: str, cause: str) -> str:
        """Report something that could not be read, and return its mark for the text."""
        within = "".join(f"{name} > " for name in self._attachments)
        self._unread.setdefault((within, cause), {})[place] = None
        return f"[not read: {place}: {cause}]"

    def decode(self, data: bytes, format: str, *, declared: str | None = None, is_text: bool = False) -> str:
        """The text of some bytes. Damage is reported, and so is the encoding unless it was `declared`."""
        decoded = decode(data, format, declared or self.encoding, is_text=is_text)
        if not declared:
            self._encoding_used = self._encoding_used or decoded.encoding
        for line in decoded.unread:
            self.not_read(*line.split(": ", 1))
        return decoded.text

    def unpack(self, size: int) -> None:
        """Count bytes towards the limit on unpacked size."""
        limits.check_size("unpacked, it", self._unpacked_bytes + size, limits.UNPACKED_BYTES)
        self._unpacked_bytes += size

    @contextmanager
    def attachment(self, name: str) -> Iterator[None]:
        if len(self._attachments) == limits.ATTACHMENT_DEPTH:
            raise Refused(f"It is nested deeper than the limit of {limits.ATTACHMENT_DEPTH} attachments.")
        self._attachments.append(name)
        try:
            yield
        finally:
            self._attachments.pop()

    def finish(self, document: Document) -> Document:
        """The document with its report."""
        if marks.UNKNOWN_SYMBOL in document.text:
            self.not_read(
                "some symbols", f"their font is not known, so they are shown as {marks.UNKNOWN_SYMBOL}"
            )
        unread = [
            shortened(f"{within}{_listed(list(places))}: {cause}", _LINE_CHARACTERS)
            for (within, cause), places in self._unread.items()
        ]
        if len(unread) > _CAUSES_LISTED:
            unread[_CAUSES_LISTED:] = [f"and {len(unread) - _CAUSES_LISTED:,} more"]
        return replace(document, unread=unread, encoding=self._encoding_used, needs_ocr=self.needs_ocr)


def _listed(places: list[str]) -> str:
    listed, more = ", ".join(places[:_PLACES_LISTED]), len(places) - _PLACES_LISTED
    return f"{listed} and {more:,} more" if more > 0 else listed
