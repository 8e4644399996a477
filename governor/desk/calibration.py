"""Converts our token count to the provider's: by a fixed margin at first, then from reported usage."""

import math
from dataclasses import dataclass

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown
from library_of_context.core.values import to_json_value
from library_of_context.governor.desk.model import Setup

ANTHROPIC_MARGIN = 1.25
"""Anthropic has no offline tokenizer, and OpenAI's counts about a fifth fewer tokens than it does."""
ANTHROPIC_TOOL_PREAMBLE = 350
"""Tokens of the instructions that Anthropic adds to a request with tools."""

# A usage figure can cover several calls, or only the uncached part of one. These limit its effect.
MOST_SCALE = 3.0
MOST_OFFSET = 1_000
LEAST_CREDIBLE_RATIO = 0.6
SMALL_REQUEST = 200
"""In a request with fewer tokens, a difference in counts comes mostly from fixed overhead."""
SPARE = 0.005
"""The share of the budget left free under a raised scale, since new text need not scale as the old did."""

_ROOM_FOR_WORK = 1.5
_ANTHROPIC_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@dataclass(frozen=True, slots=True)
class Calibration:
    """The provider is expected to count ``ours * scale + offset``.

    A negative offset is credit for a prefix that the provider found shorter. It ends with that prefix.
    """

    scale: float = 1.0
    offset: int = 0

    @classmethod
    def initial(cls, setup: Setup, *, has_tools: bool) -> "Calibration":
        if setup.format != "anthropic" or setup.count_kind != "estimate":
            return cls()
        return cls(ANTHROPIC_MARGIN, ANTHROPIC_TOOL_PREAMBLE * has_tools)

    @classmethod
    def observed(cls, setup: Setup, ours: int, theirs: int) -> "Calibration":
        """The calibration from reported usage, never below it.

        Only an estimated count is corrected downwards.
        """
        least = cls.initial(setup, has_tools=False).scale
        ratio = theirs / ours if ours >= SMALL_REQUEST else min(theirs / ours, 1.5)
        scale = min(max(ratio, least), MOST_SCALE)
        offset = min(theirs - math.ceil(ours * scale), MOST_OFFSET)
        credible = setup.count_kind == "estimate" and ratio >= LEAST_CREDIBLE_RATIO
        return cls(scale, offset if credible else max(offset, 0))

    def with_first_tools(self, setup: Setup) -> "Calibration":
        """Usage from a request without tools says nothing of what the provider adds to one with them."""
        preamble = self.initial(setup, has_tools=True).offset
        return Calibration(self.scale, min(max(self.offset, 0) + preamble, MOST_OFFSET))

    def eased(self, initial: "Calibration", needed: int, budget_tokens: int) -> "Calibration":
        """The highest correction under which ``needed`` of our tokens fit, with a little room for work."""
        scale = (budget_tokens - initial.offset) / (needed * _ROOM_FOR_WORK)
        return Calibration(max(min(scale, self.scale), initial.scale), initial.offset)

    def for_new_prefix(self) -> "Calibration":
        return Calibration(self.scale, max(self.offset, 0))

    def theirs(self, ours: int) -> int:
        return math.ceil(ours * self.scale) + self.offset

    def limit(self, budget_tokens: int) -> int:
        """The most of our tokens that fit the budget."""
        ours = math.floor((budget_tokens - self.offset) / self.scale)
        return ours - (self.theirs(ours) > budget_tokens)


def prompt_tokens(usage: object, *, required: bool = True) -> int | None:
    """The size of the prompt, from a number or from any of the providers' usage objects.

    With server tools, usage adds up several passes. Only the first is the prompt's size, if it is given.
    """
    given = to_json_value(usage, "usage")
    if isinstance(given, dict) and isinstance(passes := given.get("iterations"), list) and passes:
        compacted = isinstance(passes[0], dict) and passes[0].get("type") == "compaction"
        return None if compacted else prompt_tokens(passes[0], required=False)
    if (
        isinstance(given, dict)
        and isinstance(used := given.get("server_tool_use"), dict)
        and any(used.values())
    ):
        return None
    counts = [given]
    if isinstance(given, dict):
        keys = ("prompt_tokens",) if "prompt_tokens" in given else _ANTHROPIC_USAGE
        counts = [given[key] for key in keys if given.get(key) is not None]
    if not counts or not all(type(count) is int and 0 <= count < 2**40 for count in counts):
        if not required:
            return None
        raise InvalidInput(f"usage is {shown(given)}; pass the response's usage, or the prompt's tokens.")
    return sum(counts)
