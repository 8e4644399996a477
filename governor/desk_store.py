"""Saves and loads desks, so that any process can continue a thread's prompt. Recent ones stay in memory."""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple, assert_never, cast

from library_of_context.core.briefs import Line
from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.process_forks import fork_safe_lock
from library_of_context.core.records import Event, Record
from library_of_context.core.request import DeskItem
from library_of_context.core.staleness import split_warning, with_warning
from library_of_context.core.values import Message
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.model import (
    RENDER_VERSION,
    Brief,
    Cut,
    Desk,
    Entry,
    Ephemeral,
    ListedCall,
    Protection,
    Quote,
    Recall,
    Remark,
    RenderedEntry,
    Setup,
    StandIn,
    StepList,
    Turn,
)
from library_of_context.governor.desk.outcome import Outcome, Swaps
from library_of_context.governor.desk.render import Renderer
from library_of_context.governor.desk.steps import ParsedEvent
from library_of_context.governor.paging_tools import READ, offered_as
from library_of_context.store import desks, ephemeral, erasure, pages, passages, records
from library_of_context.store.connection import Connection

CACHE_BYTES = 64 * 2**20
"""The limit on cached desks. The most recently used desk is kept whatever its size."""
_ENTRY_BYTES = 1_000
"""The approximate memory of one entry's Python objects, without its text."""

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_FIELDS = {
    kind: [field.name for field in fields(kind)]
    for kind in (Turn, Protection, Recall, StepList, StandIn, Remark, Ephemeral)
}


@dataclass(frozen=True, slots=True)
class Saved:
    """A thread's latest request."""

    outcome: Outcome
    system_prompt: SystemPrompt
    tools: list[Message]
    revision: int
    """The library's revision when the desk's records were last known to be current."""
    focus_digest: str
    stamp: str


class _Cached(NamedTuple):
    saved: Saved
    revision: int
    """The library's revision when the desk was last known to have no erased text."""
    size: int
    entries_json: str = ""
    """The entries as they were stored, without the brackets, if this process saved them."""


class DeskStore:
    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self._cache: OrderedDict[int, _Cached] = OrderedDict()
        self._size = 0

    def load(self, db: Connection, thread: int) -> tuple[Saved | None, Calibration | None]:
        """The thread's latest desk, and its calibration if the provider's usage was ever reported."""
        stamp, stored = desks.stamp_and_calibration(db, thread)
        if stamp is None:
            return None, None
        cached, revision = self._cache.get(thread), records.revision(db)
        if cached and cached.revision < revision and erasure.erased_since(db, cached.revision, thread):
            cached = None
        if cached and cached.saved.stamp == stamp:
            cached = cached._replace(revision=revision)
        elif saved := _restored(db, thread, stamp):
            cached = _Cached(saved, revision, _size(saved))
        else:
            return None, None
        self._keep(thread, cached)
        return cached.saved, Calibration(*stored) if stored else None

    def save(self, db: Connection, thread: int, saved: Saved, calibration: Calibration | None) -> None:
        desk = saved.outcome.desk
        prompts = {desk.setup.system_prompt_digest: saved.system_prompt, desk.setup.tools_digest: saved.tools}
        entries_json = _entries_json(desk, self._cache.get(thread))
        layout = _layout(saved, entries_json)
        desks.save(db, thread, saved.stamp, calibration and (calibration.scale, calibration.offset), layout)
        if desk.laid:
            desks.save_prompts(db, thread, prompts)
            briefs = (each.entry for each in desk.entries if isinstance(each.entry, Brief))
            desks.save_brief(db, thread, [line for brief in briefs for line in brief.lines])
        self._keep(thread, _Cached(saved, saved.revision, _size(saved) + len(entries_json), entries_json))

    def drop(self, threads: Iterable[int]) -> None:
        with self._lock:
            for thread in threads:
                if cached := self._cache.pop(thread, None):
                    self._size -= cached.size

    def _keep(self, thread: int, cached: _Cached) -> None:
        with self._lock:
            earlier = self._cache.pop(thread, None)
            self._cache[thread] = cached
            self._size += cached.size - (earlier.size if earlier else 0)
            while self._size > CACHE_BYTES and len(self._cache) > 1:
                self._size -= self._cache.popitem(last=False)[1].size


