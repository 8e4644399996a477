"""A client's transcript, checked and hashed. A message is read in full only when it has to be stored."""

import functools
import hashlib
import marshal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from library_of_context.core import inputs
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import base
from library_of_context.core.formats.identity import MALFORMED, form_hash, identity, key_hash
from library_of_context.core.records import Role
from library_of_context.core.values import Message, compact_json, to_bytes
from library_of_context.governor.thread import GovernedThread
from library_of_context.store.transcript_hashes import Hashes

_BLOCK_MESSAGES = 32
_REMEMBERED_BLOCKS = 2_048


@functools.lru_cache(_REMEMBERED_BLOCKS)
def _remembered(_checksum: bytes) -> list[tuple[list[Hashes], Any]]:
    """A place for the hashes of a block of messages, and the prefix after it. It is empty at first."""
    return []


class Transcript:
    def __init__(self, settings: GovernedThread, *, named: bool, first_index: int) -> None:
        """``first_index`` is that of the first message in the caller's list, for errors."""
        self.settings, self.named, self._first_index = settings, named, first_index
        self.messages: list[Message] = []
        self.hashes: list[Hashes] = []
        self._seed = to_bytes(compact_json([settings.namespace, settings.format.name, None]))
        self._prefix = hashlib.sha256(self._seed)
        self._arrivals: dict[int, inputs.InputMessage] = {}
        self._tokens: dict[int, int] = {}

    def extended(self, more: Sequence[Message]) -> "Transcript":
        longer = Transcript(self.settings, named=self.named, first_index=self._first_index)
        longer.messages, longer.hashes = [*self.messages, *more], list(self.hashes)
        longer._prefix, longer._tokens = self._prefix.copy(), dict(self._tokens)
        try:
            for start in range(0, len(more), _BLOCK_MESSAGES):
                longer._add_hashes(more[start : start + _BLOCK_MESSAGES])
        except MALFORMED as error:
            longer.arrival(index := len(longer.hashes))
            raise InvalidInput(f"{self._field(index)} is malformed; check its fields.") from error
        return longer

    def arrival(self, index: int) -> inputs.InputMessage:
        if index not in self._arrivals:
            message, message_format = self.messages[index], self.settings.format
            self._arrivals[index] = inputs.from_message(message, self._field(index), message_format)
        return self._arrivals[index]

    def role(self, index: int) -> Role:
        return self.arrival(index).reading.role

    def has_reply(self) -> bool:
        return any(self.role(index) == "assistant" for index in range(len(self.messages)))

    def reply_hash(self, index: int) -> bytes:
        """The hash that identifies this message as a provider's reply in an unnamed conversation."""
        return hashlib.sha256(self._seed + (self.hashes[index].key or b"")).digest()[:16]

    def row(self, index: int, *, from_provider: bool = False) -> Hashes:
        """The hashes and token count that are stored with the message."""
        if index not in self._tokens:
            message, settings = self.arrival(index).message, self.settings
            self._tokens[index] = base.message_tokens(message, settings.format, settings.counter.count)
        identifies = from_provider and self.hashes[index].prefix is not None
        return self.hashes[index]._replace(
            tokens=self._tokens[index], reply=self.reply_hash(index) if identifies else None
        )

    def _add_hashes(self, block: Sequence[Message]) -> None:
        """A client sends the same messages each time, and one checksum costs far less than their hashes."""
        place = []
        if len(block) == _BLOCK_MESSAGES:
            with suppress(ValueError):  # It holds more than plain values.
                # Later versions of this encoding depend on which objects are shared.
                data = marshal.dumps((self.named, self._prefix.digest(), list(block)), 2)
                place = _remembered(hashlib.sha256(data).digest())
        if place:
            self.hashes += place[0][0]
            self._prefix = place[0][1].copy()
            return
        for message in block:
            self.hashes.append(self._hashed(message))
        place.append((self.hashes[-len(block) :], self._prefix.copy()))

    def _hashed(self, message: Message) -> Hashes:
        prefix = None
        if not self.named and (said := identity(message)):
            self._prefix.update(to_bytes(f"{len(said)}:{said}"))
            prefix = self._prefix.digest()
        return Hashes(key_hash(message), form_hash(message), prefix=prefix)

    def _field(self, index: int) -> str:
        field = "input" if self.settings.format.name == "responses" else "messages"
        return f"{field}[{self._first_index + index}]"
