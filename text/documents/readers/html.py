"""Web pages: the words that a reader sees, with their headings, lists, tables and listings."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from library_of_context.text.documents.document import Document
from library_of_context.text.documents.readers import html_looks
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import Writer, list_label

_UNREAD = set("annotation datalist head iframe noembed noframes rp rt script style template title".split())
_BLOCKS = set(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption
    figure footer form header hgroup hr legend li main menu nav ol option p section summary table td
    textarea th tr ul""".split()
)
_CONTROLS = {"a", "button", "label"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_SPACE = re.compile(r"[ \t\n\r\f]+")
_DEEPEST_QUOTE = 5
_WIDEST_SPAN = 100  # Columns that one merged cell may claim.
_DISPLAY_BLOCK = re.compile(r"display\s*:\s*(?:block|flex|grid|table)", re.I)
_LIST_MARKERS = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}


def convert(data: bytes, job: Job) -> Document:
    return _written(job.decode(data, "html")).document("html")


def from_text(source: str) -> Document:
    """A page within a mail or a notebook. It may be empty."""
    writer = _written(source)
    return writer.document("html") if writer.text() else Document("", "html")


def _written(source: str) -> Writer:
    page, writer = LexborHTMLParser(source), Writer()
    html_looks.mark(page)
    title, first = page.css_first("head > title"), page.css_first("h1")
    if title and not (first and first.text().split() == title.text().split()):
        writer.heading(title.text(), 0)
    if page.body:
        _Flow(writer).write(page.body)
    return writer


class _Flow:
    """Gathers inline text until a block ends it."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._inline: list[str] = []
        self._label = ""
        self._lists: list[dict[int, str]] = []  # The labels of each open list.
        self._quotes = 0

    def write(self, root: LexborNode) -> None:
        # Not recursive, because unclosed tags can nest deeper than Python's recursion limit.
        stack = [(node, True) for node in _children(root)[::-1]]
        while stack:
            node, opening = stack.pop()
            if not opening:
                self._close(node)
            elif self._open(node):
                stack += [(node, False), *((child, True) for child in _children(node)[::-1])]
        self._flush()

    def _open(self, node: LexborNode) -> bool:
        """Write what a node begins with. True if its children are still to be read."""
        tag = node.tag
        if _is_block(node) or tag in _HEADINGS or tag == "pre":
            self._flush()
        if tag == "-text":
            self._inline.append(_SPACE.sub(" ", node.text_content or "").replace("\xad", ""))
        elif tag == "br":
            self._inline.append("\n")
        elif tag == "img":
            if alternative := " ".join((node.attributes.get("alt") or "").split()):
                self._inline.append(f" [{alternative}] ")
        elif tag == "pre":
            for line_break in node.css("br"):
                line_break.replace_with("\n")
            self._writer.listing(node.text())
        elif tag in _HEADINGS:
            self._writer.heading(_text(node), _HEADINGS[tag])
        elif tag == "table" and _holds_data(node):
            self._table(node)
        elif not _is_permalink(node):
            self._begin(node)
            return True
        return False

    def _begin(self, node: LexborNode) -> None:
        if node.tag in ("ol", "ul"):
            self._lists.append(_labels(node))
        elif node.tag == "li":
            self._label = self._lists[-1].get(node.mem_id, "- ") if self._lists else "- "
        elif node.tag == "blockquote":
            self._quotes += 1
        elif node.tag in _CONTROLS and node.prev and node.prev.tag in _CONTROLS:
            self._inline.append(" ")  # A menu's entries are kept apart by styles alone.

    def _close(self, node: LexborNode) -> None:
        if _is_block(node):
            self._flush()
        if node.tag == "li":
            self._label = ""
        elif node.tag in ("ol", "ul"):
            self._lists.pop()
        elif node.tag == "blockquote":
            self._quotes -= 1

    def _flush(self) -> None:
        lines = "".join(self._inline).split("\n")
        self._inline.clear()
        if text := "\n".join(_SPACE.sub(" ", line).strip() for line in lines).strip():
            # Without the mark, a mail's quoted words would read as the sender's own.
            self._writer.paragraph("> " * min(self._quotes, _DEEPEST_QUOTE) + self._label + text)
            self._label = ""

    def _table(self, table: LexborNode) -> None:
        for caption in _children(table, "caption"):
            self._writer.paragraph(_text(caption))
        grid = []
        hanging: dict[int, tuple[int, str]] = {}  # By column: the row before which a cell ends, and its text.
        for index, row in enumerate(_rows(table)):
            cells: list[str] = []
            for cell in [*_children(row, "td", "th"), None]:
                while (above := hanging.get(len(cells))) and index < above[0]:
                    cells.append(above[1])  # Repeated, since a part may begin at this row.
                if cell:
                    width = min(_number(cell, "colspan", 1), _WIDEST_SPAN)
                    for text in [_text(cell)] + [""] * (width - 1):
                        hanging[len(cells)] = index + _number(cell, "rowspan", 1), text
                        cells.append(text)
            grid.append(cells)
        self._writer.table(grid)


def _text(node: LexborNode) -> str:
    writer = Writer()
    _Flow(writer).write(node)
    return writer.text()


def _labels(listed: LexborNode) -> dict[int, str]:
    """The label of each item of a numbered list, by the item's id."""
    if listed.tag != "ol":
        return {}
    items, labels = list(_items(listed)), {}
    marker = _LIST_MARKERS.get(listed.attributes.get("type") or "", "decimal")
    first, step = (len(items), -1) if "reversed" in listed.attributes else (1, 1)
    number = _number(listed, "start", first)
    for item in items:
        number = _number(item, "value", number)
        labels[item.mem_id] = f"{list_label(number, marker)} "
        number += step
    return labels


def _items(listed: LexborNode) -> Iterator[LexborNode]:
    """A list's own items, also those that are wrapped in another element."""
    stack = _children(listed)[::-1]
    while stack:
        if (node := stack.pop()).tag == "li":
            yield node
        elif node.tag not in ("ol", "ul"):
            stack += _children(node)[::-1]


def _is_block(node: LexborNode) -> bool:
    return node.tag in _BLOCKS or (
        node.is_element_node and _DISPLAY_BLOCK.search(html_looks.style_of(node)) is not None
    )


def _children(node: LexborNode, *tags: str) -> list[LexborNode]:
    children = node.iter(include_text=True)
    return [child for child in children if (child.tag in tags if tags else child.tag not in _UNREAD)]


def _rows(table: LexborNode) -> Iterator[LexborNode]:
    for group in (*_children(table, "thead"), *_children(table, "tbody"), *_children(table, "tfoot")):
        yield from _children(group, "tr")


def _holds_data(table: LexborNode) -> bool:
    """Whether a table holds data. Older pages and mail also use tables for layout."""
    rows = list(_rows(table))
    if table.attributes.get("role") == "presentation" or all(len(_children(r, "td", "th")) < 2 for r in rows):
        return False
    return any(_children(row, "th") for row in rows) or not table.css_first("h1, h2, h3, h4, pre")


def _is_permalink(node: LexborNode) -> bool:
    inward = node.tag == "a" and (node.attributes.get("href") or "").startswith("#")
    return inward and node.text().strip() in html_looks.PERMALINKS


def _number(node: LexborNode, attribute: str, default: int) -> int:
    written = (node.attributes.get(attribute) or "").strip()
    return int(written) if written.isdecimal() and len(written) < 10 else default
