"""``libctx install``, ``uninstall`` and ``hook``: the library in a coding agent."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from library_of_context.interfaces.hooks.hosts import Change, Host

_NEXT_STEPS = {
    "claude-code": "Start Claude Code again. `/hooks` and `/mcp` list what was added.",
    "codex": "Start Codex again, and trust the new hooks in `/hooks`: until then it skips them.",
}


def register(commands: options.Commands) -> None:
    adding = commands.add_parser("install", help="add the hooks and the MCP server to a coding agent")
    adding.set_defaults(run=install)
    removing = commands.add_parser("uninstall", help="take them out again, and keep the library")
    removing.set_defaults(run=uninstall)
    for parser in (adding, removing):
        parser.add_argument("host", choices=_NEXT_STEPS, help="the coding agent")
        parser.add_argument("--project", action="store_true", help="for this project, not for all of yours")
        parser.add_argument("--dry-run", action="store_true", help="show the change, and write nothing")
    adding.add_argument(
        "--import-logs",
        action=argparse.BooleanOptionalAction,
        help="import the logs of this project's earlier sessions (default: ask)",
    )
    options.add_file_options(adding)

    # This parser only gives the help: ``main`` runs a hook without it.
    hook = commands.add_parser("hook", help="handle a coding agent's event, given as JSON on stdin")
    hook.add_argument("--host", choices=_NEXT_STEPS, help="the coding agent (default: claude-code)")
    options.add_file_options(hook)


def install(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.http.addresses import socket_path

    named = arguments.socket or settings.from_environment("SOCKET")
    changes = _host(arguments).installing(
        settings.database_path(arguments.db), socket_path(named) if named else None
    )
    _apply(changes, dry_run=arguments.dry_run, next_step=_NEXT_STEPS[arguments.host])
    if arguments.dry_run:
        return
    terminal.print_line(
        "In a project with these hooks, commands use its namespace. --namespace default reaches the old one."
    )
    if arguments.import_logs is not False:
        _offer_import(arguments)


def _offer_import(arguments: argparse.Namespace) -> None:
    from library_of_context.core import projects
    from library_of_context.interfaces.hooks import logs

    root = projects.root_of(Path.cwd())
    if not (found := logs.of_project(root)):
        if arguments.import_logs:
            terminal.print_line(f"No session logs were found for {root}.")
        return
    offer = f"Found {len(found):,} session log{'s' * (len(found) > 1)} of {root}."
    if not arguments.import_logs:
        if not sys.stdin.isatty():
            terminal.print_line(f"{offer} To import, run this again with --import-logs.")
            return
        terminal.print_line(f"{offer} Import now? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return
    _import(found, settings.database_path(arguments.db), root)


def _import(logs: Sequence[Path], database: Path, root: Path) -> None:
    """The MCP server makes the vectors when the agent starts."""
    from library_of_context.governor.namespaces import of_project
    from library_of_context.interfaces import transfer
    from library_of_context.interfaces.cli.progress import Meter
    from library_of_context.interfaces.library import LibraryOfContext

    new = 0
    with (
        LibraryOfContext(database, namespace=of_project(database, root).name) as library,
        Meter("Importing", "records") as meter,
    ):
        for log in logs:
            try:
                report = transfer.import_file(library, log, False, lambda _: None)
            except InvalidInput as error:
                terminal.complain(f"{log} was left out. {error}")
                continue
            meter.show(new := new + report.new, "a rerun carries on")
            if report.skipped:
                terminal.complain(f"{log}: skipped {report.skipped:,}, first at {report.reasons[0]}")
    terminal.print_line(f"Imported {new:,} new records into the namespace {library.namespace}.")


def uninstall(arguments: argparse.Namespace) -> None:
    _apply(
        _host(arguments).uninstalling(), dry_run=arguments.dry_run, next_step="The library itself is kept."
    )


def _host(arguments: argparse.Namespace) -> Host:
    from library_of_context.core import projects
    from library_of_context.interfaces.hooks.hosts import Host

    return Host.named(arguments.host, projects.checkout_of(Path.cwd()) if arguments.project else None)


def _apply(changes: Sequence[Change], *, dry_run: bool, next_step: str) -> None:
    if not (due := [change for change in changes if change.before != change.after]):
        terminal.print_line("Nothing to change.")
        return
    for change in due:
        print(terminal.printable(_diff(change)))
    if dry_run:
        terminal.print_line("Nothing was written.")
        return
    for change in due:
        change.file.check_savable()
    for change in due:
        change.file.save()
    terminal.print_line(f"Done. {next_step}")


def _diff(change: Change) -> str:
    """Shows only our entries, since the lines around them may hold other servers' secrets."""
    import difflib
    import json

    before, after = (
        [
            f"{key}.{name}: {json.dumps(entry, ensure_ascii=False)}"
            for key, table in side.items()
            for name, entry in sorted(table.items())
        ]
        for side in (change.before, change.after)
    )
    path = str(change.file.path)
    lines = difflib.unified_diff(before, after, path, path, n=0, lineterm="")
    return "\n".join(line for line in lines if not line.startswith("@@"))
