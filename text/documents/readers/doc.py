"""Prepares Word 97-2003 files for anydoc: drops deleted and hidden text, marks looks, and reads the margins.

Nothing in such a file can move, so each character is overwritten where it lies. The offsets and the codes
are those of Microsoft's specification, MS-DOC.
"""

import io
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from olefile import OleFileIO

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.readers import office
from library_of_context.text.documents.readers.job import Job

_WORD_97, _ENCRYPTED, _SECOND_TABLE = 0xC0, 0x100, 0x200
_STORY_LENGTHS, _PROPERTY_PAGES, _FONTS, _PIECES = 0x4C, 0xFA, 0x112, 0x1A2
_DELETED, _HIDDEN, _STRUCK, _STRUCK_TWICE = 0x0800, 0x083C, 0x0837, 0x2A53
_POSITION, _FONT, _SYMBOL = 0x2A48, 0x4A4F, 0x6A09
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_ON = (b"\x01", b"\x81")
_NOTHING = "\x1f"  # An optional hyphen, which is not shown.
_STAND_INS = "`~^|\\{}_<>#@$*=" + "".join(map(chr, range(0xA1, 0x100)))
_FIELD_CODE = re.compile("\x13[^\x13-\x15]*[\x14\x15]")


class _Piece(NamedTuple):
    """A stretch of the text, as offsets into the stream."""

    start: int
    end: int
    width: int

    @property
    def encoding(self) -> str:
        return "utf-16-le" if self.width == 2 else "cp1252"


def convert(data: bytes, job: Job) -> Document:
    with OleFileIO(edited := io.BytesIO(data), write_mode=True) as container:
        stream = bytearray(container.openstream("WordDocument").read())
        version, flags = struct.unpack_from("<H6xH", stream, 2)
        if flags & _ENCRYPTED:
            raise formats.locked()
        if version < _WORD_97:
            raise formats.no_converter("files of Word 95 or earlier")
        file = _File(stream, container.openstream("1Table" if flags & _SECOND_TABLE else "0Table").read())
        extras = file.edit()
        container.write_stream("WordDocument", bytes(stream))
        return office.convert(edited.getvalue(), "doc", job, extras)


