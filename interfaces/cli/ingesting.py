"""``libctx ingest``: loading a folder, once or for as long as it runs."""

from __future__ import annotations

import argparse
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from library_of_context.core.errors import LibraryError
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from rich.progress import Progress

    from library_of_context.core.reports import IngestReport
    from library_of_context.interfaces.library import LibraryOfContext
    from library_of_context.producers.folders.intake import Intake

REST_SECONDS, LONGEST_REST_SECONDS = 1.0, 30.0
IDLE_RATIO = 9
"""After a look that found nothing, a watch rests this many times as long as the look took."""
REDRAW_SECONDS = 0.5
LOG_SECONDS = 5.0
NAMES_SHOWN = 20


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("ingest", help="load a folder of documents, or bring it up to date")
    parser.add_argument("path", metavar="PATH", help="a folder, or one file")
    parser.add_argument(
        "--label", metavar="KEY:VALUE", action="append", default=[], help="label every part; repeatable"
    )
    parser.add_argument("--prune", action="store_true", help="retire files that have left the folder")
    parser.add_argument("--watch", action="store_true", help="keep following the folder until stopped")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=ingest)


def ingest(arguments: argparse.Namespace) -> None:
    with options.open_library(arguments) as library:
        intake = library._intake(arguments.path, arguments.label, arguments.prune)
        if arguments.watch:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                _watch(intake, as_json=arguments.json)
            return
        report = _read(intake)
        if arguments.json:
            terminal.print_json(report)
        else:
            _print(report, pruning=intake.prune)
        _embed(library)


def _read(intake: Intake) -> IngestReport:
    with _Meter("Reading", "files") as meter:
        return intake.run(lambda name: meter.show(meter.done + 1, name))


def _embed(library: LibraryOfContext) -> None:
    """Without Redis, nobody else would. With it, the workers carry on after this command."""
    status = library.status()
    if status["mode"] == "embedded" and (total := status["queue"]["depth"]):
        with _Meter("Embedding", "records", total) as meter:
            while status["queue"]["depth"] and status["workers"]:
                library.flush(REDRAW_SECONDS)
                status = library.status()
                meter.show(max(0, total - status["queue"]["depth"]), "Ctrl-C loses nothing")
    for problem in status["problems"]:
        terminal.complain(problem)


def _watch(intake: Intake, *, as_json: bool) -> None:
    """It polls, which also works on network disks. It reports the first run, and then only news."""
    from library_of_context.interfaces.http import wire

    last: IngestReport | None = None
    problem = None
    while True:
        started, rest = time.monotonic(), REST_SECONDS
        try:
            report = intake.run() if last else _read(intake)
        except LibraryError as error:
            if str(error) != problem:
                terminal.complain(f"{error} Still watching.")
            problem = str(error)
        else:
            if not (problem or _is_news(report, last)):
                rest = min(max(rest, IDLE_RATIO * (time.monotonic() - started)), LONGEST_REST_SECONDS)
            elif as_json:
                print(wire.dumps(report), flush=True)
            else:
                _print(report, pruning=intake.prune)
            last, problem = report, None
        time.sleep(rest)


def _is_news(report: IngestReport, last: IngestReport | None) -> bool:
    if last is None or report.new or report.edited or report.restored or report.pruned:
        return True
    return bool(set(report.missing) - set(last.missing) or report.refused.items() - last.refused.items())


def _print(report: IngestReport, *, pruning: bool) -> None:
    counts = {
        "seen": report.seen,
        "converted": report.converted,
        "unchanged": len(report.unchanged),
        "new": len(report.new),
        "edited": len(report.edited),
        "restored": len(report.restored),
        "missing": len(report.missing),
        **({"pruned": len(report.pruned)} if pruning else {}),
        "refused": len(report.refused),
        "parts": report.parts,
    }
    terminal.print_line(", ".join(f"{name} {count:,}" for name, count in counts.items()))
    for name, cause in report.refused.items():
        terminal.print_line(f"refused {name}: {cause}")
    pruned = set(report.pruned)
    for name in report.missing[:NAMES_SHOWN]:
        terminal.print_line(f"{'pruned' if name in pruned else 'missing'} {name}")
    if (more := len(report.missing) - NAMES_SHOWN) > 0:
        terminal.print_line(f"and {more:,} more; --json lists them all")
    if len(pruned) < len(report.missing):
        why = "their folder is empty or not mounted" if pruning else "--prune retires them"
        terminal.complain(f"Missing files are kept: {why}.")


class _Meter:
    """Progress on stderr: a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, action: str, unit: str, total: int | None = None) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn
        from rich.table import Column

        self.done = 0
        self._action, self._unit = action, unit if total is None else f"of {total:,} {unit}"
        self._log_at = time.monotonic() + LOG_SECONDS
        self._bar: Progress | None = None
        if (console := Console(stderr=True)).is_terminal:
            words = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
            self._bar = Progress(BarColumn(20), words, console=console, transient=True, expand=True)
            self._task = self._bar.add_task(action, total=total)

    def __enter__(self) -> _Meter:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def show(self, done: int, note: str) -> None:
        self.done = done
        line = f"{self._action}: {done:,} {self._unit} ({note})"
        if self._bar:
            self._bar.update(self._task, completed=done, description=terminal.one_line(line))
        elif time.monotonic() > self._log_at:
            self._log_at = time.monotonic() + LOG_SECONDS
            terminal.complain(line)
