"""``libctx project`` and ``libctx approve``: where checks run, and the only way to let a command run.

There is no ``--yes``. An agent that can run ``libctx`` would use it to approve its own commands.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from library_of_context.governor.approvals import Approvals, PendingCheck

# All but visible ASCII and single inner spaces. Other characters can be invisible, or look like others.
_DOUBTFUL = re.compile(r"[^ -~]|^ +| {2,}| \Z")


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("project", help="show or set the project's folder, where notes' checks run")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("folder", metavar="FOLDER", nargs="?", help="the new folder; revokes approvals")
    change.add_argument("--unset", action="store_true", help="have no folder, and no approvals")
    change.add_argument(
        "--moved-from", metavar="OLD", help="give this folder the memory of the project that was at OLD"
    )
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=project)

    parser = commands.add_parser("approve", help="approve or revoke the shell commands of notes' checks")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--list", action="store_true", help="only show what is approved and what awaits")
    action.add_argument("--revoke", metavar="COMMAND", help="take back this exact command's approval")
    action.add_argument("--revoke-all", action="store_true", help="take back all the namespace's approvals")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=approve)


def project(arguments: argparse.Namespace) -> None:
    from library_of_context.governor.approvals import Approvals
    from library_of_context.producers.notes.project_files import NO_FOLDER

    if arguments.moved_from is not None:
        _take_over_memory(arguments)
    opening = options.open_existing if arguments.folder is None else options.open_library
    with (
        opening(arguments) as library,
        closing(Approvals(settings.database_path(arguments.db), library.namespace)) as approvals,
    ):
        before = approvals.state().approved
        if arguments.unset or arguments.folder is not None:
            library.set_project_folder(arguments.folder)
        folder, after, _ = approvals.state()
    if before and not after:
        terminal.complain("The folder changed, so its approvals are revoked. See `libctx approve`.")
    if arguments.json:
        terminal.print_json({"folder": str(folder) if folder else None})
    else:
        print(terminal.printable(str(folder or NO_FOLDER)))


def _take_over_memory(arguments: argparse.Namespace) -> None:
    from library_of_context.core import projects
    from library_of_context.core.validation import check_path
    from library_of_context.governor.namespaces import move_project

    if arguments.namespace is not None:
        raise InvalidInput("--moved-from chooses the namespace. Leave out it or --namespace.")
    given, new = check_path(arguments.moved_from, "--moved-from"), projects.root_of(".")
    # A link that was left at the old path now leads to the new one.
    old = Path(os.path.abspath(given)) if given.resolve() == new else given.resolve()
    arguments.namespace, replaced = move_project(options.existing_database(arguments), old, new)
    terminal.complain(f"This project now uses the namespace {arguments.namespace}. Start its agents again.")
    if replaced:
        terminal.complain(f"What it has stored since the move stays under --namespace {replaced}.")


def approve(arguments: argparse.Namespace) -> None:
    from library_of_context.governor.approvals import Approvals

    namespace = settings.namespace(arguments.namespace)
    with closing(Approvals(options.existing_database(arguments), namespace)) as approvals:
        if arguments.revoke_all or arguments.revoke is not None:
            approvals.revoke(arguments.revoke)
        elif not arguments.list:
            _ask_about_each(approvals)
        folder, approved, awaited = approvals.state()
    if arguments.json:
        awaiting = [{"command": each.command, "note_id": each.note_id} for each in awaited]
        terminal.print_json(
            {"folder": str(folder) if folder else None, "approved": approved, "awaiting": awaiting}
        )
        return
    print(f"folder    {_spelt_out(str(folder or 'none'))}")
    for command in approved:
        print(f"approved  {_spelt_out(command)}")
    for request in awaited:
        print(f"awaiting  {_spelt_out(request.command)}")
    if not awaited:
        print("No command awaits approval.")


def _ask_about_each(approvals: Approvals) -> None:
    from library_of_context.producers.notes.project_files import NO_FOLDER

    folder, _, awaited = approvals.state()
    if not awaited:
        return
    if not folder:
        raise InvalidInput(NO_FOLDER)
    if not (sys.stdin and sys.stdin.isatty()):
        raise InvalidInput(
            "There is no terminal to ask on, so nothing was approved. The owner runs `libctx approve` in a "
            "terminal; --list shows what awaits."
        )
    for request in awaited:
        if _agreed(request, approvals.namespace, folder):
            approvals.grant(request.command, folder)


def _agreed(request: PendingCheck, namespace: str, folder: Path) -> bool:
    """Asks on stderr, so that stdout has only the report."""
    risk = "has a shell check. It would run as you, with each brief."
    if not request.is_shell:
        risk = "tests a hidden or ignored file. Whoever reads the brief would learn the outcome."
    print(
        f"\nThe note {_spelt_out(request.note_id)} {risk}",
        f"  namespace  {_spelt_out(namespace)}",
        f"  folder     {_spelt_out(str(folder))}",
        f"  command    {_spelt_out(request.command)}",
        "Approve this command? [y/N] ",
        sep="\n",
        end="",
        file=sys.stderr,
        flush=True,
    )
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _spelt_out(text: str) -> str:
    """The text on one line, such that two different texts never look the same."""
    return _DOUBTFUL.sub(
        lambda found: f"«U+{ord(found[0]):04X}»" if len(found[0]) == 1 else f"«{len(found[0])} spaces»", text
    )
