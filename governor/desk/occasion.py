"""Everything that one request is decided from. The caller does the reading; the desk only asks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from library_of_context.core.briefs import Line
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.records import Event, Passage, Record
from library_of_context.core.values import Message
from library_of_context.governor.desk.cues import Cue
from library_of_context.governor.desk.fitting import Fitter
from library_of_context.governor.desk.layout import Setup
from library_of_context.governor.desk.typesetting import Typesetter
from library_of_context.governor.desk.units import Unit, units_backwards


class Candidate(NamedTuple):
    passage: Passage
    score: float
    why: str


@dataclass(frozen=True, kw_only=True)
class Occasion:
    setup: Setup
    typesetter: Typesetter
    fitter: Fitter
    system_prompt: SystemPrompt
    tools: Sequence[Message]
    search_tool: str | None
    protections: Sequence[Record]

    laying_limit: int
    """The budget in our tokenizer's tokens, less the provider's expected excess."""
    appending_limit: int
    """The same for a request that continues the last one, of which the provider's count may be known."""
    recent_tokens: int | None
    recall_tokens: int | None

    position: int
    """Of the thread's last event."""
    input_position: int
    """Of the first event of this call's input."""
    events: Callable[[int, int], Iterator[Event]]
    """Newest first, those after the first position and up to the second."""
    request: Callable[[], Event | None]
    """What the user last said."""
    cue: Callable[[], Cue | None]
    candidates: Callable[[int], Sequence[Candidate]]
    """Passages for the cue, those worth most for their length first, enough to fill this many tokens."""
    brief: Callable[[int], Sequence[Line]]
    """The brief in at most this many bytes. It is asked for only at a laying, and if the setup has one."""

    def units(self, after: int = 0, through: int | None = None) -> Iterator[Unit]:
        events = self.events(after, self.position if through is None else through)
        return units_backwards(events, self.typesetter.format)
