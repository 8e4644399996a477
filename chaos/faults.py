"""The faults, and their order for a seed. They come in waves, and those of a wave overlap."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chaos import script
from chaos.rig import WORKERS, Rig

LATEST_START_SECONDS = 0.7
LENGTH_SECONDS = (0.05, 1.5)
LONG_SECONDS = (0.5, 6.0)
"""For a freeze or a full disk, which has to reach past the timeouts and the leases."""
WAVE_FAULTS = 5
"""Half of the kinds, so that each process also has to outlast faults without a restart."""


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    """Faults with the same target come one after the other."""
    begin: Callable[[Rig], object]
    end: Callable[[Rig], object]
    seconds: tuple[float, float] = LENGTH_SECONDS


@dataclass(frozen=True)
class Timed:
    fault: Fault
    begins: float
    ends: float


def waves(seed: int, count: int) -> Iterator[list[Timed]]:
    """Every kind comes once before any comes again."""
    chance = random.Random(seed)
    decks = (chance.sample(deck := _one_of_each(chance), len(deck)) for _ in itertools.count())
    dealt = itertools.islice(itertools.chain.from_iterable(decks), count)
    while hand := list(itertools.islice(dealt, WAVE_FAULTS)):
        wave: list[Timed] = []
        free_at: dict[str, float] = {}
        for fault in hand:
            begins = free_at.get(fault.target, 0) + chance.uniform(0, LATEST_START_SECONDS)
            shortest, longest = fault.seconds
            free_at[fault.target] = begins + chance.triangular(shortest, longest, shortest)
            wave.append(Timed(fault, begins, free_at[fault.target]))
        yield wave


def _one_of_each(chance: random.Random) -> list[Fault]:
    namespace = chance.choice(script.NAMESPACES)
    return [
        _kill("dispatcher", "dispatcher"),
        _kill("governor", "governor"),
        _kill("workers", *chance.sample(WORKERS, chance.randint(1, len(WORKERS)))),
        *(
            _kill(f"{p.route} producer", p.name)
            for p in script.PRODUCERS.values()
            if p.namespace == namespace
        ),
        _kill("redis", "redis"),
        Fault("flush redis", "redis", Rig.flush_redis, lambda _: None, (0, 0)),
        Fault("freeze redis", "redis", lambda r: r.freeze("redis"), lambda r: r.thaw("redis"), LONG_SECONDS),
        Fault("fill disk", "disk", Rig.fill_disk, Rig.free_disk, LONG_SECONDS),
    ]


def _kill(target: str, *names: str) -> Fault:
    return Fault(f"kill {target}", target, lambda rig: rig.kill(*names), lambda rig: rig.start(*names))
