"""Prepares Word 97-2003 files for anydoc: drops deleted and hidden text, marks looks, and reads headers.

The file is full of offsets, so its text must keep its length. A character is overwritten in place: with one
that is not shown, or with a stand-in that `office` later replaces with longer text. Offsets, codes and terms
are those of Microsoft's specification, MS-DOC. A story is one range of the text, such as all the footnotes.
"""

import io
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from olefile import OleFileIO

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.readers import fields, office
from library_of_context.text.documents.readers.job import Job

_WORD_97, _ENCRYPTED, _SECOND_TABLE = 0xC0, 0x100, 0x200
_STORY_LENGTHS, _STYLES, _PROPERTY_PAGES, _FONTS, _PIECES = 0x4C, 0xA2, 0xFA, 0x112, 0x1A2
_HEADERS, _COMMENTS, _BOXES, _HEADER_BOXES = 2, 4, 6, 7  # The numbers of stories.
_NOTES = {1: (0xAA, 0xB2), 5: (0x20A, 0x212)}
"""For the stories of footnotes and endnotes: the lists of where they are cited, and of where they start."""
_DELETED, _HIDDEN, _STRUCK, _STRUCK_TWICE = 0x0800, 0x083C, 0x0837, 0x2A53
_ITALIC, _OUTLINED, _POSITION, _FONT, _SYMBOL = 0x0836, 0x0838, 0x2A48, 0x4A4F, 0x6A09
# anydoc follows styles to find italic text, but not hidden text. So in a file with a hidden style, the code
# for hidden is changed to that for italic, and the code for italic to one that anydoc ignores.
_HIDDEN_AS_ITALIC = {_HIDDEN: _ITALIC, _ITALIC: _OUTLINED}
_HIDDEN_OR_ITALIC = re.compile(rb"[\x3c\x36]\x08(?=[\x00\x01\x80\x81])")
_HIDDEN_STYLE = re.compile(rb"\x3c\x08[\x01\x81]")
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_ON = (b"\x01", b"\x81")
_NOTHING = "\x1f"  # An optional hyphen, which is not shown.
_HYPHEN = "\x1e"  # One that does not break.
_SHIFTS = {b"\x01": marks.RAISED, b"\x02": marks.LOWERED}
_RESERVED_STAND_INS = 20  # For symbols and fields, which cannot be read without one.
_STAND_INS = "`~^|\\{}_<>#@$*=" + "".join(map(chr, range(0xA1, 0x100)))
_EMPTY_FIELD = re.compile("\x13([^\x13-\x15]*)\x14?\x15")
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
        table_name = "1Table" if flags & _SECOND_TABLE else "0Table"
        table = bytearray(container.openstream(table_name).read())
        extras = _File(stream, table).edit(job)
        container.write_stream("WordDocument", bytes(stream))
        if extras.is_italic_hidden:
            container.write_stream(table_name, bytes(table))
        return office.convert(edited.getvalue(), "doc", job, extras)


