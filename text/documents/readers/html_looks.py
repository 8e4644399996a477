"""Writes into a web page's text what its tags and styles show: struck, hidden, raised and symbol text."""

import re
from collections.abc import Iterable
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from library_of_context.text.documents import marks

PERMALINKS = {"¶", "#", "§", "\u200b"}
_BY_TAG = {
    marks.RAISED: "sup, msup > :last-child",
    marks.STRUCK: "del, s, strike",
    marks.HIDDEN: "[hidden], dialog:not([open])",
}
_BY_STYLE = {
    marks.RAISED: re.compile(r"vertical-align\s*:\s*super", re.I),
    marks.STRUCK: re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.I),
    marks.HIDDEN: re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I),
}
_SHOWN = re.compile(r"display\s*:\s*+(?!none)|visibility\s*:\s*visible", re.I)
_FONT = re.compile(r"""(?<![\w-])font(?:-family)?\s*:\s*["']?([^;,"']+)""", re.I)
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
_TYPED = "input[value]:is(:not([type]), [type=text i], [type=number i], [type=date i], [type=email i])"
_CSS_RULE = re.compile(r"([^{};]*+)(?:\{((?:[^{}]++|\{[^{}]*+\})*+)\}|[{};]|\Z)")


def mark(page: LexborHTMLParser) -> None:
    _write_symbols(page)
    _write_forms(page)
    _mark_looks(page)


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
    """Write what is ticked, typed or chosen in a form, and the bar of a fraction."""
    for box in page.css("input[type=checkbox i], input[type=radio i]"):
        box.insert_after("☑ " if "checked" in box.attributes else "☐ ")
    for typed in page.css(_TYPED):
        typed.insert_after(f" {typed.attributes.get('value') or ''} ")
    for chosen in page.css("option[selected]"):
        chosen.insert_child(" [selected]")
    for fraction in page.css("mfrac"):
        for index, half in enumerate(list(fraction.iter())):
            half.insert_before("/(" if index else "(")
            half.insert_after(")")


def _mark_looks(page: LexborHTMLParser) -> None:
    """Mark raised, struck and hidden text. Hidden text is kept, since a page often shows it after a click."""
    sheet = _CSS_COMMENT.sub("", " ".join(style.text() for style in page.css("style")))
    rules = [(selector.strip(), style) for selector, style in _CSS_RULE.findall(sheet) if "@" not in selector]
    styled = page.css("[style]")
    for mark, pattern in _BY_STYLE.items():
        nodes = _matching(page, (selector for selector, style in rules if pattern.search(style)))
        if nodes and mark == marks.HIDDEN:
            nodes = _still_hidden(page, nodes, rules)
        nodes += page.css(_BY_TAG[mark]) + [node for node in styled if pattern.search(style_of(node))]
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


def _still_hidden(
    page: LexborHTMLParser, nodes: list[LexborNode], rules: list[tuple[str, str]]
) -> list[LexborNode]:
    """Without the nodes that a class, an id or their own style shows again, such as the open tab."""
    showing = (each for each, style in rules if _SHOWN.search(style) and ("." in each or "#" in each))
    shown = {node.mem_id for node in _matching(page, showing)}
    return [node for node in nodes if node.mem_id not in shown and not _SHOWN.search(style_of(node))]


def _matching(page: LexborHTMLParser, selectors: Iterable[str]) -> list[LexborNode]:
    nodes = []
    for selector in selectors:
        with suppress(SelectolaxError):
            nodes += page.css(selector) if ":" not in selector else []
    return nodes


def style_of(node: LexborNode) -> str:
    return node.attributes.get("style") or ""
