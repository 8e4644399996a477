"""Turns a file's bytes into text. Firefox's detector, chardetng, names an encoding other than Unicode."""

import codecs
import json
import re

from library_of_context.text.documents.document import Document, Refused

# Without those that terminals and printers use.
_CONTROL_CHARACTERS = "".join(map(chr, [*range(0x07), *range(0x10, 0x1A)]))
_CONTROLS = re.compile(f"[{_CONTROL_CHARACTERS}]+")
_DECLARATION = re.compile(rb"""<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?(?!utf)([\w-]+)""", re.I)
_ISO_2022 = b"\x1b$"
# Files that carry these names use characters which only the wider encoding has.
_WIDER = {
    "ascii": "cp1252",
    "big5": "big5hkscs",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
}


def decode(data: bytes, format: str, encoding: str | None = None) -> Document:
    """`encoding` applies only if the file is not Unicode. Every line ending becomes a line feed."""
    name: str = json.detect_encoding(data)  # UTF-8, unless the first bytes show UTF-16 or UTF-32.
    text = data.decode(name, "replace")
    if _is_binary(text, name):
        raise Refused("No converter: this is a binary or damaged file, not text in a known encoding.")
    if name == "utf-8" and not _is_utf8(data, text):
        from chardetng_py import detect

        name = encoding or _declared(data) or codec(detect(data)) or "cp1252"
        text = data.decode(name, "replace")
    is_damaged = "\ufffd" in text and "\ufffd" not in data.decode(name, "ignore")
    return Document(
        text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"),
        format,
        encoding=None if name.startswith("utf") else name,
        unread=[f"some characters: they are not valid {name}, and are shown as \ufffd"] if is_damaged else (),
    )


def codec(label: str | None) -> str | None:
    """Python's name for the encoding that a page or a mail declares. None if there is no such encoding."""
    try:
        name = codecs.lookup((label or "").lower().replace("windows-", "cp")).name
        b"text".decode(name, "replace")  # Fails for codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        return None
    return _WIDER.get(name, name)


def _declared(data: bytes) -> str | None:
    found = _DECLARATION.search(data, 0, 4096)
    return codec(found[1].decode()) if found else None


def _is_utf8(data: bytes, text: str) -> bool:
    """A log with a few damaged bytes, or one that ends inside a character, is still UTF-8."""
    if "\ufffd" not in text:
        return not (text.isascii() and _ISO_2022 in data)
    damaged = text[:-1].count("\ufffd") - data.count("\ufffd".encode())
    intact = len(text) - len(text.encode("ascii", "ignore")) - damaged - text.endswith("\ufffd")
    return intact > 4 * damaged


def _is_binary(text: str, name: str) -> bool:
    head = text[:65_536]
    controls = _CONTROLS.findall(head) if any(map(head.__contains__, _CONTROL_CHARACTERS)) else []
    if not name.startswith("utf-8"):  # Random bytes are letters in UTF-16, but for one pair in 32.
        controls += ["\ufffd"] * head.count("\ufffd")
    return controls == [head] or (len(controls) > 2 and sum(map(len, controls)) > len(head) / 50)
