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
    from rich.table import Table

    from library_of_context.core.reports import ImportReport
    from library_of_context.interfaces.library import LibraryOfContext
    from library_of_context.interfaces.simulation.replay import Result

MOST_REASONS = 3
KINDS = {
    "block": "runs of lines that replies copied, such as the text that an edit replaces",
    "value": "paths, ids, names and numbers that replies repeated",
}


def register(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "simulate",
        help="show what a recorded transcript would have cost and kept",
        usage="%(prog)s PATH [--budget N [N ...]] [--model NAME] [--json]",
        description="Replay a log under several budgets, beside plain trimming. "
        "No provider is called, and your library is not opened.",
    )
    parser.add_argument(
        "path", metavar="PATH", nargs="?", help="whatever import reads: a file, a zip, a folder, or -"
    )
    parser.add_argument(
        "--budget",
        metavar="N",
        default=[],
        nargs="+",
        action="extend",
        help="tokens in a request; repeatable (default: up to three that the log outgrows)",
    )
    parser.add_argument("--model", metavar="NAME", help="also show dollars, at this model's list price")
    options.add_json_option(parser)
    parser.set_defaults(run=simulate)


def simulate(arguments: argparse.Namespace) -> int:
    path, budgets = _path_and_budgets(arguments)
    from library_of_context.core.costs import has_price
    from library_of_context.interfaces.simulation import replay

    if arguments.model and not has_price(arguments.model):
        terminal.complain(f"No price is known for {arguments.model!r}, so only tokens are shown.")
    # So that the copies of the log are removed. Windows has no SIGHUP.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    with replay.log_library() as log:
        report = _read(log, path)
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


def _path_and_budgets(arguments: argparse.Namespace) -> tuple[str, list[int]]:
    path, words = arguments.path, list(arguments.budget)
    if path is None and len(words) > 1:  # In ``--budget 8000 log.json``, the flag takes the path too.
        path = words.pop()
    if path is None:
        raise InvalidInput("Name the log to replay, as in: libctx simulate session.jsonl")
    try:
        budgets = sorted(set(map(options.token_count, words)))
    except argparse.ArgumentTypeError as error:
        raise InvalidInput(f"--budget: {error}.") from None
    for budget in budgets:
        check_count(budget, "--budget", limits.SMALLEST_BUDGET_TOKENS, limits.LARGEST_BUDGET_TOKENS)
    return path, budgets


def _read(log: LibraryOfContext, path: str) -> ImportReport:
    from library_of_context.interfaces import transfer

    with Meter("Reading", "messages") as meter:

        def show(records: int) -> None:
            meter.show(records, "into a temporary library")

        if path == "-":
            report = transfer.import_stream(log, sys.stdin.buffer, True, show)
        else:
            report = transfer.import_file(log, path, True, show)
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
        **{f"{kind}s": {"used": result.used[kind], "kept": result.kept[kind]} for kind in KINDS},
    }


def _print(facts: dict[str, int], results: Sequence[Result]) -> None:
    subject = "a conversation that"
    if facts["conversations"] > 1:
        subject = f"{facts['conversations']:,} conversations. The longest"
    terminal.print_line(
        f"{_requests(facts['requests'])} in {subject} grows to {facts['longest_tokens']:,} tokens."
    )
    if facts["replayed"] < facts["requests"]:
        terminal.print_line(f"Interrupted: these figures cover the first {facts['replayed']:,}.")
    console = terminal.console()
    findings = "\n".join(_findings(results, facts["longest_tokens"]))
    caveat = "All figures are estimates, without the tool definitions and prompts that a log lacks."
    for part in filter(None, (_table(results), findings, _legend(results[0]), caveat)):
        console.print()
        console.print(part, soft_wrap=isinstance(part, str))


def _table(results: Sequence[Result]) -> Table:
    from rich.table import Table

    from library_of_context.core.costs import money

    table = Table(box=None, pad_edge=False, header_style="dim")
    for result in results:
        cost = result.cost
        cells = {
            "budget": f"{result.budget:,}" if result.method == "desk" else "",
            "": result.method,
            "tokens\nsent": f"{cost.actual.sent:,}",
            **({"dollars": money(cost.dollars)} if cost.has_price else {}),
            "cost": cost.verdict if result.budget else "",
            "layings": f"{result.layings:,}",
            **{f"{kind}s\nkept": _share(result, kind) for kind in KINDS if result.used[kind]},
        }
        if not table.columns:
            for heading in cells:
                table.add_column(heading, justify="right" if heading else "left", overflow="fold")
        table.add_row(*cells.values(), style="bold" if result.method == "desk" else None)
    return table


def _findings(results: Sequence[Result], longest_tokens: int) -> Iterator[str]:
    """What the table shows, in sentences. Each loss gets one."""
    desks, trimmings = results[1::2], results[2::2]
    if longest_tokens <= (desks[0].budget or 0):
        yield "The log fits every budget whole, so there is nothing to save. Try a longer one."
    for desk, trimming in zip(desks, trimmings, strict=True):
        at = f"At {desk.budget:,},"
        if desk.cost.verdict.endswith("more"):
            yield f"{at} the desk costs {desk.cost.verdict} than sending everything."
        for kind in KINDS:
            if (ours := desk.kept[kind]) < (theirs := trimming.kept[kind]):
                yield f"{at} the desk keeps fewer {kind}s than trimming: {ours:,} against {theirs:,}."
        if desk.too_large:
            yield f"{at} the desk refuses {_requests(desk.too_large)} that cannot fit."
        if trimming.too_large:
            yield f"{at} trimming goes over the budget in {_requests(trimming.too_large)}."
    if any(desk.cost.verdict.endswith("more") for desk in desks):
        yield "A desk saves money only once a conversation is several times its budget."
    if not results[0].used.total():
        yield "No reply took text from its history, so what was kept cannot be measured."


def _legend(everything: Result) -> Table:
    from rich.table import Table

    cost = "Input with a warm prompt cache, against everything."
    meanings = {
        "desk": "What libctx would have sent.",
        "trimming": "Dropping the oldest steps whenever the budget is full.",
        "cost": cost if everything.cost.has_price else f"{cost} --model adds dollars.",
        "layings": "How often the request was rebuilt, which loses the cache.",
    }
    for kind, meaning in KINDS.items():
        if count := everything.used[kind]:
            meanings[f"{kind}s kept"] = (
                f"The share still in the request, of the {meaning} ({count:,} in all)."
            )
    legend = Table.grid(padding=(0, 2))
    legend.add_column(style="dim", no_wrap=True)
    for word, meaning in meanings.items():
        legend.add_row(word, meaning)
    return legend


def _share(result: Result, kind: str) -> str:
    """Rounded down, so that 100% means that nothing was lost."""
    return f"{100 * result.kept[kind] // result.used[kind]}%"


def _requests(count: int) -> str:
    return f"{count:,} request{'s' * (count != 1)}"
