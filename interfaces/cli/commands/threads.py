"""``libctx threads``, ``history`` and ``desk``: looking at threads. They load no model or tokenizer."""

import argparse

from library_of_context.core import limits
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.options import PAGE_ROWS, count_from, open_reader


def register(commands: options.Commands) -> None:
    listing = commands.add_parser("threads", help="list threads, the most recently active first")
    listing.add_argument(
        "--offset", metavar="N", type=count_from(0), default=0, help="skip this many threads"
    )
    listing.set_defaults(run=threads)

    events = commands.add_parser("history", help="list a thread's events in order")
    events.add_argument(
        "--after", metavar="N", type=count_from(0), default=0, help="start after this position"
    )
    events.set_defaults(run=history)

    drawing = commands.add_parser("desk", help="draw a thread's latest request, or a past one")
    drawing.add_argument(
        "--request", metavar="N", type=count_from(1), help="its number, as `libctx requests` lists it"
    )
    drawing.add_argument("--why", metavar="ID", help="say why this record was on the desk, or was not")
    drawing.set_defaults(run=desk)

    for parser in (events, drawing):
        parser.add_argument("thread", metavar="THREAD")
    for parser in (listing, events):
        parser.add_argument(
            "--limit",
            metavar="N",
            type=count_from(1, limits.PAGE_RECORDS),
            default=PAGE_ROWS,
            help="the most rows (default: %(default)s)",
        )
    for parser in (listing, events, drawing):
        options.add_library_options(parser)
        options.add_json_option(parser)


def threads(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.cli.thread_views import thread_table

    with open_reader(arguments) as reader:
        page = reader.summaries(arguments.offset, arguments.limit)
        more = reader.summaries(onward := arguments.offset + arguments.limit, 1)
    if arguments.json:
        terminal.print_json(page)
    elif page:
        terminal.console().print(thread_table(page))
    else:
        terminal.complain("No threads here. Each namespace has its own; --namespace names another.")
    if more:
        terminal.complain(f"There are more: add --offset {onward}.")


def history(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.cli.thread_views import record_table

    characters = None if arguments.json else limits.USUAL_PREVIEW_CHARACTERS
    with open_reader(arguments) as reader:
        page = reader.history(arguments.thread, arguments.after, arguments.limit, characters)
        more = reader.history(arguments.thread, onward := arguments.after + arguments.limit, 1, 0)
    if arguments.json:
        terminal.print_json(page)
    elif page:
        terminal.console().print(record_table(page))
    else:
        terminal.complain(f"No events after position {arguments.after:,}.")
    if more:
        terminal.complain(f"There are more: add --after {onward}.")


def desk(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.cli.thread_views import draw_desk, record_table

    if arguments.why is not None:
        _why(arguments)
        return
    with open_reader(arguments) as reader:
        if arguments.request is None:
            request = reader.latest_request(arguments.thread)
        else:
            request = reader.past(arguments.thread, arguments.request).request()
        departed = reader.previews(arguments.thread, request.desk.swapped_out[-PAGE_ROWS:])
    if arguments.json:
        terminal.print_json(request)
        return
    console = terminal.console()
    console.print(draw_desk(request, console.width))
    if departed:
        among = len(request.desk.swapped_out)
        title = "Swapped out" if len(departed) == among else f"Swapped out ({len(departed)} of {among:,})"
        console.print("", terminal.plain(title, "bold"), record_table(departed), sep="\n")


def _why(arguments: argparse.Namespace) -> None:
    with open_reader(arguments) as reader:
        past = reader.past(arguments.thread, arguments.request)
        explanation = reader.explain(arguments.thread, past, arguments.why)
    if arguments.json:
        terminal.print_json(explanation)
        return
    heading = f"{explanation.id} in request {explanation.request:,}: {explanation.status}"
    reasons = map(terminal.plain, explanation.reasons)
    terminal.console().print(terminal.plain(heading, "bold"), *reasons, sep="\n")
