"""``libctx requests`` and ``ui``: what was sent to the model and what it cost, in a terminal or a browser."""

from __future__ import annotations

import argparse
import sys

from library_of_context.core import limits
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.options import PAGE_ROWS, count_from, open_reader


def register(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "requests", help="show requests' tokens and cost, against sending everything"
    )
    parser.add_argument(
        "thread", metavar="THREAD", nargs="?", help="list its requests (default: a total for each thread)"
    )
    parser.add_argument("--since", metavar="TIME", help="only from this time on, as in 2026-03-01")
    parser.add_argument(
        "--limit",
        metavar="N",
        type=count_from(1),
        help=f"only the newest rows; the total covers all (default: {PAGE_ROWS}, or all with --json)",
    )
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=requests)

    parser = commands.add_parser("ui", help="browse threads, requests, records and notes in a web browser")
    parser.add_argument(
        "--port", type=options.port_number, default=0, help="the loopback port (default: any free one)"
    )
    options.add_library_options(parser)
    parser.set_defaults(run=ui)


def requests(arguments: argparse.Namespace) -> None:
    from library_of_context.core.costs import Cost
    from library_of_context.core.times import check_time
    from library_of_context.interfaces.cli.request_views import cost_table, request_table

    since = None if arguments.since is None else check_time(arguments.since, "--since")
    limit = arguments.limit or (limits.LAST_POSITION if arguments.json else PAGE_ROWS)
    console = terminal.console()
    with open_reader(arguments) as reader:
        if arguments.thread is None:
            threads = reader.costs(since)
            total, count = sum((each.cost for each in threads), Cost()), len(threads)
            rows: list[object] = [*threads[:limit]]
            table = None if arguments.json else cost_table(threads[:limit])
        else:
            total, numbers = reader.cost(arguments.thread, since)
            entries = reader.entries(arguments.thread, numbers[-limit:])
            rows, count = [*entries], total.requests
            table = None if arguments.json else request_table(entries)
    if table is None:
        terminal.print_json(rows)
    elif rows:
        console.print(table, soft_wrap=True)
        console.print(f"\n{total.summary()}")
    elif since:
        terminal.complain(f"No requests since {since.astimezone():%Y-%m-%d %H:%M}.")
    elif arguments.thread:
        terminal.complain("The thread has no logged requests. Each prepare logs one.")
    else:
        terminal.complain("No requests here. Each namespace has its own; --namespace names another.")
    if count > len(rows):
        terminal.complain(f"These are the newest {len(rows):,} rows: add --limit {count} for all.")


def ui(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.ui.app import serve

    def announce(address: str) -> None:
        terminal.print_line(address)
        if sys.stderr.isatty():
            terminal.complain(
                "Open this address in a browser, and share it with nobody. Ctrl-C stops the view."
            )

    with options.open_existing(arguments) as library:
        serve(library, arguments.port, announce)
