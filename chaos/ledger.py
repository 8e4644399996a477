"""What the producers were told, kept outside the library and off its disk."""

import json
import os
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path


class Ledger:
    """Producers write lines to ``pipe``, which neither their death nor a full disk can cut short."""

    def __init__(self, path: Path) -> None:
        self._reader, self.pipe = os.pipe()
        os.set_blocking(self._reader, False)
        self._path = path
        self.steps: Counter[str] = Counter()
        """By producer: how many steps of its script were acknowledged."""
        self.orders: Counter[str] = Counter()
        """By producer: how many orders it has carried out."""
        self.erased: list[str] = []
        self.refusals: Counter[str] = Counter()
        self.breaches: defaultdict[str, list[str]] = defaultdict(list)
        self.events = self.child_steps = self.requests = self.requests_across_threads = 0

    def catch_up(self) -> None:
        lines = b""
        with suppress(BlockingIOError):
            while True:
                lines += os.read(self._reader, 2**16)
        with self._path.open("ab") as file:
            file.write(lines)
        for line in lines.splitlines():
            match json.loads(line):
                case {"acknowledged": event_id, "producer": producer, "events": events}:
                    if (step := int(event_id.rpartition("-")[2]) + 1) > self.steps[producer]:  # Not a repeat.
                        self.steps[producer] = step
                        self.events += events
                case {"orders_done": done, "producer": producer}:
                    self.orders[producer] = done
                case {"erased": word}:
                    self.erased.append(word)
                case {"child_steps": steps}:
                    self.child_steps += steps
                case {"judged": _, "threads": threads}:
                    self.requests += 1
                    self.requests_across_threads += threads > 1
                case {"refused": error}:
                    self.refusals[error] += 1
                case {"verdict": verdict, "breach": breach}:
                    self.breaches[verdict].append(breach)

    def close(self) -> None:
        os.close(self._reader)
        os.close(self.pipe)
