"""``libctx namespaces``: each namespace's size and last use. It loads no model."""

from __future__ import annotations

import argparse

from library_of_context.interfaces.cli import options, terminal


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("namespaces", help="list the namespaces, the most recently used first")
    parser.add_argument("--limit", metavar="N", type=int, help="list at most this many (default: all)")
    options.add_database_option(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=namespaces)


def namespaces(arguments: argparse.Namespace) -> None:
    from library_of_context.core.limits import LAST_POSITION
    from library_of_context.core.validation import check_count
    from library_of_context.governor.namespaces import summaries_of_file

    limit = None if arguments.limit is None else check_count(arguments.limit, "--limit", 1, LAST_POSITION)
    found = summaries_of_file(options.existing_database(arguments), limit)
    if arguments.json:
        terminal.print_json(found)
    elif not found:
        terminal.print_line("Nothing is stored yet.")
    else:
        terminal.print_line(f"{'last used':<16}  {'threads':>7}  {'records':>9}  {'bytes':>13}  namespace")
        for each in found:
            used = f"{each.last_at.astimezone():%Y-%m-%d %H:%M}" if each.last_at else "never"
            counts = f"{each.threads:>7,}  {each.records:>9,}  {each.bytes:>13,}"
            terminal.print_line(f"{used:<16}  {counts}  {each.name}")
