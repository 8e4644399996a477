"""Turns the markup with which ChatGPT draws citations and cards into plain text."""

import json
import re
from contextlib import suppress

from library_of_context.core.values import Message
from library_of_context.producers.transcripts.reader import fields, items

_CARD = "\ue200[^\ue200\ue201]*\ue201"
"""Private-use characters enclose a kind and its arguments, with U+E202 between them."""
_OLD_CITATION = "【[^【】†]*†[^【】]*】"
_MARKUP = re.compile(f" ?({_CARD}|{_OLD_CITATION})")
_STRAY_MARKS = re.compile("[\ue200-\ue206]")


def readable(text: str, metadata: Message) -> str:
    """A citation becomes its sources, and an entity its name. A card with no text is left out."""
    sources: dict[str, str] = {}
    for cited in map(fields, items(metadata.get("citations"))):
        if isinstance(start := cited.get("start_ix"), int) and isinstance(end := cited.get("end_ix"), int):
            sources[text[start:end]] = _links([cited.get("metadata")])
    for reference in map(fields, items(metadata.get("content_references"))):
        alt = reference.get("alt")
        links = _links([*items(reference.get("items")), reference])
        if said := alt if alt and isinstance(alt, str) else links:
            sources[str(reference.get("matched_text")).strip()] = said

    def plain(match: re.Match[str]) -> str:
        said = sources.get(match[1]) or _own_text(match[1])
        needs_space = match[0] != match[1] or (said.startswith("(") and match.start() > 0)
        return f" {said}" if said and needs_space else said

    return _STRAY_MARKS.sub("", _MARKUP.sub(plain, text))


def _links(sources: list[object]) -> str:
    named = ((each.get("title") or each.get("name"), each.get("url")) for each in map(fields, sources))
    links = [f"[{title or url}]({url})" if url else str(title) for title, url in named if title or url]
    return f"({', '.join(dict.fromkeys(links))})" if links else ""


def _own_text(markup: str) -> str:
    match markup[1:-1].split("\ue202"):
        case [kind, arguments] if kind.endswith("entity"):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return str(json.loads(arguments)[1])
        case ["url", title, address]:
            return f"[{title}]({address})" if address.startswith("http") else title
    return ""
