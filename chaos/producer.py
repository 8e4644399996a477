"""A producer's process. It follows its script, and carries out the run's orders between two steps."""

import itertools
import random
import sys
import time
from pathlib import Path
from typing import Any

import library_of_context
from chaos import orders, script
from chaos.agent import Agent
from library_of_context import LibraryOfContext

LOOK_SECONDS = 0.05
"""How often to look for orders during a pause."""


def main(
    name: str,
    seed: str,
    steps_done: str,
    orders_done: str,
    pause_seconds: str,
    orders_path: str,
    path: str,
    redis_url: str,
    socket: str,
) -> None:
    producer = script.PRODUCERS[name]

    def opener() -> Any:
        if producer.route == "socket":
            return library_of_context.connect(socket, namespace=producer.namespace)
        url = redis_url if producer.route == "direct" else ""
        return LibraryOfContext(Path(path), namespace=producer.namespace, redis_url=url)

    agent, done, due = Agent(producer, opener), int(orders_done), 0.0
    steps = itertools.islice(script.steps(int(seed), producer), int(steps_done), None)
    while True:
        for order in Path(orders_path).read_text().splitlines()[done:]:
            chance = random.Random(f"{seed} {name} {done}")
            if order == "erase":
                orders.erase(agent, f"erased{chance.getrandbits(64)}", chance)
            else:
                {"fork": orders.fork, "interrupt": orders.interrupt}[order](agent, steps, chance)
            done, due = done + 1, 0.0
            agent.report(orders_done=done)
        if time.monotonic() >= due:
            due = time.monotonic() + float(pause_seconds)
            agent.insist(next(steps))
        time.sleep(min(LOOK_SECONDS, max(0, due - time.monotonic())))


if __name__ == "__main__":
    main(*sys.argv[1:])
