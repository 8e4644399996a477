"""How a laying divides its room: the budget less the system prompt, the tools and the instructions.

A laying rewrites the prompt, which a provider bills at about twelve times the price of a cached one.
So a laying leaves part of the room free, for the requests that only append.
"""

from dataclasses import dataclass
from typing import NamedTuple

FILLED = 0.68
FREE_STEPS, MOST_FREE = 9, 0.55
"""An agent whose steps are large gets more free room: enough for this many of them, up to this share."""
STEPS_AVERAGED = 12
LEAST_FILLED = 0.2
"""Earlier turns get at least this share, however large recall and the input are."""

# Shares of the room.
BRIEF = 0.2
TASKS = 0.3
"""For the opening task, the plan and the current task, of which only the last may take more."""
RULES = 0.05
"""For the user's messages that state a rule."""
USERS_WORDS = 0.05
"""For the user's other messages, in a thread with tool calls."""
LATEST_STEPS = 0.15
LARGEST_OLDER_STEP = 0.25
STEP_LIST, STEP_LIST_IN_SMALL_ROOM = 0.09, 0.3
LEAST_STEP_LIST_TOKENS, MOST_STEP_LIST_TOKENS = 800, 3_000
STEP_LINE_TOKENS = 25
"""The usual size of a line. A thread with few calls sets aside no more than they need."""
WHOLE_TASK = 0.5
"""A task that is larger than this is cut."""
CUT_INPUT = 0.75
"""For input that cannot be shown whole."""

RECALL = 0.78
RECALL_BESIDE_TOOLS = 0.33
"""For a question, on a desk that shows tool calls."""
RECALL_DURING_WORK = 0.15
"""For recalled calls and results, and for all recall while tool work goes on."""
RECALL_ENOUGH_TOKENS = 2_800
RECALL_BEYOND_ENOUGH = 0.02
"""Recall gains little from each further token, so a large budget gives it only a little more."""


class RecallLimits(NamedTuple):
    most: int = 0
    beside_tools: int = 0
    during_work: int = 0


@dataclass(frozen=True, slots=True)
class Limits:
    """A desk's limits, in tokens as our tokenizer counts them."""

    laying: int
    """The limit for a new desk: the budget less the margin for the provider's count."""
    appending: int
    """The limit for a desk that extends the last one, whose true count may be known."""
    recent: int | None = None
    recall: int | None = None
    """``recent`` and ``recall`` are the caller's own shares, if it set any."""

    def for_turns(self, room: int, recall_tokens: int, step_tokens: float) -> int:
        """The room for turns. It leaves space for this recall, and as much again for the next question's."""
        if self.recent is not None:
            return min(self.recent, room)
        free = max(room * (1 - FILLED), min(step_tokens * FREE_STEPS, room * MOST_FREE))
        return max(int(room - free) - 2 * recall_tokens, int(room * LEAST_FILLED))

    def for_step_list(self, room: int) -> int:
        least = min(room * STEP_LIST_IN_SMALL_ROOM, LEAST_STEP_LIST_TOKENS)
        return int(min(max(room * STEP_LIST, least), MOST_STEP_LIST_TOKENS))

    def for_recall(self, room: int) -> RecallLimits:
        if self.recall is not None:
            return RecallLimits(*[min(self.recall, room)] * 3)
        enough = RECALL_ENOUGH_TOKENS + room * RECALL_BEYOND_ENOUGH
        shares = RECALL, RECALL_BESIDE_TOOLS, RECALL_DURING_WORK
        return RecallLimits(*(int(min(room * share, enough)) for share in shares))
