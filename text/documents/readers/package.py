"""Opens the zip archive of an Office, OpenDocument or EPUB file, and helps to read and edit its XML."""

import io
import posixpath
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, TypeAlias
from urllib.parse import unquote

import anydoc
from lxml import etree

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.readers.job import Job

Element: TypeAlias = etree._Element

# Paths are written as {*}name, since strict and transitional files differ in little but their namespaces.
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
_OOXML = {"document": "docx", "workbook": "xlsx", "presentation": "pptx"}


class Package:
    def __init__(self, data: bytes, job: Job) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self.members = {member.filename.lower(): member for member in self._archive.infolist()}
        if any(member.flag_bits & 1 for member in self.members.values()):
            raise formats.locked()
        job.unpack(sum(member.file_size for member in self._archive.infolist()))
        self._parsed: dict[str, Element] = {}
        self.main = min(self.linked("", "officeDocument"), default="")
        self.format: str | None = None
        if self.main.endswith(".xml"):
            self.format = _OOXML.get(name_of(self.xml(self.main)))
        elif not self.main:
            self.format = anydoc.format_from_bytes(data)

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self.members[part.lower()])

    def xml(self, part: str) -> Element:
        """A part's XML. It is parsed once, and changes to it appear in `edited`."""
        if (key := part.lower()) not in self._parsed:
            self._parsed[key] = etree.fromstring(self.open(part).read(), _PARSER)
        return self._parsed[key]

    def edited(self) -> bytes:
        """A new archive, with the changes that were made to its XML."""
        trees = {key: etree.tostring(root, encoding="utf-8") for key, root in self._parsed.items()}
        return archive(
            {member.filename: trees.get(key) or self.open(key).read() for key, member in self.members.items()}
        )

    def links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The id, kind and name of each part in the archive that this one links to."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing.lower() in self.members:
            for link in self.xml(listing):
                target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", ""))))
                if (target := target.lstrip("/")).lower() in self.members:
                    yield link.get("Id", ""), link.get("Type", "").rpartition("/")[2], target

    def linked(self, part: str, kind: str) -> list[str]:
        return sorted(target for _, its_kind, target in self.links(part) if its_kind == kind)

    def linked_xml(self, part: str, kind: str) -> Iterator[Element]:
        return map(self.xml, self.linked(part, kind))


def archive(members: Mapping[str, bytes | str]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as opened:
        for name, content in members.items():
            opened.writestr(name, content)
    return packed.getvalue()


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """An attribute in any namespace, or an empty string."""
    items = () if element is None else element.items()
    return next((str(value) for key, value in items if key.rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    """Whether an element such as ``<strike/>`` is there, and is not turned off by its value."""
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def is_within(element: Element, *tags: str) -> bool:
    return next(element.iterancestors(*tags), None) is not None


def style_chain(
    name: str, styles: Mapping[str, Element], parent_of: Callable[[Element], str]
) -> list[Element]:
    """A style and those on which it is based, with the base first."""
    chain: list[Element] = []
    while name and (style := styles.get(name)) is not None and style not in chain:
        chain.insert(0, style)
        name = parent_of(style)
    return chain


def add(parent: Element, path: str) -> Element:
    """Add nested elements, such as ``r/t``, in the parent's namespace. Returns the innermost."""
    for name in path.split("/"):
        parent = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))
    return parent


def wrap_text(element: Element, mark: str) -> None:
    """Put one of the `marks` around all text within an element."""
    for each in element.iter():
        each.text = each.text and marks.wrap(each.text, mark)
        if each is not element:
            each.tail = each.tail and marks.wrap(each.tail, mark)


def paragraphs(element: Element) -> list[str]:
    """The words of a header, a comment or a drawing, for each paragraph that has any."""
    texts: dict[Element | None, str] = {}
    for piece in element.iter("{*}t", "{*}tab", "{*}ptab", "{*}br"):
        if not is_within(piece, "{*}Fallback", "{*}del", "{*}moveFrom"):
            paragraph = next(piece.iterancestors("{*}p"), None)
            words = (piece.text or "") if name_of(piece) == "t" else " "
            texts[paragraph] = texts.get(paragraph, "") + words
    return [text.strip() for text in texts.values() if text.strip()]
