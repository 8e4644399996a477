"""Parsing a command line, and running its command.

Each module in ``GROUPS`` has a ``register(commands)`` that adds its parsers and names the function to run
with ``set_defaults(run=...)``. Every command pays for importing all of them, so they import the library,
and anything else that is slow to load, inside that function.
"""

import argparse
import os
import sys
from collections.abc import Sequence

from library_of_context.core.errors import LibraryError
from library_of_context.interfaces.cli import terminal
from library_of_context.interfaces.cli.commands import (
    approving,
    backups,
    briefing,
    browsing,
    doctoring,
    forgetting,
    ingesting,
    inspecting,
    installing,
    mcp,
    notes,
    pipeline,
    proxying,
    quickstart,
    records,
    serve,
    sharing,
    transferring,
)

GROUPS = (
    quickstart,
    ingesting,
    inspecting,
    browsing,
    records,
    forgetting,
    transferring,
    notes,
    briefing,
    approving,
    sharing,
    proxying,
    mcp,
    installing,
    doctoring,
    backups,
    serve,
    pipeline,
)

# A shell reports death by a signal as 128 plus its number.
INTERRUPTED = 130
BROKEN_PIPE = 141


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="libctx", description="Paging for AI agents' prompts: keep everything, send what fits."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in GROUPS:
        group.register(commands)
    return parser


def run(argv: Sequence[str]) -> int:
    """Run one command and return its exit status. A command that returns nothing has succeeded."""
    arguments = build_parser().parse_args(argv)
    terminal.tolerate_any_encoding()
    terminal.show_warnings_plainly()
    try:
        status: int | None = arguments.run(arguments)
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
    return status or 0
