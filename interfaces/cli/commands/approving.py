"""``libctx project`` and ``libctx approve``: where checks run, and the only way to let a command run.

There is no ``--yes``. An agent that can run ``libctx`` would use it to approve its own commands.
"""

from __future__ import annotations

import argparse
import re
import sys
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.errors import Conflict, InvalidInput, NotFound
from library_of_context.core.validation import check_name, shown
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from pathlib import Path

    from library_of_context.store.approvals import Request
    from library_of_context.store.connection import Store

# All but visible ASCII and single inner spaces, since anything else can hide or pass for something.
_DOUBTFUL = re.compile(r"[^ -~]|^ +| {2,}| \Z")


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("project", help="show or set the folder where notes' checks run")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("folder", metavar="FOLDER", nargs="?", help="the new folder; revokes approvals")
    change.add_argument("--unset", action="store_true", help="have no folder, and no approvals")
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
    from library_of_context.producers.notes.project_files import NO_FOLDER

    opening = options.open_existing if arguments.folder is None else options.open_library
    with opening(arguments) as library:
        _, before, _ = _standing(library.engine.store, library.namespace)
        if arguments.unset or arguments.folder is not None:
            library.set_project_folder(arguments.folder)
        folder, after, _ = _standing(library.engine.store, library.namespace)
    if before and not after:
        terminal.complain("The folder changed, so its approvals are revoked. See `libctx approve`.")
    if arguments.json:
        terminal.print_json({"folder": str(folder) if folder else None})
    else:
        print(terminal.printable(str(folder or NO_FOLDER)))


def approve(arguments: argparse.Namespace) -> None:
    from library_of_context.store.connection import Store

    namespace = check_name(settings.namespace(arguments.namespace), "namespace")
    # The file alone, so that no indexer's warning lands in the middle of a question.
    with closing(Store(options.existing_database(arguments))) as store:
        if arguments.revoke_all or arguments.revoke is not None:
            _revoke(store, namespace, arguments.revoke)
        elif not arguments.list:
            _ask_about_each(store, namespace)
        folder, approved, awaited = _standing(store, namespace)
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


def _standing(store: Store, namespace: str) -> tuple[Path | None, list[str], list[Request]]:
    """The folder, the approved commands, and those that await approval and could run with it."""
    from library_of_context.producers.notes.note_checks import is_private, well_formed
    from library_of_context.producers.notes.project_files import Project
    from library_of_context.store import approvals, namespaces

    with store.reading() as db:
        folder, approved = namespaces.project_folder(db, namespace), approvals.granted(db, namespace)
        awaited = approvals.awaited(db, namespace)
    needed = []
    for request in awaited:
        with suppress(InvalidInput):
            check = well_formed(request.check)
            if check.kind == "shell" or (folder and is_private(Project(folder, store.path), check)):
                needed.append(request)
    return folder, approved, needed


def _revoke(store: Store, namespace: str, only: str | None) -> None:
    from library_of_context.store import approvals

    with store.writing() as db:
        approved = approvals.granted(db, namespace)
        if only is not None and only not in approved:
            raise NotFound(f"{shown(only)} is not an approved command. See `libctx approve --list`.")
        for command in approved if only is None else [only]:
            approvals.revoke(db, namespace, command)


def _ask_about_each(store: Store, namespace: str) -> None:
    from library_of_context.producers.notes.project_files import NO_FOLDER
    from library_of_context.store import approvals

    folder, _, awaited = _standing(store, namespace)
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
        if _agreed(request, namespace, folder):
            with store.writing() as db:
                if not approvals.grant(db, namespace, folder, request.command):
                    raise Conflict("The folder changed or the note was erased meanwhile. Run this again.")


def _agreed(request: Request, namespace: str, folder: Path) -> bool:
    """It asks on stderr, which leaves stdout to the report."""
    from library_of_context.producers.notes.note_checks import well_formed

    risk = "has a shell check. It would run as you, with each brief."
    if well_formed(request.check).kind != "shell":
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
    """One line that no other text shares: the brackets are not ASCII, so a text's own are spelt out too."""
    return _DOUBTFUL.sub(
        lambda found: f"«U+{ord(found[0]):04X}»" if len(found[0]) == 1 else f"«{len(found[0])} spaces»", text
    )
