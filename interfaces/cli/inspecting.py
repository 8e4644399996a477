"""``libctx status`` and ``libctx search``: looking into a library."""

import argparse
from collections.abc import Iterator, Mapping

from library_of_context.interfaces.cli import options, terminal


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("status", help="show what is stored and how far indexing has come")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=status)

    parser = commands.add_parser("search", help="find passages by meaning and by keyword")
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--limit", metavar="N", type=int, default=10, help="the most hits (default: 10)")
    parser.add_argument("--thread", metavar="ID", help="also search this thread's own events")
    parser.add_argument(
        "--label", metavar="KEY:VALUE", action="append", default=[], help="only with this label; repeatable"
    )
    parser.add_argument("--since", metavar="TIME", help="only from this ISO 8601 time")
    parser.add_argument("--until", metavar="TIME", help="only before this ISO 8601 time")
    options.add_library_options(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=search)


def status(arguments: argparse.Namespace) -> None:
    with options.open_library(arguments) as library:
        report = library.status()
    if arguments.json:
        terminal.print_json(report)
    else:
        print(*_outline(report), sep="\n")


def search(arguments: argparse.Namespace) -> None:
    with options.open_library(arguments) as library:
        hits = library.search(
            arguments.query,
            limit=arguments.limit,
            labels=arguments.label,
            since=arguments.since,
            until=arguments.until,
            thread_id=arguments.thread,
        )
    if arguments.json:
        terminal.print_json(hits)
        return
    if not hits:
        hint = "" if arguments.thread else " A private thread is searched only when --thread names it."
        terminal.complain(f"Nothing found.{hint}")

    from rich.padding import Padding

    console = terminal.console()
    for hit in hits:
        facts = (f"{hit.score:.2f}", f"{hit.at.astimezone():%Y-%m-%d %H:%M}", hit.heading or hit.author)
        caption = "  ".join(terminal.one_line(fact) for fact in (*facts, *hit.labels) if fact)
        console.print(terminal.plain(hit.id, "bold cyan"), "", terminal.plain(caption, "dim"))
        console.print(Padding.indent(terminal.plain(hit.text.strip()), 4), "")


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
