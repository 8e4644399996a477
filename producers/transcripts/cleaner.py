"""Takes reasoning, our own injections and secrets out of an imported turn."""

from collections import Counter
from dataclasses import dataclass, field

from library_of_context.core import inputs
from library_of_context.core.formats import FORMATS
from library_of_context.core.inputs import InputMessage
from library_of_context.core.values import Message, to_json_value
from library_of_context.producers.transcripts.reader import (
    EMPTY,
    REASONING,
    Turn,
    fields,
)
from library_of_context.text import secrets
from library_of_context.text.injections import without_injections

INJECTED = "injected by the library"


@dataclass(slots=True)
class Cleaner:
    """Cleans one turn, and counts what it took out."""

    asked: str = ""
    """What the assistant last said or called, which this turn may answer with a secret."""
    redacted: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def arrival(self, turn: Turn) -> InputMessage | None:
        """``None`` if nothing is left. Raises ``InvalidInput`` if the message is malformed."""
        # Reasoning is signed or encrypted for one account and one history, and refused in any other.
        if turn.message.get("type") == "reasoning":
            self.left_out[REASONING] += 1
            return None
        given = to_json_value(self._without_thinking(turn.message), "message")
        message = secrets.map_strings(given, self._text)
        if turn.format:
            (arrival,) = inputs.from_input(message, FORMATS[turn.format])
        else:
            role, text, name = map(message.get, ("role", "content", "name"))
            arrival = inputs.from_parts(role, text, name, FORMATS["openai"])
        reading = arrival.reading
        if reading.text.strip() or reading.results or reading.media or "role" not in message:
            return arrival
        if not self.left_out:
            self.left_out[EMPTY] += 1
        return None

    def _without_thinking(self, message: Message) -> Message:
        if not isinstance(blocks := message.get("content"), list):
            return message
        kept = [
            block for block in blocks if fields(block).get("type") not in ("thinking", "redacted_thinking")
        ]
        self.left_out += {REASONING: len(blocks) - len(kept)}
        return message | {"content": kept}

    def _text(self, text: str, name: str) -> str:
        text, injected = without_injections(text)
        if injected:
            self.left_out[INJECTED] += injected
        found = secrets.find(text, name, self.asked if name in ("content", "text", "output") else "")
        self.redacted += len(found)
        return secrets.replace(text, found)
