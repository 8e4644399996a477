"""What each producer writes. It follows from the seed alone, so a judge can work it out again."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from library_of_context.core.records import FormatName
from support.dialects import reply, results

FORMATS: tuple[FormatName, ...] = ("openai", "responses", "anthropic")
PIPELINE, EMBEDDED = LIBRARIES = ("pipeline", "embedded")
"""Two files, since an embedded indexer would do the work of a stalled pipeline, and so hide the stall."""
NAMESPACES = ("north", "south")
BOARD = "shared-board"
"""The thread that all the producers of a namespace write to at once."""
WORDS = """
    anchor backup bridge budget cable canary cellar compiler copper deadline engine ferry garden harbour
    invoice kernel ladder lantern ledger meadow migration orchard parcel pipeline quarry release river
    rollback saddle schema socket timber tunnel valve voyage walnut window winter
""".split()


@dataclass(frozen=True)
class Producer:
    route: Literal["direct", "socket", "embedded"]
    namespace: str

    @property
    def name(self) -> str:
        return f"{self.route}-{self.namespace}"

    @property
    def library(self) -> str:
        return EMBEDDED if self.route == "embedded" else PIPELINE


PRODUCERS = {
    producer.name: producer
    for namespace in NAMESPACES
    for producer in (
        Producer("direct", namespace),
        Producer("socket", namespace),
        Producer("embedded", namespace),
    )
}


@dataclass(frozen=True)
class Step:
    """One call. Each of its messages becomes an event."""

    event_id: str
    thread: str
    format: FormatName
    method: Literal["prepare", "commit", "record"]
    messages: list[dict[str, Any]]


def steps(seed: int, producer: Producer) -> Iterator[Step]:
    chance = random.Random(f"{seed} {producer.name}")
    ids = (f"{producer.name}-{n}" for n in itertools.count())
    while True:
        yield from _exchange(chance, producer, ids)


def is_shared(thread: str) -> bool:
    return thread.startswith("shared-")


def phrase(chance: random.Random, words: int) -> str:
    """All threads draw on the same few words, so recall is always tempted across a scope."""
    return " ".join(chance.choices(WORDS, k=words))


def _exchange(chance: random.Random, producer: Producer, ids: Iterator[str]) -> Iterator[Step]:
    format = chance.choice(FORMATS)
    own = f"{chance.choice(['private', 'shared'])}-{producer.route}-{format}"
    thread = BOARD if chance.random() < 0.2 else own

    def text(sentences: int = 1) -> str:
        """Each sentence says where it was written."""
        return " ".join(f"{phrase(chance, 3)} ({producer.namespace}/{thread})." for _ in range(sentences))

    for _ in range(chance.randint(0, 4)):  # Cheap writes, so that a run has time for many.
        for role in ("user", "assistant"):
            yield Step(next(ids), thread, format, "record", [{"role": role, "content": text()}])
    yield Step(next(ids), thread, format, "prepare", [{"role": "user", "content": text()}])
    if thread == BOARD:
        return
    if chance.random() < 0.3:
        event_id = next(ids)
        calls = [f"{event_id}-{n}" for n in range(chance.randint(1, 2))]
        asked = reply(format, calls=[(call, {"command": text()}) for call in calls])
        yield Step(event_id, thread, format, "commit", asked)
        answers = [(call, text(80 if chance.random() < 0.02 else 1)) for call in calls]
        yield Step(next(ids), thread, format, "prepare", results(format, *answers))
    yield Step(next(ids), thread, format, "commit", reply(format, text()))
