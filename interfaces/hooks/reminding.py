"""What the library has to say at the start, after a compaction, and on a prompt."""

import itertools
from pathlib import Path

from library_of_context.core import limits
from library_of_context.core.errors import Unavailable
from library_of_context.core.records import Passage
from library_of_context.core.times import from_micros
from library_of_context.governor.recall import by_keywords
from library_of_context.interfaces.hooks import asking, wording
from library_of_context.interfaces.hooks.payloads import Happening
from library_of_context.interfaces.hooks.sessions import Session
from library_of_context.interfaces.hooks.wording import Reminders
from library_of_context.ops import hook_faults
from library_of_context.store import captures, passages, threads
from library_of_context.store.connection import Store
from library_of_context.store.scope import Scope
from library_of_context.text.passages import asks

CHECK_SECONDS = 1.5
PROMPT_BYTES = 2_500
REQUEST_BYTES = 2_000
SHORT_BRIEF_BYTES = 2_000
MOST_REQUESTS = 4
TASK_TERMS = 4
"""A request with fewer telling words, such as "go on", leans on the one before it."""


class Reminder:
    def __init__(self, store: Store, socket: Path, happening: Happening, session: Session) -> None:
        self._store, self._socket, self._session = store, socket, session
        self._namespace, self._thread = happening.namespace, happening.thread

    def at_start(self, most_bytes: int = limits.USUAL_BRIEF_BYTES) -> Reminders:
        # Slow to load, and no prompt needs them.
        from library_of_context.core.briefs import instructions_and_data, joined
        from library_of_context.governor.briefs import brief_lines

        lines = brief_lines(self._store, self._namespace, most_bytes, None, CHECK_SECONDS)
        self._session.show_records_in(joined(lines))
        instructions, data = instructions_and_data(lines)
        return Reminders([joined(data)], joined(instructions))

    def after_compaction(self) -> Reminders:
        requests = self._requests()
        parts, instructions = self.at_start(SHORT_BRIEF_BYTES)
        if not requests:
            return Reminders(parts, instructions)
        lines = [wording.both_ends(_line(request), REQUEST_BYTES // len(requests)) for request in requests]
        for request in requests:
            self._session.show(request)
        parts.append("\n".join(["The user's current request, from before the compaction:", *lines]))
        task = "\n".join(request.text for request in requests)
        room = wording.ROOM_BYTES - sum(map(wording.size, [instructions, *parts]))
        parts += self._recalled("Earlier details that bear on it:", task, room, generous=True)
        return Reminders(parts, instructions)

    def on_prompt(self, prompt: str) -> list[str]:
        return self._recalled(
            "Stored earlier, and related to this prompt:", prompt, PROMPT_BYTES, generous=False
        )

    def _requests(self) -> list[Passage]:
        with self._store.reading() as db:
            thread = threads.find(db, self._namespace, self._thread)
            latest = passages.at_spans(db, captures.last_requests(db, thread, MOST_REQUESTS))
        needed: list[Passage] = []
        for request in latest:
            needed.insert(0, request)
            if len(by_keywords.telling_terms(request.text)) >= TASK_TERMS:
                break
        return needed

    def _recalled(self, title: str, text: str, room_bytes: int, *, generous: bool) -> list[str]:
        chosen = []
        for passage in self._candidates(text, generous=generous):
            if not self._session.holds(passage) and (cost := wording.size(_line(passage)) + 1) <= room_bytes:
                self._session.show(passage)
                chosen.append(passage)
                room_bytes -= cost
        chosen.sort(key=lambda passage: (passage.at_micros, passage.order, passage.start))
        return ["\n".join([title, *map(_line, chosen)])] if chosen else []

    def _candidates(self, text: str, *, generous: bool) -> list[Passage]:
        """Those that keywords find take turns with those that the governor finds by meaning."""
        if not (words := by_keywords.telling_terms(text)):
            return []
        alike = self._alike(by_keywords.ends_of(text)) if len(words) > 1 or asks(text) else []
        with self._store.reading() as db:
            thread = threads.find(db, self._namespace, self._thread)
            scope = Scope.of(db, self._namespace, thread)
            both = itertools.zip_longest(
                by_keywords.matches(db, scope, text, generous=generous),
                [captures.of_record(db, *hit) for hit in alike],
            )
            ranked = [passage for pair in both for passage in pair if passage is not None]
            return by_keywords.read(
                db, scope, captures.Held(thread, self._session.since_micros), text, ranked
            )

    def _alike(self, text: str) -> list[tuple[str, str]]:
        if not self._socket.exists():
            return []
        with self._store.reading() as db:
            count = captures.count_passages(db, Scope.of(db, self._namespace), by_keywords.MOST_COUNTED)
        try:
            return asking.alike(
                self._socket, self._namespace, self._thread, text, asking.beyond_chance(count)
            )
        except Unavailable as error:
            hook_faults.record(self._store.path, "governor", str(error))
            return []


def _line(passage: Passage) -> str:
    day, gap = from_micros(passage.at_micros).date(), "…" if passage.start else ""
    return f"{day} {passage.record_id} {passage.source}: {gap}{passage.text.strip()}"
