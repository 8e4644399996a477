"""Desks to and from the file, so that any process continues the same prefix. Recent ones stay in memory."""

import json
import threading
from collections import OrderedDict
from dataclasses import asdict, dataclass
from typing import Any, assert_never, cast

from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.records import Event, Record
from library_of_context.core.values import Message
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.layout import (
    Desk,
    Entry,
    Protection,
    Quote,
    Recall,
    Remark,
    Setup,
    Slip,
    StandIn,
    Turn,
)
from library_of_context.governor.desk.outcome import Outcome, Swaps
from library_of_context.governor.desk.typesetting import Typesetter
from library_of_context.governor.desk.units import Leaf
from library_of_context.governor.paging_tools import READ, offered
from library_of_context.store import desks, pages, passages, records
from library_of_context.store.connection import Connection

REMEMBERED_DESKS = 256


@dataclass(frozen=True, slots=True)
class Saved:
    """A thread's latest request."""

    outcome: Outcome
    system_prompt: SystemPrompt
    tools: list[Message]
    revision: int
    """The library's, when the desk's records were last known to hold."""
    focus_digest: str
    stamp: str


class DeskStore:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._remembered: OrderedDict[int, Saved] = OrderedDict()

    def load(self, db: Connection, thread: int) -> tuple[Saved | None, Calibration | None]:
        """The latest desk, and what the provider's usage has shown, if it was ever given."""
        stamp, calibration = desks.stamp_and_calibration(db, thread)
        if stamp is None:
            return None, None
        saved = self._remembered.get(thread)
        if saved is None or saved.stamp != stamp:
            self.remember(thread, saved := _restored(db, desks.layout(db, thread), stamp))
        return saved, Calibration(*calibration) if calibration else None

    def save(self, db: Connection, thread: int, saved: Saved, calibration: Calibration | None) -> None:
        desk = saved.outcome.desk
        if desk.laid:
            desks.save_prompt(db, desk.setup.system_prompt_digest, saved.system_prompt)
            desks.save_prompt(db, desk.setup.tools_digest, saved.tools)
        desks.save(
            db, thread, saved.stamp, calibration and (calibration.scale, calibration.offset), _layout(saved)
        )
        self.remember(thread, saved)

    def remember(self, thread: int, saved: Saved) -> None:
        with self._lock:
            self._remembered[thread] = saved
            self._remembered.move_to_end(thread)
            if len(self._remembered) > REMEMBERED_DESKS:
                self._remembered.popitem(last=False)


def _layout(saved: Saved) -> str:
    outcome, desk = saved.outcome, saved.outcome.desk
    return json.dumps(
        {
            "setup": asdict(desk.setup),
            "head_tokens": desk.head_tokens,
            "position": desk.position,
            "laid": desk.laid,
            "slips": [(slip.tokens, *_fields(slip.entry)) for slip in desk.slips],
            "token_count": outcome.token_count,
            "count_kind": outcome.count_kind,
            "swaps": (outcome.swaps.swapped_in, outcome.swaps.swapped_out, outcome.swaps.retained),
            "revision": saved.revision,
            "focus": saved.focus_digest,
        },
        separators=(",", ":"),
    )


def _fields(entry: Entry) -> tuple[object, ...]:
    match entry:
        case Turn():
            return (
                "turn",
                entry.id,
                entry.position,
                entry.plain,
                entry.media,
                entry.thinking,
                entry.shrunk,
                entry.excerpts,
            )
        case Recall():
            return "recall", [
                (quote.id, quote.start, quote.end, quote.tokens, quote.why) for quote in entry.quotes
            ]
        case Protection():
            return "protection", entry.id, entry.in_head
        case StandIn():
            return "stand_in", entry.call_id, entry.call_type, entry.erased
        case Remark():
            return "remark", entry.text
        case _:
            assert_never(entry)


def _entry(tag: str, *fields: Any) -> Entry:
    if tag == "turn":
        *simple, excerpts = fields
        return Turn(*simple, tuple((slot, tuple(map(tuple, spans))) for slot, spans in excerpts))  # type: ignore[call-arg]
    if tag == "recall":
        return Recall(tuple(Quote(*quote) for quote in fields[0]))
    return cast(Entry, {"protection": Protection, "stand_in": StandIn, "remark": Remark}[tag](*fields))


def _restored(db: Connection, layout: dict[str, Any], stamp: str) -> Saved:
    setup = Setup(**layout["setup"])
    system_prompt, tools = desks.prompt(db, setup.system_prompt_digest), desks.prompt(db, setup.tools_digest)
    entries = [(tokens, _entry(*fields)) for tokens, *fields in layout["slips"]]
    stored = records.by_id(db, (entry.id for _, entry in entries if isinstance(entry, Turn | Protection)))
    # Counts were stored, so that showing or continuing a desk needs no tokenizer.
    typesetter = Typesetter(FORMATS[setup.format], lambda _: 0, READ if offered(READ, tools) else None)
    slips = tuple(_slip(db, typesetter, entry, stored).costing(tokens) for tokens, entry in entries)
    in_head = [
        stored[entry.id].text for _, entry in entries if isinstance(entry, Protection) and entry.in_head
    ]
    head = typesetter.format.head(system_prompt, in_head)
    desk = Desk(setup, head, layout["head_tokens"], slips, layout["position"], layout["laid"])
    outcome = Outcome(desk, layout["token_count"], layout["count_kind"], Swaps(*map(tuple, layout["swaps"])))
    return Saved(outcome, system_prompt, tools, layout["revision"], layout["focus"], stamp)


def _slip(db: Connection, typesetter: Typesetter, entry: Entry, stored: dict[str, Record]) -> Slip:
    match entry:
        case Turn():
            event = cast(Event, pages.filled(db, stored[entry.id]))
            return typesetter.turn(entry, Leaf.of(event, typesetter.format, plain=entry.plain))
        case Recall():
            return typesetter.recall(
                entry, passages.at_spans(db, [(q.id, q.start, q.end) for q in entry.quotes])
            )
        case Protection():
            return typesetter.protection(entry, stored[entry.id])
        case StandIn():
            return typesetter.stand_in(entry)
        case Remark():
            return typesetter.remark(entry)
        case _:
            assert_never(entry)
