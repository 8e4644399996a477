"""The zip archive around a Word or Excel file: what it is, how far it unpacks, and how its parts link."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Refused

_FORMATS = {"document": "docx", "workbook": "xlsx"}
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class Package:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"PK"):  # Office wraps an encrypted archive in its older container.
            if _ENCRYPTED in data:
                raise formats.locked()
            raise Refused("No converter for Office's older formats. Save it as DOCX, XLSX or PDF.")
        self.data = data
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._members = {member.filename.lower(): member for member in self._archive.infolist()}
        if any(member.flag_bits & 1 for member in self._members.values()):
            raise formats.locked()
        unpacked = sum(member.file_size for member in self._archive.infolist())
        limits.check_size("unpacked, it", unpacked, limits.UNPACKED_BYTES)

        self.main = next(self.linked("", "officeDocument"), "")
        self.root = self.xml(self.main) if self.main.endswith(".xml") else Element("")
        if self.root.tag not in _FORMATS:
            raise Refused("No converter for this kind of archive. Unpack it, or save it as PDF.")
        self.format = _FORMATS[self.root.tag]

    def read(self, part: str) -> bytes:
        return self._archive.read(self._members[part.lower()])

    def xml(self, part: str) -> Element:
        """With namespaces dropped: strict and transitional files differ in little else."""
        root = fromstring(self.read(part))
        for element in root.iter():
            element.tag = _local(element.tag)
            if element.attrib:
                element.attrib = {_local(name): value for name, value in element.items()}
        return root

    def links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The id, kind and name of each part in the archive that this one links to."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing.lower() in self._members:
            for link in self.xml(listing):
                target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", ""))))
                if (target := target.lstrip("/")).lower() in self._members:
                    yield link.get("Id", ""), link.get("Type", "").rpartition("/")[2], target

    def linked(self, part: str, kind: str) -> Iterator[str]:
        return iter(sorted(target for _, its_kind, target in self.links(part) if its_kind == kind))

    def linked_xml(self, part: str, kind: str) -> Iterator[Element]:
        return map(self.xml, self.linked(part, kind))


def value(element: Element, path: str) -> str | None:
    found = element.find(path)
    return None if found is None else found.get("val")


def text_of(element: Element) -> str:
    """The words of a comment or a drawing, a line for each paragraph."""
    paragraphs = element.findall(".//p") or [element]
    return "\n".join("".join(run.text or "" for run in each.iter("t")) for each in paragraphs)


def _local(name: str) -> str:
    return name.rpartition("}")[2]
