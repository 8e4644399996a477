"""Plain lists of messages, in any provider's format. A list has no id, so its start identifies it."""

from collections.abc import Iterator
from typing import Any

from library_of_context.core.records import FormatName
from library_of_context.core.validation import shown
from library_of_context.core.values import Message, digest
from library_of_context.producers.transcripts.reader import (
    ConversationStart,
    Item,
    Reader,
    Skipped,
    Turn,
    fields,
    items,
)

_TIMES = ("at", "timestamp", "created_at", "create_time", "time")
_MESSAGE_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id", "refusal", "audio")
_BLOCKS: dict[str, FormatName] = {
    **dict.fromkeys(("tool_use", "tool_result", "image", "document", "thinking"), "anthropic"),
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), "responses"),
}


class MessageLists(Reader):
    name = "messages"

    def __init__(self) -> None:
        self._loose = _List(None)

    @staticmethod
    def recognises(value: object) -> bool:
        return _is_message(value) or any(map(_is_message, _listed(value) or ()))

    def read(self, value: Any, line: int) -> Iterator[Item]:
        if (messages := _listed(value)) is None:
            yield from self._loose.take(value)
            return
        about = fields(value)
        whole = _List(about.get("title"), _time(about))
        if prompt := about.get("system") or about.get("instructions"):
            yield from whole.take({"role": "system", "content": prompt})
        for message in messages:
            yield from whole.take(message)
        yield from whole.close()

    def close(self) -> Iterator[Item]:
        yield from self._loose.close()
        self._loose = _List(None)


class _List:
    """One conversation. A turn's key is a hash of it and of all the turns before it."""

    def __init__(self, title: object, time: object = None) -> None:
        self._title, self._time = title, time
        self._chain, self._thread = "", ""
        self._waiting: list[tuple[str, Message, object]] = []

    def take(self, given: object) -> Iterator[Item]:
        if not isinstance(given, dict) or not _is_message(given):
            yield Skipped(f"{shown(given)} is not a message with a role and content.")
            return
        self._time = _time(given) or self._time
        message = _bare(given)
        self._chain = digest([self._chain, message, _time(given)]).hex()
        self._waiting.append((self._chain, message, self._time))
        # Many conversations share a system prompt, so the name waits for what follows it.
        if self._thread or message.get("role") not in ("system", "developer"):
            yield from self.close()

    def close(self) -> Iterator[Item]:
        if self._waiting and not self._thread:
            self._thread = f"{MessageLists.name}:{self._chain[:12]}"
            yield ConversationStart()
        for key, message, time in self._waiting:
            yield Turn(self._thread, key, message, _format(message), time, self._title)
        self._waiting.clear()


def _listed(value: object) -> list[Any] | None:
    if isinstance(value, dict) and not _is_message(value):
        value = value.get("messages", value.get("input"))
    return value if isinstance(value, list) else None


def _is_message(value: object) -> bool:
    given = fields(value)
    if "role" in given:
        return bool(given.keys() & {"content", "tool_calls"})
    return str(given.get("type")).endswith(("_call", "_call_output", "reasoning"))


def _time(given: Message) -> object:
    return next(filter(None, map(given.get, _TIMES)), None)


def _bare(given: Message) -> Message:
    """The message without what a provider would refuse: log fields, and a call's id without its reasoning."""
    if "role" in given:
        return {name: given[name] for name in _MESSAGE_FIELDS if given.get(name) is not None}
    unwanted = (*_TIMES, "id") if "call_id" in given else _TIMES
    return {name: value for name, value in given.items() if name not in unwanted}


def _format(message: Message) -> FormatName | None:
    if "role" not in message:
        return "responses"
    if message.keys() <= {"role", "content", "name"} and isinstance(message.get("content"), str):
        return None
    kinds = (str(fields(block).get("type")) for block in items(message.get("content")))
    return next((_BLOCKS[kind] for kind in kinds if kind in _BLOCKS), "openai")
