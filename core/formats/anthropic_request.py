"""The rules that Anthropic has for a whole request. Each function changes the messages that it is given."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence

from library_of_context.core.formats import cache_markers
from library_of_context.core.values import Message

CACHE_LOOKBACK_BLOCKS = 20

_CITED = {"document_index": ("document", "document_title"), "search_result_index": ("search_result", "title")}
"""For each field by which a citation counts blocks, their type and the field with the title."""
_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")


def alternating(turns: list[Message]) -> list[Message]:
    """A system message has to follow a user's turn, so a user's turn moves ahead of those before it."""
    messages: list[Message] = []
    for turn in turns:
        place = len(messages)
        while turn["role"] == "user" and place and messages[place - 1]["role"] == "system":
            place -= 1
        if place and messages[place - 1]["role"] == turn["role"] != "system":
            messages[place - 1]["content"] += turn["content"]
        else:
            messages.insert(place, turn)
    for message in messages:
        message.get("content", []).sort(key=lambda block: block["type"] != "tool_result")
    return messages


def make_call_ids_unique(messages: list[Message]) -> None:
    """A new id depends only on the messages before it, so a longer request gives the same ones."""
    used: set[str] = set()
    unanswered: defaultdict[str, deque[str]] = defaultdict(deque)
    for block in (block for message in messages for block in message.get("content", ())):
        if block["type"] == "tool_use":
            unique = stem = _NOT_IN_AN_ID.sub("_", block["id"])
            while unique in used:
                unique = f"{stem}_{len(used)}" if unique == stem else f"{unique}_"
            used.add(unique)
            unanswered[block["id"]].append(unique)
            block["id"] = unique
        # A past request that is only being shown can hold a result whose call was since erased.
        elif block["type"] == "tool_result" and (calls := unanswered[block["tool_use_id"]]):
            block["tool_use_id"] = calls[0] if block.get("status") == "running" else calls.popleft()


def drop_stale_citations(messages: list[Message]) -> None:
    """A citation counts the request's documents, so it can point at the wrong one when some have left."""
    titles: defaultdict[str, list[object]] = defaultdict(list)

    def holds(citation: Message) -> bool:
        return all(
            titles[kind][index : index + 1] == [citation.get(title)]
            for field, (kind, title) in _CITED.items()
            if isinstance(index := citation.get(field), int)
        )

    for block in (block for message in messages for block in message.get("content", ())):
        inner = block.get("content")
        for each in (block, *(inner if isinstance(inner, list) else [inner])):
            if isinstance(each, dict):
                source = each.get("content") if each.get("type") == "web_fetch_result" else each
                if isinstance(source, dict) and source.get("type") in ("document", "search_result"):
                    titles[source["type"]].append(source.get("title"))
        if block["type"] == "text" and isinstance(given := block.get("citations"), list) and given:
            block["citations"] = [each for each in given if not isinstance(each, dict) or holds(each)]
            if not block["citations"]:
                del block["citations"]


def mark_cache(head: list[Message], messages: list[Message], tools: Sequence[Message]) -> None:
    """Adds cache markers: at the end for the next request, and on the system prompt for the next laying.

    The provider looks only a limited way back from a marker, so after many new blocks the previous end is
    marked too.
    """
    messages = [message for message in messages if message["role"] != "system"]
    wanted = [message["content"][-1] for message in messages[-1:]]
    if head and not any("cache_control" in block for block in head):
        wanted.append(head[-1])
    if (
        len(messages) > 2
        and sum(len(message["content"]) for message in messages[-2:]) >= CACHE_LOOKBACK_BLOCKS
    ):
        wanted.append(messages[-3]["content"][-1])
    spare = cache_markers.MOST_IN_A_REQUEST - cache_markers.count([tools, head])
    for block in wanted[: max(0, spare)]:
        block["cache_control"] = {"type": "ephemeral"}