def _size(saved: Saved) -> int:
    desk = saved.outcome.desk
    return 8 * desk.head_tokens + sum(_ENTRY_BYTES + each.size for each in desk.entries)


def _entries_json(desk: Desk, earlier: _Cached | None) -> str:
    """Most desks only add to the one before, so only what they add is encoded."""
    known = earlier.saved.outcome.desk.entries if earlier and earlier.entries_json else ()
    kept = len(known) if desk.entries[: len(known)] == known else 0
    added = _to_json([encoded(each) for each in desk.entries[kept:]])[1:-1]
    return ",".join(filter(None, (earlier.entries_json if earlier and kept else "", added)))


def _layout(saved: Saved, entries_json: str) -> str:
    outcome, desk = saved.outcome, saved.outcome.desk
    layout = {
        "setup": asdict(desk.setup),
        "head_tokens": desk.head_tokens,
        "position": desk.position,
        "laid": desk.laid,
        "token_count": outcome.token_count,
        "count_kind": outcome.count_kind,
        "swaps": (outcome.swaps.swapped_in, outcome.swaps.swapped_out, outcome.swaps.retained),
        "revision": saved.revision,
        "focus": saved.focus_digest,
    }
    return f'{_to_json(layout)[:-1]},"entries":[{entries_json}]}}'


def encoded(rendered: RenderedEntry) -> tuple[object, ...]:
    """An entry as JSON values: its tokens, and then the arguments of ``decoded``. It holds no stored text."""
    return rendered.tokens, type(rendered.entry).__name__, *_values(rendered.entry)


def _values(entry: Entry) -> list[object]:
    if isinstance(entry, Brief):  # Its text is stored separately, where erasure can find it.
        return [[line.record_id for line in entry.lines], entry.line_tokens]
    return [getattr(entry, name) for name in _FIELDS[type(entry)]]


def decoded(brief_texts: Callable[[], list[str]], kind: str, *values: Any) -> Entry:
    match kind:
        case "Turn":
            turn = Turn(*values)
            cuts = (Cut(slot, tuple(map(tuple, spans)), hides) for slot, spans, hides in turn.cuts)  # type: ignore[arg-type]
            return replace(turn, blocks=turn.blocks and tuple(turn.blocks), cuts=tuple(cuts))
        case "Recall":
            return Recall(tuple(Quote(*quote) for quote in values[0]))
        case "StepList":
            calls, changes = (tuple(ListedCall(*call) for call in each) for each in values[:2])
            return StepList(calls, changes, values[2])
        case "Ephemeral":
            return Ephemeral(*values)
        case "Brief":
            return Brief(tuple(map(Line, brief_texts(), values[0])), tuple(values[1]))
    return cast(Entry, {"Protection": Protection, "StandIn": StandIn, "Remark": Remark}[kind](*values))


def _restored(db: Connection, thread: int, stamp: str) -> Saved | None:
    """Rebuilds the stored desk. Returns ``None`` if another release rendered it differently."""
    layout = desks.layout(db, thread)
    if layout["setup"]["render_version"] != RENDER_VERSION:
        return None
    brief_texts = partial(desks.brief, db, thread)
    entries = [(tokens, decoded(brief_texts, *values)) for tokens, *values in layout["entries"]]
    return restored(db, layout, entries, stamp)


