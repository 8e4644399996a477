"""Entries into messages. The same entry and records always give the same message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from library_of_context.core.briefs import joined
from library_of_context.core.formats import FORMATS, billing
from library_of_context.core.formats.base import EMPTY_MESSAGE, MessageFormat
from library_of_context.core.formats.reading import Call, Slot
from library_of_context.core.records import Event, Passage, Record
from library_of_context.core.request import DeskItem
from library_of_context.core.values import Message, replaced
from library_of_context.governor.desk import fence
from library_of_context.governor.desk.layout import Brief, Protection, Recall, Remark, Slip, StandIn, Turn
from library_of_context.governor.desk.units import Leaf
from library_of_context.text.excerpts import Span

NO_RESULT = "[No result was recorded for this call.]"
ERASED_RESULT = "[The result of this call was erased.]"


@dataclass(frozen=True)
class Typesetter:
    format: MessageFormat
    count: Callable[[str], int]
    read_tool: str | None
    """The name of our tool for reading a record, where the request offers it."""

    def tokens(self, message: Message | None) -> int:
        return 0 if message is None else billing.message_tokens(message, self.format, self.count)

    def turn(self, turn: Turn, leaf: Leaf) -> Slip:
        event, slots = leaf.event, leaf.reading.slots
        if turn.shrunk:
            texts = {n: _gist(leaf.slot_text(n), spans) for n, spans in turn.excerpts}
            texts[max(texts)] += f" [shortened{self._where(event)}]"
        else:
            texts = {n: self._excerpt(event, slots[n], spans) for n, spans in turn.excerpts}
        message = self.turn_message(turn, leaf, texts)
        shown, tokens = event.text, self.tokens(message)
        for n in sorted(texts, reverse=True):
            shown = shown[: slots[n].start] + texts[n] + shown[slots[n].end :]
        return Slip(turn, message, tokens, (DeskItem(event.id, shown, tokens, _why(turn), _speaker(event)),))

    def turn_message(self, turn: Turn, leaf: Leaf, texts: dict[int, str]) -> Message | None:
        """The event's message, with these texts in place of the slots that they are keyed by."""
        event = leaf.event
        if turn.plain:
            return self._plain(event, texts.get(0, event.text))
        message = event.message
        for n, text in texts.items():
            message = replaced(message, leaf.reading.slots[n].path, text)
        if not turn.media:
            for medium in leaf.reading.media:
                message = replaced(message, medium.path, self.format.text_block(f"[{medium.kind} omitted]"))
        if event.author and event.role != "tool" and "role" in message:
            message = self.format.attributed(message, event.author)
        return self.format.tidy(message, thinking=turn.thinking)

    def protection(self, entry: Protection, record: Record) -> Slip:
        message = None if entry.in_head else self.format.say("system", record.text)
        tokens = self.count(record.text) if entry.in_head else self.tokens(message)
        return Slip(
            entry, message, tokens, (DeskItem(record.id, record.text, tokens, "protected", "system"),)
        )

    def recall(self, entry: Recall, passages: Sequence[Passage]) -> Slip:
        """``passages`` are those of the entry's quotes, in the same order."""
        message = self.format.say("user", fence.recalled_text(passages))
        items = tuple(
            DeskItem(quote.id, passage.text, quote.tokens, quote.why, passage.source)
            for quote, passage in zip(entry.quotes, passages, strict=True)
        )
        return Slip(entry, message, self.tokens(message), items)

    def brief(self, entry: Brief) -> Slip:
        text = joined(entry.lines)
        opening, closing = fence.fence([text], "brief")
        message = self.format.say("user", f"{opening}\n{text}\n{closing}")
        items = tuple(
            DeskItem(line.record_id, line.text, tokens, "in the brief", "brief")
            for line, tokens in zip(entry.lines, entry.line_tokens, strict=True)
            if line.record_id
        )
        return Slip(entry, message, self.tokens(message), items)

    def stand_in(self, entry: StandIn) -> Slip:
        call = Call(entry.call_id, "", None, entry.call_type)
        message = self.format.answer(call, ERASED_RESULT if entry.erased else NO_RESULT)
        return Slip(entry, message, self.tokens(message))

    def remark(self, entry: Remark) -> Slip:
        message = self.format.say("user", entry.text)
        return Slip(entry, message, self.tokens(message))

    def _plain(self, event: Event, text: str) -> Message | None:
        if event.format:
            written_in = FORMATS[event.format]
            if written_in.needs_successor(event.message):
                return None  # Reasoning means nothing as text.
            text += "".join(f" [{medium.kind} omitted]" for medium in written_in.read(event.message).media)
        if event.role == "tool":
            return self.format.say("user", f"[tool result]\n{text}", event.author)
        if not text or text.isspace():
            if event.role == "assistant":
                return self.format.tidy({"role": "assistant", "content": ""}, thinking=False)
            text = EMPTY_MESSAGE
        return self.format.say(event.message.get("role", event.role), text, event.author)

    def _excerpt(self, event: Event, slot: Slot, spans: Sequence[Span]) -> str:
        """The spans, and for each gap the lines that it leaves out. The first gap says where they are."""
        whole, pieces = event.text, []
        where = self._where(event)
        shown_to, counted_to, line = slot.start, 0, 1
        for start, end in [*((slot.start + a, slot.start + b) for a, b in spans), (slot.end, slot.end)]:
            if start > shown_to:
                first = line + whole.count("\n", counted_to, shown_to)
                line, counted_to = first + whole.count("\n", shown_to, start - 1), start - 1
                gap = (
                    f"lines {first}-{line}"
                    if line > first
                    else f"{start - shown_to} characters of line {line}"
                )
                ending = "\n" if whole[start - 1] == "\n" else ""
                pieces.append(f"[{gap} omitted{where}]{ending}")
                where = ""
            pieces.append(whole[start:end])
            shown_to = end
        return "".join(pieces)

    def _where(self, event: Event) -> str:
        return f"; {self.read_tool} id {event.id}" if self.read_tool else f"; id {event.id}"


def _gist(text: str, spans: Sequence[Span]) -> str:
    """An ellipsis stands for each gap. There are too many in old turns to spend more on them."""
    pieces = [text[start:end].lstrip(" \t") if start else text[:end] for start, end in spans]
    return "…".join([*pieces, ""] if not spans or spans[-1][1] < len(text) else pieces)


def _speaker(event: Event) -> str:
    return event.author or event.role


def _why(turn: Turn) -> str:
    if turn.excerpts:
        return "older turn, shrunk" if turn.shrunk else "recent turn, excerpted to fit"
    return "recent turn" if turn.media else "recent turn, without its media"
