"""How a thread looks in a terminal: the list of threads, its events, and its desk."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from library_of_context.core.records import Event, Record, ThreadSummary
from library_of_context.core.request import CountKind, DeskItem, DeskView, Request
from library_of_context.governor.request_log.reasons import laying
from library_of_context.interfaces.cli.terminal import glimpse, one_line

FREE_MARK = "·"
COLUMNS_FOR_IDS = 100
"""A narrower terminal shows no ids, to leave room for the text."""
COUNT_KINDS: dict[CountKind, str] = {
    "tokenizer": "by the named tokenizer",
    "estimate": "an estimate that errs high",
    "corrected": "corrected by the provider's usage",
    "bytes": "counted as bytes, for lack of a tokenizer",
}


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


@dataclass(frozen=True)
class _Section:
    name: str
    mark: str
    """Each section has its own, so that the bar can be read without colour."""
    style: str
    tokens: int
    items: Sequence[DeskItem] = ()


def draw_desk(request: Request, width: int) -> Group:
    sections = [section for section in _sections(request.desk) if section.tokens]
    return Group(
        Text.assemble(
            ("Desk", "bold"),
            f"  {request.token_count:,} of {request.token_budget:,} tokens",
            (f" ({COUNT_KINDS[request.count_kind]})", "dim"),
        ),
        _bar(sections, request.token_budget, width),
        _legend(sections, request.token_budget - request.token_count, width),
        Text(),
        _items(sections, request.desk, width),
        Text(),
        _swaps(request.desk),
    )


def _sections(desk: DeskView) -> list[_Section]:
    def holding(name: str, mark: str, style: str, items: Sequence[DeskItem]) -> _Section:
        return _Section(name, mark, style, sum(item.tokens for item in items), items)

    return [
        _Section("fixed", "░", "white", desk.fixed_tokens),
        holding("protected", "█", "magenta", desk.protected),
        holding("brief", "■", "cyan", desk.brief),
        holding("recent", "▒", "blue", desk.recent),
        holding("recalled", "▓", "green", desk.recalled),
        _Section("margin", "-", "yellow", desk.margin_tokens),
    ]


def _bar(sections: Sequence[_Section], budget_tokens: int, width: int) -> Text:
    bar = Text(no_wrap=True, overflow="crop")
    tokens = 0
    for section in sections:
        tokens += section.tokens
        cells = round(width * tokens / budget_tokens) - len(bar)
        bar.append(section.mark * max(cells, 1), section.style)
    return bar.append(FREE_MARK * (width - len(bar)), "dim")


def _legend(sections: Sequence[_Section], free_tokens: int, width: int) -> Text:
    """A line breaks only between entries."""
    lines: list[Text] = []
    for section in (*sections, _Section("free", FREE_MARK, "dim", free_tokens)):
        entry = Text.assemble((section.mark, section.style), f" {section.name} {section.tokens:,}")
        if lines and len(longer := Text("  ").join([lines[-1], entry])) <= width:
            lines[-1] = longer
        else:
            lines.append(entry)
    return Text("\n").join(lines)


def _items(sections: Sequence[_Section], desk: DeskView, width: int) -> Table:
    with_ids = width >= COLUMNS_FOR_IDS
    table = Table(
        Column("", no_wrap=True),
        *([Column("id", no_wrap=True, style="cyan")] if with_ids else []),
        Column("tokens", justify="right", no_wrap=True),
        Column("from", max_width=12, no_wrap=True),
        Column("text", ratio=1, no_wrap=True),
        Column("why", max_width=width // 4, no_wrap=True, style="dim"),
        box=None,
        expand=True,
        pad_edge=False,
        header_style="dim",
    )
    arrivals = set(desk.swapped_in)
    for section in sections:
        for item in section.items:
            table.add_row(
                Text(f"{'+' if item.id in arrivals else ' '} {section.name}", section.style),
                *([Text(item.id)] if with_ids else []),
                Text(f"{item.tokens:,}"),
                Text(one_line(item.source)),
                Text(glimpse(item.text)),
                Text(one_line(item.why.removeprefix("recalled "))),
            )
    return table


def _swaps(desk: DeskView) -> Text:
    counts = f"{len(desk.swapped_in)} swapped in (+), {len(desk.swapped_out)} out, {len(desk.retained)} kept."
    how = f"Laid afresh, because {laying(desk.laid)}." if desk.laid else "Appended to the previous request."
    return Text(f"{counts}\n{how}", "dim")
