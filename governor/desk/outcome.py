"""A desk as the caller gets it: a request, and what changed since the last one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from library_of_context.core.formats import FORMATS
from library_of_context.core.request import CountKind, DeskItem, DeskView, Request
from library_of_context.core.values import Message, well_formed_copy
from library_of_context.governor.desk.model import Brief, Desk, Protection, Recall, Turn
from library_of_context.governor.desk.render import conversation


@dataclass(frozen=True, slots=True)
class Swaps:
    swapped_in: tuple[str, ...]
    swapped_out: tuple[str, ...]
    retained: tuple[str, ...]

    @classmethod
    def between(cls, previous: Desk | None, desk: Desk) -> "Swaps":
        before, now = previous.shown_ids if previous else {}, desk.shown_ids
        return cls(
            tuple([record for record in now if record not in before]),
            tuple([record for record in before if record not in now]),
            tuple([record for record in now if record in before]),
        )


@dataclass(frozen=True, slots=True)
class Outcome:
    desk: Desk
    token_count: int
    count_kind: CountKind
    swaps: Swaps

    def request(self, tools: Sequence[Message]) -> Request:
        """Builds the request. It is a copy, which the caller may change."""
        desk = self.desk
        message_format = FORMATS[desk.setup.format]
        turns = conversation(desk.entries, message_format)
        messages, system = message_format.assemble(
            well_formed_copy(desk.head), well_formed_copy(turns), tools
        )
        protected, brief, recent, recalled = map(self._items, (Protection, Brief, Turn, Recall))
        view = DeskView(
            protected=protected,
            recent=_by_event(recent),
            listed=tuple(desk.listed_ids),
            recalled=recalled,
            brief=brief,
            fixed_tokens=desk.tokens
            - sum([item.tokens for item in (*protected, *brief, *recent, *recalled)]),
            margin_tokens=self.token_count - desk.tokens,
            swapped_in=self.swaps.swapped_in,
            swapped_out=self.swaps.swapped_out,
            retained=self.swaps.retained,
            laid=desk.laid,
        )
        return Request(
            messages=messages,
            system=system,
            token_count=self.token_count,
            token_budget=desk.setup.budget_tokens,
            count_kind=self.count_kind,
            desk=view,
        )

    def _items(self, kind: type) -> tuple[DeskItem, ...]:
        return tuple([item for each in self.desk.entries if type(each.entry) is kind for item in each.items])


def _by_event(items: Sequence[DeskItem]) -> tuple[DeskItem, ...]:
    """One item for an event whose blocks are on the desk as several entries."""
    merged: dict[str, DeskItem] = {}
    for item in items:
        if same := merged.get(item.id):
            item = replace(same, text=f"{same.text}\n{item.text}", tokens=same.tokens + item.tokens)
        merged[item.id] = item
    return tuple(merged.values())
