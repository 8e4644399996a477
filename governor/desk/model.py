"""A desk and its entries. Only the entries are stored, and they refer to records instead of copying them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from library_of_context.core.briefs import Line
from library_of_context.core.records import FormatName, Role
from library_of_context.core.request import CountKind, DeskItem
from library_of_context.core.staleness import CHECK_FAILED, with_warning
from library_of_context.core.values import Message, strings
from library_of_context.text.excerpts import Span

RENDER_VERSION = 3
"""Raise this when the same entries would render differently, so that stored desks are laid again."""

Reason: TypeAlias = Literal[
    "start", "room", "protection", "record", "late_result", "system_prompt", "tools", "budget", "settings"
]
Why: TypeAlias = Literal["instruction", "user's words", "plan", "recent turn", "working set", "too large"]


class Cut(NamedTuple):
    """The spans that are shown of one of a message's texts."""

    slot: int
    spans: tuple[Span, ...]
    hides_failure: bool
    """Whether the text reports a failure and none of the spans does."""


@dataclass(frozen=True, slots=True)
class Turn:
    """An event, or some of its blocks."""

    id: str
    position: int
    role: Role
    """``tool`` for the results in a message, whatever else it holds."""
    why: Why = "recent turn"
    blocks: tuple[int, ...] | None = None
    plain: bool = False
    """Shown as text: it is in another format, has lost its call, or fits no other way."""
    quoted: bool = False
    """A reply that cannot be shown as the model wrote it, and so is quoted in the user's role."""
    media: bool = True
    thinking: bool = False
    cuts: tuple[Cut, ...] = ()
    late: bool = False
    """A result that does not answer the reply before it. Its call may have stayed open."""


@dataclass(frozen=True, slots=True)
class Protection:
    """Protected text, or a standing instruction of the owner."""

    id: str
    in_head: bool
    """Whether it is in the system prompt. It moves there at a laying, and is in a user's turn until then."""
    standing: bool = False
    check_failed: bool = False

    def shown(self, text: str) -> str:
        return with_warning(text, CHECK_FAILED if self.check_failed else None)


class Quote(NamedTuple):
    id: str
    start: int
    end: int
    tokens: int
    why: str
    day: str
    """Its date as shown. It is stored, since the next process may be in another time zone."""
    own: bool
    """Whether it is from the desk's own thread."""
    warning: str | None = None
    """The warning that it was shown with. Its record may have another by the time the desk is read again."""


RecallOutcome: TypeAlias = Literal["recalled", "on the desk", "below the cut", "no room"]


class Considered(NamedTuple):
    """A passage that recall weighed for a request."""

    id: str
    start: int
    score: float
    confidence: float
    outcome: RecallOutcome


@dataclass(frozen=True, slots=True)
class Recall:
    quotes: tuple[Quote, ...]


class ListedCall(NamedTuple):
    id: str
    """The id of the event that makes the call."""
    call: int
    """Which of that event's calls it is."""
    result_id: str | None = None
    failed: bool = False
    times: int = 1


@dataclass(frozen=True, slots=True)
class StepList:
    calls: tuple[ListedCall, ...]
    changes: tuple[ListedCall, ...]
    """Calls that left the desk, and that changed a file after it was last read."""
    complete: bool


@dataclass(frozen=True, slots=True)
class Brief:
    """The brief. Its lines are stored, since its checks may give other results the next time."""

    lines: tuple[Line, ...]
    line_tokens: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class StandIn:
    """A placeholder result for a call that has none."""

    call_id: str
    call_type: str
    erased: bool


@dataclass(frozen=True, slots=True)
class Remark:
    """A line of our own."""

    text: str


@dataclass(frozen=True, slots=True)
class Ephemeral:
    """Text that the caller gave for one request."""

    id: str


Entry: TypeAlias = Turn | Protection | Recall | StepList | Brief | StandIn | Remark | Ephemeral


@dataclass(frozen=True)
class RenderedEntry:
    """An entry as a message in a provider's format."""

    entry: Entry
    message: Message | None
    tokens: int
    items: tuple[DeskItem, ...] = ()
    as_text: Message | None = None
    """For a late result, the message to send if no call on the desk is waiting for it."""

    @cached_property
    def size(self) -> int:
        """The characters that it keeps in memory, attachments included."""
        return sum(map(len, strings(self.message))) + sum(len(item.text) for item in self.items)

    def with_tokens(self, tokens: int) -> "RenderedEntry":
        """A copy with a stored token count. The items of a recall or a brief keep their own counts."""
        single = isinstance(self.entry, Turn | Protection)
        items = [replace(item, tokens=tokens) for item in self.items] if single else self.items
        return replace(self, tokens=tokens, items=tuple(items))


@dataclass(frozen=True, slots=True)
class Setup:
    """What a request depends on besides its records. When any of it changes, the prompt cache is lost."""

    format: FormatName
    counter: str
    count_kind: CountKind
    budget_tokens: int
    system_prompt_digest: str
    tools_digest: str
    brief: bool = False
    render_version: int = RENDER_VERSION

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
    """For the system prompt, the tools and the start of the reply."""
    entries: tuple[RenderedEntry, ...]
    position: int
    """The position of the thread's last event when this desk was made."""
    laid: Reason | None
    considered: tuple[Considered, ...] = field(default=(), compare=False, kw_only=True)
    """What recall weighed while this desk was made, best first. It is not stored with the desk."""

    @property
    def tokens(self) -> int:
        return self.head_tokens + tokens_of(self.entries)

    @property
    def turns(self) -> list[Turn]:
        return [each.entry for each in self.entries if isinstance(each.entry, Turn)]

    @property
    def shown_ids(self) -> Collection[str]:
        return {item.id: None for each in self.entries for item in each.items}

    @property
    def listed_ids(self) -> Collection[str]:
        """The ids of the events that the step list names."""
        lists = (each.entry for each in self.entries if isinstance(each.entry, StepList))
        calls = (call for each in lists for call in (*each.calls, *each.changes))
        return {id_: None for call in calls for id_ in (call.id, call.result_id) if id_}


def tokens_of(entries: Iterable[RenderedEntry]) -> int:
    return sum(each.tokens for each in entries)
