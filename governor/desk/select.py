"""Selection: which of a thread's steps a laying shows. It is a pure function of the history and the room.

The desk is filled in this order. Instructions are the last thing to go, and tool output is the first.

1. Instructions, whole.
2. The newest input, the current task, the opening task, the plan and the user's rules.
3. The reply that the input answers, and in a thread with calls, the user's other messages.
4. The latest steps.
5. The working set, and then further steps back in time.
"""

from collections.abc import Sequence

from library_of_context.governor.desk import budget, instructions
from library_of_context.governor.desk.budget import Limits
from library_of_context.governor.desk.chosen import Chosen, Selection
from library_of_context.governor.desk.fit import Fitter
from library_of_context.governor.desk.history import History
from library_of_context.governor.desk.model import tokens_of
from library_of_context.governor.desk.steps import Step
from library_of_context.governor.desk.working_set import ShownLines, working_set


def select_all(history: History, fitter: Fitter, room: int) -> Selection | None:
    """Every step, whole, or ``None`` if they do not all fit. Nothing is cut while a request has room."""
    if not history.complete:
        return None
    shown, tokens = {}, 0
    for n in reversed(range(len(history.steps))):
        if (step := fitter.whole(history.steps[n], "recent turn", room - tokens)) is None:
            return None
        shown[n], tokens = step, tokens + tokens_of(step)
    return Selection(
        history.steps, dict(sorted(shown.items())), frozenset(), history.newest, tokens, tokens, 0
    )


def select(
    history: History, fitter: Fitter, room: int, limits: Limits, *, gap_tokens: int, recall_tokens: int = 0
) -> Selection:
    """Raises ``DoesNotFit``. The shown steps take at most ``room``, with ``gap_tokens`` for each gap."""
    chosen = Chosen(history, fitter, room, gap_tokens)
    steps, working = chosen.steps, history.has_calls
    for n in instructions.binding(steps[: chosen.newest]):
        chosen.put(n, fitter.whole(steps[n], "instruction") or [])
    fixed = chosen.spent
    room -= fixed
    _take_input_and_tasks(chosen, room, working)
    essential = chosen.spent

    largest = int(room * budget.LARGEST_OLDER_STEP)
    allowance = limits.for_turns(room, recall_tokens, _usual_tokens(steps, fitter, largest) if working else 0)
    list_tokens = limits.for_step_list(room) if working else 0
    # A large input must not take the place of the whole conversation.
    ceiling = min(max(fixed + allowance, chosen.spent + allowance // 3), chosen.room - recall_tokens // 2)
    # The reply may exceed the caller's own share for turns, but not at the cost of what is recalled.
    for_reply = chosen.room if limits.recent is None else max(ceiling, chosen.room - recall_tokens)
    _take_answered_reply(chosen, for_reply, ceiling, room)
    list_tokens = max(0, min(list_tokens, chosen.room - chosen.spent))
    ceiling -= min(list_tokens, budget.STEP_LINE_TOKENS * sum(len(step.calls) for step in steps))

    if working:
        for_words = min(ceiling, chosen.spent + room * budget.USERS_WORDS)
        chosen.take_all(instructions.users_words(steps), "user's words", for_words)
        chosen.take_latest(min(ceiling, chosen.spent + room * budget.LATEST_STEPS), largest, or_one=ceiling)
        _take_working_set(chosen, ceiling, largest)
    chosen.take_latest(ceiling, largest)
    return chosen.selection(essential, list_tokens)


def _take_working_set(chosen: Chosen, ceiling: int, largest: int) -> None:
    lines = ShownLines()
    for n in chosen.whole_steps():
        lines.add(chosen.steps[n])
    for _, n, idle_calls in working_set(chosen.steps):
        if chosen.shows(n) or lines.cover(step := chosen.steps[n]):
            continue
        if chosen.take(n, "working set", min(ceiling, chosen.spent + largest)):
            lines.add(step)
        else:
            chosen.take_cut(n, "working set", ceiling, largest, idle_calls=idle_calls)


def _usual_tokens(steps: Sequence[Step], fitter: Fitter, largest: int) -> float:
    """The mean size of the latest steps, where none counts for more than ``largest``."""
    latest = [step for step in steps[-budget.STEPS_AVERAGED :] if step.kind != "instruction"]
    shown = [fitter.whole(step, "recent turn", largest) for step in latest]
    return sum(largest if each is None else tokens_of(each) for each in shown) / max(len(latest), 1)


def _take_input_and_tasks(chosen: Chosen, room: int, working: bool) -> None:
    """Adds the input, tasks and rules. The input is whole if it fits; only tool output is cut for tasks."""
    steps = chosen.steps
    is_output = any(step.kind == "round" for step in steps[chosen.newest :])
    if is_output or not chosen.take_input_whole():
        chosen.take_smallest_input()
    for n in instructions.current_task(steps)[: None if working else 1]:
        if not chosen.take(n, "user's words", min(chosen.room, chosen.spent + room * budget.WHOLE_TASK)):
            chosen.take_cut(n, "user's words", chosen.room, int(room * budget.TASKS), least=0)
    if working:
        ceiling = min(chosen.room, chosen.spent + room * budget.TASKS)
        opening = instructions.opening_task(steps)
        chosen.take_all(opening, "user's words", ceiling)
        chosen.take_all(instructions.plans(steps), "plan", ceiling)
        for n in opening:
            chosen.take_cut(n, "user's words", ceiling, room)
        chosen.take_all(instructions.guides(steps), "instruction", ceiling)
    chosen.take_all(
        instructions.rules(steps), "user's words", min(chosen.room, chosen.spent + room * budget.RULES)
    )
    if not chosen.take_input_whole():
        chosen.enlarge_input(int(room * budget.CUT_INPUT))


def _take_answered_reply(chosen: Chosen, whole_ceiling: int, ceiling: int, room: int) -> None:
    """Adds the reply that the user is answering, or a quote of it. "Yes, please" means nothing without it."""
    steps = chosen.steps
    said = next(instructions.said(steps), chosen.newest)
    n = next((n for n in reversed(range(said)) if steps[n].has_reply), -1)
    if n >= chosen.unbroken_from and steps[n].kind == "reply":
        limit = (
            whole_ceiling if said >= chosen.newest else min(chosen.room, chosen.spent + room * budget.TASKS)
        )
        if not chosen.take(n, "recent turn", limit) and said >= chosen.newest:
            steps[n] = steps[n].as_quoted()
            chosen.take_cut(n, "too large", ceiling, room // 2, least=0)
    # A quote is a user's message, which strict chat templates refuse after a result.
    if not chosen.fitter.renderer.format.results_are_user_turns:
        chosen.without_rounds = any(step.quoted for step in (*steps[n : n + 1], *steps[chosen.newest :]))
