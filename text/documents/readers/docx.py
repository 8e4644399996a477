"""Prepares DOCX files for anydoc: marks how their text looks, and takes out headers and comments."""

from dataclasses import dataclass
from functools import cache

from lxml import etree

from library_of_context.text.documents import marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import charts, fields, office
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.readers.package import (
    Element,
    Package,
    add,
    attribute,
    is_on,
    is_within,
    name_of,
    paragraphs,
    style_chain,
)

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_RAISED_HALF_POINTS = 6
_TEXT_OF_RUN = ("{*}t", "{*}sym", "{*}noBreakHyphen")


def convert(package: Package, job: Job) -> Document:
    body, extras = package.xml(package.main), office.Extras()
    kinds = ("styles", "header", "footer", "comments", "footnotes", "endnotes")
    links, unused = sorted(package.links(package.main), key=lambda link: link[2]), _unused_margins(package)
    parts = {
        kind: [package.xml(part) for link, its_kind, part in links if its_kind == kind and link not in unused]
        for kind in kinds
    }
    styles = {attribute(style, "styleId"): style for part in parts.pop("styles") for style in part}
    texts = [body, *(part for kind in parts.values() for part in kind)]
    for part in texts:
        _drop_ruby(part)
        _write_word_art(part)
        _write_fields(part, job)
    _mark_runs(texts, styles)
    _drop_deleted_notes(body, parts["footnotes"] + parts["endnotes"])
    _accept_deletions(body)
    _keep_ticks(package)
    charts.prepare(package, package.main)
    extras.headers = [text for part in parts["header"] for text in paragraphs(part)]
    extras.footers = [text for part in parts["footer"] for text in paragraphs(part)]

    _cite_comments(body, parts["comments"], extras)
    for chunk in list(body.iter("{*}altChunk")):
        mark = job.not_read("an inserted file", "Word merges it in when it next saves the file")
        _write(add(_renamed(chunk, "p"), "r/t"), mark)
    return office.convert(package.edited(), "docx", job, extras)


def _unused_margins(package: Package) -> set[str]:
    """The link ids of headers and footers for first or even pages, if Word is set not to show them."""
    body = package.xml(package.main)
    settings = package.linked_xml(package.main, "settings")
    is_used = {
        "first": any(map(is_on, body.iter("{*}titlePg"))),
        "even": any(is_on(each.find("{*}evenAndOddHeaders")) for each in settings),
    }
    references = list(body.iter("{*}headerReference", "{*}footerReference"))
    used = {attribute(each, "id") for each in references if is_used.get(attribute(each, "type"), True)}
    return {attribute(each, "id") for each in references} - used


def _keep_ticks(package: Package) -> None:
    """anydoc makes every bullet a dash, but keeps the label of a numbered item. So a tick becomes a label."""
    for numbering in package.linked_xml(package.main, "numbering"):
        for level in numbering.iter("{*}lvl"):
            kind, label = level.find("{*}numFmt"), level.find("{*}lvlText")
            tick = marks.tick(attribute(label, "val"), attribute(level.find("{*}rPr/{*}rFonts"), "ascii"))
            if tick and kind is not None and label is not None:
                value = etree.QName(etree.QName(level).namespace, "val").text
                kind.set(value, "decimal")
                label.set(value, tick)


def _cite_comments(body: Element, parts: list[Element], extras: office.Extras) -> None:
    """Put each comment's mark after the last word of its paragraph, so that it breaks no sentence."""
    citations = {attribute(reference, "id"): reference for reference in body.iter("{*}commentReference")}
    for comment in (comment for part in parts for comment in part):
        mark = extras.comment(attribute(comment, "author"), "\n".join(paragraphs(comment)))
        if (reference := citations.get(attribute(comment, "id"))) is not None:
            paragraph = next(reference.iterancestors("{*}p"), body)
            _write(add(paragraph, "r/t"), mark)
            paragraph.extend([child for child in paragraph if _is_only_a_text_box(child)])


def _is_only_a_text_box(element: Element) -> bool:
    return name_of(element) == "r" and element.find("{*}t") is None and element.find(".//{*}p") is not None


def _drop_ruby(part: Element) -> None:
    """Keep a word without its ruby, the pronunciation that is printed above it. anydoc would drop both."""
    for run in part.findall(".//{*}r/{*}ruby/.."):
        for base in reversed(run.findall("{*}ruby/{*}rubyBase/*")):
            run.addnext(base)


def _write_word_art(part: Element) -> None:
    """A watermark such as DRAFT is WordArt, whose text is an attribute of its shape."""
    for shape in part.findall(".//{*}textpath[@string]"):
        if (run := next(shape.iterancestors("{*}r"), None)) is not None:
            _write(add(run, "t"), f" {shape.get('string')} ")


