"""Prepares RTF files for anydoc: drops deleted and hidden text, marks looks, and keeps headers."""

import re
from dataclasses import dataclass, field, replace

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import fields, office
from library_of_context.text.documents.readers.job import Job

_TOKEN = re.compile(
    r"\\(?P<word>[a-z]+)(?P<number>-?\d+)? ?|\\'(?P<byte>[0-9a-f]{2})"
    r"|\\.|[{}]|[\r\n]+|(?P<text>[^\\{}\r\n]+)",
    re.I | re.S,
)
_FONT = re.compile(r"\\f(\d+)(?:\\[a-z]+-?\d* ?|\{[^{}]*\}|\s)*+([^\\{};]+)[;{]")
_RESULT = re.compile(r"\s*\{\\fldrslt")
_MARGIN = re.compile("(?:header|footer)[lrf]?|annotation")
_NOT_TEXT = set("colortbl fldinst fonttbl info listtable listtext objdata pict pntext sp stylesheet".split())
_SYMBOLS = {"\\_", "\\~", "\\{", "\\}", "\\\\"}
_CHARACTERS = set("bullet chftn emdash endash ldblquote line lquote rdblquote rquote tab".split())


@dataclass
class _Group:
    """The state within a pair of braces."""

    output: list[str]
    look: Look = field(default_factory=Look)
    unseen: frozenset[str] = frozenset()
    """The control words in force that delete or hide text."""
    is_text: bool = True
    fallback_length: int = 1


def convert(data: bytes, job: Job) -> Document:
    source = data.decode("latin-1")  # One character for each byte. anydoc applies the file's code page.
    edited = _Editor(source[source.index("{") :], job).edited()
    return office.convert(edited.encode("latin-1"), "rtf", job)


class _Editor:
    """Copies the source token by token. Headers, footers and comments move to the end of the body."""

    def __init__(self, source: str, job: Job) -> None:
        self._source, self._job = source, job
        self._fonts = {number: name.strip() for number, name in reversed(_FONT.findall(source[:200_000]))}
        self._at = 0
        self._groups = [_Group([])]
        self._margins: list[list[str]] = []
        self._to_skip = 0  # What is left of the fallback that follows a Unicode character for older programs.

    def edited(self) -> str:
        while token := _TOKEN.match(self._source, self._at):
            self._at, group = token.end(), self._groups[-1]
            if token[0] == "{":
                self._open(group, token.start())
            elif token[0] == "}":
                self._groups.pop()
                self._to_skip = 0
                if len(self._groups) == 1:
                    margins = dict.fromkeys(map("".join, self._margins))
                    return "".join(group.output) + "".join(f"\\par{margin}" for margin in margins) + "}"
                group.output.append("}")
            elif token["word"]:
                self._control_word(token, group)
            elif token["byte"] or token["text"]:
                group.output.append(self._text(token, group))
            elif not (group.unseen and token[0] in _SYMBOLS):
                group.output.append(token[0])
        raise formats.damaged("rtf")  # It was cut short.

    def _open(self, group: _Group, start: int) -> None:
        if group.unseen and self._source.startswith(("\\footnote", "\\*\\footnote"), self._at):
            self._at = _group_end(self._source, start)
        elif not group.unseen and (drawn := _drawn_field(self._source, start, self._job)):
            text, self._at = drawn
            group.output.append(f"{{\\*\\fldinst}}{{\\fldrslt{_escaped(text)}}}")
        else:
            self._groups.append(replace(group))
            self._to_skip = 0
            group.output.append("{")

    def _control_word(self, token: re.Match[str], group: _Group) -> None:
        word, number = token["word"], token["number"]
        if word == "bin":
            self._at += max(int(number or 0), 0)
            group.output.append(self._source[token.start() : self._at])
        elif _MARGIN.fullmatch(word):
            # The group is closed empty in the body, and its content goes to an output of its own.
            group.output.append("\\unused}" if group.output[-1] == "\\*" else "}")
            output = ["{\\pard\\plain [comment] " if word == "annotation" else "{\\pard\\plain "]
            self._margins.append(output)
            self._groups[-1] = _Group(output, fallback_length=group.fallback_length)
        elif word == "u" and number:
            group.output.append(_shown(chr(int(number) % 0x10000), group))
            self._to_skip = group.fallback_length
        else:
            _apply(word, number, group, self._fonts)
            if not (group.unseen and word in _CHARACTERS):
                group.output.append(token[0])

    def _text(self, token: re.Match[str], group: _Group) -> str:
        text = token["text"] or chr(int(token["byte"], 16))
        skipped = min(self._to_skip, len(text))
        self._to_skip -= skipped
        if not (text := text[skipped:]):
            return ""
        # A byte above ASCII can be half of a character, which a mark must not split.
        is_shifted = (group.look.raised or group.look.lowered) and token["text"] and text.isascii()
        if group.is_text and (group.unseen or is_shifted or marks.is_symbol_font(group.look.font)):
            return _shown(text, group)
        return token[0][skipped:]


def _drawn_field(source: str, at: int, job: Job) -> tuple[str, int] | None:
    """The text and the end of a field whose code starts here, if Word saved no result for it."""
    if not source.startswith("{\\*\\fldinst", at):
        return None
    middle = _group_end(source, at)
    if not _RESULT.match(source, middle):
        return None
    end = _group_end(source, middle)
    text = "" if _plain(source[middle:end]).strip() else fields.shown(_plain(source[at:middle]), job)
    return (text, end) if text else None


def _plain(source: str) -> str:
    """The text without control words. A character that is written by its number stays as it is written."""
    kept = (
        token for token in _TOKEN.finditer(source) if token["byte"] or token["text"] or token[0] == "\\\\"
    )
    return "".join(token[0] for token in kept).replace("\\\\", "\\")


def _apply(word: str, number: str | None, group: _Group, fonts: dict[str, str]) -> None:
    if word in _NOT_TEXT:
        group.is_text = False
    elif word == "plain":
        group.look, group.unseen = Look(), frozenset()
    elif word in ("deleted", "v"):
        group.unseen = group.unseen - {word} if number == "0" else group.unseen | {word}
    elif word in ("super", "up", "sub", "nosupersub"):
        group.look = group.look._replace(
            raised=word in ("super", "up") and number != "0", lowered=word == "sub" and number != "0"
        )
    elif word == "f":
        group.look = group.look._replace(font=fonts.get(number or "", ""))
    elif word == "uc":
        group.fallback_length = int(number or 0)


def _shown(text: str, group: _Group) -> str:
    if not group.is_text:
        return _escaped(text)
    return "{}" if group.unseen else _escaped(group.look.apply(text))


def _escaped(text: str) -> str:
    units = memoryview(text.encode("utf-16", "surrogatepass")).cast("h")[1:]
    return "".join(f"\\uc1\\u{unit}?" for unit in units)


def _group_end(source: str, at: int) -> int:
    """The position after the next group."""
    depth = 0
    for token in _TOKEN.finditer(source, at):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0] == "}" and depth <= 0:
            return token.end()
    return len(source)
