"""The faults as they happen, and what can be measured only meanwhile."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from chaos import files, judges, script
from chaos.faults import Timed
from chaos.rig import SERVICES, WORKERS, Rig

TICK_SECONDS = 0.05
PATIENCE_SECONDS = 120
"""With no progress for so long, a run gives up."""
MOST_DEATHS = 10
LEAST_DROUGHT_SECONDS = 4
"""Longer than it takes the dispatcher to miss its workers."""


class Stuck(Exception):
    """The run cannot go on."""


class Storm:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.faults: Counter[str] = Counter()
        self.recoveries: list[tuple[str, float]] = []
        self._steps_at_end: Counter[str] = Counter()
        self.deaths: list[str] = []
        self._words_sought = self.redis_peak_bytes = self.drought_events = 0

    def begin(self) -> None:
        self._rig.start(*SERVICES, *script.PRODUCERS)
        self._all_writing()
        self._recovery()

    def wave(self, wave: Sequence[Timed]) -> None:
        started = time.monotonic()
        moments = [(t.begins, False, t.fault) for t in wave] + [(t.ends, True, t.fault) for t in wave]
        ended = {}
        for moment, ends, fault in sorted(moments, key=lambda entry: entry[:2]):
            self._pass(started + moment - time.monotonic())
            (fault.end if ends else fault.begin)(self._rig)
            ended[fault.kind] = time.monotonic()
        self._steps_at_end = self._rig.ledger.steps.copy()
        self.until(self._rig.faults_are_over, "a SIGTERM to be obeyed, or an order to be carried out")
        self.faults.update(ended.keys())
        moving = self._recovery()
        name = f"the wave up to fault {self.faults.total():,} ({', '.join(ended)})"
        self.recoveries.append((name, moving - min(ended.values())))  # The first to end has waited longest.
        self._all_writing()  # Or the next wave would mostly hit processes that are still starting.
        erased = self._rig.ledger.erased[self._words_sought :]
        self._rig.ledger.breaches["erasure"] += judges.remains(erased, self._rig.folder, self._rig.redis)
        self._words_sought += len(erased)

    def drought(self, events: int) -> None:
        """No worker runs while so many events are written, and for the second half no dispatcher either."""
        first = self._rig.ledger.events
        for victims in (WORKERS, ("dispatcher",)):
            self._rig.kill(*victims)
            goal = self._rig.ledger.events + events // 2
            earliest = time.monotonic() + (LEAST_DROUGHT_SECONDS if victims is WORKERS else 0)
            self.write(goal, self._weigh_redis)
            while time.monotonic() < earliest:
                self._pass(10 * TICK_SECONDS)
                self._weigh_redis()
        self.drought_events = self._rig.ledger.events - first
        self._rig.start(*WORKERS, "dispatcher")
        ended = time.monotonic()
        self.recoveries.append(("the stretch without workers", self._recovery() - ended))

    def write(self, events: int, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Until so many have been acknowledged in all."""
        while (written := self._rig.ledger.events) < events:
            self.until(lambda: self._rig.ledger.events > written, "a write")
            meanwhile()

    def settle(self) -> None:
        """Stop writing, and let the pipeline finish."""
        self._rig.kill(*script.PRODUCERS)
        self._rig.ledger.catch_up()
        self.drain()

    def drain(self) -> None:
        path = self._rig.library(script.PIPELINE)
        while left := files.queued(path):
            self.until(lambda: files.queued(path) < left, "the queue to empty")

    def until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise Stuck(f"Waited {PATIENCE_SECONDS} s for {what}.")
            self._pass(TICK_SECONDS)

    def _recovery(self) -> float:
        """The moment at which both libraries have indexed something new."""
        marks = {path: files.mark(path) for path in map(self._rig.library, script.LIBRARIES)}
        self.until(lambda: all(files.moved(path, mark) for path, mark in marks.items()), "indexing to move")
        return time.monotonic()

    def _all_writing(self) -> None:
        steps, before = self._rig.ledger.steps, self._steps_at_end
        self.until(
            lambda: all(steps[name] > before[name] for name in script.PRODUCERS), "every producer to write"
        )

    def _weigh_redis(self) -> None:
        self.redis_peak_bytes = max(self.redis_peak_bytes, judges.redis_bytes(self._rig.redis))

    def _pass(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, TICK_SECONDS))
            self._rig.ledger.catch_up()
            self.deaths += [f"{name} ended with {status}" for name, status in self._rig.revive().items()]
            if len(self.deaths) > MOST_DEATHS:
                raise Stuck(f"Processes keep ending by themselves: {self.deaths[-1]}.")
