"""``libctx export`` and ``libctx import``: moving a library, or part of it."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from typing import TYPE_CHECKING

from library_of_context.core import projects, settings
from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_path, shown
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.progress import Meter, wait_for_vectors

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

    into = commands.add_parser("import", help="add transcripts, chat exports, or what export wrote")
    into.add_argument("path", metavar="PATH", help="a file, a zip archive, a folder, or - for stdin")
    into.add_argument(
        "--project",
        metavar="FOLDER",
        nargs="?",
        const=".",
        help="use the namespace that the hooks use for this folder (default: the current one)",
    )
    into.add_argument(
        "--all-namespaces", action="store_true", help="let the file write to any namespace and join teams"
    )
    into.set_defaults(run=import_)

    for parser in (out, into):
        options.add_library_options(parser)
        options.add_json_option(parser)


def export(arguments: argparse.Namespace) -> None:
    # Opening would create it, and an empty export would then replace a good one.
    options.check_library(settings.database_path(arguments.db))
    from library_of_context.interfaces import transfer

    with options.open_library(arguments) as library:
        chosen = transfer.export(
            library,
            arguments.thread,
            arguments.label,
            arguments.since,
            arguments.until,
            arguments.all_namespaces,
        )
        if arguments.path == STREAM:
            chosen.to_stream(sys.stdout.buffer)
            return
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the draft is removed.
        report = chosen.to_file(check_path(arguments.path))
    if arguments.json:
        terminal.print_json(report)
    else:
        terminal.print_line(f"threads {report.threads:,}, records {report.records:,}")


def import_(arguments: argparse.Namespace) -> int:
    if arguments.project is not None:
        if arguments.namespace is not None:
            raise InvalidInput("--project chooses the namespace. Leave out it or --namespace.")
        arguments.namespace = _project_namespace(arguments.project, arguments.db)
    from library_of_context.interfaces import transfer

    with options.open_library(arguments) as library:
        with Meter("Importing", "records") as meter:

            def show(records: int) -> None:
                meter.show(records, "a rerun carries on")

            if arguments.path == STREAM:
                report = transfer.import_stream(library, sys.stdin.buffer, arguments.all_namespaces, show)
            else:
                report = transfer.import_file(library, arguments.path, arguments.all_namespaces, show)
        if arguments.json:
            terminal.print_json(report)
        else:
            _print(report)
            if arguments.project is not None:
                terminal.print_line(f"namespace {arguments.namespace}")
        wait_for_vectors(library)
    return 0 if report.complete and not report.skipped else 1


def _project_namespace(given: str, database: str | None) -> str:
    from library_of_context.governor.namespaces import of_project

    if not os.path.isdir(folder := check_path(given, "--project")):
        raise InvalidInput(f"--project is {shown(given)}, which is no folder. Name the project's folder.")
    return of_project(settings.database_path(database), projects.root_of(folder)).name


def _print(report: ImportReport) -> None:
    counts = ("threads", "new", "unchanged", "erased", "skipped")
    terminal.print_line(", ".join(f"{name} {getattr(report, name):,}" for name in counts))
    if report.ignored:
        counted = (f"{reason} {count:,}" for reason, count in sorted(report.ignored.items()))
        terminal.print_line(f"ignored: {', '.join(counted)}")
    if report.redacted:
        terminal.print_line(f"keys and tokens redacted: {report.redacted:,}")
    for name, here in report.renamed.items():
        terminal.print_line(f"renamed {name} to {here}")
    for reason in report.reasons:
        terminal.print_line(f"skipped {reason}")
    if (more := report.skipped - len(report.reasons)) > 0:
        terminal.print_line(f"and {more:,} more")
    if not report.complete:
        terminal.complain("The file is cut off or has lost lines. Import it again when it is whole.")
