"""Reads office documents with anydoc, and writes its model of them as text.

anydoc leaves out headers and comments, and does not see hidden, raised or symbol text. So the reader of each
format first edits a copy of the file, and passes what it took out as `Extras`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import anydoc

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.readers import ocr
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import Writer, list_label

_SLIDES = ("pptx", "ppt", "odp")


@dataclass
class Extras:
    headers: list[str] = field(default_factory=list)
    footers: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    stand_ins: dict[int, str] = field(default_factory=dict)
    """Placeholder characters in the edited file, and the longer text that replaces each."""
    is_italic_hidden: bool = False
    """Whether the file was edited so that anydoc reports hidden text as italic."""
    first_sheet: str = ""
    """The name of the first sheet. anydoc gives none if there is only one."""

    def comment(self, author: str, text: str) -> str:
        """Keep a comment for the end of the document, and return the mark that cites it."""
        mark = f"[comment {len(self.comments) + 1}]"
        self.comments.append(f"{mark} {author}: {text}" if author else f"{mark} {text}")
        return f" {mark}"


def parse(data: bytes, format: str) -> anydoc.Document:
    # Only to_document may be called. anydoc's other functions have an option that uploads the file.
    try:
        return anydoc.to_document(data, cast("anydoc.Format", format))
    except anydoc.EncryptedError:
        raise formats.locked() from None
    except anydoc.ResourceLimitError as error:
        raise Refused(f"Too large: it passed the converter's limit {error.limit}. Split it.") from None
    except anydoc.UnsupportedError:
        raise formats.no_converter(f"this version of {format.upper()}") from None


def convert(data: bytes, format: str, job: Job, extras: Extras | None = None) -> Document:
    extras, writer = extras or Extras(), Writer()
    model = parse(data, format)
    reader, blocks = _Reader(model, format, job, extras), model.blocks
    if extras.first_sheet and blocks and blocks[0].kind != "heading":
        writer.sheet(extras.first_sheet)
    for header in dict.fromkeys(extras.headers):
        writer.paragraph(header)
    reader.blocks(blocks, writer)
    for footer in dict.fromkeys(extras.footers):
        writer.paragraph(footer)
    sections = {"Footnotes": reader.notes("footnote"), "Endnotes": reader.notes("endnote")}
    for title, notes in (sections | {"Comments": extras.comments}).items():
        if notes:
            writer.heading(title, 1)
        for note in notes:
            writer.paragraph(note)
    return writer.document(format)


class _Reader:
    def __init__(self, model: anydoc.Document, format: str, job: Job, extras: Extras) -> None:
        self._format, self._job, self._extras = format, job, extras
        self._assets = model.assets
        self._notes = {note.id: note for note in model.notes if any(map(_has_content, note.blocks))}
        self._cited: dict[str, dict[str, int]] = {"footnote": {}, "endnote": {}}
        self._pictures_read: set[int] = set()

    def blocks(self, blocks: Iterable[anydoc.Block], writer: Writer, label: str = "") -> None:
        """Write the blocks. `label`, such as a list item's number, goes before the first."""
        for block in blocks:
            text = self._inline(block.content or ())
            if text.startswith(marks.SLIDE):
                writer.page()
                writer.paragraph(text)
            elif block.kind == "heading" and self._format == "ods":
                writer.sheet(text)
            elif block.kind == "heading":
                writer.heading(label + text, block.level or 1)
            elif block.kind == "code_block":
                writer.listing(block.text or "")
            elif block.kind == "math":
                writer.paragraph(f"{label}${block.text}$")
            elif block.list:
                self._list(block.list, writer)
            elif block.table:
                self._table(block.table, writer)
            elif block.blocks:
                self.blocks(block.blocks, writer, "[speaker notes] " if self._format in _SLIDES else label)
            elif text.strip():
                writer.paragraph(label + text)
            else:
                continue
            label = ""

    def notes(self, kind: str) -> list[str]:
        marked = [(self._cite(name), note) for name, note in self._notes.items() if note.kind == kind]
        return [f"{mark} {text}" for mark, note in marked if (text := self._text(note.blocks))]

    def _list(self, listed: anydoc.List, writer: Writer) -> None:
        for number, item in enumerate(listed.items, listed.start):
            self.blocks(item.blocks, writer, f"{item.marker_label or list_label(number, listed.marker)} ")

    def _table(self, table: anydoc.Table, writer: Writer) -> None:
        grid = table.grid
        # A table with one column only draws a frame around ordinary text.
        if table.kind == "layout" or all(sum(bool(slot.cell) for slot in row) < 2 for row in grid):
            for cell in (slot.cell for row in grid for slot in row if slot.cell):
                self.blocks(cell.blocks, writer)
            return
        rows: list[list[str]] = []
        for row in grid:
            rows.append(cells := [self._text(slot.cell.blocks) if slot.cell else "" for slot in row])
            for column, slot in enumerate(row):
                if slot.origin_row is not None and slot.origin_col == column and any(cells):
                    cells[column] = rows[slot.origin_row][column]  # A merged cell is repeated in each row.
        writer.table(rows)

    def _text(self, blocks: Sequence[anydoc.Block]) -> str:
        writer = Writer()
        self.blocks(blocks, writer)
        return writer.text().strip()

    def _inline(self, content: Iterable[anydoc.Inline]) -> str:
        return "".join(self._pieces(content))

    def _pieces(self, content: Iterable[anydoc.Inline]) -> Iterator[str]:
        for inline in content:
            match inline.kind:
                case "text":
                    yield self._styled(inline)
                case "link":
                    yield self._inline(inline.content or ())
                case "image":
                    yield self._picture(inline)
                case "note_ref" if inline.note_id in self._notes:
                    yield self._cite(inline.note_id or "")
                case "line_break":
                    yield "\n"
                case "math":
                    yield f"${inline.text}$"
                case "checkbox":
                    yield "☑ " if inline.checked else "☐ "

    def _styled(self, inline: anydoc.Inline) -> str:
        text = (inline.text or "").translate(self._extras.stand_ins).replace("\xad", "")
        if inline.style and inline.style.strike:
            text = marks.wrap(text, marks.STRUCK)
        if inline.style and inline.style.italic and self._extras.is_italic_hidden:
            text = marks.wrap(text, marks.HIDDEN)
        return text

    def _cite(self, name: str) -> str:
        """Notes are numbered as they are first cited; their ids are arbitrary."""
        cited = self._cited[kind := self._notes[name].kind]
        return f"[{kind} {cited.setdefault(name, len(cited) + 1)}]"

    def _picture(self, image: anydoc.Inline) -> str:
        described = " ".join((image.alt or "").split())
        text = f"[picture: {described}]" if described else "[picture]"
        index = image.source.asset_id if image.source else None
        if index is None or index in self._pictures_read:
            return text
        if not (asset := self._assets[index]).media_type.startswith("image/"):
            return self._job.not_read(described or "an object", "a file that is embedded in the document")
        self._pictures_read.add(index)
        if scanned := ocr.picture(asset.data, f"picture {len(self._pictures_read)}", self._job):
            return f"{text}\n{scanned}\n" if described else f"\n{scanned}\n"
        return text


def _has_content(block: anydoc.Block) -> bool:
    """False for an empty paragraph, which is what remains of a deleted or hidden note."""
    return block.kind != "paragraph" or any(
        (each.text or "").strip("\xad \t") or each.kind in ("link", "image") for each in block.content or ()
    )
