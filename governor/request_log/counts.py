"""An entry's token counts: of its sections, of its cached prefix, and of the whole transcript.

Counting a whole thread for each request would be too slow, so each count continues the last entry's.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from library_of_context.core.request import SECTIONS
from library_of_context.core.values import to_bytes
from library_of_context.governor.desk.model import (
    Brief,
    Desk,
    Ephemeral,
    Protection,
    Recall,
    RenderedEntry,
    Turn,
)
from library_of_context.store import request_log
from library_of_context.store.connection import Connection
from library_of_context.store.request_log import Row
from library_of_context.store.threads import Thread

_BYTES_PER_TOKEN = 4
_SECTION_OF = {Protection: "protected", Brief: "brief", Recall: "recalled", Ephemeral: "ephemeral"}


class Counts(NamedTuple):
    """Columns of an entry. ``0002_request_log.sql`` describes them; ``whole`` is the whole transcript."""

    prefix: int
    whole: int
    whole_prefix: int
    event_tokens: int
    text_bytes: int
    retired_bytes: int
    sections: str


def after_append(last: Row, added: Sequence[RenderedEntry], text_bytes: int) -> Counts:
    """For a desk that is the last entry's with these entries added."""
    sections = sections_of(last)
    prefix = sections.total()
    turns = [each for each in added if isinstance(each.entry, Turn)]
    event_tokens = last.event_tokens + sum(each.tokens for each in turns)
    if any(isinstance(each.entry, Turn) and each.entry.cuts for each in turns):
        event_tokens += _unseen_tokens(last, turns, text_bytes - last.text_bytes)
    _add(sections, added)
    whole = _whole(sections, event_tokens)
    return Counts(prefix, whole, last.whole, event_tokens, text_bytes, last.retired_bytes, _stored(sections))


def after_laying(
    db: Connection, thread: Thread, last: Row, before: Desk | None, desk: Desk, text_bytes: int
) -> Counts:
    """``before`` is the last entry's desk, if it is known."""
    sections = Counter(prompt=desk.head_tokens)
    _add(sections, desk.entries)
    event_tokens = sections["messages"] + sections["results"]
    retired, retired_bytes = request_log.retired(db, thread)
    turns = desk.turns
    if len({turn.id for turn in turns}) < desk.position - retired or any(turn.cuts for turn in turns):
        new = [e for e in desk.entries if isinstance(e.entry, Turn) and e.entry.position > last.position]
        grown = (text_bytes - retired_bytes) - (last.text_bytes - last.retired_bytes)
        estimate = last.event_tokens + sum(each.tokens for each in new) + _unseen_tokens(last, new, grown)
        event_tokens = max(event_tokens, estimate)
    whole = _whole(sections, event_tokens)
    prefix = _shared_start(before, desk) if before else 0
    if desk.laid in ("system_prompt", "tools"):
        whole_prefix = 0
    elif before and (before.tokens, desk.tokens) == (last.whole, whole):
        whole_prefix = prefix  # Both requests are the whole transcript, as after an edit of a short one.
    else:
        whole_prefix = min(last.whole, whole)
    return Counts(prefix, whole, whole_prefix, event_tokens, text_bytes, retired_bytes, _stored(sections))


def sections_of(row: Row) -> Counter[str]:
    return Counter(dict(zip(SECTIONS, json.loads(row.sections), strict=False)))


def section_of(rendered: RenderedEntry) -> str:
    if isinstance(entry := rendered.entry, Turn):
        return "results" if entry.role == "tool" else "messages"
    return _SECTION_OF.get(type(entry), "steps")


def _stored(sections: Counter[str]) -> str:
    return str([sections[name] for name in SECTIONS])


def _add(sections: Counter[str], entries: Sequence[RenderedEntry]) -> None:
    for each in entries:
        sections[section_of(each)] += each.tokens


def _whole(sections: Counter[str], event_tokens: int) -> int:
    """What the caller gave would be sent without a library too. Recall, the brief and our marks would not."""
    return sections["prompt"] + sections["protected"] + sections["ephemeral"] + event_tokens


def _unseen_tokens(last: Row, new: Sequence[RenderedEntry], grown_bytes: int) -> int:
    """The tokens of the new text that the desk does not show, taken to be as dense as what it shows.

    They are negative if the thread has lost more text than that, as when a client compacts its history.
    """
    tokens = sum(each.tokens for each in new)
    shown_bytes = sum(len(to_bytes(item.text)) for each in new for item in each.items)
    if (unseen := grown_bytes - shown_bytes) < 0:
        density = last.event_tokens / max(last.text_bytes - last.retired_bytes, 1)
    else:
        density = tokens / shown_bytes if tokens < shown_bytes else 1 / _BYTES_PER_TOKEN
    return round(unseen * min(density, 1))


def _shared_start(before: Desk, desk: Desk) -> int:
    """The tokens that both requests start with."""
    if (before.head, before.setup.tools_digest) != (desk.head, desk.setup.tools_digest):
        return 0
    tokens = desk.head_tokens
    for old, new in zip(before.entries, desk.entries, strict=False):
        if old.message != new.message:
            break
        tokens += new.tokens
    return tokens
