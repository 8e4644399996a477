"""Writes into a web page's text what its tags and styles show: struck, hidden, raised and symbol text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from library_of_context.text.documents import marks

PERMALINKS = {"¶", "#", "§", "\u200b"}
_BY_TAG = {
    marks.RAISED: "sup",
    marks.LOWERED: "sub",
    marks.STRUCK: "del, s, strike",
    marks.HIDDEN: "[hidden], dialog:not([open])",
}
_BY_STYLE = {
    marks.RAISED: re.compile(r"vertical-align\s*:\s*super", re.I),
    marks.LOWERED: re.compile(r"vertical-align\s*:\s*sub", re.I),
    marks.STRUCK: re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.I),
    marks.HIDDEN: re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I),
}
_NOTATION = {
    "q": "“{}”",
    "mfrac": "({})/({})",
    "msqrt": "√({})",
    "mroot": "root({}, {})",
    "msup": "{}^({})",
    "msub": "{}_({})",
    "msubsup": "{}_({})^({})",
    "svg text": " {} ",
}
_SIDE_BY_SIDE = re.compile(r"display\s*:\s*(?:inline-)?(?:flex|grid)", re.I)
_LIST_STYLES = {
    "a": re.compile(r"list-style[^;]*lower-(?:alpha|latin)", re.I),
    "A": re.compile(r"list-style[^;]*upper-(?:alpha|latin)", re.I),
    "i": re.compile(r"list-style[^;]*lower-roman", re.I),
    "I": re.compile(r"list-style[^;]*upper-roman", re.I),
}
_SHOWN = re.compile(r"display\s*:\s*+(?!none)|visibility\s*:\s*visible", re.I)
_FONT = re.compile(r"""(?<![\w-])font(?:-family)?\s*:\s*["']?([^;,"']+)""", re.I)
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
_TYPED = "input[value]:is(:not([type]), [type=text i], [type=number i], [type=date i], [type=email i])"
_CSS_RULE = re.compile(r"([^{};]*+)(?:\{((?:[^{}]++|\{[^{}]*+\})*+)\}|[{};]|\Z)")

_Rules = list[tuple[str, str]]
"""The selector and the properties of each rule in a page's style sheets."""


def mark(page: LexborHTMLParser) -> None:
    sheet = _CSS_COMMENT.sub("", " ".join(style.text() for style in page.css("style")))
    rules = [(selector.strip(), style) for selector, style in _CSS_RULE.findall(sheet) if "@" not in selector]
    _write_symbols(page)
    _write_forms(page)
    _write_notation(page)
    _write_layout(page, rules)
    _mark_looks(page, rules)


def font_of(style: str) -> str:
    """The first font that a list of CSS properties names."""
    return found[1].strip() if (found := _FONT.search(style)) else ""


def _write_symbols(page: LexborHTMLParser) -> None:
    """Word and Outlook write a micro sign as an m in the Symbol font."""

    def font(node: LexborNode) -> str:
        return font_of(style_of(node)) or (node.attributes.get("face") or "").partition(",")[0]

    for styled in page.css("font[face], [style*=font i]"):
        look, nodes = marks.Look(font=font(styled)), list(styled.iter(include_text=True))
        while nodes and marks.is_symbol_font(look.font):
            if (node := nodes.pop()).tag == "-text":
                node.replace_with(look.apply(node.text_content or ""))
            elif node.is_element_node and not font(node):
                nodes += node.iter(include_text=True)


def _write_forms(page: LexborHTMLParser) -> None:
    """Write what is ticked, typed or chosen in a form."""
    for box in page.css("input[type=checkbox i], input[type=radio i]"):
        box.insert_after("☑ " if "checked" in box.attributes else "☐ ")
    for typed in page.css(_TYPED):
        typed.insert_after(f" {typed.attributes.get('value') or ''} ")
    for chosen in page.css("option[selected]"):
        chosen.insert_child(" [selected]")


def _write_notation(page: LexborHTMLParser) -> None:
    """Write the signs that a browser draws for formulas and quotations."""
    for formula in page.css("math"):
        if source := formula.css_first('annotation[encoding="application/x-tex"]'):
            formula.insert_before(f"${source.text().strip()}$")
            formula.decompose()
    for tag, notation in _NOTATION.items():
        before, *between, after = notation.split("{}")
        for node in page.css(tag):
            for child, sign in zip(list(node.iter())[1:], between, strict=False):
                child.insert_before(sign)
            node.insert_before(before)
            node.insert_after(after)


def _write_layout(page: LexborHTMLParser, rules: _Rules) -> None:
    """Keep apart the boxes that lie side by side, and give each list the markers that its style names."""
    in_listings = {node.mem_id for node in page.css("pre *")}
    for row in _by_rule(page, rules, _SIDE_BY_SIDE) + _by_own_style(page, _SIDE_BY_SIDE):
        for box in [each for each in row.iter() if each.mem_id not in in_listings]:
            box.insert_before(" ")
            box.insert_after(" ")
    for find in partial(_by_rule, page, rules), partial(_by_own_style, page):
        for kind, pattern in _LIST_STYLES.items():
            for node in find(pattern):
                if node.tag == "ol":
                    node.attrs["type"] = kind


def _mark_looks(page: LexborHTMLParser, rules: _Rules) -> None:
    """Hidden text is kept with its mark, since a page often shows it after a click."""
    for mark, pattern in _BY_STYLE.items():
        nodes = _by_rule(page, rules, pattern)
        if nodes and mark == marks.HIDDEN:
            nodes = _still_hidden(page, nodes, rules)
        nodes += page.css(_BY_TAG[mark]) + _by_own_style(page, pattern)
        texts = {
            text.mem_id: text
            for node in nodes
            if node.tag not in ("html", "body")
            for text in node.traverse(include_text=True)
            if text.tag == "-text"
        }
        for text in texts.values():
            if (words := text.text_content or "").strip() not in ("", *PERMALINKS):
                text.replace_with(marks.wrap(words, mark))


def _still_hidden(page: LexborHTMLParser, nodes: list[LexborNode], rules: _Rules) -> list[LexborNode]:
    """Without the nodes that a class, an id or their own style shows again, such as the open tab."""
    showing = (each for each, style in rules if _SHOWN.search(style) and ("." in each or "#" in each))
    shown = {node.mem_id for node in _matching(page, showing)}
    return [node for node in nodes if node.mem_id not in shown and not _SHOWN.search(style_of(node))]


def _by_rule(page: LexborHTMLParser, rules: _Rules, pattern: re.Pattern[str]) -> list[LexborNode]:
    return _matching(page, (selector for selector, style in rules if pattern.search(style)))


def _by_own_style(page: LexborHTMLParser, pattern: re.Pattern[str]) -> list[LexborNode]:
    return [node for node in page.css("[style]") if pattern.search(style_of(node))]


def _matching(page: LexborHTMLParser, selectors: Iterable[str]) -> list[LexborNode]:
    nodes = []
    for selector in selectors:
        with suppress(SelectolaxError):
            nodes += page.css(selector) if ":" not in selector else []
    return nodes


def style_of(node: LexborNode) -> str:
    return node.attributes.get("style") or ""
