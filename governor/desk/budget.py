"""How a laying divides its room: the budget less the system prompt, the tools and the instructions.

A laying rewrites the prompt, which a provider bills at about twelve times the price of a cached one.
So a laying leaves part of the room free, for the requests that only append.
"""

from dataclasses import dataclass

FILLED = 0.68
LEAST_FILLED = 0.2
"""However much is recalled, and however large the input is, earlier turns get this."""

# Parts of the room.
BRIEF = 0.2
TASKS = 0.3
"""For the opening task, the plan and the current task, of which only the last may take more."""
RULES = 0.05
"""For the user's messages that read as a rule."""
USERS_WORDS = 0.05
"""For the user's other messages, in a thread with tool calls."""
LATEST_STEPS = 0.22
LARGEST_OLDER_STEP = 0.35
STEP_LIST, STEP_LIST_IN_SMALL_ROOM = 0.05, 0.25
LEAST_STEP_LIST_TOKENS, MOST_STEP_LIST_TOKENS = 600, 3_000
WHOLE_TASK = 0.5
"""A task that is larger than this is cut."""
CUT_INPUT = 0.75
"""For input that cannot be shown whole."""

RECALL_FOR_QUESTION, RECALL_DURING_WORK = 0.5, 0.15
RECALL_ENOUGH_TOKENS = 2_800
RECALL_BEYOND_ENOUGH = 0.02
"""Evidence grows with the logarithm of the tokens recalled, so a large budget gives recall little more."""


@dataclass(frozen=True, slots=True)
class Limits:
    """In the tokens of our own count."""

    laying: int
    """The budget, less what the provider is expected to count beyond us."""
    appending: int
    """The same for a request that continues the last one, whose true count may be known."""
    recent: int | None = None
    recall: int | None = None
    """These two are the caller's own shares, if it set any."""

    def for_turns(self, room: int, recall_tokens: int) -> int:
        """One question tends to bring another, so as much again is left free for that one's recall."""
        if self.recent is not None:
            return min(self.recent, room)
        return max(int(room * FILLED) - 2 * recall_tokens, int(room * LEAST_FILLED))

    def for_step_list(self, room: int) -> int:
        least = min(room * STEP_LIST_IN_SMALL_ROOM, LEAST_STEP_LIST_TOKENS)
        return int(min(max(room * STEP_LIST, least), MOST_STEP_LIST_TOKENS))

    def for_recall(self, room: int, *, looking_up: bool) -> int:
        if self.recall is not None:
            return min(self.recall, room)
        share = RECALL_FOR_QUESTION if looking_up else RECALL_DURING_WORK
        return int(min(room * share, RECALL_ENOUGH_TOKENS + room * RECALL_BEYOND_ENOUGH))
