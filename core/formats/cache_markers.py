"""Cache markers: the fields with which a client says where a cached prefix ends."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from library_of_context.core.values import Message

FIELDS = ("cache_control", "prompt_cache_breakpoint")
MOST_IN_A_REQUEST = 4

_CONTAINERS = (dict, list)
_DATA = frozenset(("input", "input_schema", "input_examples", "parameters", "arguments", "schema"))
"""What these fields hold is the model's or a tool's, and may use any name."""


def marked(value: Any) -> Iterator[Message]:
    """The messages, blocks and tools in the value that have a marker, at any depth and in order."""
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, _CONTAINERS) and key not in _DATA:
                yield from marked(item)
        if not value.keys().isdisjoint(FIELDS) and any(value.get(field) for field in FIELDS):
            yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from marked(item)


def count(value: Any) -> int:
    return sum(1 for _ in marked(value))


def without(value: Any) -> Any:
    """A copy with no markers."""
    if isinstance(value, dict):
        return {k: item if k in _DATA else without(item) for k, item in value.items() if k not in FIELDS}
    return [without(item) for item in value] if isinstance(value, list) else value


def keep_as_many(messages: list[Message], transcript: Any) -> None:
    """Keeps no more markers than the client's transcript has. A long one is walked only if need be."""
    if present := count(messages):
        keep_newest(messages, len(list(islice(marked(transcript), present))))


def keep_newest(messages: list[Message], most: int) -> None:
    """Removes the other markers. A client moves its markers along, but each stored message keeps its own."""
    for block in list(marked(messages))[::-1][max(most, 0) :]:
        for field in FIELDS:
            block.pop(field, None)
