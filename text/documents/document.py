"""A file's text and its structure. Every position is an offset in characters into that text."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from library_of_context.core.errors import LibraryError


class Refused(LibraryError):
    """A file cannot be ingested. The message gives the cause, and the caller adds the file's name."""


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    title: str


class Table(NamedTuple):
    """Its header row runs from `start` to `body`."""

    start: int
    body: int
    end: int


class Sheet(NamedTuple):
    start: int
    name: str


class Block(NamedTuple):
    """Lines that are better kept together: a listing, or a row that holds line breaks."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Outline:
    """Each sequence is in the order of the text. `pages` holds the start of every page, blank ones too."""

    headings: Sequence[Heading] = ()
    tables: Sequence[Table] = ()
    blocks: Sequence[Block] = ()
    sheets: Sequence[Sheet] = ()
    pages: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class Document:
    """A file's text. Plain text has no outline here; its structure is found when it is split."""

    text: str
    format: str
    converted: bool = False
    outline: Outline | None = None
    encoding: str | None = None
    """The encoding in which it was read, if that is not Unicode."""
    unread: Sequence[str] = ()
    """What could not be read, and why. The text has a mark in each place."""
    needs_ocr: bool = False
    """Whether it has scans that were left unread because OCR is not installed."""
    date: datetime | None = None
    """When a mail was sent."""
