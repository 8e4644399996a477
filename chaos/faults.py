"""The faults, and their order for a seed. They come in waves, and those of a wave overlap."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chaos import script
from chaos.orders import Order
from chaos.rig import WORKERS, Rig

LATEST_START_SECONDS = 0.4
LENGTH_SECONDS = (0.05, 1.0)
LONG_SECONDS = (0.5, 6.0)
"""For a freeze or a full disk, which has to reach past the timeouts and the leases."""
WAVE_FAULTS = 6
"""A third of the kinds, so that each process also has to outlast faults without a restart."""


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
    producers = {p.route: p.name for p in script.PRODUCERS.values() if p.namespace == namespace}
    route, anyone = chance.choice(list(producers)), list(script.PRODUCERS)

    def workers() -> list[str]:
        return chance.sample(WORKERS, chance.randint(1, len(WORKERS)))

    return [
        _kill("dispatcher", "dispatcher"),
        _kill("governor", "governor"),
        _kill("workers", *workers()),
        *(_kill(f"{route} producer", name) for route, name in producers.items()),
        _terminate("dispatcher", "dispatcher", "dispatcher"),
        _terminate("governor", "governor", "governor"),
        _terminate("workers", "workers", *workers()),
        _terminate("producer", f"{route} producer", producers[route]),
        _order("fork direct producer", producers["direct"], "fork"),
        _order("fork embedded producer", producers["embedded"], "fork"),
        _order("interrupt producer", chance.choice(anyone), "interrupt"),
        _order("erase", chance.choice(anyone), "erase"),
        _kill("redis", "redis"),
        Fault("flush redis", "redis", Rig.flush_redis, lambda _: None, (0, 0)),
        Fault("freeze redis", "redis", lambda r: r.freeze("redis"), lambda r: r.thaw("redis"), LONG_SECONDS),
        Fault("fill disk", "disk", Rig.fill_disk, Rig.free_disk, LONG_SECONDS),
    ]


def _kill(target: str, *names: str) -> Fault:
    return Fault(f"kill {target}", target, lambda rig: rig.kill(*names), lambda rig: rig.start(*names))


def _terminate(what: str, target: str, *names: str) -> Fault:
    return Fault(f"terminate {what}", target, lambda rig: rig.terminate(*names), lambda _: None, (0, 0))


def _order(kind: str, name: str, order: Order) -> Fault:
    return Fault(kind, kind, lambda rig: rig.order(name, order), lambda _: None, (0, 0))
