"""How the room on a desk is divided. Room is the budget less the system prompt, tools and protected text.

A laying rewrites the prompt, and a provider bills that at about twelve times a cached one. So a laying
leaves part of the room free, for the requests that only append.
"""

from dataclasses import dataclass

from library_of_context.governor.desk.fitting import Allowances
from library_of_context.governor.desk.occasion import Occasion

FILLED_AT_LAYING = 0.72
LEAST_RECENT = 0.2
"""However much is recalled, the conversation keeps this."""
UNSHRUNK = 0.2
"""For the newest turns, which stand as they were."""
RECALL_LOOKING_UP = 0.5
RECALL_ENOUGH_TOKENS = 2_800
RECALL_BEYOND_ENOUGH = 0.02
"""Evidence grows with the logarithm of the tokens recalled, so a large budget gives recall little more."""
RECALL_WHILE_WORKING = 0.15
BRIEF = 0.2
ROUND = 0.4
EXCERPTED_INPUT = 0.75
"""For input that cannot be shown whole. It leaves room for the reply."""


@dataclass(frozen=True, slots=True)
class Shares:
    room: int
    occasion: Occasion

    def recent(self, recall_tokens: int = 0) -> int:
        """For the input and the turns before it, on a desk that is to hold this much recall.

        One question tends to bring another, so as much again is left free for that one's recall.
        """
        if self.occasion.recent_tokens is not None:
            return self.occasion.recent_tokens
        return max(int(self.room * FILLED_AT_LAYING) - 2 * recall_tokens, int(self.room * LEAST_RECENT))

    def recall(self, *, looking_up: bool) -> int:
        if self.occasion.recall_tokens is not None:
            return min(self.occasion.recall_tokens, self.room)
        share = RECALL_LOOKING_UP if looking_up else RECALL_WHILE_WORKING
        return int(min(self.room * share, RECALL_ENOUGH_TOKENS + self.room * RECALL_BEYOND_ENOUGH))

    @property
    def brief(self) -> int:
        return int(self.room * BRIEF)

    @property
    def unshrunk(self) -> int:
        return int(self.room * UNSHRUNK)

    @property
    def excerpted_input(self) -> int:
        return int(self.room * EXCERPTED_INPUT)

    @property
    def round(self) -> Allowances:
        """For one reply's arguments, and for its results."""
        return dict.fromkeys(("argument", "result"), int(self.room * ROUND))
