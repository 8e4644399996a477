"""``libctx simulate``: what a recorded transcript would have cost and kept."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_count
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.progress import Meter

if TYPE_CHECKING:
    from library_of_context.core.reports import ImportReport
    from library_of_context.interfaces.library import LibraryOfContext
    from library_of_context.interfaces.simulation.replay import Result

MOST_REASONS = 3
MEANINGS = {"block": "runs of lines", "value": "paths, ids and names"}
LEGEND = (
    "Cost is input with a warm prompt cache, against sending everything.",
    "A laying rebuilds the request, which loses the cache.",
    "All figures are estimates, without the tool definitions and prompts that a log lacks.",
)


def register(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "simulate",
        help="show what a recorded transcript would have cost and kept",
        description="Replay a log under several budgets, beside plain trimming. "
        "No provider is called, and your library is not opened.",
    )
    parser.add_argument("path", metavar="PATH", help="whatever import reads: a file, a zip, a folder, or -")
    parser.add_argument(
        "--budget",
        metavar="N",
        type=int,
        nargs="+",
        action="extend",
        help="tokens in a request; repeatable (default: up to three that the log outgrows)",
    )
    parser.add_argument("--model", metavar="NAME", help="also show dollars, at this model's list price")
    options.add_json_option(parser)
    parser.set_defaults(run=simulate)


def simulate(arguments: argparse.Namespace) -> int:
    budgets = sorted(set(arguments.budget or ()))
    for budget in budgets:
        check_count(budget, "--budget", limits.SMALLEST_BUDGET_TOKENS, limits.LARGEST_BUDGET_TOKENS)
    from library_of_context.core.costs import has_price
    from library_of_context.interfaces.simulation import replay

    if arguments.model and not has_price(arguments.model):
        terminal.complain(f"No price is known for {arguments.model!r}, so only tokens are shown.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the copies of the log are removed.
    with replay.log_library() as log:
        report = _read(log, arguments.path)
        with Meter("Counting", "conversations") as meter:
            sizes = []
            for recording in replay.recordings(log):
                sizes.append((len(recording.exchanges), recording.tokens()))
                meter.show(len(sizes), "no provider is called")
        if not sizes:
            raise InvalidInput("The log holds no reply of a model, so there is nothing to replay.")
        total, longest = sum(requests for requests, _ in sizes), max(tokens for _, tokens in sizes)
        simulation = replay.Simulation(budgets or replay.budgets_for(longest), arguments.model)
        try:
            with Meter("Replaying", "requests", total) as meter:
                for recording in replay.recordings(log):
                    simulation.replay(
                        recording, lambda: meter.show(meter.done + 1, "Ctrl-C shows the result")
                    )
        except KeyboardInterrupt:
            if not meter.done:
                raise

    facts = {
        "conversations": len(sizes),
        "requests": total,
        "replayed": meter.done,
        "longest_tokens": longest,
        "skipped": report.skipped,
    }
    if arguments.json:
        terminal.print_json(facts | {"results": list(map(_figures, simulation.results))})
    else:
        _print(facts, simulation.results)
    if meter.done < total:
        raise KeyboardInterrupt
    return 0


def _read(log: LibraryOfContext, path: str) -> ImportReport:
    from library_of_context.interfaces import transfer

    with Meter("Reading", "messages") as meter:

        def show(records: int) -> None:
            meter.show(records, "into a temporary library")

        if path == "-":
            report = transfer.import_stream(log, sys.stdin.buffer, False, show)
        else:
            report = transfer.import_file(log, path, False, show)
    for reason in report.reasons[:MOST_REASONS]:
        terminal.complain(f"skipped {reason}")
    if report.skipped > MOST_REASONS:
        terminal.complain(f"and {report.skipped - MOST_REASONS:,} more")
    if not report.complete:
        terminal.complain("The log is cut off. What could be read is replayed.")
    return report


def _figures(result: Result) -> dict[str, Any]:
    cost = result.cost
    return {
        "method": result.method,
        "budget": result.budget,
        "tokens_sent": cost.actual.sent,
        "tokens_cached": cost.actual.cached,
        "tokens_written": cost.actual.written,
        "cost_ratio": round(cost.ratio, 4),
        "dollars": round(cost.dollars, 6) if cost.has_price else None,
        "layings": result.layings,
        "too_large": result.too_large,
        **{f"{kind}s": {"used": result.used[kind], "kept": result.kept[kind]} for kind in ("block", "value")},
    }


def _print(facts: dict[str, int], results: Sequence[Result]) -> None:
    from rich.table import Column, Table

    from library_of_context.core.costs import money

    several = facts["conversations"] > 1
    subject = (
        f"in {facts['conversations']:,} conversations. The longest" if several else "in a conversation that"
    )
    terminal.print_line(
        f"{_requests(facts['requests'])} {subject} grows to {facts['longest_tokens']:,} tokens."
    )
    if facts["replayed"] < facts["requests"]:
        terminal.print_line(f"Interrupted: these figures cover the first {facts['replayed']:,}.")

    used = results[0].used
    kinds = [kind for kind in ("block", "value") if used[kind]]
    priced = results[0].cost.has_price
    headings = [
        "tokens\nsent",
        *["dollars"] * priced,
        "cost",
        "layings",
        *(f"{kind}s\nkept" for kind in kinds),
    ]
    columns = [
        Column("budget", justify="right"),
        Column(),
        *(Column(each, justify="right") for each in headings),
    ]
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for result in results:
        cost = result.cost
        table.add_row(
            f"{result.budget:,}" if result.method == "desk" else "",
            result.method,
            f"{cost.actual.sent:,}",
            *[money(cost.dollars)] * priced,
            cost.verdict if result.budget else "",
            f"{result.layings:,}",
            *(f"{100 * result.kept[kind] // used[kind]}%" for kind in kinds),
            style="bold" if result.method == "desk" else None,
        )
    print()
    terminal.console().print(table)
    print()
    for note in (*_notes(results, facts["longest_tokens"]), *LEGEND):
        terminal.print_line(note)


def _notes(results: Sequence[Result], longest_tokens: int) -> Iterator[str]:
    for result in results:
        if result.too_large:
            outcome = "the desk refuses" if result.method == "desk" else "trimming sends"
            yield f"At {result.budget:,}, {outcome} {_requests(result.too_large)} that cannot fit."
    if longest_tokens <= (results[1].budget or 0):
        yield "The log fits every budget whole, so there is nothing to save. Try a longer one."
    elif any(result.method == "desk" and result.cost.verdict.endswith("more") for result in results):
        yield "A desk saves money only once a conversation is several times its budget."
    if used := +results[0].used:
        for kind, count in sorted(used.items()):
            yield f"{kind.capitalize()}s are the {MEANINGS[kind]} that replies reused: {count:,} in all."
    else:
        yield "No reply took text from its history, so what was kept cannot be measured."


def _requests(count: int) -> str:
    return f"{count:,} request{'s' * (count != 1)}"
