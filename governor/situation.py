"""A thread with its new input, as the desk asks about it. Nothing is read until it is asked for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.records import Event
from library_of_context.core.values import Message, digest
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.fitting import Fitter
from library_of_context.governor.desk.layout import Setup
from library_of_context.governor.desk.occasion import Occasion
from library_of_context.governor.desk.recalling import Candidate
from library_of_context.governor.desk.typesetting import Typesetter
from library_of_context.governor.paging_tools import READ, SEARCH, offered
from library_of_context.governor.recall.question import Question
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import threads
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope
from library_of_context.text.excerpts import clues


@dataclass(frozen=True, slots=True)
class Asked:
    """The checked arguments of a ``prepare``."""

    batch: turns.Batch
    system_prompt: SystemPrompt
    tools: list[Message]
    focus: str | None


class Situation:
    def __init__(
        self,
        governed: GovernedThread,
        asked: Asked,
        db: Connection,
        thread: threads.Thread,
        planned: turns.Plan,
    ) -> None:
        self._governed, self._asked, self._db, self._thread, self._new = (
            governed,
            asked,
            db,
            thread,
            planned.new,
        )
        self.position = thread.length + len(planned.new)
        is_newest = planned.first <= planned.last == self.position
        self._input_position = planned.first if is_newest else self.position
        self._counter = governed.counter
        self._ranked: dict[bool, Sequence[Candidate]] = {}
        prompt_digests = (digest(asked.system_prompt).hex(), digest(asked.tools).hex())
        self.setup = Setup(
            governed.format.name,
            self._counter.name,
            self._counter.kind,
            governed.budget_tokens,
            *prompt_digests,
        )

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self._db, self._governed.namespace, self._thread)

    def occasion(self, calibration: Calibration, *, recalls: bool) -> Occasion:
        governed, tools = self._governed, self._asked.tools
        typesetter = Typesetter(governed.format, self._counter.count, READ if offered(READ, tools) else None)
        return Occasion(
            setup=self.setup,
            typesetter=typesetter,
            fitter=Fitter(typesetter, lambda: self._clues),
            system_prompt=self._asked.system_prompt,
            tools=tools,
            search_tool=SEARCH if offered(SEARCH, tools) else None,
            protections=threads.protections(self._db, self._thread),
            laying_limit=calibration.for_new_prefix().limit(governed.budget_tokens),
            appending_limit=calibration.limit(governed.budget_tokens),
            recent_tokens=governed.recent_tokens,
            recall_tokens=governed.recall_tokens,
            position=self.position,
            input_position=self._input_position,
            events=self._events,
            request=lambda: self._request,
            candidates=lambda tokens, laying: self._candidates(tokens, laying) if recalls or laying else (),
        )

    def _events(self, after: int, through: int) -> Iterator[Event]:
        yield from (event for event in reversed(self._new) if after < event.position <= through)
        yield from threads.events_backwards(self._db, self._thread, after, through)

    @cached_property
    def _request(self) -> Event | None:
        for event in reversed(self._new):
            if event.role == "user":
                return event
        position = threads.last_request(self._db, self._thread)
        return next(self._events(position - 1, position)) if position else None

    @cached_property
    def _last_reply(self) -> str:
        recent = itertools.islice(self._events(0, self.position), 32)
        return next((event.text for event in recent if event.role == "assistant" and event.text), "")

    @cached_property
    def _clues(self) -> Sequence[str]:
        return clues(self._asked.focus or "", self._request.text if self._request else "", self._last_reply)

    def _candidates(self, tokens: int, laying: bool) -> Sequence[Candidate]:
        from library_of_context.governor.recall.search import recall

        request, focus = self._request, self._asked.focus
        fresh = request is not None and request.position >= self._input_position
        if tokens < 40 or not (focus or fresh or laying):
            return ()
        text = focus or (request.text if request else "") + ("" if fresh else "\n" + self._last_reply)
        question = Question.of(text, self._asked.batch.at.astimezone())
        if not question: return ()
        lineage = tuple((t, min(p, self._input_position - 1)) for t, p in self.scope.lineage)
        ranked = recall(self._governed.engine, Scope(self.scope.namespaces, lineage), question, tokens * 6)
        return [Candidate(r.passage, r.score, "recalled") for r in ranked]
