"""What every benchmark shares: a stopwatch, processes, and one way to report.

A figure is ours beside the same work done bare. Time the two in turn, so that drift hits both.
"""

import argparse
import json
import math
import multiprocessing
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from library_of_context import Unavailable, connect

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / "benchmarks"
PATIENCE_SECONDS = 120

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """The ratio of ``ours`` to ``bare`` should be ``at_most`` or ``at_least`` something, or is only shown."""

    name: str
    ours: float
    bare: float
    unit: str = "ms"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.bare

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"at most {self.at_most:g}"
        return "" if self.at_least is None else f"at least {self.at_least:g}"

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.ratio <= self.at_most
        return None if self.at_least is None else self.ratio >= self.at_least


class Timings:
    """Milliseconds by name: ``with timings.of("commit"): ...``."""

    def __init__(self) -> None:
        self.samples: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.samples[name].append((time.perf_counter() - started) * 1000)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def p95(self, name: str) -> float:
        ordered = sorted(self.samples[name])
        return ordered[math.ceil(0.95 * len(ordered)) - 1]


def parser(description: str | None) -> argparse.ArgumentParser:
    """Has ``--folder``. The description is shown as it is written."""
    flags = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    flags.add_argument("--folder", type=Path, default=FOLDER, help="where libraries and results are kept")
    return flags


def require(condition: object, problem: str) -> None:
    """Stop, rather than report the speed of work that was not done."""
    if not condition:
        raise SystemExit(f"No figures: {problem}")


def answers(socket: Path) -> bool:
    try:
        connect(socket).close()
    except Unavailable:
        return False
    return True


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"waited {PATIENCE_SECONDS} s for {what}.")
        time.sleep(0.005)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Not in the system's temporary folder, which may be in memory, where a commit costs nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=folder) as made:
        yield Path(made).absolute()


@contextmanager
def libctx(*arguments: object, stdout: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
    """One of our long-running commands, blind to the user's own settings."""
    command = [sys.executable, "-m", "library_of_context", *map(str, arguments)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LIBRARY_OF_CONTEXT_")}
    with subprocess.Popen(command, env=environment, stdout=stdout) as process:
        try:
            yield process
        finally:
            process.terminate()


def fresh_processes(count: int, initializer: Callable[[], object] | None = None) -> ProcessPoolExecutor:
    """They inherit no memory and no imports."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer)


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with fresh_processes(1) as pool:
        return pool.submit(function, *arguments).result()


def resident_megabytes() -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024 / 1e6


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {gibibytes:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def report(
    name: str, rows: Sequence[Row], folder: Path = FOLDER, *, notes: Sequence[str] = (), against: str = "Bare"
) -> None:
    """Print a Markdown table, and save it as ``NAME.json`` in the folder."""
    print(f"| Work | Ours | {against} | Ratio | Target | Met |\n|---|--:|--:|--:|---|---|")
    for row in rows:
        ours, bare = (f"{_figure(value)} {row.unit}" for value in (row.ours, row.bare))
        met = {True: "yes", False: "NO", None: ""}[row.met]
        print(f"| {row.name} | {ours} | {bare} | {row.ratio:.2f} | {row.target} | {met} |")
    print("", *notes, hardware(), sep="\n")
    saved = {
        "hardware": hardware(),
        "notes": list(notes),
        "rows": [asdict(row) | {"ratio": row.ratio, "met": row.met} for row in rows],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(saved, indent=2), encoding="utf-8")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
