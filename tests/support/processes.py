"""Real servers and commands for tests. Each is private to its test, and ends with it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis

from support.commands import LIBCTX


def eventually(condition: Callable[[], object], seconds: float = 60):
    """The condition's first true value. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def lacking(advice: str) -> None:
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(advice)


def require(program: str, apt: str, brew: str) -> None:
    if not shutil.which(program):
        lacking(f"This test needs {program}: `apt install {apt}` or `brew install {brew}`.")


def require_redis() -> None:
    require("redis-server", apt="redis-server", brew="redis")


@contextmanager
def running(*command: object, **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def stopped_gently(*command: object, **options) -> Iterator[subprocess.Popen]:
    """As ``running``, but it is asked to stop before it is killed."""
    with running(*command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(timeout=30)


def libctx(*arguments: object, **options):
    """One of our long-running commands, as a context manager."""
    return running(*LIBCTX, *arguments, **options)


@contextmanager
def pipeline(path: Path, redis_url: str) -> Iterator[None]:
    with libctx("dispatch", "--db", path, "--redis-url", redis_url), libctx("work", "--redis-url", redis_url):
        yield


class RedisServer:
    def __init__(self, *flags: str) -> None:
        require_redis()
        self._flags = flags
        self._folder = tempfile.mkdtemp(prefix="redis-")  # A socket's path must be short.
        self.url = f"unix://{self._folder}/redis.sock"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(
            [
                "redis-server",
                "--port",
                "0",
                "--save",
                "",
                "--unixsocket",
                f"{self._folder}/redis.sock",
                *self._flags,
            ],
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
        )
        eventually(self._answers)

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.client.close()
        self.kill()
        shutil.rmtree(self._folder)

    def _answers(self) -> bool:
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
