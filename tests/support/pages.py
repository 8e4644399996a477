"""The README and the docs, as a reader sees them. A page is named by its path in the repository."""

import re
import shlex
from collections import Counter
from itertools import groupby, pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from support.commands import ROOT

MANUAL = sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))
PAGES = ["README.md", *MANUAL]


def code_blocks(page: str, language: str) -> list[str]:
    return [token.content for token in _tokens(page) if token.type == "fence" and token.info == language]


def links(page: str, *, only_in_tables: bool = False) -> list[str]:
    """Where its links and images point."""
    return [
        str(child.attrGet("href") or child.attrGet("src"))
        for opening, token in pairwise(_tokens(page))
        if opening.type == "td_open" or not only_in_tables
        for child in token.children or ()
        if child.type in ("link_open", "image")
    ]


def anchors(page: str) -> set[str]:
    """Those that GitHub gives its headings."""
    names = Counter(
        re.sub(r"[^\w -]", "", "".join(child.content for child in token.children)).lower().replace(" ", "-")
        for opening, token in pairwise(_tokens(page))
        if opening.type == "heading_open"
    )
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def libctx_arguments(page: str) -> list[list[str]]:
    """The arguments of each ``libctx`` in its shell blocks, also within a pipe or a substitution."""
    scripts = "".join(code_blocks(page, "sh") + code_blocks(page, "procfile")).replace("\\\n", "")
    sessions = "".join(code_blocks(page, "console")).replace("\\\n", "")
    lines = scripts.splitlines() + re.findall(r"^\$ (.*)", sessions, re.MULTILINE)
    lines += re.findall(r"\$\((libctx [^)]*)\)", "\n".join(lines))
    return [
        command[place + 1 :]
        for line in lines
        if "libctx" in line
        for command in _commands(line)
        for place, word in enumerate(command)
        if word == "libctx" or word.endswith("bin/libctx")
    ]


def _commands(line: str) -> list[list[str]]:
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    runs = groupby(words, key=lambda word: re.fullmatch(r"[();<>|&]+", word) is not None)
    return [list(run) for is_operator, run in runs if not is_operator]


def _tokens(page: str) -> list[Token]:
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
