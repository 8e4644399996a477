"""Says in words why a desk was laid, and why a record was on it or was not."""

import json
from dataclasses import dataclass
from typing import Literal, TypeAlias

from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.records import Event, Record
from library_of_context.core.validation import shown
from library_of_context.governor.desk.model import Desk, Turn
from library_of_context.governor.request_log.reader import PastRequest
from library_of_context.store import pages, records, request_log, scope, threads
from library_of_context.store.connection import Connection

_LAYINGS = {
    "start": "the thread had no desk to continue",
    "room": "it had no room for the new input",
    "protection": "protected text or a standing instruction changed",
    "record": "a record on the desk was taken back, erased or no longer shared",
    "late_result": "a result came for a call that had been closed without one",
    "system_prompt": "the system prompt changed",
    "tools": "the tools changed",
    "budget": "the budget changed",
    "settings": "the governor's settings changed",
}
_SHOWN = {
    "instruction": "it is an instruction, and those are the last to go",
    "user's words": "the user said it",
    "plan": "it is the agent's newest plan",
    "recent turn": "it is among the latest turns",
    "working set": "later calls came back to its subject",
    "too large": "it is the newest step, though too large to show as written",
    "protected": "it is protected",
    "standing instruction": "it is a standing instruction of the owner",
    "in the brief": "the brief has it",
}
_RANKED = {
    "below the cut": "that was too weak a match to send",
    "no room": "better passages had used up recall's share of the budget",
    "on the desk": "the desk already had that text",
}


Status: TypeAlias = Literal["whole", "cut", "recalled", "left", "not yet written", "not recalled", "erased"]


@dataclass(frozen=True, kw_only=True)
class Explanation:
    id: str
    request: int
    status: Status
    reasons: list[str]
    """Sentences. They quote no stored text."""


def laying(reason: str) -> str:
    """A clause that can follow "because"."""
    return _LAYINGS.get(reason, reason)


def explain(db: Connection, namespace: str, name: str, past: PastRequest, record_id: str) -> Explanation:
    thread, number = threads.find(db, namespace, name), past.logged.number
    swap = request_log.last_swap(db, thread.id, number, record_id)
    came = swap is not None and record_id in json.loads(swap.swaps)[0]
    desk = past.saved.outcome.desk if past.saved else None
    items = [item for each in (desk.entries if desk else ()) for item in each.items if item.id == record_id]
    if swap or items:
        record = records.by_id(db, [record_id]).get(record_id)
    else:
        record = scope.read(db, scope.Scope.of(db, namespace, thread), record_id)
    if record is None:
        raise NotFound(
            f"Thread {shown(name)} cannot see a record with the id {shown(record_id)}, so it cannot recall "
            "it. Check the id. Another thread's events are private until that thread is shared."
        )
    if record.kind in ("file", "folder"):
        raise InvalidInput(
            f"{shown(record_id)} is a {record.kind}, and a desk holds only its parts. "
            "Pass the id of a part, as search gives it."
        )

    def explanation(status: Status, *reasons: str) -> Explanation:
        return Explanation(id=record_id, request=number, status=status, reasons=list(filter(None, reasons)))

    since = f"It came onto the desk with request {swap.number:,}." if swap and came else ""
    if record.state == "erased":
        return explanation("erased", "It has been erased, so no request shows its text.", since)
    if desk and items:
        why = items[0].why.partition(", ")[0]
        if why not in _SHOWN and not any(turn.id == record_id for turn in desk.turns):
            count = f"{len(items)} passages" if len(items) > 1 else "A passage"
            return explanation("recalled", f"{count} of it: {items[0].why}.", since)
        cut = _cut(desk, pages.filled(db, record))
        because = f"It is on the desk because {_SHOWN.get(why, why)}."
        return explanation("cut" if cut else "whole", because, cut, since)
    if came and desk is None:
        return explanation("whole", since, "Another release made this request, so no more is known.")

    listed = "The step list has a line for it." if desk and record_id in desk.listed_ids else ""
    position = request_log.position_in(db, thread, record_id)
    state = request_log.state_at(db, thread.id, number, record_id)
    passed_over = "" if position is None else _passed_over(record, state)
    not_recalled = _not_recalled(past, record, state)
    if swap and not came:
        because = laying(swap.laid or "")
        left = f"It left with request {swap.number:,}, when the desk was laid because {because}."
        choice = passed_over or "A laying chooses anew what to quote."
        return explanation("left", left, choice, listed, not_recalled)
    if state == "unwritten" if position is None else position > past.logged.position:
        return explanation("not yet written", "It was stored after this request.")
    never = passed_over and f"No logged request up to this one showed it. {passed_over}"
    return explanation("not recalled", never, listed, not_recalled)


def _cut(desk: Desk, record: Record) -> str:
    turns: list[Turn] = [turn for turn in desk.turns if turn.id == record.id]
    if any(turn.cuts for turn in turns):
        texts = [item.text for each in desk.entries if each.entry in turns for item in each.items]
        return (
            f"It was cut to fit, to about {sum(map(len, texts)):,} of its {len(record.text):,} characters. "
            "A cut keeps the start, the end, and the places that the task or a failure points at."
        )
    return "Its attachments were left out to fit." if any(not turn.media for turn in turns) else ""


def _passed_over(record: Record, state: str) -> str:
    if state == "retired":
        return "It had been taken back."
    if isinstance(record, Event) and record.role == "user":
        return "The user's older messages have a limited share of a desk, and others had filled it."
    return (
        "A laying gives its room to instructions, the user's words, the plan, the latest steps, "
        "and older steps that later calls came back to."
    )


def _not_recalled(past: PastRequest, record: Record, state: str) -> str:
    if state == "retired":
        return "A retired record is never recalled."
    if not past.considered:
        return (
            "Recall ranked nothing for this request. It searches when the user says something new and "
            "at a laying, and not for each tool result."
        )
    for place, ranking in enumerate(past.considered, 1):
        if ranking.id == record.id:
            because = _RANKED.get(ranking.outcome, "it is no longer shared with this thread")
            return f"Recall put it in place {place}, with confidence {ranking.confidence:.2f}: {because}."
    return f"Recall searched, and it was not among the {len(past.considered)} best records."
