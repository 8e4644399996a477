"""Parsing a command line, and running its command.

Each module in ``GROUPS`` has a ``register(commands)`` that adds its parsers and names the function to run
with ``set_defaults(run=...)``. Every command pays for importing all of them, so they import the library,
and anything else that is slow to load, inside that function.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from library_of_context.core.errors import LibraryError
from library_of_context.interfaces.cli import project_memory, terminal
from library_of_context.interfaces.cli.commands import (
    approvals,
    backups,
    erasure,
    hooks,
    ingest,
    mcp,
    notes,
    pipeline,
    proxy,
    quickstart,
    records,
    requests,
    serve,
    sharing,
    simulate,
    status,
    threads,
    transfer,
)

GROUPS = (
    quickstart,
    simulate,
    proxy,
    ingest,
    status,
    threads,
    requests,
    records,
    erasure,
    transfer,
    notes,
    approvals,
    sharing,
    mcp,
    hooks,
    backups,
    serve,
    pipeline,
)

# A shell reports death by a signal as 128 plus its number.
INTERRUPTED = 130
BROKEN_PIPE = 141


class _PrintVersion(argparse.Action):
    """argparse's own action needs the version in advance, and looking it up would slow every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"{parser.prog} {version('library-of-context')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="libctx", description="Paging for AI agents' prompts: keep everything, send what fits."
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in GROUPS:
        group.register(commands)
    return parser


def run(argv: Sequence[str]) -> int:
    """Run one command and return its exit status. A command that returns nothing has succeeded."""
    arguments = build_parser().parse_args(argv)
    terminal.tolerate_any_output()
    terminal.show_warnings_plainly()
    try:
        project_memory.choose_namespace(arguments)
        code: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except LibraryError as error:
        terminal.complain(str(error))
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the same pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return code or 0
