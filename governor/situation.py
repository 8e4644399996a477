"""A thread with its new input, as the desk asks about it. Nothing is read until it is asked for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from library_of_context.core import limits
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.notes import Check, CheckResult
from library_of_context.core.records import Event
from library_of_context.core.values import Message, digest
from library_of_context.governor.brief import briefing
from library_of_context.governor.desk import cues
from library_of_context.governor.desk.calibration import Calibration
from library_of_context.governor.desk.fitting import Fitter
from library_of_context.governor.desk.layout import Setup
from library_of_context.governor.desk.occasion import Candidate, Occasion
from library_of_context.governor.desk.typesetting import Typesetter
from library_of_context.governor.paging_tools import READ, SEARCH, offered
from library_of_context.governor.recall.question import Question
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import threads
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope
from library_of_context.text.excerpts import clues

_BYTES_PER_TOKEN = 5
"""On the high side, so that there are passages enough to fill a share."""


@dataclass(frozen=True, slots=True)
class Asked:
    """The checked arguments of a ``prepare``."""

    batch: turns.Batch
    system_prompt: SystemPrompt
    tools: list[Message]
    focus: str | None
    checked: dict[tuple[str, Check], CheckResult] = field(default_factory=dict, compare=False)
    """The brief's checks that have run, so that a call which has to plan again does not repeat them."""


@dataclass
class Situation:
    governed: GovernedThread
    asked: Asked
    db: Connection
    thread: threads.Thread
    planned: turns.Plan
    _found: Sequence[Candidate] | None = field(default=None, init=False)

    @property
    def position(self) -> int:
        return self.thread.length + len(self.planned.new)

    @cached_property
    def setup(self) -> Setup:
        governed, asked, counter = self.governed, self.asked, self.governed.counter
        digests = digest(asked.system_prompt).hex(), digest(asked.tools).hex()
        return Setup(
            governed.format.name,
            counter.name,
            counter.kind,
            governed.budget_tokens,
            *digests,
            brief=governed.brief,
        )

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.db, self.governed.namespace, self.thread)

    def occasion(self, calibration: Calibration, *, repeated: bool) -> Occasion:
        """A ``repeated`` call was recalled for already."""
        governed, tools = self.governed, self.asked.tools
        typesetter = Typesetter(
            governed.format, governed.counter.count, READ if offered(READ, tools) else None
        )
        return Occasion(
            setup=self.setup,
            typesetter=typesetter,
            fitter=Fitter(typesetter, lambda: self._clues),
            system_prompt=self.asked.system_prompt,
            tools=tools,
            search_tool=SEARCH if offered(SEARCH, tools) else None,
            protections=threads.protections(self.db, self.thread),
            laying_limit=calibration.for_new_prefix().limit(governed.budget_tokens),
            appending_limit=calibration.limit(governed.budget_tokens),
            recent_tokens=governed.recent_tokens,
            recall_tokens=governed.recall_tokens,
            position=self.position,
            input_position=self._input_position,
            events=self._events,
            request=lambda: self._request,
            cue=lambda: self._cue and self._cue.for_laying_only() if repeated else self._cue,
            candidates=self._candidates,
            brief=lambda max_bytes: self._brief.lines(max_bytes),
        )

    @property
    def _input_position(self) -> int:
        first, last = self.planned.first, self.planned.last
        return first if first <= last == self.position else self.position

    def _events(self, after: int, through: int) -> Iterator[Event]:
        yield from (event for event in self._recent if after < event.position <= through)
        through = min(through, self.position - len(self._recent))
        yield from (event for event in reversed(self.planned.new) if after < event.position <= through)
        yield from threads.events_backwards(self.db, self.thread, after, through)

    @cached_property
    def _recent(self) -> list[Event]:
        """Newest first. Every request needs these, most of them more than once."""
        after = max(0, self.position - cues.RECENT_EVENTS)
        stored = threads.events_backwards(self.db, self.thread, after, self.position)
        return list(itertools.islice(itertools.chain(reversed(self.planned.new), stored), cues.RECENT_EVENTS))

    @cached_property
    def _request(self) -> Event | None:
        for event in itertools.chain(reversed(self.planned.new), self._recent):
            if event.role == "user" and event.state == "current":
                return event
        position = threads.last_request(self.db, self.thread)
        return next(self._events(position - 1, position)) if position else None

    @cached_property
    def _cue(self) -> cues.Cue | None:
        has_tools = len(self.asked.tools) > sum(offered(name, self.asked.tools) for name in (SEARCH, READ))
        return cues.cue_for(
            self.asked.focus, self._request, self._input_position, self._recent, has_tools=has_tools
        )

    @cached_property
    def _clues(self) -> Sequence[str]:
        request = self._request.text if self._request else ""
        return clues(self.asked.focus or "", request, cues.last_reply(self._recent))

    @cached_property
    def _brief(self) -> briefing.Contents:
        store, namespace, checked = self.governed.engine.store, self.governed.namespace, self.asked.checked
        due = [pair for pair in briefing.due_checks(self.db, self.scope) if pair not in checked]
        checked.update(briefing.run_checks(store, namespace, due))
        reader = briefing.Reader(self.db, self.scope, store.path, namespace)
        return reader.contents(checked, limits.USUAL_BRIEF_BYTES)

    def _candidates(self, tokens: int) -> Sequence[Candidate]:
        """Found once: an append that fails for room is followed by a laying with much the same share."""
        if self._found is None:
            self._found = self._recalled(tokens)
        return self._found

    def _recalled(self, tokens: int) -> Sequence[Candidate]:
        from library_of_context.governor.recall.search import recall

        cue, now = self._cue, self.asked.batch.at.astimezone()
        if not cue or not (question := Question.of(cue.text, now, earlier=cue.earlier)):
            return ()
        # Input that was stored by an earlier try must not be found as its own best match.
        lineage = tuple((thread, min(seen, self._input_position - 1)) for thread, seen in self.scope.lineage)
        ranked = recall(
            self.governed.engine, Scope(self.scope.namespaces, lineage), question, tokens * _BYTES_PER_TOKEN
        )
        return [Candidate(found.passage, found.score, found.reason) for found in ranked]
