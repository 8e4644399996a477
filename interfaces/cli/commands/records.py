"""``libctx add``, ``search``, ``gather``, ``timeline``, ``labels``, ``link``, ``traverse`` and ``read``."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, TypeVar

from library_of_context.core import limits, settings
from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown
from library_of_context.interfaces.cli import options, record_views, terminal

Row = TypeVar("Row")

_MOST_BYTES = 4 * limits.RECORD_CHARACTERS  # UTF-8 takes up to four a character.


def register(commands: options.Commands) -> None:
    def command(run: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(run.__name__, help=summary)
        parser.set_defaults(run=run)
        options.add_library_options(parser)
        if run is not link:
            options.add_json_option(parser)
        if run is not add:
            parser.add_argument("--thread", metavar="ID", help="also see this thread's own events")
        return parser

    parser = command(add, "store any text as a record")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?", help="the text (default: standard input)")
    source.add_argument("--file", metavar="PATH", help="take the text from this UTF-8 file")
    _add_labels(parser, "--label", "label the record")

    parser = command(search, "find passages by meaning and by keyword")
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--limit", metavar="N", type=int, default=10, help="the most hits (default: 10)")
    _add_filters(parser)

    parser = command(gather, "list records by label, newest first")
    _add_filters(parser)
    _add_labels(parser, "--any-label", "only with one of these labels")
    _add_paging(parser, 20)

    parser = command(timeline, "list records in order of time, oldest first")
    _add_filters(parser)
    _add_paging(parser, 20)

    parser = command(labels, "list the labels in use, with counts")
    parser.add_argument("prefix", metavar="PREFIX", nargs="?", default="", help="such as 'topic:'")
    _add_kinds(parser)
    _add_paging(parser, 100)

    parser = command(link, "link two records")
    parser.add_argument("source", metavar="SOURCE_ID")
    parser.add_argument("target", metavar="TARGET_ID")
    parser.add_argument("--relation", metavar="WORD", default="related_to", help="(default: %(default)s)")

    parser = command(traverse, "list the records that are linked to one or share a label with it")
    parser.add_argument("id", metavar="ID")
    _add_paging(parser, 20)

    parser = command(read, "print a record or a file, whole or a range")
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--start-line", metavar="N", type=int, default=1, help="the first line, from 1")
    parser.add_argument("--end-line", metavar="N", type=int, help="the last line")
    parser.add_argument("--offset", metavar="N", type=int, default=0, help="skip this many characters")
    parser.add_argument("--length", metavar="N", type=int, help="the most characters")


def _add_labels(parser: argparse.ArgumentParser, flag: str, effect: str) -> None:
    parser.add_argument(flag, metavar="KEY:VALUE", action="append", default=[], help=f"{effect}; repeatable")


def _add_kinds(parser: argparse.ArgumentParser) -> None:
    effect = "only this kind, such as event, text or file; repeatable (default: not folder, file or mark)"
    parser.add_argument("--kind", metavar="KIND", action="append", default=[], help=effect)


def _add_filters(parser: argparse.ArgumentParser) -> None:
    _add_labels(parser, "--label", "only with this label")
    _add_kinds(parser)
    parser.add_argument("--since", metavar="TIME", help="only from this ISO 8601 time")
    parser.add_argument("--until", metavar="TIME", help="only before this ISO 8601 time")


def _add_paging(parser: argparse.ArgumentParser, rows: int) -> None:
    parser.add_argument(
        "--limit", metavar="N", type=int, default=rows, help=f"the most rows (default: {rows})"
    )
    parser.add_argument("--offset", metavar="N", type=int, default=0, help="skip this many rows")


def add(arguments: argparse.Namespace) -> None:
    from library_of_context.core.ranges import preview

    text = _given_text(arguments)
    with options.open_library(arguments) as library:
        record = library.add(text, labels=arguments.label)
        if arguments.json:
            terminal.print_json(preview(record, limits.USUAL_PREVIEW_CHARACTERS))
        else:
            terminal.print_line(record.id)
        # Without a pipeline, no other process may stay long enough to embed it.
        if not settings.redis_url(arguments.redis_url) and not library.flush():
            terminal.complain(
                "It is stored, and found by keyword. `libctx status` shows what is not embedded."
            )


def search(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        hits = library.search(
            arguments.query, limit=arguments.limit, labels=arguments.label, **_filters(arguments)
        )
    _print_rows(arguments, hits, record_views.print_hit)


def gather(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        fetch = partial(
            library.gather, all_of=arguments.label, any_of=arguments.any_label, **_filters(arguments)
        )
        _print_page(arguments, _previews(fetch), record_views.print_record)


def timeline(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        fetch = partial(library.timeline, labels=arguments.label, **_filters(arguments))
        _print_page(arguments, _previews(fetch), record_views.print_record)


def labels(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        fetch = partial(
            library.labels, prefix=arguments.prefix, kinds=arguments.kind, thread_id=arguments.thread
        )
        _print_page(arguments, fetch, lambda row: print(f"{row.count:>9,}  {terminal.printable(row.label)}"))


def link(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        library.link(
            arguments.source, arguments.target, relation=arguments.relation, thread_id=arguments.thread
        )


def traverse(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        fetch = partial(library.traverse, arguments.id, thread_id=arguments.thread)
        _print_page(arguments, _previews(fetch), record_views.print_related)


def read(arguments: argparse.Namespace) -> None:
    with options.open_existing(arguments) as library:
        record = library.read(
            arguments.id,
            thread_id=arguments.thread,
            start_line=arguments.start_line,
            end_line=arguments.end_line,
            offset=arguments.offset,
            length=arguments.length,
        )
    if arguments.json:
        terminal.print_json(record)
        return
    if warning := record_views.warning_for(record):
        print(warning)
    if record.text:
        print(terminal.printable(record.text).removesuffix("\n"))
    elif record.truncated:
        terminal.complain("Nothing is in that range.")
    if record.state == "retired" and not warning:
        terminal.complain("This record is retired: it was replaced or withdrawn.")


def _given_text(arguments: argparse.Namespace) -> str:
    if arguments.file is not None:
        try:
            with open(arguments.file, "rb") as file:
                return _decoded(file, shown(arguments.file))
        except OSError as error:
            raise InvalidInput(
                f"{shown(arguments.file)} cannot be read: {error.strerror}. Check the path."
            ) from error
    if arguments.text not in (None, "-"):
        return str(arguments.text)
    if sys.stdin is None or (arguments.text is None and sys.stdin.isatty()):
        raise InvalidInput("There is no text to add. Pass it as an argument, with --file, or through a pipe.")
    return _decoded(sys.stdin.buffer, "Standard input")


def _decoded(stream: BinaryIO, name: str) -> str:
    if len(data := stream.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise InvalidInput(f"{name} is over the limit of {limits.RECORD_CHARACTERS:,} characters. Split it.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise InvalidInput(
            f"{name} is not UTF-8 at byte {error.start:,}. `libctx ingest` reads other encodings and formats."
        ) from error


def _filters(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "since": arguments.since,
        "until": arguments.until,
        "kinds": arguments.kind,
        "thread_id": arguments.thread,
    }


def _previews(fetch: Callable[..., list[Row]]) -> Callable[..., list[Row]]:
    return partial(fetch, preview_characters=limits.USUAL_PREVIEW_CHARACTERS)


def _print_page(
    arguments: argparse.Namespace, fetch: Callable[..., list[Row]], show: Callable[[Row], None]
) -> None:
    rows = fetch(limit=arguments.limit, offset=arguments.offset)
    _print_rows(arguments, rows, show)
    if len(rows) == arguments.limit and fetch(limit=1, offset=(onward := arguments.offset + len(rows))):
        terminal.complain(f"There are more: add --offset {onward}.")


def _print_rows(arguments: argparse.Namespace, rows: list[Row], show: Callable[[Row], None]) -> None:
    if arguments.json:
        terminal.print_json(rows)
        return
    for row in rows:
        show(row)
    if not rows:
        hint = "" if arguments.thread else " A private thread is searched only when --thread names it."
        terminal.complain(f"Nothing found.{hint}")
