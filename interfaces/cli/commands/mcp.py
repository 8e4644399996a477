"""``libctx mcp``: the library as MCP tools."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from library_of_context.core import settings
from library_of_context.core.errors import StorageError
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from mcp.server import Server


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("mcp", help="serve the library as MCP tools")
    options.add_library_options(parser)
    parser.add_argument(
        "--project",
        metavar="FOLDER",
        nargs="?",
        const="",
        help="use the namespace of this folder's project (default: $CLAUDE_PROJECT_DIR, else this folder)",
    )
    parser.add_argument(
        "--port",
        type=options.port_number,
        help="serve streamable HTTP on this loopback port, behind a bearer token, instead of stdio",
    )
    parser.add_argument(
        "--governor-tools", action="store_true", help="also offer prepare, commit and the like, for a gateway"
    )
    parser.set_defaults(run=serve)


def serve(arguments: argparse.Namespace) -> None:
    replies = _take_stdout() if arguments.port is None else None
    from library_of_context.interfaces.mcp import transports

    database = settings.database_path(arguments.db)
    with _server(arguments, database) as server:
        if replies:
            transports.serve_stdio(server, replies)
        else:
            transports.serve_http(server, arguments.port, _token_path(database), terminal.print_line)


def _take_stdout() -> TextIO:
    """Standard output, for the protocol alone. Whatever else is written to it goes to standard error.

    The SDK would do this only while it serves, and libraries also print as they load and as they exit.
    """
    protocol = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return open(protocol, "w", encoding="utf-8", newline="\n")


@contextmanager
def _server(arguments: argparse.Namespace, database: Path) -> Iterator[Server[Any]]:
    from library_of_context.governor.engine import Engine
    from library_of_context.interfaces.mcp.server import create_server, offered
    from library_of_context.producers.notes import project_files, shelf_files

    namespace, root = _project(arguments)
    tools = list(offered(governor_tools=arguments.governor_tools, file_checks=arguments.port is None))
    with closing(Engine(database, settings.redis_url(arguments.redis_url))) as engine:
        if root:
            project_files.adopt_project_folder(engine.store, namespace, root)
        shelf_files.update(engine.store, namespace)
        yield create_server(engine, namespace, tools)


def _project(arguments: argparse.Namespace) -> tuple[str, Path | None]:
    """The namespace, and with ``--project`` the folder that it belongs to."""
    from library_of_context.core import projects
    from library_of_context.core.scopes import check_project
    from library_of_context.governor.namespaces import of_project
    from library_of_context.producers.notes.project_files import check_folder

    if arguments.project is None:
        return check_project(settings.namespace(arguments.namespace)), None
    folder = check_folder(arguments.project or os.environ.get("CLAUDE_PROJECT_DIR") or os.curdir)
    root = projects.root_of(folder)
    database = settings.database_path(arguments.db)
    namespace = of_project(database, root).name if arguments.namespace is None else arguments.namespace
    # A host that starts outside any project must not open the whole home folder to a model's file checks.
    return check_project(namespace), None if Path.home().resolve().is_relative_to(root) else root


def _token_path(database: Path) -> Path:
    """MCP has its own token, because the governor's token opens every namespace."""
    path = Path(f"{database}.run", "mcp.token")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot make {path.parent}: {error.strerror}. Check its permissions.") from error
    return path
