"""Turns a file's bytes into text. UTF-8 is read as it is, and chardet names any other encoding."""

import codecs
import re

from library_of_context.text.documents.document import Refused

_CONTROLS = re.compile(r"[\x00-\x06\x10-\x19]+")  # Without those that terminals and printers use.
_ISO_2022 = "\x1b$"
_LONG_ASCII = re.compile(rb"([\t-\r -~]{64})(?:[\t-\r -~]{2})++")
_NOT_LATIN = "[\u0370-\u06ff\u0e00-\u0e7f]"  # Greek to Arabic, and Thai.
_NEXT_TO_LATIN = f"[a-z]{_NOT_LATIN}|{_NOT_LATIN}[a-z]"


def decode(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """Every line ending becomes a line feed, and a damaged character becomes U+FFFD."""
    text = data.decode("utf-8", "replace")
    name = "utf-8"
    if not _is_utf8_text(text):
        name = codecs.lookup(_encoding_of(data)).name
        name = encoding if encoding and not name.startswith("utf") else name
        text = data.decode(name, "replace")
    return with_line_feeds(text.lstrip("\ufeff")), None if name.startswith("utf") else name


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _is_utf8_text(text: str) -> bool:
    """chardet cannot decide this: it rejects a log with colours or one damaged byte."""
    damaged = text.count("\ufffd")
    intact = len(text) - len(text.encode("ascii", "ignore")) - damaged
    controls = _CONTROLS.findall(head := text[:65_536])
    is_binary = controls == [head] or (len(controls) > 2 and sum(map(len, controls)) > len(head) / 50)
    return not is_binary and (intact > 4 * damaged or not (damaged or _ISO_2022 in text))


def _encoding_of(data: bytes) -> str:
    import chardet  # Slow to load, and most files are UTF-8.

    # chardet judges by the start of its input, so runs of ASCII after any declared charset are shortened.
    sample = data[:1024] + _LONG_ASCII.sub(rb"\1", data[1024:])
    if sample[:1].isalpha() and b"\0" not in sample:
        sample = b" " + sample  # Or text that starts with "BMW" is taken for a bitmap.
    guesses = chardet.detect_all(
        sample,
        max_bytes=len(sample),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        ignore_threshold=True,
        prefer_superset=True,
        compat_names=False,
    )
    encodings = [guess["encoding"] for guess in guesses if guess["encoding"]]
    if not encodings:
        raise Refused("No converter: this is a binary or damaged file, not text in a known encoding.")
    return min(encodings, key=lambda encoding: _mixes_alphabets(sample[:65_536].decode(encoding, "ignore")))


def _mixes_alphabets(text: str) -> bool:
    """chardet's first guess for French is often Cyrillic, which turns "côté" into "cфtй"."""
    return len(re.findall(_NEXT_TO_LATIN, text)) > len(re.findall(_NOT_LATIN, text)) / 4
