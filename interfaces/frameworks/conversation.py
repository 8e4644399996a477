"""A framework's messages, kept as one thread in which each is stored once.

Before every model call a framework hands over all the messages that it has: the whole conversation if it
keeps one, and otherwise this run's. Either continues the thread, where the proxy would fork the second.
Only a governor's public methods are used, so the library may be a connected one.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from library_of_context.core import arrivals
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.identity import identity
from library_of_context.core.records import Event, FormatName
from library_of_context.core.values import Message

if TYPE_CHECKING:
    from library_of_context.interfaces.http.client import RemoteLibrary
    from library_of_context.interfaces.library import LibraryOfContext

Library: TypeAlias = "LibraryOfContext | RemoteLibrary"

COMPARED_EVENTS = 64
"""How much of a thread's end has to agree with the messages."""


class Conversation:
    def __init__(self, library: Library, thread_id: str, format: FormatName, **settings: Any) -> None:
        self._context = library.open_context_governor(thread_id, format=format, **settings)
        self._format = FORMATS[format]
        self._least_length: int | None = None

    def prepare(
        self, messages: Sequence[Message], instructions: Message | None, tools: Sequence[Any]
    ) -> list[Message]:
        """The messages to send after ``instructions``, which the framework sends as it has them."""
        given = arrivals.from_input(list(messages), self._format)
        leading = list(itertools.takewhile(lambda each: each.reading.role == "system", given))
        new = self._unstored(given[len(leading) :])
        # Recall reads only what is stored, so turns that we missed go in before the input does.
        missed = max((n for n, each in enumerate(new, 1) if each.reading.role == "assistant"), default=0)
        for each in new[:missed]:
            self._context.record(each.reading.role, each.message)
        own = [instructions] if instructions else []
        request = self._context.prepare(
            [each.message for each in new[missed:]] or None,
            system_prompt=[*own, *(each.message for each in leading)],
            tools=tools,
        )
        return request.messages[len(own) :]

    def commit(self, reply: Sequence[Message], input_tokens: int | None) -> None:
        if reply:
            self._least_length = self._context.commit(list(reply), usage=input_tokens or None).position

    def record_result(self, result: Message) -> None:
        self._context.record("tool", result)

    def _unstored(self, given: Sequence[arrivals.Arrival]) -> Sequence[arrivals.Arrival]:
        if self._least_length is None:
            self._least_length = self._context.status()["watermarks"]["recorded"]
        after = max(0, self._least_length - COMPARED_EVENTS)
        # Frameworks drop and add what says nothing, such as reasoning, so it is not compared.
        telling = [(n, key, each) for n, each in enumerate(given, 1) if (key := identity(each.message))]
        keys = [key for _, key, _ in telling]
        replies = [n for n, (_, _, each) in enumerate(telling) if each.reading.role == "assistant"]
        stored = _keys(self._events_after(after))
        known = _overlap(stored, keys, is_whole=not after) or _through_last_reply(stored, keys, replies)
        if after and replies and not known:
            known = _through_last_reply(_keys(self._events_after(0)), keys, replies)
        return given[telling[known - 1][0] :] if known else given

    def _events_after(self, position: int) -> Iterator[Event]:
        """A thread may be far more than a page holds."""
        limit = COMPARED_EVENTS
        while True:
            try:
                page = self._context.history(after=position, limit=limit)
            except InvalidInput:
                if not (limit := limit // 2):
                    raise
                continue
            yield from page
            if len(page) < limit:
                return
            position = page[-1].position


def _keys(events: Iterable[Event]) -> list[str | None]:
    """``None`` for an erased event. It agrees with any message, so that a resent one stays erased."""
    keys = (None if event.state == "erased" else identity(event.message) for event in events)
    return [key for key in keys if key != ""]


def _overlap(stored: Sequence[str | None], keys: Sequence[str], *, is_whole: bool) -> int:
    """How many of the leading messages the thread ends with."""
    for count in range(min(len(keys), len(stored)) if is_whole else len(keys), 0, -1):
        ends = zip(reversed(stored), (keys[n] for n in reversed(range(count))), strict=False)
        agreements = (old == new for old, new in ends if old is not None)
        if next(agreements, False) and all(agreements):
            return count
    return 0


def _through_last_reply(stored: Sequence[str | None], keys: Sequence[str], replies: Sequence[int]) -> int:
    """For a history that was edited or rewound: how many messages lead up to where it leaves the thread.

    The last message is never among them, so that the request ends with it.
    """
    places = {key: place for place, key in enumerate(stored)}
    known = next((n + 1 for n in reversed(replies) if keys[n] in places), 0)
    if not known:
        return 0
    onward = zip(stored[places[keys[known - 1]] + 1 :], keys[known:-1], strict=False)
    return known + len(list(itertools.takewhile(lambda pair: pair[0] in (None, pair[1]), onward)))
