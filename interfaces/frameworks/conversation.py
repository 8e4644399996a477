"""What the adapters share: a framework's messages go in, and the messages to send come out.

Only a governor's public methods are used, so the library may be a connected one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from library_of_context.core.records import FormatName
from library_of_context.core.values import Message

if TYPE_CHECKING:
    from library_of_context.governor.transcript_update import Covers
    from library_of_context.interfaces.http.client import RemoteLibrary
    from library_of_context.interfaces.library import LibraryOfContext

from collections.abc import Iterator
from contextlib import contextmanager

from library_of_context.core.errors import Unavailable

Library: TypeAlias = "LibraryOfContext | RemoteLibrary"


class Conversation:
    def __init__(self, library: Library, thread_id: str, format: FormatName, **settings: Any) -> None:
        self._context = library.open_context_governor(thread_id, format=format, **settings)

    def prepare(
        self, messages: Sequence[Message], tools: Sequence[Any], covers: Covers = "unknown"
    ) -> list[Message]:
        """The messages to send. A system message that was first stays first, and may gain protected text."""
        return self._context.prepare_transcript(messages, tools=tools, covers=covers).messages

    def commit(self, reply: Sequence[Message], usage: Mapping[str, Any] | None, model: object) -> None:
        """``usage`` has ``input_tokens``, with any details of the cache."""
        if reply:
            counted = usage if usage and usage.get("input_tokens") else None
            self._context.commit(
                list(reply), usage=counted, model=model if isinstance(model, str) and model else None
            )

    def record_result(self, result: Message) -> None:
        self._context.record("tool", result)


class MissingExtra(Unavailable, ImportError):
    """An adapter's framework is not installed, or is too old."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"This adapter cannot import {error.name}. In this project's clone, run: pip install '.[{extra}]'"
        ) from error
