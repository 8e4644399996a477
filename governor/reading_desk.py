"""A desk without a conversation: the passages about one subject that fit a budget."""

from collections.abc import Callable, Sequence
from datetime import datetime

from library_of_context.core.process_forks import whole_import
from library_of_context.core.records import Passage
from library_of_context.core.truncation import most
from library_of_context.governor import queries
from library_of_context.governor.desk import fence
from library_of_context.governor.engine import Engine
from library_of_context.governor.recall.query import Question

_BYTES_PER_TOKEN = 8
"""An overestimate, so that there are enough candidates to fill the budget."""


def related(
    engine: Engine, namespace: str, thread: str | None, subject: str, budget_tokens: int
) -> list[Passage]:
    """Passages about the subject, usually more than fit. The best for their length come first."""
    with whole_import():
        from library_of_context.governor.recall import search

    with engine.store.reading() as db:
        scope = queries.scope_of(db, namespace, thread)
    if (question := Question.of(subject, datetime.now().astimezone(), literal=True)) is None:
        return []
    ranked = search.recall(engine, scope, question, budget_tokens * _BYTES_PER_TOKEN)
    return [found.passage for found in ranked if not found.below_cut]


def lay(passages: Sequence[Passage], fits: Callable[[str], bool], *, if_all: str, if_more: str) -> str:
    """Renders the first passages that fit, ending with ``if_all`` or ``if_more``."""
    if fits(whole := f"{_text(passages)}\n{if_all}"):
        return whole

    def desk(chosen: Sequence[Passage]) -> str:
        return f"{_text(chosen)}\n{if_more}"

    if count := most(len(passages), lambda n: fits(desk(passages[:n]))):
        return desk(passages[:count])
    best = passages[0]

    def start_of_best(characters: int) -> str:
        return desk([best._replace(text=f"{best.text[:characters]}…", source=best.source[:characters])])

    return start_of_best(most(len(best.text), lambda n: fits(start_of_best(n))))


def _text(passages: Sequence[Passage]) -> str:
    return fence.recalled_text([fence.Dated(each, fence.day(each)) for each in passages], with_ids=True)
