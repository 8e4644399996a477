"""Detects a file's format from its content, and from its name only where the content does not decide."""

import re

from library_of_context.text.documents.document import Refused

OFFICE = "office"  # What the container holds is for the converter's process to find out.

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
_CONTAINERS = {"pdf", "docx", "docm", "dotx", "xlsx", "xlsm", "xltx"}
_VAGUE = {"txt", "doc", "xls"}  # Web applications export HTML under these names.
_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_UNCONVERTED = {
    rb"\{\\rtf": "RTF",
    rb"%!PS": "PostScript",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": "images",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ": "archives",
}
_PDF = re.compile(rb"%PDF-\d")
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html)\b", re.I | re.S)


def named_format(suffix: str) -> str:
    name = suffix.removeprefix(".").lower()
    return _ALIASES.get(name, name) if name.isalnum() else "txt"


def binary_format(head: bytes, named: str) -> str | None:
    """The converter that a file's first bytes call for, or None if it may be text."""
    if _PDF.match(head.lstrip()) or (named == "pdf" and _PDF.search(head)):
        return "pdf"
    if head.startswith((b"PK\3\4", b"PK\5\6", _COMPOUND_FILE)):
        return OFFICE
    for signature, kind in _UNCONVERTED.items():
        if re.match(signature, head):
            raise Refused(f"No converter for {kind}. PDF, DOCX, XLSX, HTML and plain text can be read.")
    return None


def text_format(text: str, named: str) -> str:
    if (named in _VAGUE or named in _CONTAINERS) and _HTML.match(text[:4096]):
        return "html"
    if named in _CONTAINERS:
        raise damaged(named.upper())
    return named


def undecodable(named: str, cause: Refused) -> Refused:
    return damaged(named.upper()) if named in _CONTAINERS else cause


def damaged(format: str) -> Refused:
    return Refused(f"Damaged: it cannot be read as {format}. Save or download it again.")


def locked() -> Refused:
    return Refused("Protected by a password. Save a copy without one.")
