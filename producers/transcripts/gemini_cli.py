"""Gemini CLI's session logs: one JSON object, or JSON Lines in which a later line can replace a message."""

from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import Message, compact_json
from library_of_context.producers.transcripts.reader import (
    BOOKKEEPING,
    HOST_TEXT,
    REASONING,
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


class GeminiCLI(Reader):
    name = "gemini-cli"
    is_session_log = True

    def __init__(self) -> None:
        self._thread = ""
        self._messages: dict[str, Message] = {}
        """The newest version of each, by id. They are held until the session's end."""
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
        if isinstance(target := value.get("$rewindTo"), str):
            self._rewound.update(dropwhile(lambda key: key != target, self._messages))
        given = [value] if "id" in value else items(fields(value.get("$set", value)).get("messages"))
        for message in map(fields, given):
            self._messages[check_name(message.get("id"), "A message's id")] = message
        yield Ignored(BOOKKEEPING, not given)

    def close(self) -> Iterator[Item]:
        messages, self._messages = self._messages, {}
        answered: set[object] = set()
        for key, message in messages.items():
            found = list(self._turns(key, message, answered))
            yield from found
            if key in self._rewound:
                yield Rewind(self._thread, [item.key for item in found if isinstance(item, Turn)])

    def _turns(self, key: str, given: Message, answered: set[object]) -> Iterator[Item]:
        """A reply's words, and then each call and result, since a log gains these one at a time."""

        def turn(name: str, role: str, blocks: list[Message]) -> Turn:
            message = {"role": role, "content": blocks}
            return Turn(self._thread, f"{key}{name}", message, "anthropic", given.get("timestamp"))

        if (role := _ROLES.get(str(given.get("type")))) is None:
            yield Ignored(HOST_TEXT)
            return
        yield Ignored(REASONING, len(items(given.get("thoughts"))))
        if blocks := _blocks(parts := _parts(given.get("content"))):
            yield from without_notices(turn("", role, blocks))
        if role == "assistant":
            answered.clear()
        for n, call in enumerate(map(fields, items(given.get("toolCalls")))):
            call_id = str(call.get("id") or f"{key}-{n}")
            made = {
                "type": "tool_use",
                "id": call_id,
                "name": call.get("name"),
                "input": call.get("args") or {},
            }
            yield turn(f" call {n}", role, [made])
            if result := _parts(call.get("result")):
                answered.add(call_id)
                yield turn(f" result {n}", "user", [_result(call_id, result, call.get("status"))])
        # Newer versions log a result in the next user's message, too.
        for n, part in enumerate(parts):
            if (call_id := fields(part.get("functionResponse")).get("id", "")) and str(
                call_id
            ) not in answered:
                yield turn(f" result {n}", "user", [_result(str(call_id), [part], None)])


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
