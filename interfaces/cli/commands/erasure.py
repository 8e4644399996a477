"""``libctx forget``: show what would be erased, ask, and erase it."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from typing import TYPE_CHECKING

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from library_of_context.core.erasure import ErasureReport

NAMES_SHOWN = 20


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("forget", help="erase records, threads, files or a namespace for good")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("ids", metavar="ID", nargs="*", default=[], help="records, with their copies and parts")
    what.add_argument("--whole-thread", metavar="THREAD", action="append", help="a thread; repeatable")
    what.add_argument("--path", metavar="PATH", action="append", help="a file or folder; repeatable")
    what.add_argument("--before", metavar="TIME", help="all that is older, as in 2026-03-01")
    what.add_argument("--everything", action="store_true", help="the whole namespace")
    parser.add_argument(
        "--thread", metavar="THREAD", help="the thread of private ids, or to confine --before"
    )
    parser.add_argument(
        "--kind", metavar="KIND", action="append", help="only this kind, such as event; repeatable"
    )
    parser.add_argument("--all-namespaces", action="store_true", help="apply --before to every namespace")
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=forget)


def forget(arguments: argparse.Namespace) -> int:
    asks = not (arguments.yes or arguments.dry_run)
    if asks and not (sys.stdin and sys.stdin.isatty()):
        raise InvalidInput("There is no terminal to ask on, so nothing was erased. Pass --yes or --dry-run.")
    with options.open_existing(arguments) as library:
        erase = partial(
            library.forget,
            arguments.ids or None,
            threads=arguments.whole_thread,
            paths=arguments.path,
            before=arguments.before,
            everything=arguments.everything,
            thread_id=arguments.thread,
            kinds=arguments.kind,
            all_namespaces=arguments.all_namespaces,
        )
        place = "all namespaces" if arguments.all_namespaces else f"the namespace {library.namespace!r}"
        if asks and not _agreed(erase(dry_run=True), place):
            terminal.complain("Nothing was erased.")
            return 1
        report = erase(dry_run=arguments.dry_run)
    if arguments.json:
        terminal.print_json(report)
    else:
        for line in _lines(report):
            terminal.print_line(line)
    return 1 if report.leftovers or report.not_found else 0  # Leftovers were logged, and so shown.


def _agreed(report: ErasureReport, place: str) -> bool:
    """Asks on stderr, so that stdout has only the report."""
    for line in _lines(report):
        print(terminal.one_line(line), file=sys.stderr)
    question = f"Erase from {place}? This cannot be undone. [y/N]"
    print(terminal.one_line(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _lines(report: ErasureReport) -> list[str]:
    total = f"{'Would erase' if report.dry_run else 'Erased'} {report.records:,} record"
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in report.kinds.items())
    names = [*(f"thread {name}" for name in report.threads), *(f"path {path}" for path in report.paths)]
    if (more := len(names) - NAMES_SHOWN) > 0:
        names[NAMES_SHOWN:] = [f"and {more:,} more; --json lists them all"]
    where = f" in {len(report.namespaces):,} namespaces" * (len(report.namespaces) > 1)
    summary = total + "s" * (report.records != 1) + where + (f": {kinds}" if kinds else "")
    kept = [f"and the same in {path}, which restore kept" for path in report.kept_libraries]
    return [summary, *names, *kept, *(f"not found: {name}" for name in report.not_found)]
