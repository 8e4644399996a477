"""``libctx export`` and ``libctx import``: moving a library, or part of it."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.checks import check_path
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.ingesting import _embed, _Meter

if TYPE_CHECKING:
    from library_of_context.core.reports import ImportReport

STREAM = "-"


def register(commands: options.Commands) -> None:
    out = commands.add_parser("export", help="write the library, or part of it, as JSON Lines")
    out.add_argument("path", metavar="PATH", nargs="?", default=STREAM, help="the file (default: -, stdout)")
    out.add_argument("--thread", metavar="NAME", action="append", help="only this thread; repeatable")
    out.add_argument(
        "--label", metavar="KEY:VALUE", action="append", default=[], help="only with this label; repeatable"
    )
    out.add_argument("--since", metavar="TIME", help="only from this time on")
    out.add_argument("--until", metavar="TIME", help="only before this time")
    out.add_argument("--all-namespaces", action="store_true", help="export every namespace")
    out.set_defaults(run=export)

    into = commands.add_parser("import", help="add what an export holds")
    into.add_argument("path", metavar="PATH", help="the file, or - for stdin")
    into.add_argument(
        "--all-namespaces", action="store_true", help="let the file write to any namespace and join teams"
    )
    into.set_defaults(run=import_)

    for parser in (out, into):
        options.add_library_options(parser)
        options.add_json_option(parser)


def export(arguments: argparse.Namespace) -> None:
    # Opening would create it, and an empty export would then replace a good one.
    if not (database := settings.database_path(arguments.db)).exists():
        raise InvalidInput(f"There is no library at {database}. Check --db.")
    with options.open_library(arguments) as library:
        chosen = library._export(
            arguments.thread, arguments.label, arguments.since, arguments.until, arguments.all_namespaces
        )
        if arguments.path == STREAM:
            chosen.to_stream(sys.stdout.buffer)
            return
        report = chosen.to_file(check_path(arguments.path))
    if arguments.json:
        terminal.print_json(report)
    else:
        terminal.print_line(f"threads {report.threads:,}, records {report.records:,}")


def import_(arguments: argparse.Namespace) -> int:
    with options.open_library(arguments) as library:
        with _Meter("Importing", "records") as meter:

            def show(records: int) -> None:
                meter.show(records, "a rerun carries on")

            if arguments.path == STREAM:
                report = library._import_stream(sys.stdin.buffer, arguments.all_namespaces, show)
            else:
                report = library._import_file(arguments.path, arguments.all_namespaces, show)
        if arguments.json:
            terminal.print_json(report)
        else:
            _print(report)
        _embed(library)
    return 0 if report.complete and not report.skipped else 1


def _print(report: ImportReport) -> None:
    counts = ("threads", "new", "unchanged", "erased", "skipped")
    terminal.print_line(", ".join(f"{name} {getattr(report, name):,}" for name in counts))
    for name, here in report.renamed.items():
        terminal.print_line(f"renamed {name} to {here}")
    for reason in report.reasons:
        terminal.print_line(f"skipped {reason}")
    if (more := report.skipped - len(report.reasons)) > 0:
        terminal.print_line(f"and {more:,} more")
    if not report.complete:
        terminal.complain("The file is cut off or has lost lines. Import a whole copy to add the rest.")
