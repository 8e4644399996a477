"""ChatGPT's export. A conversation is a tree, of which the branch that was last on screen is read."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import Message, compact_json, digest
from library_of_context.producers.transcripts.reader import (
    EMPTY,
    OTHER_BRANCH,
    REASONING,
    ConversationStart,
    Ignored,
    Item,
    Reader,
    Skipped,
    Turn,
    branch,
    fields,
    items,
    paragraphs,
    unknown,
)

_TEXT_FIELDS = {
    "code": ("text",),
    "execution_output": ("text",),
    "system_error": ("name", "text"),
    "tether_quote": ("title", "url", "text"),
    "sonic_webpage": ("title", "url", "text"),
    "tether_browsing_display": ("summary", "result"),
    "user_editable_context": ("user_profile", "user_instructions"),
    "model_editable_context": ("model_set_context",),
}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class ChatGPT(Reader):
    name = "chatgpt"

    @staticmethod
    def recognises(value: object) -> bool:
        return any("message" in fields(node) for node in fields(fields(value).get("mapping")).values())

    def read(self, value: Any, line: int) -> Iterator[Item]:
        if not isinstance(mapping := fields(value).get("mapping"), dict):
            raise InvalidInput(f"It is {shown(value)}, not a conversation with a mapping.")
        parents = {key: fields(node).get("parent") for key, node in mapping.items()}
        messages = {key: found for key, node in mapping.items() if (found := fields(node).get("message"))}
        if not (path := branch(parents, value.get("current_node")) or branch(parents, _last_leaf(parents))):
            yield Ignored(EMPTY)
            return
        thread = f"{self.name}:{check_name(value.get('conversation_id') or value.get('id') or path[0], 'id')}"
        yield ConversationStart()
        yield Ignored(OTHER_BRANCH, len(messages.keys() - set(path)))
        time, call_id = value.get("create_time"), None
        for key in filter(messages.__contains__, path):
            given = fields(messages[key])
            time = given.get("create_time") or time
            if fields(given.get("content")).get("content_type") in ("thoughts", "reasoning_recap"):
                yield Ignored(REASONING)
                continue
            try:
                message = _message(given, key, call_id)
            except InvalidInput as error:
                yield Skipped(f"{thread}, message {shown(key)}: {error}")
                continue
            call_id = message["tool_calls"][0]["id"] if "tool_calls" in message else None
            is_paired = call_id or "tool_call_id" in message
            yield Turn(thread, key, message, "openai" if is_paired else None, time, value.get("title"))


def _last_leaf(parents: dict[str, object]) -> str | None:
    inner = set(map(str, parents.values()))
    return next((key for key in reversed(parents) if key not in inner), next(reversed(parents), None))


def _message(given: Message, key: str, call_id: str | None) -> Message:
    """A message to a tool is a call, and a tool's message straight after it is the result."""
    role, recipient, text = fields(given.get("author")).get("role"), given.get("recipient"), _text(given)
    if role == "assistant" and recipient and recipient != "all":
        name = _NOT_IN_A_NAME.sub("_", str(recipient))[:64]
        function = {"name": name, "arguments": compact_json({"input": text})}
        call = {"id": f"call_{digest(key).hex()[:24]}", "type": "function", "function": function}
        return {"role": role, "content": None, "tool_calls": [call]}
    return {"role": role, "content": text} | ({"tool_call_id": call_id} if role == "tool" and call_id else {})


def _text(given: Message) -> str:
    content, metadata = fields(given.get("content")), fields(given.get("metadata"))
    if (kind := str(content.get("content_type"))) in _TEXT_FIELDS:
        return paragraphs(content.get(name) for name in _TEXT_FIELDS[kind])
    if not isinstance(parts := content.get("parts"), list):
        raise unknown("Its content_type", content.get("content_type"))
    files = [f"[file: {fields(file).get('name')}]" for file in items(metadata.get("attachments"))]
    instructions = fields(metadata.get("user_context_message_data")).values()
    text = paragraphs(map(_part, parts))
    if fields(given.get("author")).get("role") == "assistant":
        text = without_markup(text, metadata)
    return paragraphs([text, *files, *instructions])


def _part(part: object) -> object:
    if not isinstance(part, dict):
        return part
    return part.get("text") or f"[{str(part.get('content_type', 'file')).removesuffix('_asset_pointer')}]"


_CARD = "\ue200[^\ue200\ue201]*\ue201"
"""Private-use characters enclose a kind and its arguments, with U+E202 between them."""
_OLD_CITATION = "【[^【】†]*†[^【】]*】"
_MARKUP = re.compile(f" ?({_CARD}|{_OLD_CITATION})")
_STRAY_MARKS = re.compile("[\ue200-\ue206]")


def without_markup(text: str, metadata: Message) -> str:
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
