"""Bytes into text, in whatever encoding they were saved. Lines end in a line feed."""

import codecs
import re
from collections.abc import Iterator

from library_of_context.text.documents.document import Refused

_SAMPLE_BYTES = 65_536
_GUESSES = 5
_MARKS = [  # UTF-32's little-endian mark begins with UTF-16's, so it comes first.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
# Files that declare the first are written in the second, as browsers assume.
_SUPERSETS = {
    "ascii": "cp1252",
    "big5": "cp950",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "shift_jis": "cp932",
    "tis-620": "cp874",
}
_DECLARATION = re.compile(
    rb"""(?:<meta\s[^<>]{0,200}charset|<\?xml\s[^<>]{0,200}encoding|\A(?:.*\n)?\#.{0,40}coding)
    \s*[:=]\s*["']?([\w.:-]+)""",
    re.IGNORECASE | re.VERBOSE,
)
_CONTROL = re.compile(r"[\x00-\x06\x10-\x19]+")  # Not those of terminals, printers or ISO 2022.
_ISO_2022 = re.compile(rb"\x1b\$[@B()]")
_OTHER_ALPHABETS = "[\u0370-\u06ff\u0e00-\u0e7f]"  # Greek to Arabic, and Thai.
_MIXED = re.compile(f"[a-z]{_OTHER_ALPHABETS}|{_OTHER_ALPHABETS}[a-z]")
_HIGH = re.compile(rb"[\x80-\xff]")


def decode(data: bytes) -> str:
    for encoding in _candidates(data):
        try:
            text = data.decode(encoding)
        except (UnicodeError, LookupError):
            continue
        if not _is_binary(text):
            return with_line_feeds(text.lstrip("\ufeff"))
    if _is_damaged_utf8(data):
        return with_line_feeds(data.decode("utf-8-sig", "replace"))
    raise Refused("No converter: this is a binary or damaged file, not text in a known encoding.")


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _candidates(data: bytes) -> Iterator[str]:
    """Encodings from the surest down. Most files stop at UTF-8, and never load the detector."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            yield encoding
            return
    if data.isascii() and _ISO_2022.search(data):
        yield from _detected(data)
    if b"\0" in (sample := data[:_SAMPLE_BYTES]):
        yield from _wide(sample)
    yield "utf-8"
    if not _is_damaged_utf8(data):
        yield from _declared(data)
        yield from _detected(data)


def _wide(sample: bytes) -> Iterator[str]:
    """UTF-16 or UTF-32 with no mark, told by which bytes are zero."""
    for encoding, high in (("utf-32-le", 3), ("utf-32-be", 0)):
        if len(sample) % 4 == 0 and not any(sample[high::4]):
            yield encoding
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 20:
        yield "utf-16-be" if even > odd else "utf-16-le"


def _declared(data: bytes) -> Iterator[str]:
    if found := _DECLARATION.search(data[:4096]):
        try:
            name = codecs.lookup(found[1].decode().lower().removeprefix("x-")).name
        except LookupError:
            return
        # The declaration was legible as ASCII, so one that names a wide encoding is wrong.
        if not name.startswith("utf") and "escape" not in name:
            yield _SUPERSETS.get(name, name)
            yield name


def _detected(data: bytes) -> Iterator[str]:
    import chardet

    # The evidence may come after megabytes of ASCII.
    first = _HIGH.search(data)
    late = first is not None and first.start() > _SAMPLE_BYTES // 2 and b"\0" not in data
    start = data.rfind(b"\n", 0, first.start() - 1024) + 1 if first and late else 0
    sample = data[start : start + _SAMPLE_BYTES]
    guesses = chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True, compat_names=False)
    if guesses[0]["encoding"] is None:
        return
    encodings = [guess["encoding"] for guess in guesses[:_GUESSES] if guess["encoding"]]
    encodings.insert(0 if guesses[0]["confidence"] < 0.02 and _reads_as_western(sample) else 1, "cp1252")
    yield from sorted(encodings, key=lambda encoding: _mixes_alphabets(sample.decode(encoding, "ignore")))


def _mixes_alphabets(text: str) -> bool:
    """Accents read in the wrong code page put foreign letters inside Latin words."""
    return len(_MIXED.findall(text)) > len(re.findall(_OTHER_ALPHABETS, text)) / 4


def _reads_as_western(sample: bytes) -> bool:
    """A few signs and accents among ASCII give a detector too little; the commonest code page wins."""
    return len(_HIGH.findall(sample)) <= 8 and not re.search(rb"[\x80-\xff]{3}", sample)


def _is_binary(text: str) -> bool:
    """A stray NUL, or a run of them that a crash left in a log, does not make a file binary."""
    sample = text[:_SAMPLE_BYTES]
    runs = _CONTROL.findall(sample)
    return runs == [sample] or (len(runs) > 2 and sum(map(len, runs)) > len(sample) / 50)


def _is_damaged_utf8(data: bytes) -> bool:
    """A log cut off inside a character is still UTF-8. Any other reading would garble all of it."""
    text = data.decode("utf-8", "replace")
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return (good > 4 * bad or data.startswith(codecs.BOM_UTF8)) and not _is_binary(text)
