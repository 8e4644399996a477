"""Threads and records as tables, a line for each."""

from collections.abc import Sequence
from datetime import datetime

from rich.table import Column, Table
from rich.text import Text

from library_of_context.core.records import Event, Record, ThreadSummary
from library_of_context.interfaces.cli.terminal import glimpse, one_line


def thread_table(threads: Sequence[ThreadSummary]) -> Table:
    table = _table(
        Column("thread", overflow="fold", style="cyan"),  # Never cut: the other commands need it whole.
        Column("events", justify="right", no_wrap=True),
        Column("last active", no_wrap=True),
        Column("", overflow="fold", style="dim"),
    )
    for thread in threads:
        notes = ["shared"] if thread.shared else []
        if thread.forked_from:
            notes.append(f"forked from {thread.forked_from}")
        _add_row(table, thread.id, f"{thread.events:,}", _minute(thread.last_at), ", ".join(notes))
    return table


def record_table(records: Sequence[Record]) -> Table:
    table = _table(
        Column("#", justify="right", no_wrap=True, style="dim"),
        Column("id", no_wrap=True, style="cyan"),
        Column("time", no_wrap=True, style="dim"),
        Column("from", max_width=12, no_wrap=True),
        Column("text", ratio=1, no_wrap=True),
    )
    table.expand = True
    for record in records:
        position, source = (
            (str(record.position), record.role) if isinstance(record, Event) else ("", record.kind)
        )
        text = "[erased]" if record.state == "erased" else glimpse(record.text)
        if record.state == "retired" and position:
            text = f"[retired] {text}"
        _add_row(table, position, record.id, _minute(record.at), record.author or source, text)
    return table


def _table(*columns: Column) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def _add_row(table: Table, *cells: str) -> None:
    table.add_row(*(Text(one_line(cell)) for cell in cells))


def _minute(at: datetime | None) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M}" if at else ""
