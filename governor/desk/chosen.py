"""Tracks the steps that a selection has chosen so far, and what they cost."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from library_of_context.governor.desk import instructions
from library_of_context.governor.desk.fit import Fitter, Shown
from library_of_context.governor.desk.history import History
from library_of_context.governor.desk.model import Turn, Why, tokens_of
from library_of_context.governor.desk.steps import Step

LEAST_USEFUL_CUT = 150
"""In tokens. With less room than this for each result, an older step leaves instead of being cut."""


class DoesNotFit(Exception):
    """The parts that every request needs do not fit. It carries their sizes in tokens."""

    def __init__(self, instructions: int, newest: int, has_attachments: bool) -> None:
        self.instructions, self.newest, self.has_attachments = instructions, newest, has_attachments


@dataclass(frozen=True)
class Selection:
    steps: Sequence[Step]
    """The steps that are still in force, oldest first."""
    shown: Mapping[int, Shown]
    """By the index of the step."""
    gaps_after: frozenset[int]
    """The shown steps after which something is left out."""
    newest: int
    tokens: int
    """The tokens of the shown steps, with a mark for each gap."""
    essential_tokens: int
    """The tokens of the instructions, the input and the tasks."""
    list_tokens: int
    """What is set aside for the step list."""


class Chosen:
    """The steps that were chosen so far, and what they cost."""

    def __init__(self, history: History, fitter: Fitter, room: int, gap_tokens: int) -> None:
        holds = instructions.current(history.steps, history.newest)
        self.steps = [step for step, current in zip(history.steps, holds, strict=True) if current]
        self.newest = sum(holds[: history.newest])
        self.unbroken_from = sum(holds[: history.unbroken_from])
        self.fitter, self.room, self.spent = fitter, room, 0
        self._gap_tokens = gap_tokens
        self._shown: dict[int, Shown] = {}
        self._input = self.steps[self.newest :]
        self._input_is_whole = False
        self.without_rounds = False

    def shows(self, n: int) -> bool:
        return n in self._shown

    def whole_steps(self) -> list[int]:
        """The shown steps of which nothing was cut."""
        return [
            n
            for n, shown in self._shown.items()
            if not any(isinstance(each.entry, Turn) and each.entry.cuts for each in shown)
        ]

    def put(self, n: int, shown: Shown) -> None:
        self.spent += self._cost(n, shown)
        self._shown[n] = shown

    def take(self, n: int, why: Why, ceiling: float) -> bool:
        """Adds the step whole, if the total stays within the ceiling. Returns whether it is shown."""
        return n in self._shown or self._take(
            n, ceiling, lambda left: self.fitter.whole(self.steps[n], why, left)
        )

    def take_all(self, numbers: Iterable[int], why: Why, ceiling: float) -> None:
        for n in numbers:
            self.take(n, why, ceiling)

    def take_cut(
        self,
        n: int,
        why: Why,
        ceiling: float,
        largest: int,
        least: int = LEAST_USEFUL_CUT,
        idle_calls: Collection[str] = (),
    ) -> bool:
        def cut(left: int) -> Shown | None:
            step, limit = self.steps[n], min(left, largest)
            if limit < least * max(1, len(step.calls) - len(idle_calls)):
                return None
            shown = self.fitter.cut([step], why, limit, idle_calls)
            if shown is None and any(each.media for each in step.events):
                shown = self.fitter.cut([step], why, limit, idle_calls, media=False)
            return shown[0] if shown else None

        return n in self._shown or self._take(n, ceiling, cut)

    def take_latest(self, ceiling: float, largest: int, or_one: float = 0) -> None:
        """Adds steps from the newest back until one does not fit. One over ``largest`` is cut or skipped."""
        for n in reversed(range(self.unbroken_from, self.newest)):
            if not self.take(n, "recent turn", max(ceiling, or_one)):
                if self.fitter.whole(self.steps[n], "recent turn", largest):
                    return
                self.take_cut(n, "recent turn", max(ceiling, or_one), largest)
            or_one = 0

    def take_input_whole(self) -> bool:
        if not self._input_is_whole:
            left = self._left_for_input()
            shown = [self.fitter.whole(step, "recent turn", left) for step in self._input]
            if None not in shown and sum(tokens_of(each or ()) for each in shown) <= left:
                self._put_input(self._input, [each or [] for each in shown])
                self._input_is_whole = True
        return self._input_is_whole

    def take_smallest_input(self) -> None:
        """Adds the input in its smallest form. If even that is too large, its oldest messages are dropped."""
        while True:
            forms = [self._input, _quoted(self._input)]
            steps, shown = min(((form, self._smallest(form)) for form in forms), key=lambda f: _total(f[1]))
            if _total(shown) <= self._left_for_input():
                return self._put_input(steps, shown)
            spare = [step for step in self._input[:-1] if not _must_be_sent(step)]
            if not (leaving := spare[: len(spare) // 2 + 1]):
                has_attachments = any(each.media for step in self._input for each in step.events)
                raise DoesNotFit(self.spent, _total(shown), has_attachments)
            self._input = [step for step in self._input if not any(step is each for each in leaving)]
            self.steps[self.newest :] = [*leaving, *self._input]
            self.newest += len(leaving)

    def enlarge_input(self, share: int) -> None:
        """Enlarges the cut input up to ``share`` or the room left. Calls are quoted only as a last resort."""
        left = self._left_for_input()
        for steps in (self._input, _quoted(self._input)):
            least = _total(self._smallest(steps))
            limit = min(left, max(share, least + share // 3))
            if least <= left:
                self._put_input(steps, self._cut_input(steps, limit) or self._smallest(steps))
                break

    def selection(self, essential_tokens: int, list_tokens: int) -> Selection:
        gaps = frozenset(n for n in self._shown if n + 1 < len(self.steps) and not self._leads_on(n))
        return Selection(
            self.steps,
            dict(sorted(self._shown.items())),
            gaps,
            self.newest,
            self.spent,
            essential_tokens,
            list_tokens,
        )

    def _take(self, n: int, ceiling: float, fit: Callable[[int], Shown | None]) -> bool:
        left = int(ceiling) - self.spent - self._cost(n, [])
        if (
            left <= 0
            or (self.without_rounds and self.steps[n].ends_on_results)
            or (shown := fit(left)) is None
        ):
            return False
        self.put(n, shown)
        return True

    def _cost(self, n: int, shown: Shown) -> int:
        """What showing the step adds: its tokens and a gap after it, less a gap that it closes."""
        if n in self._shown:
            return tokens_of(shown) - tokens_of(self._shown[n])
        opens = n < self.newest and not self._leads_on(n) and not self.steps[n].ends_on_results
        closes = n - 1 in self._shown and self._adjoins(n - 1) and not self.steps[n - 1].ends_on_results
        return tokens_of(shown) + self._gap_tokens * (opens - (closes and n < self.newest))

    def _leads_on(self, n: int) -> bool:
        return (n + 1 in self._shown or n + 1 >= self.newest) and self._adjoins(n)

    def _adjoins(self, n: int) -> bool:
        following = self.steps[n + 1].events[0].event.position if n + 1 < len(self.steps) else 0
        return n >= self.unbroken_from or following <= self.steps[n].position + 1

    def _left_for_input(self) -> int:
        taken = (self._shown.get(n, ()) for n in range(self.newest, len(self.steps)))
        return self.room - self.spent + sum(map(tokens_of, taken))

    def _smallest(self, steps: Sequence[Step]) -> list[Shown]:
        return self._with_instructions(steps, self.fitter.smallest(_may_be_cut(steps), self._why(steps)))

    def _why(self, steps: Sequence[Step]) -> Why:
        return "recent turn" if steps is self._input else "too large"

    def _cut_input(self, steps: Sequence[Step], limit: int) -> list[Shown] | None:
        uncut = _total(self._with_instructions(steps, [[] for _ in steps]))
        shown = self.fitter.cut(_may_be_cut(steps), self._why(steps), limit - uncut)
        return None if shown is None else self._with_instructions(steps, shown)

    def _with_instructions(self, steps: Sequence[Step], others: Sequence[Shown]) -> list[Shown]:
        cut = iter(others)
        return [
            self.fitter.whole(s, "instruction") or [] if s.kind == "instruction" else next(cut) for s in steps
        ]

    def _put_input(self, steps: Sequence[Step], shown: Sequence[Shown]) -> None:
        self.steps[self.newest :] = steps
        for n, each in enumerate(shown, self.newest):
            self.put(n, each)


def _may_be_cut(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.kind != "instruction"]


def _must_be_sent(step: Step) -> bool:
    return step.kind == "instruction" or step.has_reply or any(each.media for each in step.events)


def _quoted(steps: Sequence[Step]) -> list[Step]:
    """The last resort: replies are quoted, and the blocks of a user's message become one text."""
    return [
        step.as_quoted() if step.has_reply else step.as_one_text() if step.kind == "said" else step
        for step in steps
    ]


def _total(shown: Iterable[Shown]) -> int:
    return sum(map(tokens_of, shown))
