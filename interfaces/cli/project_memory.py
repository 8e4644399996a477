"""Inside a project that has our hooks, a command uses the namespace that the agent does."""

import argparse
import os
import shlex
from contextlib import suppress
from pathlib import Path

from library_of_context.core import settings
from library_of_context.interfaces.cli import terminal


def choose_namespace(arguments: argparse.Namespace) -> None:
    """Sets ``arguments.namespace``, if the command takes one and the user has not chosen in any way."""
    given = vars(arguments)
    takes_default = "namespace" in given and arguments.namespace is None
    if not takes_default or settings.from_environment("NAMESPACE"):
        return
    if given.get("all_namespaces") or given.get("project") is not None or given.get("moved_from"):
        return
    with suppress(FileNotFoundError):  # The current folder has been deleted.
        arguments.namespace = _namespace_here(arguments.db)


def _namespace_here(named_database: str | None) -> str | None:
    from library_of_context.core import projects
    from library_of_context.interfaces.hooks import installed

    here, home = Path.cwd(), Path(os.path.realpath(os.path.expanduser("~")))
    checkout, root = projects.checkout_of(here), projects.root_of(here)
    is_repository = os.path.exists(checkout / ".git")
    folders = (checkout, root) if is_repository else (here, *here.parents)
    local = next((each for each in folders if each != home and any(installed.databases(each))), None)
    if not (used := [*(installed.databases(local) if local else ()), *installed.databases(None)]):
        return None
    database = settings.database_path(named_database)
    if os.path.realpath(database) not in map(os.path.realpath, used):
        if (local or is_repository) and not (named_database or settings.from_environment("DB")):
            terminal.complain(
                f"The hooks here use another library. Pass --db {shlex.quote(str(used[0]))} for it."
            )
        return None

    from library_of_context.governor.namespaces import of_project

    if local or is_repository:
        found = of_project(database, projects.root_of(local) if local else root)
    else:
        # With hooks for all projects, a plain folder is a project once an agent has worked there.
        nearby = (
            of_project(database, each) for each in folders if not home.is_relative_to(each) or each == here
        )
        if not (worked_in := next((each for each in nearby if each.exists), None)):
            return None
        found = worked_in
    terminal.complain(f"Using this project's namespace, {found.name}.")
    return found.name
