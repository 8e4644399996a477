"""``libctx ingest``: loading a folder, once or for as long as it runs."""

from __future__ import annotations

import argparse
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from library_of_context.core.errors import LibraryError
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.progress import Meter, wait_for_vectors

if TYPE_CHECKING:
    from library_of_context.core.reports import IngestReport
    from library_of_context.producers.folders.ingest import IngestRun

REST_SECONDS, LONGEST_REST_SECONDS = 1.0, 30.0
IDLE_RATIO = 9
"""After a scan that found no change, ``--watch`` sleeps this many times as long as the scan took."""
NAMES_SHOWN = 20
_GUESSED = (
    "An encoding is a guess, and one damaged byte is enough to make a UTF-8 file look like another. "
    "If a file's accents are wrong, ingest it with --encoding utf-8, or with the encoding it was saved in."
)


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("ingest", help="load a folder of documents, or bring it up to date")
    parser.add_argument("path", metavar="PATH", help="a folder, or one file")
    parser.add_argument(
        "--label", metavar="KEY:VALUE", action="append", default=[], help="label every part; repeatable"
    )
    parser.add_argument("--prune", action="store_true", help="retire files that have left the folder")
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help="of text files that are not Unicode, such as cp1252",
    )
    parser.add_argument("--team", metavar="TEAM", help="load it for the members of a team")
    parser.add_argument("--watch", action="store_true", help="keep following the folder until stopped")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=ingest)


def ingest(arguments: argparse.Namespace) -> None:
    from library_of_context.core.scopes import TEAM_PREFIX, check_team
    from library_of_context.interfaces import transfer

    if arguments.team is not None:
        arguments.namespace = TEAM_PREFIX + check_team(arguments.team)
    with options.open_library(arguments) as library:
        intake = transfer.intake(
            library, arguments.path, arguments.label, arguments.prune, arguments.encoding
        )
        if arguments.watch:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                _watch(intake, as_json=arguments.json)
            return
        report = _read(intake)
        if arguments.json:
            terminal.print_json(report)
        else:
            _print(report, intake)
        wait_for_vectors(library)


def _read(intake: IngestRun) -> IngestReport:
    with Meter("Reading", "files") as meter:
        return intake.run(lambda name: meter.show(meter.done + 1, name))


def _watch(intake: IngestRun, *, as_json: bool) -> None:
    """Polls, which also works on network disks. Reports the first run, and then only changes."""
    from library_of_context.interfaces.http import wire

    last: IngestReport | None = None
    problem = None
    while True:
        started, rest = time.monotonic(), REST_SECONDS
        try:
            report = intake.run() if last else _read(intake)
        except LibraryError as error:
            if str(error) != problem:
                terminal.complain(f"{error} Still watching.")
            problem = str(error)
        else:
            if not (problem or _is_news(report, last)):
                rest = min(max(rest, IDLE_RATIO * (time.monotonic() - started)), LONGEST_REST_SECONDS)
            elif as_json:
                print(wire.dumps(report), flush=True)
            else:
                _print(report, intake)
            last, problem = report, None
        time.sleep(rest)


def _is_news(report: IngestReport, last: IngestReport | None) -> bool:
    if last is None or report.new or report.edited or report.restored or report.moved or report.pruned:
        return True
    return bool(set(report.missing) - set(last.missing) or report.refused.items() - last.refused.items())


def _print_conversions(report: IngestReport, run: IngestRun) -> None:
    """Only for the files that this run stored, so that a rerun or a watch does not repeat them."""
    stored = {*report.new, *report.edited, *report.restored}
    lines = [f"unread in {name}: {'; '.join(gaps)}" for name, gaps in report.unread.items() if name in stored]
    encodings = {name: encoding for name, encoding in report.encodings.items() if name in stored}
    lines += [f"read {name} as {encoding}: it is not valid Unicode" for name, encoding in encodings.items()]
    for line in lines[:NAMES_SHOWN]:
        terminal.print_line(line)
    if (more := len(lines) - NAMES_SHOWN) > 0:
        terminal.print_line(f"and {more:,} more; --json lists them all")
    if encodings and not run.encoding:
        terminal.complain(_GUESSED)


def _print(report: IngestReport, run: IngestRun) -> None:
    counts = {
        "seen": report.seen,
        "converted": report.converted,
        "unchanged": len(report.unchanged),
        "new": len(report.new),
        "edited": len(report.edited),
        "restored": len(report.restored),
        **({"moved": len(report.moved)} if report.moved else {}),
        "missing": len(report.missing),
        **({"pruned": len(report.pruned)} if run.prune or report.pruned else {}),
        "refused": len(report.refused),
        "parts": report.parts,
        **({"redacted": report.redacted} if report.redacted else {}),
    }
    terminal.print_line(", ".join(f"{name} {count:,}" for name, count in counts.items()))
    for name, cause in report.refused.items():
        terminal.print_line(f"refused {name}: {cause}")
    _print_conversions(report, run)
    pruned = set(report.pruned)
    for name in report.missing[:NAMES_SHOWN]:
        terminal.print_line(f"{'pruned' if name in pruned else 'missing'} {name}")
    if (more := len(report.missing) - NAMES_SHOWN) > 0:
        terminal.print_line(f"and {more:,} more; --json lists them all")
    if len(pruned) < len(report.missing):
        why = "their folder is empty or not mounted" if run.prune else "--prune retires them"
        terminal.complain(f"Missing files are kept, and shown as gone: {why}.")