class _File:
    def __init__(self, stream: bytearray, table: bytearray) -> None:
        self._stream, self._table = stream, table
        self._pieces = list(self._read_pieces())
        self._starts = list(
            accumulate(((end - start) // width for start, end, width in self._pieces), initial=0)
        )
        self._stories = list(accumulate(struct.unpack_from("<8i", stream, _STORY_LENGTHS), initial=0))
        self._fonts = list(self._read_fonts())
        text = self._text()
        self._unused = [each for each in _STAND_INS if each not in text and each != "\xad"]
        self._stand_ins: dict[str, str] = {}
        # The offsets in the stream of characters that are deleted or hidden, struck out, or a field's code.
        self._unseen: set[int] = set()
        self._struck: set[int] = set()
        self._codes = {
            self._place(at)[0] for code in _FIELD_CODE.finditer(text) for at in range(*code.span())
        }
        self._has_hidden_style = _HIDDEN_STYLE.search(self._structure(_STYLES)) is not None

    def edit(self, job: Job) -> office.Extras:
        if self._has_hidden_style:
            start, length = struct.unpack_from("<II", self._stream, _STYLES)
            for code in _HIDDEN_OR_ITALIC.finditer(bytes(self._table), start, start + length):
                swapped = _HIDDEN_AS_ITALIC[int.from_bytes(code[0], "little")]
                struct.pack_into("<H", self._table, code.start(), swapped)
        pieces = sorted(self._pieces)
        for start, end, properties in self._runs():
            for piece in pieces[max(bisect_left(pieces, (start,)) - 1, 0) : bisect_left(pieces, (end,))]:
                self._edit(_Piece(max(start, piece.start), min(end, piece.end), piece.width), properties)
        self._drop_unseen_notes()
        for field in _EMPTY_FIELD.finditer(self._text()):
            if shown := fields.shown(field[1], job):
                self._overwrite(field.start(), self._stand_in(shown).ljust(len(field[0]), _NOTHING))

        stand_ins, text = {ord(each): shown for shown, each in self._stand_ins.items()}, self._text()

        def story(number: int) -> list[str]:
            positions = range(len(text))[slice(*self._stories[number : number + 2])]
            return _paragraphs("".join(self._marked(text[at], at) for at in positions).translate(stand_ins))

        margins, comments, boxes, margin_boxes = map(story, (_HEADERS, _COMMENTS, _BOXES, _HEADER_BOXES))
        return office.Extras(
            footers=[*boxes, *margins, *margin_boxes],
            comments=[f"[comment] {comment}" for comment in comments],
            stand_ins=stand_ins,
            is_italic_hidden=self._has_hidden_style,
        )

    def _edit(self, run: _Piece, properties: dict[int, bytes]) -> None:
        offsets = range(run.start, run.end, run.width)
        if properties.get(_STRUCK) in _ON or properties.get(_STRUCK_TWICE) in _ON:
            self._struck.update(offsets)
        is_unseen = properties.get(_DELETED) in _ON or properties.get(_HIDDEN) in _ON
        if is_unseen:
            self._unseen.update(offsets)
        symbol = properties.get(_SYMBOL, b"")
        font = self._font(symbol[:2] or properties.get(_FONT, b""))
        is_symbol = bool(symbol) or marks.is_symbol_font(font)
        shift = _SHIFTS.get(properties.get(_POSITION, b""))
        if not (is_unseen or is_symbol or shift):
            return
        for at in offsets:
            character = chr(int.from_bytes(self._stream[at : at + run.width], "little"))
            if character < " " and not (is_unseen and character == _HYPHEN):
                continue  # The end of a paragraph or a cell, a field, or a note's number.
            shown = self._stream[at : at + run.width].decode(run.encoding, "replace")
            if is_symbol:
                shown = marks.symbol(symbol[2:].decode("utf-16-le", "replace") or character, font)
            if is_unseen:
                written = _NOTHING
            elif shift and at not in self._codes and self._can_spare(marked := marks.wrap(shown, shift)):
                written = self._stand_in(marked)
            elif is_symbol:
                written = shown if run.width == 2 and shown <= "\uffff" else self._stand_in(shown)
            else:
                continue
            self._stream[at : at + run.width] = written.encode(run.encoding)

    def _drop_unseen_notes(self) -> None:
        """Blank the footnotes and endnotes whose number in the text was deleted or hidden."""
        text = self._text()
        for story, lists in _NOTES.items():
            cited, starts = map(self._structure, lists)
            for index in range((len(cited) - 4) // 6):
                if self._place(*struct.unpack_from("<I", cited, 4 * index))[0] in self._unseen:
                    start, end = (
                        self._stories[story] + at for at in struct.unpack_from("<2I", starts, 4 * index)
                    )
                    self._overwrite(start, re.sub("[^\x00-\x1f]", _NOTHING, text[start:end]))

    def _place(self, position: int) -> tuple[int, _Piece]:
        """The offset in the stream of a character of the text, and its piece."""
        index = bisect_right(self._starts, position) - 1
        piece = self._pieces[index]
        return piece.start + (position - self._starts[index]) * piece.width, piece

    def _overwrite(self, start: int, text: str) -> None:
        for position, character in enumerate(text, start):
            at, piece = self._place(position)
            self._stream[at : at + piece.width] = character.encode(piece.encoding)

    def _marked(self, character: str, position: int) -> str:
        is_struck = character > " " and self._place(position)[0] in self._struck
        return marks.wrap(character, marks.STRUCK) if is_struck else character

    def _can_spare(self, text: str) -> bool:
        """Whether raised or lowered text gets a stand-in. Half of a surrogate pair does not."""
        if "\ufffd" in text:
            return False
        return text in self._stand_ins or len(self._unused) > _RESERVED_STAND_INS

    def _stand_in(self, text: str) -> str:
        if text not in self._stand_ins:
            self._stand_ins[text] = self._unused.pop(0)
        return self._stand_ins[text]

    def _font(self, index: bytes) -> str:
        number = int.from_bytes(index, "little")
        return self._fonts[number] if index and number < len(self._fonts) else ""

    def _text(self) -> str:
        """The whole text. A surrogate pair stays two characters, because Word counts it as two."""
        return "".join(
            "".join(map(chr, struct.unpack_from(f"<{(end - start) // 2}H", self._stream, start)))
            if width == 2
            else self._stream[start:end].decode("cp1252", "replace")
            for start, end, width in self._pieces
        )

    def _structure(self, at: int) -> bytes:
        start, length = struct.unpack_from("<II", self._stream, at)
        return bytes(self._table[start : start + length])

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
        properties = cache(self._properties)  # Runs share them, and they must be rewritten only once.
        for number in struct.unpack_from(f"<{pages}I", listed, len(listed) - 4 * pages):
            page = (number & 0x3FFFFF) * 512
            count = self._stream[page + 511]
            for index, (start, end) in enumerate(
                pairwise(struct.unpack_from(f"<{count + 1}I", self._stream, page))
            ):
                if offset := self._stream[page + 4 * (count + 1) + index]:
                    yield start, end, properties(page + 2 * offset)

    def _properties(self, at: int) -> dict[int, bytes]:
        """The properties stored at an offset, by code. Codes that anydoc does not know are rewritten too."""
        found, end = {}, at + 1 + self._stream[at]
        at += 1
        while at + 2 < end:
            [code] = struct.unpack_from("<H", self._stream, at)
            size = _OPERAND_BYTES[code >> 13] or 1 + self._stream[at + 2]
            found[code] = bytes(self._stream[at + 2 : at + 2 + size])
            if code == _STRUCK_TWICE and found[code] in _ON:  # anydoc knows only the single line.
                struct.pack_into("<H", self._stream, at, _STRUCK)
            elif self._has_hidden_style and code in _HIDDEN_AS_ITALIC:
                struct.pack_into("<H", self._stream, at, _HIDDEN_AS_ITALIC[code])
            at += 2 + size
        return found


def _paragraphs(story: str) -> list[str]:
    story = story.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    while _FIELD_CODE.search(story):
        story = _FIELD_CODE.sub("", story)
    story = re.sub("[\x00-\x06\x08\x0e-\x1f]", "", story.replace(_HYPHEN, "-"))
    return [text.strip() for text in re.split("[\r\x07\x0b\x0c]", story) if text.strip()]
