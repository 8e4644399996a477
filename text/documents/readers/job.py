"""What the conversion of one file shares with its attachments: the limits, and the list of what is unread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from library_of_context.core.truncation import shortened
from library_of_context.text.documents import limits, marks
from library_of_context.text.documents.document import Document, Refused

_PLACES_LISTED = 10
_GAPS_LISTED = 100


class Job:
    def __init__(self, encoding: str | None, more_time: Callable[[], None]) -> None:
        self.encoding = encoding
        self.more_time = more_time
        self.needs_ocr = False
        self.scans = 0
        self._encoding_used: str | None = None
        self._unpacked_bytes = 0
        self._attachments: list[str] = []  # The one being read, after those that contain it.
        self._gaps: dict[tuple[str, str], dict[str, None]] = {}

    def gap(self, place: str, cause: str) -> str:
        """Report something that could not be read, and return its mark for the text."""
        within = "".join(f"{name} > " for name in self._attachments)
        self._gaps.setdefault((within, cause), {})[place] = None
        return f"[not read: {place}: {cause}]"

    def adopt(self, decoded: Document) -> str:
        """The text of a decoded file. Its encoding and its damage go into the report."""
        self._encoding_used = self._encoding_used or decoded.encoding
        for gap in decoded.unread:
            self.gap(*gap.split(": ", 1))
        return decoded.text

    def unpack(self, size: int) -> None:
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
        if marks.UNKNOWN_SYMBOL in document.text:
            self.gap("some symbols", f"their font is not known, so they are shown as {marks.UNKNOWN_SYMBOL}")
        unread = []
        for (within, cause), places in self._gaps.items():
            more = f" and {len(places) - _PLACES_LISTED:,} more" if len(places) > _PLACES_LISTED else ""
            unread.append(
                shortened(f"{within}{', '.join(list(places)[:_PLACES_LISTED])}{more}: {cause}", 2000)
            )
        if len(unread) > _GAPS_LISTED:
            unread[_GAPS_LISTED:] = [f"and {len(unread) - _GAPS_LISTED:,} more"]
        return replace(document, unread=unread, encoding=self._encoding_used, needs_ocr=self.needs_ocr)
