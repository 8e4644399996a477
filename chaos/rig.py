"""The processes of a run. Only these are ever signalled, and none outlives the run."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from chaos import ROOT, script
from chaos.disks import Disk
from chaos.ledger import Ledger
from chaos.orders import Order

WORKERS = ("worker-1", "worker-2")
SERVICES = ("redis", "dispatcher", *WORKERS, "governor")
STOPPED = (0, -signal.SIGTERM, 128 + signal.SIGTERM)
"""The exit statuses of a process that obeys SIGTERM."""


class Rig:
    def __init__(self, folder: Path, disk: Disk, ledger: Ledger, seed: int, pause_seconds: float) -> None:
        self.folder, self.disk, self.ledger = folder, disk, ledger
        self.socket = folder / "governor.sock"
        self._redis_url = f"unix://{folder}/redis.sock"
        self.redis = redis.Redis.from_url(
            self._redis_url,
            socket_timeout=30,
            retry=Retry(ConstantBackoff(0.1), 300),
            retry_on_error=[redis.ConnectionError],
        )
        self._seed, self._pause_seconds = seed, pause_seconds
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._stopping: set[str] = set()
        self._ordered: Counter[str] = Counter()
        for name in script.PRODUCERS:
            self._orders(name).touch()

    def library(self, name: str) -> Path:
        return self.folder / "disk" / f"{name}.sqlite"

    def start(self, *names: str) -> None:
        self.ledger.catch_up()  # A producer goes on from its first step that was not acknowledged.
        settings = {k: v for k, v in os.environ.items() if not k.startswith("LIBRARY_OF_CONTEXT_")}
        for name in names:
            with (self.folder / f"{name}.log").open("ab") as log:
                self._running[name] = subprocess.Popen(
                    # The kernel ends it, should this process be killed before it can.
                    ["setpriv", "--pdeathsig", "KILL", *map(str, self._command(name))],
                    cwd=ROOT,
                    env=settings,
                    stdin=subprocess.DEVNULL,
                    stdout=self.ledger.pipe if name in script.PRODUCERS else log,
                    stderr=log,
                    process_group=0,  # Ctrl-C is for this process, which then ends the others.
                )
        self._govern()

    def kill(self, *names: str) -> None:
        for name in names:
            self._signal_group(name, signal.SIGKILL)
            self._stopping.discard(name)
        for name in names:
            self._running.pop(name).wait()

    def terminate(self, *names: str) -> None:
        """``revive`` starts each again when it has ended."""
        for name in set(names) - self._stopping:
            self._signal_group(name, signal.SIGTERM)
            self._stopping.add(name)

    def order(self, name: str, order: Order) -> None:
        with self._orders(name).open("a") as file:
            file.write(f"{order}\n")
        self._ordered[name] += 1

    def faults_are_over(self) -> bool:
        """Whether every SIGTERM was obeyed, and every order carried out."""
        return not self._stopping and self.ledger.orders == self._ordered

    def freeze(self, name: str) -> None:
        self._running[name].send_signal(signal.SIGSTOP)

    def thaw(self, name: str) -> None:
        self._running[name].send_signal(signal.SIGCONT)

    def flush_redis(self) -> None:
        self.redis.flushall()

    def fill_disk(self) -> None:
        self.disk.fill()
        self._govern()

    def free_disk(self) -> None:
        self.disk.free()
        self._govern()

    def revive(self) -> dict[str, int]:
        """Start again, as a supervisor would, whatever has ended. Returns the statuses that are wrong."""
        ended = {name: p.returncode for name, p in self._running.items() if p.poll() is not None}
        wrong = {n: status for n, status in ended.items() if n not in self._stopping or status not in STOPPED}
        if ended:
            self.kill(*ended)
            self.start(*ended)
        return wrong

    def close(self) -> None:
        self.kill(*self._running)
        self.redis.close()

    def _orders(self, name: str) -> Path:
        return self.folder / f"{name}.orders"

    def _signal_group(self, name: str, number: int) -> None:
        """A producer's forked child is in its group. One whose parent has ended stops after a few steps."""
        if (process := self._running[name]).returncode is None:
            os.killpg(process.pid, number)

    def _govern(self) -> None:
        # Until it is waited for, a child's id cannot pass to another process.
        self.disk.govern(p.pid for p in self._running.values() if p.returncode is None)

    def _command(self, name: str) -> list[object]:
        if producer := script.PRODUCERS.get(name):
            progress = self._seed, self.ledger.steps[name], self.ledger.orders[name], self._pause_seconds
            places = self._orders(name), self.library(producer.library), self._redis_url, self.socket
            return [sys.executable, "-m", "chaos.producer", name, *progress, *places]
        if name == "redis":
            where = "--unixsocket", self.folder / "redis.sock", "--dir", self.folder
            return ["redis-server", "--port", 0, "--save", "", *where]
        file = "--db", self.library(script.PIPELINE)
        own = {
            "dispatcher": ["dispatch", *file],
            "governor": ["serve", *file, "--socket", self.socket, "--allow-erase"],
        }
        arguments = ["work"] if name in WORKERS else own[name]
        return [sys.executable, "-m", "library_of_context", *arguments, "--redis-url", self._redis_url]
