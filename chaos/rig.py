"""The processes of a run. Only these are ever signalled, and none outlives the run."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from chaos import ROOT, script
from chaos.disks import Disk
from chaos.ledger import Ledger

WORKERS = ("worker-1", "worker-2")
SERVICES = ("redis", "dispatcher", *WORKERS, "governor")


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
            self._running[name].kill()
        for name in names:
            self._running.pop(name).wait()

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
        """Start again, as a supervisor would, whatever has ended by itself. Returns their exit statuses."""
        ended = {name: p.returncode for name, p in self._running.items() if p.poll() is not None}
        if ended:
            for name in ended:
                del self._running[name]
            self.start(*ended)
        return ended

    def close(self) -> None:
        self.kill(*self._running)
        self.redis.close()

    def _govern(self) -> None:
        # Until it is waited for, a child's id cannot pass to another process.
        self.disk.govern(p.pid for p in self._running.values() if p.returncode is None)

    def _command(self, name: str) -> list[object]:
        if producer := script.PRODUCERS.get(name):
            progress = self._seed, self.ledger.steps[name], self._pause_seconds
            places = self.library(producer.library), self._redis_url, self.socket
            return [sys.executable, "-m", "chaos.producer", name, *progress, *places]
        if name == "redis":
            where = "--unixsocket", self.folder / "redis.sock", "--dir", self.folder
            return ["redis-server", "--port", 0, "--save", "", *where]
        file = "--db", self.library(script.PIPELINE)
        own = {"dispatcher": ["dispatch", *file], "governor": ["serve", *file, "--socket", self.socket]}
        arguments = ["work"] if name in WORKERS else own[name]
        return [sys.executable, "-m", "library_of_context", *arguments, "--redis-url", self._redis_url]
