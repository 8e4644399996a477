"""Turns entries into messages. The same entry and records always give the same message."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from library_of_context.core.briefs import joined
from library_of_context.core.formats import FORMATS, base
from library_of_context.core.formats.base import EMPTY_MESSAGE, MessageFormat
from library_of_context.core.formats.parser import Call, ParsedMessage
from library_of_context.core.records import Event, Passage
from library_of_context.core.request import DeskItem
from library_of_context.core.values import Message, replaced, value_at
from library_of_context.governor.desk import fence, provider_rules, step_list
from library_of_context.governor.desk.model import (
    Brief,
    Cut,
    Entry,
    Ephemeral,
    Protection,
    Recall,
    Remark,
    RenderedEntry,
    StandIn,
    StepList,
    Turn,
)
from library_of_context.governor.desk.steps import ParsedEvent

NO_RESULT = "[No result was recorded for this call.]"
ERASED_RESULT = "[The result of this call was erased.]"
NEW_INSTRUCTION = "[Instruction for the rest of this conversation]"
QUOTED_REPLY = "[Your earlier reply, quoted]"
QUOTED_RESULT = "[tool result]"


@dataclass(frozen=True)
class Renderer:
    format: MessageFormat
    count: Callable[[str], int]
    read_tool: str | None
    """The name of the tool that reads a record, if the request offers one."""
    deferred: Mapping[str, Message] = field(default_factory=dict)
    """The tools that are not in the prompt until a message loads them, by name."""

    def tokens(self, message: Message | None) -> int:
        if message is None:
            return 0
        loaded = map(self.deferred.get, self.format.loaded_tools(message)) if self.deferred else ()
        definitions = sum(map(self.tool_tokens, filter(None, loaded)))
        return base.message_tokens(message, self.format, self.count) + definitions

    def tool_tokens(self, tool: Message) -> int:
        return base.definition_tokens(tool, self.format, self.count)

    def turn(self, turn: Turn, parsed: ParsedEvent) -> RenderedEntry:
        texts = {cut.slot: self._excerpt(parsed, cut) for cut in turn.cuts}
        message = self.turn_message(turn, parsed, texts)
        shown = "\n".join(texts.get(n) or parsed.slot_text(n) for n in parsed.slots) if texts else parsed.text
        why = turn.why + (", cut to fit" if turn.cuts else "" if turn.media else ", without its media")
        as_text = self._plain(turn, parsed, shown) if turn.late else None
        event, tokens = parsed.event, max(self.tokens(message), self.tokens(as_text))
        item = DeskItem(event.id, shown, tokens, why, _speaker(event))
        return RenderedEntry(turn, message, tokens, (item,), as_text)

    def turn_message(self, turn: Turn, parsed: ParsedEvent, texts: Mapping[int, str]) -> Message | None:
        """The event's message, with these texts in place of the slots that they are keyed by."""
        event = parsed.event
        if turn.plain:
            return self._plain(turn, parsed, texts.get(0, parsed.text))
        message = event.message
        for n, text in texts.items():
            message = replaced(message, parsed.reading.slots[n].path, text)
        for medium in () if turn.media else parsed.media:
            message = replaced(message, medium.path, self.format.text_block(f"[{medium.kind} omitted]"))
        if turn.blocks is not None:
            message = message | {"content": [message["content"][n] for n in turn.blocks]}
        if event.author and event.role != "tool" and "role" in message:
            message = self.format.attributed(message, event.author)
        return self.format.tidy(message, thinking=turn.thinking)

    def protection(self, entry: Protection, text: str) -> RenderedEntry:
        message = None if entry.in_head else self.format.say("user", f"{NEW_INSTRUCTION}\n{text}")
        tokens = self.count(text) if entry.in_head else self.tokens(message)
        item = DeskItem(
            entry.id, text, tokens, "standing instruction" if entry.standing else "protected", "system"
        )
        return RenderedEntry(entry, message, tokens, (item,))

    def recall(self, entry: Recall, passages: Sequence[Passage]) -> RenderedEntry:
        """``passages`` are those of the entry's quotes, in the same order."""
        items = tuple(
            DeskItem(quote.id, passage.text, quote.tokens, quote.why, passage.source)
            for quote, passage in zip(entry.quotes, passages, strict=True)
        )
        dated = [fence.Dated(p, q.day, q.own) for q, p in zip(entry.quotes, passages, strict=True)]
        return self._said(entry, fence.recalled_text(dated, with_ids=bool(self.read_tool)), items)

    def step_list(self, entry: StepList, readings: Mapping[str, ParsedMessage]) -> RenderedEntry:
        """``readings`` are of the events that the list names."""
        return self._said(entry, step_list.text(entry, readings, self.read_tool))

    def brief(self, entry: Brief) -> RenderedEntry:
        text = joined(entry.lines)
        opening, closing = fence.fence([text], "brief")
        items = tuple(
            DeskItem(line.record_id, line.text, tokens, "in the brief", "brief")
            for line, tokens in zip(entry.lines, entry.line_tokens, strict=True)
            if line.record_id
        )
        return self._said(entry, f"{opening}\n{text}\n{closing}", items)

    def stand_in(self, entry: StandIn) -> RenderedEntry:
        call = Call(entry.call_id, "", None, entry.call_type)
        message = self.format.answer(call, ERASED_RESULT if entry.erased else NO_RESULT)
        return RenderedEntry(entry, message, self.tokens(message))

    def remark(self, entry: Remark) -> RenderedEntry:
        return self._said(entry, entry.text)

    def ephemeral(self, entry: Ephemeral, text: str) -> RenderedEntry:
        opening, closing = fence.fence([text], "context", "From the application, as of this turn.")
        return self._said(entry, f"{opening}\n{text}\n{closing}")

    def _said(self, entry: Entry, text: str, items: tuple[DeskItem, ...] = ()) -> RenderedEntry:
        message = self.format.say("user", text)
        return RenderedEntry(entry, message, self.tokens(message), items)

    def _plain(self, turn: Turn, parsed: ParsedEvent, text: str) -> Message | None:
        event = parsed.event
        if event.format and FORMATS[event.format].needs_successor(event.message):
            return None  # Reasoning means nothing as text.
        if event.role == "assistant":
            if not text.strip():
                return None
            if not turn.quoted:
                return self.format.say("assistant", text, event.author)
            return self.format.say("user", f"{QUOTED_REPLY}\n{text}")

        attached = parsed.media if turn.media and event.format == self.format.name else []
        if not attached:
            text += "".join(f" [{medium.kind} omitted]" for medium in parsed.media)
        if event.role == "tool" or turn.quoted or turn.late:
            message = self.format.say("user", f"{QUOTED_RESULT}\n{text}", event.author)
        else:
            role = event.message.get("role", event.role)
            message = self.format.say(role, text if text.strip() else EMPTY_MESSAGE, event.author)
        if not attached:
            return message
        blocks = [value_at(event.message, medium.path) for medium in attached]
        return self.format.tidy(
            message | {"content": [*self.format.blocks(message), *blocks]}, thinking=False
        )

    def _excerpt(self, parsed: ParsedEvent, cut: Cut) -> str:
        """The spans, and a mark for each gap. Line numbers are those that the read tool takes."""
        whole, slot, pieces = parsed.reading.text, parsed.reading.slots[cut.slot], []
        first_only = "; a failure is reported in what is omitted" * cut.hides_failure
        first_only += f"; {self.read_tool} id {parsed.event.id}" if self.read_tool else ""
        shown_to, counted_to, line = slot.start, 0, 1
        for start, end in [*((slot.start + a, slot.start + b) for a, b in cut.spans), (slot.end, slot.end)]:
            if start > shown_to:
                first = line + whole.count("\n", counted_to, shown_to)
                line, counted_to = first + whole.count("\n", shown_to, start - 1), start - 1
                gap = f"lines {first}-{line}" if line > first else f"{start - shown_to} characters"
                mark = f"[{gap} omitted{first_only}]" + "\n" * (whole[start - 1] == "\n")
                if len(mark) < start - shown_to:
                    first_only = ""
                    pieces.append(mark)
                else:
                    pieces.append(whole[shown_to:start])
            pieces.append(whole[start:end])
            shown_to = end
        return "".join(pieces)


