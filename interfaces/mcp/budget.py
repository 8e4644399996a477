"""The limit on a result's tokens, and fitting stored text into it."""

from collections.abc import Callable, Sequence

from library_of_context.core.truncation import most
from library_of_context.core.validation import check_count
from library_of_context.governor.desk import fence
from library_of_context.text.tokens import count_up_to, counter_for

LEAST_TOKENS, USUAL_TOKENS, MOST_TOKENS = 200, 2_000, 20_000


class Budget:
    def __init__(self, max_tokens: object) -> None:
        self.tokens = check_count(max_tokens, "max_tokens", LEAST_TOKENS, MOST_TOKENS)
        self._count = counter_for(None).count

    def fits(self, text: str) -> bool:
        return count_up_to(self._count, text, self.tokens) <= self.tokens

    def advice(self, at_the_limit: str) -> str:
        """How to get more of a result that has no next page."""
        if self.tokens == MOST_TOKENS:
            return f"For more, {at_the_limit}."
        return f"For more, call again with max_tokens={min(2 * self.tokens, MOST_TOKENS)}."

    def listing(self, entries: Sequence[str], closing: Callable[[int], str]) -> str:
        """The leading entries that fit, or the start of the first. ``closing`` is told how many are shown."""

        def page(count: int) -> str:
            return fenced(entries[:count], closing(count))

        def start_of_first(characters: int) -> str:
            return fenced([f"{entries[0][:characters]}…"], closing(1))

        if self.fits(whole := page(len(entries))):
            return whole
        if count := most(len(entries), lambda n: self.fits(page(n))):
            return page(count)
        return start_of_first(most(len(entries[0]), lambda n: self.fits(start_of_first(n))))


def fenced(texts: Sequence[str], closing: str = "", tag: str = "recalled") -> str:
    top, bottom = fence.fence(texts, tag)
    return "\n".join([top, *texts, bottom, closing]).rstrip()
