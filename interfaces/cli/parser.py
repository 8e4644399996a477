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
    parser.set_defaults(command_names=commands.choices)
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """For a first word that is no command, argparse's own message is a list of them all."""
    parser, first = build_parser(), argv[0] if argv else "help"
    if first == "help":
        return parser.parse_args([*argv[1:2], "--help"])
    names = parser.get_default("command_names")
    if first.startswith("-") and first not in ("-h", "--help", "--version"):
        parser.error("Put the command before its flags, as in: libctx status --db PATH")
    if not first.startswith("-") and first not in names:
        import difflib

        close = difflib.get_close_matches(first, names, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else "`libctx --help` lists them."
        parser.error(f"{first!r} is not a command. {advice}")
    return parser.parse_args(argv)


def run(argv: Sequence[str]) -> int:
    """Run one command and return its exit status. A command that returns nothing has succeeded."""
    arguments = _parse(argv)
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
