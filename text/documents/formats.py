"""Chooses a file's reader from its content, and from its name only where the content does not decide."""

import re
from importlib.util import find_spec
from typing import Literal, TypeAlias

from library_of_context.text.documents import limits
from library_of_context.text.documents.document import Refused

Reader: TypeAlias = Literal["pdf", "zip", "ole", "rtf", "image", "html", "eml", "ipynb"]
"""What a zip archive or an OLE container holds is for the converter's process to find out."""

HEAD_BYTES = 4096
INSTALL_OCR = "Install the `ocr` extra to read it."

_ALIASES = {
    "": "txt",
    "htm": "html",
    "md": "markdown",
    "mdown": "markdown",
    "mkd": "markdown",
    "tab": "tsv",
    "text": "txt",
    "xhtml": "html",
    "yml": "yaml",
}
_SIGNATURES: dict[Reader, re.Pattern[bytes]] = {
    "pdf": re.compile(rb"\s*%PDF-\d"),
    "zip": re.compile(rb"PK\x03\x04|PK\x05\x06"),
    "ole": re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    "rtf": re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf"),
    "image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*"),
}
_UNCONVERTED = {
    "PostScript": re.compile(rb"%!PS"),
    "archives": re.compile(rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd"),
}
_BY_NAME: dict[str, Reader] = {"html": "html", "eml": "eml", "mht": "eml", "mhtml": "eml", "ipynb": "ipynb"}
_NEVER_TEXT = set("pdf docx docm dotx xlsx xlsm xltx pptx pptm ppsx odt ods odp epub".split())
_EXPORTS = {"doc", "xls"}  # Web applications export HTML under these names, at times wrapped as a mail.
_HTML = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html)\b", re.I | re.S)
_FRAGMENT = re.compile(rb"\s*<(?:table|meta|style|div)\b", re.I)
_MIME = re.compile(rb"(?:[\w-]+:.*\n)*MIME-Version:", re.I)


def named_format(suffix: str) -> str:
    name = suffix.removeprefix(".").lower()
    return _ALIASES.get(name, name) if name.isalnum() else "txt"


def reader_for(head: bytes, named: str, size: int) -> Reader | None:
    """The reader that a file's first bytes call for, or None if it is plain text."""
    reader = _by_content(head, named) or _BY_NAME.get(named)
    if not reader and named in _NEVER_TEXT:
        raise damaged(named)
    is_text = reader in (None, "html")
    limits.check_size("the file", size, limits.TEXT_BYTES if is_text else limits.FILE_BYTES)
    if reader == "image" and not has_ocr():
        raise Refused(f"No text: it is a picture. {INSTALL_OCR}")
    return reader


def _by_content(head: bytes, named: str) -> Reader | None:
    for reader, signature in _SIGNATURES.items():
        if signature.match(head):
            return reader
    if named == "pdf" and b"%PDF-" in head:
        return "pdf"
    for kind, signature in _UNCONVERTED.items():
        if signature.match(head):
            raise no_converter(kind)
    if named == "txt" or named in _EXPORTS or named in _NEVER_TEXT:
        start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")  # The same in every encoding.
        if _HTML.match(start) or (named in _EXPORTS and _FRAGMENT.match(start)):
            return "html"
        if named in _EXPORTS and _MIME.match(start):
            return "eml"
    return None


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def no_converter(kind: str) -> Refused:
    return Refused(f"No converter for {kind}. Unpack it, or save it as PDF.")


def damaged(format: str) -> Refused:
    return Refused(f"Damaged: it cannot be read as {format.upper()}. Save or download it again.")


def locked() -> Refused:
    return Refused("Protected by a password. Save a copy without one.")
