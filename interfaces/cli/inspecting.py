"""``libctx status``: looking into a library."""

import argparse
from collections.abc import Iterator, Mapping

from library_of_context.interfaces.cli import options, terminal


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("status", help="show what is stored and how far indexing has come")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=status)


def status(arguments: argparse.Namespace) -> None:
    with options.open_library(arguments) as library:
        report = library.status()
    if arguments.json:
        terminal.print_json(report)
    else:
        print(*_outline(report), sep="\n")


def _outline(report: Mapping[str, object], indent: str = "") -> Iterator[str]:
    for key, value in report.items():
        name = f"{indent}{terminal.one_line(key)}"
        if isinstance(value, Mapping) and value:
            yield name
            yield from _outline(value, indent + "  ")
        else:
            yield f"{name:<26} {terminal.one_line(_spoken(value))}"


def _spoken(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.2f}"
        case list() | tuple():
            return "; ".join(map(_spoken, value)) or "none"
    return str(value or "none")
