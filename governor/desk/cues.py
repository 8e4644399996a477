"""Decides what text recall searches for."""

from collections.abc import Sequence
from dataclasses import dataclass

from library_of_context.core.records import Event
from library_of_context.text import english
from library_of_context.text.passages import asks, wants_an_answer
from library_of_context.text.terms import terms

RECENT_EVENTS = 12
"""How far back a cue looks."""
SHORT_ANSWER_BYTES = 30
_ENDING_CHARACTERS = 400
_PLEASANTRIES, _ANSWERS = terms(english.PLEASANTRIES), terms(english.ANSWERS)


@dataclass(frozen=True, slots=True)
class Cue:
    """What recall searches for in one request."""

    text: str
    position: int
    """Of its own thread, only the events before this position are searched."""
    earlier: tuple[Event, ...] = ()
    """The two turns before the text, which explain a follow-up question."""
    asks: bool = True
    """Whether the text wants an answer. Recall then adds to what the desk shows, and need not beat it."""
    working: bool = False
    """Whether the thread's latest events have a tool's result."""
    resumed: bool = False
    """Whether the model is already working on this text, and the input is a tool's result."""


def last_reply(recent: Sequence[Event]) -> str:
    return next((event.text for event in recent if event.role == "assistant" and event.text), "")


def cue_for(
    focus: str | None, request: Event | None, input_position: int, recent: Sequence[Event]
) -> Cue | None:
    """``recent`` is the thread's last events, newest first, with the input."""
    if focus is not None:
        return Cue(focus, input_position)
    if request is None:
        return None
    start = min(request.position, input_position)
    said = [event.text for event in reversed(recent) if event.position >= start and event.role == "user"]
    before = [event for event in recent if event.position < start]
    earlier = [event for event in before if event.role in ("user", "assistant") and event.text][:2]
    text, reply = "\n".join(said) or request.text, last_reply(before)[-_ENDING_CHARACTERS:]
    questions = wants_an_answer(f"{text[:_ENDING_CHARACTERS]} {text[-_ENDING_CHARACTERS:]}")
    if not questions and asks(reply) and _only_answers(text, reply):
        text = f"{reply}\n{text}"  # Alone, "yes, go ahead" would only match earlier answers like it.
    working = any(event.role == "tool" for event in recent)
    return Cue(text, start, tuple(reversed(earlier)), questions, working, resumed=start < input_position)


def _only_answers(text: str, reply: str) -> bool:
    """Whether the text is short and has no subject of its own. "I can't log in" has one."""
    if len(text.encode(errors="replace")) > SHORT_ANSWER_BYTES:
        return False
    words = terms(text)
    subject = words - english.STOP_WORDS - _PLEASANTRIES
    return len(words) == 1 or not subject or bool(words & _ANSWERS or subject & terms(reply))
