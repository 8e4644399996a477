"""Gemini CLI's session logs: one JSON object, or JSON Lines that add, update and remove messages.

When the host shortens its history, it logs what remains again under new ids, and then removes the old ids.
We keep the originals, which are whole, and leave the copies out.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import Message, compact_json
from library_of_context.producers.transcripts.reader import (
    BOOKKEEPING,
    HOST_TEXT,
    REASONING,
    SUMMARY,
    Ignored,
    Item,
    Reader,
    Rewind,
    Turn,
    fields,
    items,
)
from library_of_context.producers.transcripts.sessions import image_block, without_notices

_ROLES = {"user": "user", "gemini": "assistant"}
_SUMMARYS_REPLY = "Got it. Thanks for the additional context!"
"""The host writes this in the model's name after a summary."""


class GeminiCLI(Reader):
    name = "gemini-cli"
    is_session_log = True

    def __init__(self) -> None:
        self._thread = ""
        self._messages: dict[str, Message] = {}
        """All that were logged, by id. They are held until the session's end."""
        self._history: dict[str, Message] = {}
        """Those that the host still has."""
        self._originals: dict[str, str] = {}
        """For each copy, the id of the message that was logged first."""
        self._rewound: set[str] = set()

    @staticmethod
    def recognises(value: object) -> bool:
        return {"sessionId", "projectHash"} <= fields(value).keys()

    def read(self, value: Any, line: int) -> Iterator[Item]:
        if not isinstance(value, dict):
            raise InvalidInput(f"It is {shown(value)}, not a message.")
        if self.recognises(value):
            if (thread := f"{self.name}:{check_name(value['sessionId'], 'sessionId')}") != self._thread:
                yield from self.close()
            self._thread = thread
        listed = fields(value.get("$set", value)).get("messages")
        if "id" in value:
            self._add(value)
        elif isinstance(listed, list):
            self._set_history([fields(message) for message in listed])
        else:
            if (target := str(value.get("$rewindTo"))) in self._history:
                self._rewind(list(self._history).index(target))
            # A patch's other fields only mask results, or reorder what we already have.
            if removed := items(fields(value.get("$patch")).get("removeIds")):
                self._remove(set(map(str, removed)))
            yield Ignored(BOOKKEEPING)

    def close(self) -> Iterator[Item]:
        messages, self._messages, self._history = self._messages, {}, {}
        answered: set[str] = set()
        for key, message in messages.items():
            if key in self._originals:
                yield Ignored("logged twice")
                continue
            found = list(self._turns(key, message, answered))
            yield from found
            if key in self._rewound:
                yield Rewind(self._thread, [item.key for item in found if isinstance(item, Turn)])

    def _add(self, message: Message) -> None:
        key = check_name(message.get("id"), "A message's id")
        self._messages[key] = self._history[key] = message
        self._rewound.discard(key)

    def _set_history(self, messages: list[Message]) -> None:
        """Some versions log the whole history at each change, with old results masked."""
        keys = [check_name(message.get("id"), "A message's id") for message in messages]
        if keys == list(self._history)[: len(keys)]:
            self._rewind(len(keys))
            return
        for key, message in zip(keys, messages, strict=True):
            if key not in self._history:
                self._add(self._messages.get(key, message))
        self._remove(self._history.keys() - keys)

    def _rewind(self, kept: int) -> None:
        for key in list(self._history)[kept:]:
            del self._history[key]
            self._rewound.add(self._originals.get(key, key))

    def _remove(self, keys: set[str]) -> None:
        """A message is a copy if it was logged after all of these, and says the same as one of them."""
        removed: defaultdict[object, list[str]] = defaultdict(list)
        later: list[str] = []
        for key, message in list(self._history.items()):
            if key in keys:
                removed[_gist(message)].append(self._originals.get(key, key))
                del self._history[key]
                later.clear()
            else:
                later.append(key)
        for key in reversed(later):
            if same := removed.get(_gist(self._history[key])):
                self._originals[key] = same.pop()

    def _turns(self, key: str, given: Message, answered: set[str]) -> Iterator[Item]:
        """A reply's words, and then each call and result, since a log gains these one at a time."""

        def turn(name: str, role: str, blocks: list[Message]) -> Turn:
            message = {"role": role, "content": blocks}
            return Turn(self._thread, f"{key}{name}", message, "anthropic", given.get("timestamp"))

        if (role := _ROLES.get(str(given.get("type")))) is None:
            yield Ignored(HOST_TEXT)
            return
        yield Ignored(REASONING, len(items(given.get("thoughts"))))
        parts = _parts(given.get("content"))
        if role == "assistant" and parts == [{"text": _SUMMARYS_REPLY}]:
            yield Ignored(SUMMARY)
        elif blocks := _blocks(parts):
            yield from without_notices(turn("", role, blocks))
        for n, call in enumerate(_calls(given)):
            answered.discard(call_id := str(call.get("id") or f"{key}-{n}"))
            made = {"id": call_id, "name": call.get("name"), "input": call.get("args") or {}}
            yield turn(f" call {n}", role, [{"type": "tool_use", **made}])
            if result := _parts(call.get("result")):
                answered.add(call_id)
                yield turn(f" result {n}", "user", [_result(call_id, result, call.get("status"))])
        # Newer versions log a result in the next user's message, too.
        for n, part in enumerate(parts):
            if (call_id := _answers(part)) and call_id not in answered:
                answered.add(call_id)
                yield turn(f" result {n}", "user", [_result(call_id, [part], None)])


def _gist(message: Message) -> object:
    """What a copy shares with its original. The host may have trimmed the text, and masked the results."""
    parts = _parts(message.get("content"))
    ids = (*(str(call.get("id")) for call in _calls(message)), *filter(None, map(_answers, parts)))
    text = "".join(str(part.get("text") or "") for part in parts if not part.get("thought"))
    return str(message.get("type")), frozenset(ids) or "".join(filter(str.isalnum, text))


def _calls(message: Message) -> list[Message]:
    in_content = (part.get("functionCall") for part in _parts(message.get("content")))
    return [fields(call) for call in items(message.get("toolCalls")) or filter(None, in_content)]


def _answers(part: Message) -> str:
    """The id of the call whose result this is, if it is one."""
    return str(fields(part.get("functionResponse")).get("id") or "")


def _parts(content: object) -> list[Message]:
    given = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else fields(part) for part in given if part]


def _blocks(parts: list[Message]) -> list[Message]:
    blocks = []
    for part in parts:
        if part.get("text") and not part.get("thought"):
            blocks.append({"type": "text", "text": part["text"]})
        elif file := fields(part.get("inlineData") or part.get("fileData")):
            blocks.append(image_block(file.get("mimeType"), file.get("data")))
    return blocks


def _result(call_id: str, parts: list[Message], status: object) -> Message:
    blocks, failed = [], status in ("error", "cancelled")
    for part in parts:
        answer = fields(part.get("functionResponse"))
        if response := fields(answer.get("response")):
            text = response.get("output", response.get("error")) if len(response) == 1 else None
            blocks.append({"type": "text", "text": text if isinstance(text, str) else compact_json(response)})
            failed |= "error" in response
        blocks += _blocks([part, *_parts(answer.get("parts"))])
    return {"type": "tool_result", "tool_use_id": call_id, "content": blocks} | (
        {"is_error": True} if failed else {}
    )
