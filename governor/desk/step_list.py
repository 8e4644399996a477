"""The step list: a line for each call that left the desk, so that the model knows what it has done."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from library_of_context.core.briefs import flat
from library_of_context.core.formats.parser import Call, ParsedMessage
from library_of_context.core.truncation import shortened
from library_of_context.core.values import compact_json
from library_of_context.governor.desk import fence
from library_of_context.governor.desk.instructions import item_states
from library_of_context.governor.desk.model import ListedCall, StepList
from library_of_context.governor.desk.steps import Step
from library_of_context.governor.desk.subjects import (
    changed_files,
    file_name,
    reads_or_changes,
    returned_ids,
    subjects,
)
from library_of_context.text.failures import ends_report_failure

LONGEST_ARGUMENT = 160
LONGEST_ARGUMENTS = 200
MOST_CHANGED_FILES = 8
MOST_RETURNED_IDS = 16
FOR_OLDER_CALLS = 0.6
"""The part of the list that is kept for the calls further back."""
_FRAME_TOKENS = 30
_LEAST_LINE_TOKENS = 8


def of(
    steps: Sequence[Step], shown: Collection[int], tokens: int, count: Callable[[str], int], *, with_ids: bool
) -> StepList | None:
    """The calls that are not shown, in about this many tokens.

    The newest all get a line. Then come older calls that were repeated, as a build command is, or that read
    or changed something which the desk does not show. What room is left goes to the shortest lines.
    """
    changes = _changes_after_reading(steps, shown)[: tokens // 150]
    left = tokens - _FRAME_TOKENS - sum(count(", ".join(changed_files(call))) + 1 for _, call in changes)
    left_out = [
        (_described(each[-1]), each)
        for n in reversed(range(len(steps)))
        if n not in shown
        for each in reversed(list(_calls(steps[n])))
    ]
    times = Counter(described for described, _ in left_out)
    newest = dict(reversed(left_out))
    known = {s for n in shown for call in steps[n].calls if reads_or_changes(call) for s in subjects(call)}
    lines: dict[str, ListedCall] = {}

    def add(described: str) -> int:
        """Returns the tokens that are left."""
        listed, result = _listed(*newest[described])
        listed = listed._replace(times=times[described])
        if (cost := count(_line(listed, newest[described][-1], result, with_ids)) + 1) > left:
            return 0
        lines[described] = listed
        return left - cost

    for described in times:
        if left < _LEAST_LINE_TOKENS:
            break
        call = newest[described][-1]
        about = {each for each in subjects(call) if each in described} if reads_or_changes(call) else set()
        if left > tokens * FOR_OLDER_CALLS or times[described] > 1 or not about <= known:
            left, known = add(described), known | about
    for described in sorted(times.keys() - lines.keys(), key=lambda line: (len(line), line)):
        if left >= _LEAST_LINE_TOKENS:
            left = add(described)
    calls = tuple(lines[described] for described in reversed(times) if described in lines)
    return (
        StepList(calls, tuple(listed for listed, _ in changes), len(calls) == len(times)) if calls else None
    )


def text(entry: StepList, readings: Mapping[str, ParsedMessage], read_tool: str | None) -> str:
    """``readings`` are of the events that the list names. One that is missing was erased."""
    lines = [
        _line(each, call, _result(readings.get(each.result_id or ""), call), bool(read_tool))
        for each in entry.calls
        if each.id in readings
        for call in [readings[each.id].calls[each.call]]
    ]
    changes = (readings[each.id].calls[each.call] for each in entry.changes if each.id in readings)
    if paths := ", ".join(dict.fromkeys(flat(path) for call in changes for path in changed_files(call))):
        lines.append(f"Changed since last read: {paths}")
    which = "Your calls" if entry.complete else "Some of your calls"
    how = f" {read_tool} gives a result by its id." if read_tool else ""
    opening, closing = fence.fence(lines, "steps", f"{which} that are not shown, oldest first.{how}")
    return "\n".join([opening, *lines, closing])


def _calls(step: Step) -> Iterator[tuple[Step, str, int, Call]]:
    for each in step.events:
        yield from ((step, each.event.id, n, call) for n, call in enumerate(each.as_written.calls))


def _listed(step: Step, event_id: str, number: int, call: Call) -> tuple[ListedCall, str]:
    """The call's entry, and the text of its result."""
    for each in step.events:
        if call.id in (reading := each.as_written).results:
            result = _result(reading, call)
            failed = call.id in reading.failures or ends_report_failure(result)
            return ListedCall(event_id, number, each.event.id, failed), result
    return ListedCall(event_id, number), ""


def _result(reading: ParsedMessage | None, call: Call) -> str:
    slots = (slot for slot in reading.slots if slot.call_id == call.id) if reading else ()
    return "\n".join(reading.text[slot.start : slot.end] for slot in slots) if reading else ""


def _changes_after_reading(steps: Sequence[Step], shown: Collection[int]) -> list[tuple[ListedCall, Call]]:
    """Newest first. A change that the desk shows needs no mention."""
    read: set[str] = set()
    changes: dict[str, tuple[Step, str, int, Call]] = {}
    for n, step in enumerate(steps):
        for made in _calls(step):
            if not (changed := set(map(file_name, changed_files(call := made[-1])))):
                read |= (about := subjects(call))
                if n in shown and reads_or_changes(call):  # A file that was read again is up to date.
                    changes = {name: change for name, change in changes.items() if name not in about}
            elif n not in shown:
                for name in changed & read:
                    changes.pop(name, None)
                    changes[name] = made
    newest = list(changes.values())[: -MOST_CHANGED_FILES - 1 : -1]
    return [(listed, made[-1]) for made in newest if not (listed := _listed(*made)[0]).failed]


def _line(listed: ListedCall, call: Call, result: str, with_id: bool) -> str:
    times = f" ({listed.times} times)" if listed.times > 1 else ""
    outcome = " no result" if listed.result_id is None else " failed" if listed.failed else ""
    where = f" [{listed.result_id or listed.id}]" if with_id else ""
    described = _described(call)
    ids = [each for each in returned_ids(result) if each not in described]
    gave = f" → {', '.join(ids[:MOST_RETURNED_IDS])}{', …' * (len(ids) > MOST_RETURNED_IDS)}" if ids else ""
    return f"{described}{times}{outcome}{gave}{where}"


def _described(call: Call) -> str:
    """The tool and its short arguments. Without any, the start of the first one."""
    if changed := changed_files(call):
        return flat(f"{call.name}: {shortened(', '.join(changed), LONGEST_ARGUMENTS)}")
    if states := Counter(item_states(call)):
        return flat(f"{call.name}: {', '.join(f'{number} {state}' for state, number in states.items())}")
    given = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    values = [v if isinstance(v, str) else compact_json(v) for v in given if not isinstance(v, bool | None)]
    short = [value for value in values if len(value) <= LONGEST_ARGUMENT and "\n" not in value]
    if values and values[0] not in short:
        short.insert(0, shortened(values[0], LONGEST_ARGUMENT))
    return flat(f"{call.name}: {shortened(', '.join(short), LONGEST_ARGUMENTS)}" if short else call.name)
