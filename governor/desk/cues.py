"""Decides what text recall searches for, and how much of the desk it may use."""

from collections.abc import Sequence
from dataclasses import dataclass

from library_of_context.core.records import Event
from library_of_context.text.passages import asks, wants_an_answer

RECENT_EVENTS = 12
"""How far back a cue looks."""
_ENDING_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class Cue:
    """What recall searches for in one request."""

    text: str
    earlier: tuple[str, ...]
    """The two turns before the text, which explain a follow-up question."""
    looking_up: bool
    """Whether the user is asking about the past, as opposed to continuing work that the desk shows."""
    only_at_laying: bool = False


def last_reply(recent: Sequence[Event]) -> str:
    return next((event.text for event in recent if event.role == "assistant" and event.text), "")


def cue_for(
    focus: str | None, request: Event | None, input_position: int, recent: Sequence[Event], *, has_tools: bool
) -> Cue | None:
    """``recent`` is the thread's last events, newest first, with the input."""
    if focus is not None:
        return Cue(focus, (), looking_up=True)
    if request is None:
        return None
    before = [event for event in recent if event.position < input_position]
    reply = last_reply(recent)
    if request.position < input_position:
        # Recall for each tool result was measured to cost a fifth more and to gain nothing. But a laying
        # removes what was recalled for the request, so recall runs again then.
        return Cue(f"{request.text}\n{reply}", (), looking_up=False, only_at_laying=True)
    said = [
        event.text for event in reversed(recent) if event.position >= input_position and event.role == "user"
    ]
    earlier = [event.text for event in before if event.role in ("user", "assistant") and event.text][:2]
    text, context = "\n".join(said) or request.text, tuple(reversed(earlier))
    working = has_tools or any(event.role == "tool" for event in recent)
    questions = wants_an_answer(f"{text[:_ENDING_CHARACTERS]} {text[-_ENDING_CHARACTERS:]}")
    if working and not questions and asks(reply[-_ENDING_CHARACTERS:]):
        # A short answer such as "yes, go ahead" would only match earlier answers like it.
        return Cue(f"{reply}\n{text}", (), looking_up=False, only_at_laying=True)
    return Cue(text, context, looking_up=questions and not working)
