"""Prepares RTF files for anydoc: drops deleted and hidden text, marks looks, and brings out the margins."""

import re
from dataclasses import dataclass, field, replace

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import fields, office
from library_of_context.text.documents.readers.job import Job

_TOKEN = re.compile(r"\\([a-z]+)(-?\d+)? ?|\\'([0-9a-f]{2})|\\.|[{}]|[\r\n]+|([^\\{}\r\n]+)", re.I | re.S)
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
    is_text: bool = True
    fallback_length: int = 1


def convert(data: bytes, job: Job) -> Document:
    source = data.decode("latin-1")
    return office.convert(_edited(source[source.index("{") :], job).encode("latin-1"), "rtf", job)


def _edited(source: str, job: Job) -> str:
    fonts = {number: name.strip() for number, name in reversed(_FONT.findall(source[:200_000]))}
    body: list[str] = []
    groups, margins = [_Group(body)], []
    at = to_skip = 0
    while token := _TOKEN.match(source, at):
        at, group = token.end(), groups[-1]
        written, (word, number, code, text) = token[0], token.groups()
        if to_skip and (code or text):  # What older programs show in place of a Unicode character.
            written = text = text[to_skip:] if text else ""
            to_skip, code = max(to_skip - (1 if code else len(token[0])), 0), None
        if written == "{":
            if not group.unseen and (drawn := _drawn_field(source, token.start(), job)):
                text, at = drawn
                group.output.append(f"{{\\*\\fldinst}}{{\\fldrslt{_escaped(text)}}}")
                continue
            if group.unseen and source.startswith(("\\footnote", "\\*\\footnote"), at):
                at = _group_end(source, token.start())
                continue
            groups.append(replace(group))
            to_skip = 0
        elif written == "}":
            groups.pop()
            to_skip = 0
            if len(groups) == 1:
                break
        elif word == "bin":
            written += source[at : (at := at + max(int(number or 0), 0))]
        elif word and _MARGIN.fullmatch(word):
            group.output.append("}" if group.output[-1] != "\\*" else "\\unused}")
            margins.append(output := ["{\\pard\\plain " + "[comment] " * (word == "annotation")])
            groups[-1] = _Group(output, fallback_length=group.fallback_length)
            continue
        elif word == "u" and number:
            written, to_skip = _shown(chr(int(number) % 0x10000), group), group.fallback_length
        elif group.unseen and written in _SYMBOLS:
            written = ""
        elif word:
            _apply(word, number, group, fonts)
            written = "" if group.unseen and word in _CHARACTERS else written
        elif (code or text) and group.is_text:
            # A byte above ASCII can be half of a character, which a mark must not split.
            is_raised = group.look.raised and text and text.isascii()
            if group.unseen or is_raised or marks.is_symbol_font(group.look.font):
                written = _shown(text or chr(int(code or "", 16)), group)
        group.output.append(written)
    if len(groups) > 1:  # It was cut short.
        raise formats.damaged("rtf")
    ends = dict.fromkeys("".join(margin) for margin in margins)
    return "".join(body) + "".join(f"\\par{margin}" for margin in ends) + "}"


def _drawn_field(source: str, at: int, job: Job) -> tuple[str, int] | None:
    """The text and the end of a field whose code starts here, if Word saved no result for it."""
    if not source.startswith("{\\*\\fldinst", at) or not _RESULT.match(
        source, middle := _group_end(source, at)
    ):
        return None
    end = _group_end(source, middle)
    text = "" if _plain(source[middle:end]).strip() else fields.shown(_plain(source[at:middle]), job)
    return (text, end) if text else None


def _plain(source: str) -> str:
    """The text without control words. A character that is written by its number stays as it is written."""
    kept = (token for token in _TOKEN.finditer(source) if token[3] or token[4] or token[0] == "\\\\")
    return "".join(token[0] for token in kept).replace("\\\\", "\\")


def _apply(word: str, number: str | None, group: _Group, fonts: dict[str, str]) -> None:
    if word in _NOT_TEXT:
        group.is_text = False
    elif word == "plain":
        group.look, group.unseen = Look(), frozenset()
    elif word in ("deleted", "v"):
        group.unseen = group.unseen - {word} if number == "0" else group.unseen | {word}
    elif word in ("super", "up", "sub", "nosupersub"):
        group.look = group.look._replace(raised=word in ("super", "up") and number != "0")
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
