"""Prepares EPUB books for anydoc: marks raised, hidden and symbol text, and drops the readings of ruby."""

import re
from contextlib import suppress

from lxml import etree

from library_of_context.text.documents import formats, marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.readers import html_looks, office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import Element, Package, name_of, wrap_text

_CSS_CLASS = re.compile(r"\.([\w-]++)\s*\{([^{}]*)")
_RAISED = re.compile(r"(?:vertical-align|text-position)\s*:\s*super|(?<![\w-])top\s*:\s*-")
_LOWERED = re.compile(r"(?:vertical-align|text-position)\s*:\s*sub|(?<![\w-])top\s*:\s*0?\.\d+em")


def convert(package: Package, job: Job) -> Document:
    if "meta-inf/rights.xml" in package.members and "meta-inf/encryption.xml" in package.members:
        raise formats.locked()
    sheets = b" ".join(package.open(name).read() for name in package.members if name.endswith(".css"))
    classes: dict[str, str] = {}
    for name, style in _CSS_CLASS.findall(sheets.decode("latin-1")):
        classes[name] = f"{style};{classes.get(name, '')}"
    for name in package.members:
        if name.endswith((".xhtml", ".html", ".htm")):
            with suppress(etree.XMLSyntaxError):  # anydoc forgives more.
                _mark(package.xml(name), classes)
    return office.convert(package.edited(), "epub", job)


def _mark(page: Element, classes: dict[str, str]) -> None:
    etree.strip_elements(page, "{*}rt", "{*}rp", with_tail=False)
    for element in page.iter(etree.Element):
        by_class = (classes.get(name, "") for name in element.get("class", "").split())
        style = ";".join([element.get("style", ""), *by_class])
        element.text = element.text and marks.Look(font=html_looks.font_of(style)).apply(element.text)
        if name_of(element) == "sup" or _RAISED.search(style):
            wrap_text(element, marks.RAISED)
        elif name_of(element) == "sub" or _LOWERED.search(style):
            wrap_text(element, marks.LOWERED)
        if name_of(element) == "input" and element.get("type") in ("checkbox", "radio"):
            element.tail = ("☑ " if "checked" in element.attrib else "☐ ") + (element.tail or "")
        if element.get("hidden") is not None:
            wrap_text(element, marks.HIDDEN)