def conversation(entries: Iterable[RenderedEntry], message_format: MessageFormat) -> list[Message]:
    """The entries' messages. What we add joins the turn beside it, so that the roles still alternate."""
    messages: list[Message] = []
    last: RenderedEntry | None = None
    for each in provider_rules.applied(list(entries), message_format):
        if each.message is not None:
            together = None
            if messages and last and (_is_ours(last) or _is_ours(each) or _same_event(last, each)):
                together = message_format.joined(messages[-1], each.message)
            if messages and together is None and isinstance(each.entry, Recall | Ephemeral):
                together = message_format.with_data(messages[-1], each.message)
            messages[-1:] = [together] if together else [*messages[-1:], each.message]
        last = each
    return messages


def _is_ours(rendered: RenderedEntry) -> bool:
    """Whether we added the entry, changed its role or left it out, so that it may join its neighbour."""
    entry = rendered.entry
    if not isinstance(entry, Turn) or rendered.message is None:
        return True
    return entry.quoted or (entry.plain and entry.role == "tool")


def _same_event(first: RenderedEntry, second: RenderedEntry) -> bool:
    return (
        isinstance(first.entry, Turn) and isinstance(second.entry, Turn) and first.entry.id == second.entry.id
    )


def _speaker(event: Event) -> str:
    return event.author or event.role
