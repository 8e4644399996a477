"""Reads all that one request is made from: the thread with its new input, recall and the brief.

Nothing is read until it is asked for. The desk's functions get values and lazy iterators from here.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from library_of_context.core import limits
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.notes import Check, CheckResult
from library_of_context.core.process_forks import whole_import
from library_of_context.core.records import Event
from library_of_context.core.values import Message, digest
from library_of_context.governor import checks
from library_of_context.governor.briefs import Contents, Reader, due_checks, run_checks
from library_of_context.governor.desk import cues, fence, hosts
from library_of_context.governor.desk.head import Protected
from library_of_context.governor.desk.model import Desk, Setup
from library_of_context.governor.desk.recall import Candidate
from library_of_context.governor.desk.steps import without_host_text
from library_of_context.governor.recall.query import readings
from library_of_context.governor.thread import GovernedThread
from library_of_context.producers import turns
from library_of_context.store import briefs, staleness, threads
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope

MOST_INSTRUCTIONS = 10_000
MOST_USER_MESSAGES, OPENING_MESSAGES = 200, 6
"""How many of the user's newest and oldest messages a laying looks at, however far back they are."""
_BYTES_PER_TOKEN = 5
"""An overestimate, so that recall returns enough passages to fill its share."""


@dataclass(frozen=True, slots=True)
class PrepareInput:
    """The checked arguments of a ``prepare``."""

    batch: turns.Batch
    system_prompt: SystemPrompt
    tools: list[Message]
    focus: str | None
    ephemeral: str = ""
    labels: Sequence[str] = ()
    checked: dict[tuple[str, Check], CheckResult] = field(default_factory=dict, compare=False)
    """The brief's checks that have run, so that a call which has to plan again does not repeat them."""


class _NewOutcomes(Exception):
    """A check of the brief has begun or ceased to fail, so the snapshot's notes have the wrong warnings."""


Planned = TypeVar("Planned")


def saving_checks(governed: GovernedThread, asked: PrepareInput, plan: Callable[[], Planned]) -> Planned:
    """Calls ``plan``. If the brief's checks have new outcomes, it stores them and calls ``plan`` again."""
    while True:
        try:
            return plan()
        except _NewOutcomes:
            checks.save(governed.engine.store, governed.namespace, asked.checked.values())


