"""``libctx ui``: the view in the browser."""

import argparse
import sys

from library_of_context.interfaces.cli import options, terminal


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("ui", help="browse threads, requests, records and notes in a web browser")
    parser.add_argument(
        "--port", type=options.port_number, default=0, help="the loopback port (default: any free one)"
    )
    options.add_library_options(parser)
    parser.set_defaults(run=ui)


def ui(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.ui.app import serve

    def announce(address: str) -> None:
        terminal.print_line(address)
        if sys.stderr.isatty():
            terminal.complain(
                "Open this address in a browser, and share it with nobody. Ctrl-C stops the view."
            )

    with options.open_existing(arguments) as library:
        serve(library, arguments.port, announce)