def restored(
    db: Connection, layout: Mapping[str, Any], entries: Sequence[tuple[int, Entry]], stamp: str
) -> Saved:
    """Renders entries, each given with its tokens, from the records as they are now."""
    setup = Setup(**layout["setup"])
    system_prompt = desks.prompt(db, setup.system_prompt_digest, pages.ERASED)
    tools = desks.prompt(db, setup.tools_digest, [])
    stored = records.by_id(db, {id_ for _, entry in entries for id_ in _ids_to_read(entry)})
    # Counts were stored, so that showing or continuing a desk needs no tokenizer.
    renderer = Renderer(FORMATS[setup.format], lambda _: 0, offered_as(READ, tools, system_prompt))
    rendered = tuple(
        _without_erased(db, renderer, entry, stored, layout["revision"], tokens)
        or _rendered(db, renderer, entry, stored).with_tokens(tokens)
        for tokens, entry in entries
    )
    in_head = [
        each.shown(stored[each.id].text)
        for _, each in entries
        if isinstance(each, Protection) and each.in_head
    ]
    head = renderer.format.head(system_prompt, in_head)
    desk = Desk(setup, head, layout["head_tokens"], rendered, layout["position"], layout["laid"])
    outcome = Outcome(desk, layout["token_count"], layout["count_kind"], Swaps(*map(tuple, layout["swaps"])))
    return Saved(outcome, system_prompt, tools, layout["revision"], layout["focus"], stamp)


def _ids_to_read(entry: Entry) -> list[str]:
    if isinstance(entry, StepList):
        return [id_ for call in (*entry.calls, *entry.changes) for id_ in (call.id, call.result_id) if id_]
    return [entry.id] if isinstance(entry, Turn | Protection) else []


def _without_erased(
    db: Connection, renderer: Renderer, entry: Entry, stored: Mapping[str, Record], revision: int, tokens: int
) -> RenderedEntry | None:
    """A placeholder for a turn that was erased after the desk was saved, or that quotes an erased record.

    Its items name the erased records, so the next ``prepare`` sees that the desk must be rebuilt.
    """
    if not isinstance(entry, Turn):
        return None
    event = cast(Event, stored[entry.id])
    quoted = pages.erased_quotes(db, event, revision)
    if event.state != "erased" and not quoted:
        return None
    message = renderer.format.say("assistant" if event.role == "assistant" else "user", pages.ERASED)
    costs = {event.id: tokens} | dict.fromkeys(quoted, 0)
    items = (DeskItem(id_, pages.ERASED, cost, entry.why, event.role) for id_, cost in costs.items())
    return RenderedEntry(entry, message, tokens, tuple(items))


def _rendered(
    db: Connection, renderer: Renderer, entry: Entry, stored: Mapping[str, Record]
) -> RenderedEntry:
    match entry:
        case Turn():
            event = cast(Event, pages.filled(db, stored[entry.id]))
            parsed = replace(ParsedEvent.of(event, renderer.format), blocks=entry.blocks)
            return renderer.turn(entry, parsed.as_plain() if entry.plain else parsed)
        case Recall():
            spans = [(quote.id, quote.start, quote.end) for quote in entry.quotes]
            as_shown = [
                passage._replace(source=with_warning(split_warning(passage.source)[0], quote.warning))
                for quote, passage in zip(entry.quotes, passages.at_spans(db, spans), strict=True)
            ]
            return renderer.recall(entry, as_shown)
        case StepList():
            events = (
                cast(Event, stored[id_]) for id_ in _ids_to_read(entry) if stored[id_].state != "erased"
            )
            return renderer.step_list(
                entry, {e.id: ParsedEvent.of(e, renderer.format).as_written for e in events}
            )
        case Brief():
            return renderer.brief(entry)
        case Protection():
            return renderer.protection(entry, entry.shown(stored[entry.id].text))
        case StandIn():
            return renderer.stand_in(entry)
        case Remark():
            return renderer.remark(entry)
        case Ephemeral():
            return renderer.ephemeral(entry, ephemeral.read(db, entry.id))
        case _:
            assert_never(entry)
