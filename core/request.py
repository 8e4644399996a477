"""What ``prepare`` returns: a request that fits, and an account of what is in it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from library_of_context.core.costs import Cost
from library_of_context.core.values import Message

CountKind: TypeAlias = Literal["tokenizer", "estimate", "corrected", "bytes"]
SECTIONS = ("prompt", "protected", "brief", "messages", "results", "steps", "recalled", "ephemeral")
"""The parts of a request that the log counts. It stores them in this order, so add to the end."""


@dataclass(frozen=True, slots=True)
class DeskItem:
    """A record, or a passage of one, as the request shows it."""

    id: str
    text: str
    tokens: int
    why: str
    source: str
    """The speaker, or where a document's part comes from."""


@dataclass(frozen=True, kw_only=True)
class DeskView:
    """What a request holds. The items' tokens, ``fixed_tokens`` and ``margin_tokens`` add up to its count."""

    protected: tuple[DeskItem, ...]
    recent: tuple[DeskItem, ...]
    recalled: tuple[DeskItem, ...]
    brief: tuple[DeskItem, ...] = ()
    """The brief's lines that show a record, for a governor that was opened with it."""
    listed: tuple[str, ...] = ()
    """Ids of the calls and results that the step list names."""
    fixed_tokens: int
    """The system prompt, tool definitions, the step list and our other few lines."""
    margin_tokens: int
    """What the provider is expected to count beyond our tokenizer."""
    swapped_in: tuple[str, ...]
    """Ids of the records that the previous request did not hold."""
    swapped_out: tuple[str, ...]
    retained: tuple[str, ...]
    laid: str | None
    """Why the desk was laid afresh, or ``None`` if this request starts with the previous one."""


@dataclass(frozen=True, kw_only=True)
class Request:
    messages: list[Message]
    """Plain dicts for the SDK's ``messages``, or for ``input`` in the Responses format."""
    system: list[Message] | None
    """Text blocks for Anthropic's ``system``. ``None`` in other formats, whose messages hold it."""
    token_count: int
    token_budget: int
    count_kind: CountKind
    """``tokenizer``: the named one's. ``estimate``: the default's, which errs high. ``corrected``: adjusted
    by the provider's last usage. ``bytes``: a token a byte, because no tokenizer could be fetched."""
    desk: DeskView


@dataclass(frozen=True, kw_only=True)
class LoggedRequest:
    """An entry of a thread's request log."""

    number: int
    at: datetime
    position: int
    """The position of the thread's last event at the time."""
    laid: str | None
    """Why the desk was laid afresh, or ``None`` if this request starts with the previous one."""
    token_count: int
    token_budget: int
    count_kind: CountKind
    sections: dict[str, int]
    """Tokens by our tokenizer. ``prompt`` includes the tools, and ``steps`` our other few lines."""
    swapped_in: tuple[str, ...]
    swapped_out: tuple[str, ...]
    model: str | None
    cost: Cost
