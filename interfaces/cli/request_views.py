"""How the request log looks in a terminal. A tilde marks each figure that is an estimate."""

from collections.abc import Sequence

from rich.text import Text

from library_of_context.core.costs import Cost, money
from library_of_context.core.request import LoggedRequest
from library_of_context.governor.request_log.reader import ThreadCost
from library_of_context.interfaces.cli.terminal import one_line

_HEADINGS = ["sent", "cached", "written", "everything", "cost", "compared"]


def request_table(requests: Sequence[LoggedRequest]) -> Text:
    rows = [
        [str(each.number), f"{each.at.astimezone():%m-%d %H:%M}", *_figures(each.cost), each.laid or ""]
        for each in requests
    ]
    return _table(["#", "time", *_HEADINGS, "laid"], rows)


def cost_table(threads: Sequence[ThreadCost]) -> Text:
    rows = [[f"{each.cost.requests:,}", *_figures(each.cost), one_line(each.thread)] for each in threads]
    return _table(["requests", *_HEADINGS, "thread"], rows)


def _figures(cost: Cost) -> list[str]:
    mark, tokens = "~" * (cost.reported < cost.requests), cost.actual
    return [
        *(f"{mark}{figure:,}" for figure in (tokens.sent, tokens.cached, tokens.written)),
        f"~{cost.everything.sent:,}",
        f"{mark}{money(cost.dollars)}" if cost.has_price else "",
        cost.verdict,
    ]


def _table(headings: list[str], rows: list[list[str]]) -> Text:
    """Leaves out empty columns. The last is never cut: other commands need a whole name."""
    widths = {
        n: max(len(row[n]) for row in (headings, *rows))
        for n in range(len(headings) - 1)
        if any(row[n] for row in rows)
    }
    lines = []
    for row in (headings, *rows):
        line = Text("  ".join(row[n].rjust(width) for n, width in widths.items()))
        line.highlight_regex(r"\d+% less", "green")
        line.highlight_regex(r"\d+% more", "bold red")
        lines.append(line.append(f"  {row[-1]}".rstrip(), "cyan" if row is not headings else ""))
    lines[0].stylize("dim")
    return Text("\n").join(lines)