@dataclass
class ThreadSource:
    governed: GovernedThread
    asked: PrepareInput
    db: Connection
    thread: threads.Thread
    planned: turns.Plan
    _candidates: Sequence[Candidate] | None = field(default=None, init=False)

    @property
    def position(self) -> int:
        """The position of the thread's last event, once the input is stored."""
        return self.thread.length + len(self.planned.new)

    @property
    def input_position(self) -> int:
        first, last = self.planned.first, self.planned.last
        if first <= last == self.position:
            return first
        return self._recent[0].position if self._recent else self.position

    @cached_property
    def setup(self) -> Setup:
        governed, asked, counter = self.governed, self.asked, self.governed.counter
        digests = digest(asked.system_prompt).hex(), digest(asked.tools).hex()
        return Setup(
            governed.format.name, counter.name, counter.kind, governed.budget_tokens, *digests, governed.brief
        )

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.db, self.governed.namespace, self.thread)

    @cached_property
    def system_text(self) -> str:
        """Enough of the system prompt to tell which host wrote it."""
        prompt = self.asked.system_prompt
        return prompt if isinstance(prompt, str) else " ".join(str(part.get("text"))[:200] for part in prompt)

    @cached_property
    def protected(self) -> list[Protected]:
        """The owner's standing instructions, oldest first, and then the thread's protected text."""
        standing = briefs.in_section(self.db, self.scope, "owner", MOST_INSTRUCTIONS)
        return [
            *(Protected(note.id, note.text, True, note.check_failed) for note in reversed(standing)),
            *(
                Protected(each.id, each.text, standing=False)
                for each in threads.protections(self.db, self.thread)
            ),
        ]

    def events(self, after: int = 0) -> Iterator[Event]:
        """The events after a position, newest first, including the new input."""
        yield from (event for event in self._recent if event.position > after)
        if len(self._recent) == cues.RECENT_EVENTS:
            yield from self._between(after, self._recent[-1].position - 1)

    def landmarks(self, previous: Desk | None) -> Iterator[Event]:
        """The events that may have to stay on the desk however old they are, newest first.

        Some, such as a plan or a step that loaded tools, have no index and are known from the previous desk.
        """
        positions = {
            *threads.positions_of(self.db, self.thread, "system", MOST_INSTRUCTIONS),
            *threads.positions_of(self.db, self.thread, "user", OPENING_MESSAGES, oldest=True),
            *(turn.position for turn in (previous.turns if previous else ()) if turn.why != "recent turn"),
        }
        if previous is None or any(turn.role == "tool" for turn in previous.turns):
            positions.update(threads.positions_of(self.db, self.thread, "user", MOST_USER_MESSAGES))
        if previous and previous.turns:
            positions.update(turn.position for turn in previous.turns if turn.role != "assistant")
        for first in self._between(0, 1) if self.thread.length else ():
            if self.governed.format.split_opening(first.message):  # A provider's summary of earlier turns.
                positions.add(1)
        for position in sorted(positions, reverse=True):
            yield from self._between(position - 1, position)

    @cached_property
    def task(self) -> list[str]:
        """The texts that say what the model is doing."""
        return [
            self.asked.focus or "",
            self._request.text if self._request else "",
            cues.last_reply(self._recent),
        ]

    @cached_property
    def cue(self) -> cues.Cue | None:
        recent = list(without_host_text(self._recent, self.governed.format))
        return cues.cue_for(self.asked.focus, self._request, self.input_position, recent)

    def candidates(self, tokens: int) -> Sequence[Candidate]:
        """Recalled passages.

        They are cached, since a failed append is followed by a laying of similar size.
        """
        if self._candidates is None:
            self._candidates = self._recall(tokens)
        return self._candidates

    @cached_property
    def brief(self) -> Contents:
        """Runs the checks and reads the brief, without the instructions that the system prompt has."""
        store, namespace, checked = self.governed.engine.store, self.governed.namespace, self.asked.checked
        due = [pair for pair in due_checks(self.db, self.scope) if pair not in checked]
        checked.update(results := run_checks(store, namespace, due))
        if staleness.new_outcomes(self.db, namespace, results.values()):
            raise _NewOutcomes
        reader = Reader(self.db, self.scope, store.path, namespace)
        contents = reader.contents(checked, limits.USUAL_BRIEF_BYTES)
        return replace(contents, sections=[each for each in contents.sections if not each.is_instruction])

    def _between(self, after: int, through: int) -> Iterator[Event]:
        yield from (event for event in reversed(self.planned.new) if after < event.position <= through)
        yield from threads.events_backwards(self.db, self.thread, after, through)

    @cached_property
    def _recent(self) -> list[Event]:
        """The latest events, newest first. They are cached because a request reads them several times."""
        return list(itertools.islice(self._between(0, self.position), cues.RECENT_EVENTS))

    @cached_property
    def _request(self) -> Event | None:
        """What the user last said. A host's rules and notices in the user's role do not count."""
        events = without_host_text(self._users_turns(), self.governed.format)
        return next((event for event in events if event.state == "current"), None)

    def _users_turns(self) -> Iterator[Event]:
        """Newest first."""
        yield from (event for event in reversed(self.planned.new) if event.role == "user")
        for position in threads.positions_of(self.db, self.thread, "user", MOST_USER_MESSAGES):
            yield from self._between(position - 1, position)

    def _recall(self, tokens: int) -> Sequence[Candidate]:
        with whole_import():
            from library_of_context.governor.recall.search import recall

        cue, now = self.cue, self.asked.batch.at.astimezone(self.governed.timezone)
        if not cue or not (questions := readings(cue.text, now, cue.earlier)):
            return ()
        # Input that was stored by an earlier try must not be found as its own best match.
        lineage = tuple((thread, min(seen, cue.position - 1)) for thread, seen in self.scope.lineage)
        # Nor must the copy of this conversation that the host's hooks store.
        twin = hosts.hooks_thread(self.governed.name)
        if twin and (copy := threads.find(self.db, self.governed.namespace, twin)).id:
            lineage += ((copy.id, 0),)
        scope = Scope(self.scope.namespaces, lineage)
        size, labels = tokens * _BYTES_PER_TOKEN, self.asked.labels
        found = [recall(self.governed.engine, scope, question, size, labels) for question in questions]
        own, zone = {thread for thread, _ in lineage}, self.governed.timezone
        return [
            Candidate(
                fence.Dated(each.passage, fence.day(each.passage, zone), each.passage.thread in own),
                each.score,
                each.reason,
                each.confidence,
                each.has_rare_term,
                each.below_cut,
                each.corrects,
                reading,
            )
            for one_of_each in itertools.zip_longest(*found)
            for reading, each in enumerate(one_of_each)
            if each
        ]