@dataclass
class _Field:
    start: Element
    code: str = ""
    has_result: bool = False


def _write_fields(part: Element, job: Job) -> None:
    """Give each field that has no result the text which Word draws for it."""
    opened: list[_Field] = []
    for piece in list(part.iter("{*}fldChar", "{*}instrText", "{*}t")):
        kind = attribute(piece, "fldCharType") or name_of(piece)
        if kind == "begin":
            opened.append(_Field(piece))
        elif opened and kind == "instrText":
            opened[-1].code += piece.text or ""
        elif opened and kind == "t":
            opened[-1].has_result = True
        elif opened and kind == "end" and not (field := opened.pop()).has_result:
            text = add(field.start, "t")
            _write(text, _answer(field.start) or fields.shown(field.code, job))
            field.start.addprevious(text)


def _answer(start: Element) -> str:
    """What is ticked or chosen in a field of a form."""
    if (box := start.find("{*}ffData/{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return "☑ " if is_on(box.find("{*}default") if state is None else state) else "☐ "
    if entries := start.findall("{*}ffData/{*}ddList/{*}listEntry"):
        chosen = attribute(start.find(".//{*}result"), "val") or attribute(start.find(".//{*}default"), "val")
        return attribute(entries[int(chosen or 0) % len(entries)], "val")
    return ""


def _drop_deleted_notes(body: Element, parts: list[Element]) -> None:
    """Remove the footnotes and endnotes whose number in the text was deleted or hidden."""
    numbers = body.iter("{*}footnoteReference", "{*}endnoteReference")
    cited = {
        (name_of(number).removesuffix("Reference"), attribute(number, "id"))
        for number in numbers
        if not is_within(number, "{*}del", "{*}moveFrom")
    }
    for part in parts:
        part[:] = [note for note in part if (name_of(note), attribute(note, "id")) in cited]


def _accept_deletions(body: Element) -> None:
    """Remove deleted rows and paragraphs. anydoc would keep them empty, and count them in a numbered list."""
    rows = [row for row in body.iter("{*}tr") if row.find("{*}trPr/{*}del") is not None]
    clauses = [
        p for p in body.iter("{*}p") if p.find("{*}pPr/{*}rPr/{*}del") is not None and not paragraphs(p)
    ]
    for deleted in rows + clauses:
        if (parent := deleted.getparent()) is not None:
            parent.remove(deleted)


def _mark_runs(parts: list[Element], styles: dict[str, Element]) -> None:
    @cache
    def inherited(name: str) -> dict[str, Element]:
        """A style's run properties, over those of the styles on which it is based."""
        chain = style_chain(name, styles, lambda style: attribute(style.find("{*}basedOn"), "val"))
        return {name_of(each): each for style in chain for each in style.iterfind("{*}rPr/*")}

    for paragraph in (paragraph for part in parts for paragraph in part.iter("{*}p")):
        base = inherited(attribute(paragraph.find("{*}pPr/{*}pStyle"), "val"))
        for run in paragraph.iter("{*}r"):
            if next(run.iterancestors("{*}p")) is paragraph:  # Not in a text box, which has its own.
                own = {name_of(each): each for each in run.iterfind("{*}rPr/*")}
                _mark_run(run, base | inherited(attribute(own.get("rStyle"), "val")) | own)


def _mark_run(run: Element, properties: dict[str, Element]) -> None:
    if is_on(properties.get("vanish")):
        for piece in list(run.iterchildren(*_TEXT_OF_RUN, "{*}footnoteReference", "{*}endnoteReference")):
            run.remove(piece)
    lift = attribute(properties.get("position"), "val")
    look = Look(
        struck=is_on(properties.get("strike")) or is_on(properties.get("dstrike")),
        raised=attribute(properties.get("vertAlign"), "val") == "superscript"
        or (lift.isdecimal() and int(lift) >= _RAISED_HALF_POINTS),
        lowered=attribute(properties.get("vertAlign"), "val") == "subscript",
        font=attribute(properties.get("rFonts"), "ascii"),
    )
    for piece in run.iterchildren(*_TEXT_OF_RUN):
        if name_of(piece) == "t":
            piece.text = look.apply(piece.text or "")
            continue
        text = "-"  # anydoc drops a hyphen that does not break, so 10-20 would read as 1020.
        if name_of(piece) == "sym":
            text = marks.symbol(chr(int(attribute(piece, "char") or "3F", 16)), attribute(piece, "font"))
        _write(_renamed(piece, "t"), look._replace(font="").apply(text))


def _renamed(element: Element, name: str) -> Element:
    element.tag = etree.QName(etree.QName(element).namespace, name).text
    return element


def _write(element: Element, text: str) -> None:
    element.text = text
    element.set(_SPACE, "preserve")
