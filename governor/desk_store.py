"""Desks to and from the file, so that any process continues the same prefix. Recent ones stay in memory."""

import json
import threading
from collections import OrderedDict
from dataclasses import asdict, dataclass
from typing import Any, assert_never, cast

from library_of_context.core.briefs import Line
from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.records import Event, Record
from library_of_context.core.request import DeskItem
from library_of_context.core.values import Message
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.layout import (
    Brief,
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
from library_of_context.store import desks, erasure, pages, passages, records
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
        self._remembered: OrderedDict[int, tuple[Saved, int]] = OrderedDict()
        """Each with the library's revision when it was last known to hold no erased text."""

    def load(self, db: Connection, thread: int) -> tuple[Saved | None, Calibration | None]:
        """The latest desk, and what the provider's usage has shown, if it was ever given."""
        stamp, calibration = desks.stamp_and_calibration(db, thread)
        if stamp is None:
            return None, None
        saved, checked = self._remembered.get(thread, (None, 0))
        revision = records.revision(db)
        if (
            saved is None
            or saved.stamp != stamp
            or (checked < revision and erasure.erased_since(db, checked))
        ):
            saved = _restored(db, thread, stamp)
        self._remember(thread, saved, revision)
        return saved, Calibration(*calibration) if calibration else None

    def save(self, db: Connection, thread: int, saved: Saved, calibration: Calibration | None) -> None:
        desk = saved.outcome.desk
        desks.save(
            db, thread, saved.stamp, calibration and (calibration.scale, calibration.offset), _layout(saved)
        )
        if desk.laid:
            desks.save_prompt(db, desk.setup.system_prompt_digest, saved.system_prompt)
            desks.save_prompt(db, desk.setup.tools_digest, saved.tools)
            briefs = (slip.entry for slip in desk.slips if isinstance(slip.entry, Brief))
            desks.save_brief(db, thread, [line for brief in briefs for line in brief.lines])
        self._remember(thread, saved, saved.revision)

    def clear(self) -> None:
        with self._lock:
            self._remembered.clear()

    def _remember(self, thread: int, saved: Saved, revision: int) -> None:
        with self._lock:
            self._remembered[thread] = saved, revision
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
        check_circular=False,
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
            return "recall", entry.quotes
        case Brief():
            return "brief", [line.record_id for line in entry.lines], entry.line_tokens
        case Protection():
            return "protection", entry.id, entry.in_head
        case StandIn():
            return "stand_in", entry.call_id, entry.call_type, entry.erased
        case Remark():
            return "remark", entry.text
        case _:
            assert_never(entry)


def _entry(db: Connection, thread: int, tag: str, *fields: Any) -> Entry:
    if tag == "brief":
        return Brief(tuple(map(Line, desks.brief(db, thread), fields[0])), tuple(fields[1]))
    if tag == "turn":
        *simple, excerpts = fields
        return Turn(*simple, tuple((slot, tuple(map(tuple, spans))) for slot, spans in excerpts))  # type: ignore[call-arg]
    if tag == "recall":
        return Recall(tuple(Quote(*quote) for quote in fields[0]))
    return cast(Entry, {"protection": Protection, "stand_in": StandIn, "remark": Remark}[tag](*fields))


def _restored(db: Connection, thread: int, stamp: str) -> Saved:
    layout = desks.layout(db, thread)
    setup = Setup(**layout["setup"])
    system_prompt, tools = desks.prompt(db, setup.system_prompt_digest), desks.prompt(db, setup.tools_digest)
    entries = [(tokens, _entry(db, thread, *fields)) for tokens, *fields in layout["slips"]]
    stored = records.by_id(db, (entry.id for _, entry in entries if isinstance(entry, Turn | Protection)))
    # Counts were stored, so that showing or continuing a desk needs no tokenizer.
    typesetter = Typesetter(FORMATS[setup.format], lambda _: 0, READ if offered(READ, tools) else None)
    slips = tuple(
        _without_erased(db, typesetter, entry, stored, layout["revision"], tokens)
        or _slip(db, typesetter, entry, stored).costing(tokens)
        for tokens, entry in entries
    )
    in_head = [
        stored[entry.id].text for _, entry in entries if isinstance(entry, Protection) and entry.in_head
    ]
    head = typesetter.format.head(system_prompt, in_head)
    desk = Desk(setup, head, layout["head_tokens"], slips, layout["position"], layout["laid"])
    outcome = Outcome(desk, layout["token_count"], layout["count_kind"], Swaps(*map(tuple, layout["swaps"])))
    return Saved(outcome, system_prompt, tools, layout["revision"], layout["focus"], stamp)


def _without_erased(
    db: Connection,
    typesetter: Typesetter,
    entry: Entry,
    stored: dict[str, Record],
    revision: int,
    tokens: int,
) -> Slip | None:
    """A mark in place of a turn that was erased since the desk was saved, or quotes a record that was.

    Its items name the erased records, by which the next ``prepare`` knows that the desk no longer holds.
    """
    if not isinstance(entry, Turn):
        return None
    event = cast(Event, stored[entry.id])
    quoted = pages.erased_quotes(db, event, revision)
    if event.state != "erased" and not quoted:
        return None
    message = typesetter.format.say("assistant" if event.role == "assistant" else "user", pages.ERASED)
    costs = {event.id: tokens} | dict.fromkeys(quoted, 0)
    items = (DeskItem(id_, pages.ERASED, cost, "recent turn", event.role) for id_, cost in costs.items())
    return Slip(entry, message, tokens, tuple(items))


def _slip(db: Connection, typesetter: Typesetter, entry: Entry, stored: dict[str, Record]) -> Slip:
    match entry:
        case Turn():
            event = cast(Event, pages.filled(db, stored[entry.id]))
            return typesetter.turn(entry, Leaf.of(event, typesetter.format, plain=entry.plain))
        case Recall():
            return typesetter.recall(
                entry, passages.at_spans(db, [(q.id, q.start, q.end) for q in entry.quotes])
            )
        case Brief():
            return typesetter.brief(entry)
        case Protection():
            return typesetter.protection(entry, stored[entry.id])
        case StandIn():
            return typesetter.stand_in(entry)
        case Remark():
            return typesetter.remark(entry)
        case _:
            assert_never(entry)
