"""A desk, and the entries that it is made of. Entries refer to records, and are all that is stored."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from library_of_context.core.briefs import Line
from library_of_context.core.records import FormatName
from library_of_context.core.request import CountKind, DeskItem
from library_of_context.core.values import Message
from library_of_context.text.excerpts import Span

TYPESETTING = 1
"""Rises when the same entries would give other words, so that older desks are laid afresh."""

Reason: TypeAlias = Literal[
    "start", "room", "protection", "record", "late_result", "system_prompt", "tools", "budget", "settings"
]


@dataclass(frozen=True, slots=True)
class Turn:
    id: str
    position: int
    plain: bool = False
    """Shown as text alone: it is in another format, has lost its call, or fits no other way."""
    media: bool = True
    thinking: bool = False
    shrunk: bool = False
    """Cut for being old, not for being large."""
    excerpts: tuple[tuple[int, tuple[Span, ...]], ...] = ()
    """For each slot that is not shown whole, its number and the spans of it that are."""


@dataclass(frozen=True, slots=True)
class Protection:
    id: str
    in_head: bool
    """A protection joins the system prompt at a laying. Until then it is a message of its own."""


class Quote(NamedTuple):
    """Stored as it stands, so the order of its fields is part of the format."""

    id: str
    start: int
    end: int
    tokens: int
    why: str


@dataclass(frozen=True, slots=True)
class Recall:
    quotes: tuple[Quote, ...]


@dataclass(frozen=True, slots=True)
class Brief:
    """Its checks may not come out the same again, so its lines are stored, where erasure finds them."""

    lines: tuple[Line, ...]
    line_tokens: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class StandIn:
    """The result of a call that has none."""

    call_id: str
    call_type: str
    erased: bool


@dataclass(frozen=True, slots=True)
class Remark:
    """A line of our own."""

    text: str


Entry: TypeAlias = Turn | Protection | Recall | Brief | StandIn | Remark


@dataclass(frozen=True, slots=True)
class Slip:
    """An entry set in a provider's format."""

    entry: Entry
    message: Message | None
    tokens: int
    items: tuple[DeskItem, ...] = ()

    def costing(self, tokens: int) -> "Slip":
        """The slip with a count that was made earlier. The items of a recall or a brief have their own."""
        counted = isinstance(self.entry, Recall | Brief)
        items = self.items if counted else [replace(item, tokens=tokens) for item in self.items]
        return replace(self, tokens=tokens, items=tuple(items))


@dataclass(frozen=True, slots=True)
class Setup:
    """What a request depends on besides its records. When any of it changes, the prefix is lost anyway."""

    format: FormatName
    counter: str
    count_kind: CountKind
    budget_tokens: int
    system_prompt_digest: str
    tools_digest: str
    brief: bool = False
    typesetting: int = TYPESETTING

    def change_from(self, earlier: "Setup") -> Reason | None:
        if self == earlier:
            return None
        if self.system_prompt_digest != earlier.system_prompt_digest:
            return "system_prompt"
        if self.tools_digest != earlier.tools_digest:
            return "tools"
        return "budget" if self.budget_tokens != earlier.budget_tokens else "settings"


@dataclass(frozen=True, slots=True)
class Desk:
    setup: Setup
    head: list[Message]
    head_tokens: int
    """The head, the tools and the reply's opening, less what slips account for."""
    slips: tuple[Slip, ...]
    position: int
    """The thread's last event when this desk was made."""
    laid: Reason | None

    @property
    def tokens(self) -> int:
        return self.head_tokens + tokens_of(self.slips)

    @property
    def record_ids(self) -> Collection[str]:
        return {item.id: None for slip in self.slips for item in slip.items}


def tokens_of(slips: Iterable[Slip]) -> int:
    return sum(slip.tokens for slip in slips)
