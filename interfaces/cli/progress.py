"""Showing how far a long command has come."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from library_of_context.interfaces.cli import terminal

if TYPE_CHECKING:
    from rich.progress import Progress

    from library_of_context.interfaces.library import LibraryOfContext

REDRAW_SECONDS = 0.5
LOG_SECONDS = 5.0


def wait_for_vectors(library: LibraryOfContext) -> None:
    """Without Redis, embedding stops when this process ends, so wait for it. Workers need no waiting."""
    status = library.status()
    if status["mode"] == "embedded" and (total := status["queue"]["depth"]):
        with Meter("Embedding", "records", total) as meter:
            while status["queue"]["depth"] and status["workers"]:
                library.flush(REDRAW_SECONDS)
                status = library.status()
                meter.show(max(0, total - status["queue"]["depth"]), "Ctrl-C loses nothing")
    for problem in status["problems"]:
        terminal.complain(problem)


class Meter:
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

    def __enter__(self) -> Meter:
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
