"""Web pages: the words that a reader sees, with their headings, lists, tables and listings."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from library_of_context.text.documents import marks
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.encoding import decode
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import WIDEST_SPAN, Writer

_UNREAD = set("datalist head iframe noembed noframes rp rt script style template title".split())
_BLOCKS = set(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption
    figure footer form header hgroup hr legend li main menu nav ol option p section summary table td
    textarea th tr ul""".split()
)
_CONTROLS = {"a", "button", "label"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_SPACE = re.compile(r"[ \t\n\r\f]+")
_PERMALINKS = {"¶", "#", "§", "\u200b"}
_BY_TAG = {marks.RAISED: "sup", marks.STRUCK: "del, s, strike", marks.HIDDEN: "[hidden]"}
_BY_STYLE = {
    marks.RAISED: re.compile(r"vertical-align\s*:\s*super", re.I),
    marks.STRUCK: re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.I),
    marks.HIDDEN: re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I),
}
_SHOWN = re.compile(r"display\s*:\s*+(?!none)|visibility\s*:\s*visible", re.I)
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
_CSS_RULE = re.compile(r"([^{};]*+)(?:\{((?:[^{}]++|\{[^{}]*+\})*+)\}|[{};]|\Z)")


def convert(data: bytes, job: Job) -> Document:
    return _written(job.adopt(decode(data, "html", job.encoding))).document("html")


def from_text(source: str) -> Document:
    """A page within a mail or a notebook. It may be empty."""
    writer = _written(source)
    return writer.document("html") if writer.text() else Document("", "html")


def _written(source: str) -> Writer:
    page, writer = LexborHTMLParser(source), Writer()
    _mark_looks(page)
    title, first = page.css_first("head > title"), page.css_first("h1")
    if title and not (first and first.text().split() == title.text().split()):
        writer.heading(title.text(), 0)
    if page.body:
        _Flow(writer).write(page.body)
    return writer


def _mark_looks(page: LexborHTMLParser) -> None:
    """Hidden text is marked and not dropped, since a page often shows it after a click."""
    sheet = _CSS_COMMENT.sub("", " ".join(style.text() for style in page.css("style")))
    rules = [(selector.strip(), style) for selector, style in _CSS_RULE.findall(sheet) if "@" not in selector]
    styled = page.css("[style]")
    for mark, pattern in _BY_STYLE.items():
        nodes = _matching(page, (selector for selector, style in rules if pattern.search(style)))
        if nodes and mark == marks.HIDDEN:  # A narrower rule shows one of them again, such as the open tab.
            again = (each for each, style in rules if _SHOWN.search(style) and ("." in each or "#" in each))
            shown = {node.mem_id for node in _matching(page, again)}
            nodes = [n for n in nodes if n.mem_id not in shown and not _SHOWN.search(_style(n))]
        nodes += page.css(_BY_TAG[mark]) + [node for node in styled if pattern.search(_style(node))]
        texts = {
            text.mem_id: text
            for node in nodes
            if node.tag not in ("html", "body")
            for text in node.traverse(include_text=True)
            if text.tag == "-text"
        }
        for text in texts.values():
            if (words := text.text_content or "").strip() not in ("", *_PERMALINKS):
                text.replace_with(marks.wrap(words, mark))


def _matching(page: LexborHTMLParser, selectors: Iterable[str]) -> list[LexborNode]:
    nodes = []
    for selector in selectors:
        with suppress(SelectolaxError):
            nodes += page.css(selector) if ":" not in selector else []
    return nodes


def _style(node: LexborNode) -> str:
    return node.attributes.get("style") or ""


class _Flow:
    """Gathers inline text until a block ends it."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._inline: list[str] = []
        self._label = ""
        self._lists: list[int | None] = []  # The next number of each open list.

    def write(self, root: LexborNode) -> None:
        # A stack of our own, since unclosed tags nest deeper than Python recurses.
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
        if tag in _BLOCKS or tag in _HEADINGS or tag == "pre":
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
            self._lists.append(_number(node, "start", 1) if node.tag == "ol" else None)
        elif node.tag == "li":
            self._label = "- "
            if self._lists and (number := self._lists[-1]) is not None:
                number = _number(node, "value", number)
                self._label, self._lists[-1] = f"{number}. ", number + 1
        elif node.tag in _CONTROLS and node.prev and node.prev.tag in _CONTROLS:
            self._inline.append(" ")  # A menu's entries are kept apart by styles alone.

    def _close(self, node: LexborNode) -> None:
        if node.tag in _BLOCKS:
            self._flush()
        if node.tag == "li":
            self._label = ""
        elif node.tag in ("ol", "ul"):
            self._lists.pop()

    def _flush(self) -> None:
        lines = "".join(self._inline).split("\n")
        self._inline.clear()
        if text := "\n".join(_SPACE.sub(" ", line).strip() for line in lines).strip():
            self._writer.paragraph(self._label + text)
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
                    for text in [_text(cell)] + [""] * (min(_number(cell, "colspan", 1), WIDEST_SPAN) - 1):
                        hanging[len(cells)] = index + _number(cell, "rowspan", 1), text
                        cells.append(text)
            grid.append(cells)
        self._writer.table(grid)


def _text(node: LexborNode) -> str:
    writer = Writer()
    _Flow(writer).write(node)
    return writer.text()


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
    return inward and node.text().strip() in _PERMALINKS


def _number(node: LexborNode, attribute: str, default: int) -> int:
    written = (node.attributes.get(attribute) or "").strip()
    return int(written) if written.isdecimal() and len(written) < 10 else default
