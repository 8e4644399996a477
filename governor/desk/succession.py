"""The next desk: the last one with more on it, if that still holds and fits, and otherwise a new one."""

from library_of_context.governor.desk.appending import append
from library_of_context.governor.desk.laying import lay, lay_again, lay_whole
from library_of_context.governor.desk.layout import Desk, Protection, Reason, StandIn, Turn
from library_of_context.governor.desk.occasion import Occasion


def next_desk(occasion: Occasion, previous: Desk | None, *, records_hold: bool) -> Desk:
    """``records_hold`` is false once a record on the previous desk is retired, erased or out of scope."""
    if previous is None:
        whole = lay_whole(occasion, "start") if occasion.recent_tokens is None else None
        return whole or lay(occasion, "start")
    if reason := _why_stale(occasion, previous, records_hold):
        return lay_again(occasion, reason, previous)
    if desk := append(occasion, previous):
        return desk
    desk = lay(occasion, "room")
    if _starts_with(desk, previous):  # Nothing could be cleared, so the reply's thinking would still hold.
        return append(occasion, previous, squeeze=True) or desk
    return desk


def _why_stale(occasion: Occasion, desk: Desk, records_hold: bool) -> Reason | None:
    if reason := occasion.setup.change_from(desk.setup):
        return reason
    protected = {record.id for record in occasion.protections}
    if any(isinstance(slip.entry, Protection) and slip.entry.id not in protected for slip in desk.slips):
        return "protection"
    if not records_hold:
        return "record"
    return "late_result" if _has_late_result(occasion, desk) else None


def _has_late_result(occasion: Occasion, desk: Desk) -> bool:
    """Whether the desk closed a call with a stand-in, and its result has come after all."""
    if occasion.position == desk.position or not any(isinstance(slip.entry, StandIn) for slip in desk.slips):
        return False
    shown = {slip.entry.id for slip in desk.slips if isinstance(slip.entry, Turn) and not slip.entry.plain}
    for unit in occasion.units():
        if unit.has_reply and (first := unit.leaves[0].event).position <= desk.position:
            late = (leaf for leaf in unit.leaves if leaf.event.position > desk.position)
            return first.id in shown and any(leaf.reading.results for leaf in late)
    return False


def _starts_with(desk: Desk, previous: Desk) -> bool:
    now, before = ([slip.message for slip in d.slips if slip.message] for d in (desk, previous))
    return desk.head == previous.head and now[: len(before)] == before