class _File:
    def __init__(self, stream: bytearray, table: bytes) -> None:
        self._stream, self._table = stream, table
        self._pieces = list(self._read_pieces())
        self._fonts = list(self._read_fonts())
        text = self._text()
        self._unused = (each for each in _STAND_INS if each not in text and each != "\xad")
        self._stand_ins: dict[str, str] = {}

    def edit(self) -> office.Extras:
        pieces = sorted(self._pieces)
        for start, end, properties in self._runs():
            for piece in pieces[max(bisect_left(pieces, (start,)) - 1, 0) : bisect_left(pieces, (end,))]:
                self._edit(_Piece(max(start, piece.start), min(end, piece.end), piece.width), properties)
        extras = office.Extras(stand_ins={ord(each): text for text, each in self._stand_ins.items()})
        text, bounds = (
            self._text(),
            accumulate(struct.unpack_from("<8i", self._stream, _STORY_LENGTHS), initial=0),
        )
        stories = [
            _paragraphs(text[start:end].translate(extras.stand_ins)) for start, end in pairwise(bounds)
        ]
        _, _, margins, _, comments, _, boxes, margin_boxes = stories
        extras.footers = [*boxes, *margins, *margin_boxes]
        extras.comments = [f"[comment] {comment}" for comment in comments]
        return extras

    def _edit(self, run: _Piece, properties: dict[int, bytes]) -> None:
        is_unseen = properties.get(_DELETED) in _ON or properties.get(_HIDDEN) in _ON
        symbol = properties.get(_SYMBOL, b"")
        font = self._font(symbol[:2] or properties.get(_FONT, b""))
        look = marks.Look(raised=properties.get(_POSITION) == b"\x01", font=font)
        if not (is_unseen or symbol or look.raised or marks.is_symbol_font(font)):
            return
        for at in range(run.start, run.end, run.width):
            character = chr(int.from_bytes(self._stream[at : at + run.width], "little"))
            if character < " ":  # The end of a paragraph or a cell, a field, or a note's number.
                continue
            shown = marks.symbol(symbol[2:].decode("utf-16-le", "replace"), font) if symbol else character
            if is_unseen:
                written = _NOTHING
            elif look.raised and at == run.start and shown in "0123456789-−":
                written = self._stand_in(marks.RAISED[0] + shown)
            elif symbol or marks.is_symbol_font(font):
                shown = shown if symbol else marks.symbol(character, font)
                written = shown if run.width == 2 and shown <= "\uffff" else self._stand_in(shown)
            else:
                continue
            self._stream[at : at + run.width] = written.encode(run.encoding)

    def _stand_in(self, text: str) -> str:
        if text not in self._stand_ins:
            self._stand_ins[text] = next(self._unused)
        return self._stand_ins[text]

    def _font(self, index: bytes) -> str:
        number = int.from_bytes(index, "little")
        return self._fonts[number] if index and number < len(self._fonts) else ""

    def _text(self) -> str:
        """A character for each position, so the halves of a surrogate pair stay apart."""
        return "".join(
            "".join(map(chr, struct.unpack_from(f"<{(end - start) // 2}H", self._stream, start)))
            if width == 2
            else self._stream[start:end].decode("cp1252", "replace")
            for start, end, width in self._pieces
        )

    def _structure(self, at: int) -> bytes:
        start, length = struct.unpack_from("<II", self._stream, at)
        return self._table[start : start + length]

    def _read_pieces(self) -> Iterator[_Piece]:
        listed = self._structure(_PIECES)
        while listed[0] == 1:  # Properties, which come before the list.
            listed = listed[3 + int.from_bytes(listed[1:3], "little") :]
        count = (int.from_bytes(listed[1:5], "little") - 4) // 12
        for index, (first, after) in enumerate(pairwise(struct.unpack_from(f"<{count + 1}I", listed, 5))):
            [place] = struct.unpack_from("<I", listed, 5 + 4 * (count + 1) + 8 * index + 2)
            start, width = ((place & 0x3FFFFFFF) // 2, 1) if place & 0x40000000 else (place, 2)
            yield _Piece(start, start + (after - first) * width, width)

    def _read_fonts(self) -> Iterator[str]:
        listed = self._structure(_FONTS)[4:]
        while listed:
            yield listed[40 : listed[0] + 1].decode("utf-16-le", "replace").partition("\0")[0]
            listed = listed[listed[0] + 1 :]

    def _runs(self) -> Iterator[tuple[int, int, dict[int, bytes]]]:
        """The offsets of each run that has properties of its own, and those properties."""
        listed = self._structure(_PROPERTY_PAGES)
        pages = max(len(listed) - 4, 0) // 8
        for number in struct.unpack_from(f"<{pages}I", listed, len(listed) - 4 * pages):
            page = (number & 0x3FFFFF) * 512
            count = self._stream[page + 511]
            for index, (start, end) in enumerate(
                pairwise(struct.unpack_from(f"<{count + 1}I", self._stream, page))
            ):
                if offset := self._stream[page + 4 * (count + 1) + index]:
                    yield start, end, self._properties(page + 2 * offset)

    def _properties(self, at: int) -> dict[int, bytes]:
        found, end = {}, at + 1 + self._stream[at]
        at += 1
        while at + 2 < end:
            [code] = struct.unpack_from("<H", self._stream, at)
            size = _OPERAND_BYTES[code >> 13] or 1 + self._stream[at + 2]
            found[code] = bytes(self._stream[at + 2 : at + 2 + size])
            if code == _STRUCK_TWICE and found[code] in _ON:  # anydoc knows only the single line.
                struct.pack_into("<H", self._stream, at, _STRUCK)
            at += 2 + size
        return found


def _paragraphs(story: str) -> list[str]:
    story = story.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    while _FIELD_CODE.search(story):
        story = _FIELD_CODE.sub("", story)
    story = re.sub("[\x00-\x06\x08\x0e-\x1f]", "", story.replace("\x1e", "-"))
    return [text.strip() for text in re.split("[\r\x07\x0b\x0c]", story) if text.strip()]
