"""``libctx run`` and ``proxy``: govern a client that sends its whole transcript."""

from __future__ import annotations

import argparse
import os
import sys

from library_of_context.core import limits, settings
from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_count, shown
from library_of_context.interfaces.cli import options, terminal

DEFAULT_PORT = 8742


def register(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "run",
        help="run a coding agent, or any program, behind a private proxy",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
    )
    options.add_library_options(parser)
    parser.add_argument(
        "--budget",
        metavar="N",
        type=options.token_count,
        default=DEFAULT_BUDGET_TOKENS,
        help=f"the most tokens in a request (default: {DEFAULT_BUDGET_TOKENS})",
    )
    parser.add_argument(
        "--upstream", metavar="URL", help="the provider (default: the one that the program would have used)"
    )
    parser.add_argument(
        "command",
        metavar="-- COMMAND",
        nargs=argparse.REMAINDER,
        help="claude, codex, opencode, pi, aider or another program, with its arguments",
    )
    parser.set_defaults(run=run)

    parser = commands.add_parser("proxy", help="bound the requests of an OpenAI or Anthropic client")
    options.add_library_options(parser)
    parser.add_argument("--upstream", metavar="URL", required=True, help="the provider, with or without /v1")
    parser.add_argument(
        "--budget", metavar="N", type=options.token_count, required=True, help="the most tokens in a request"
    )
    parser.add_argument(
        "--port",
        type=options.port_number,
        default=DEFAULT_PORT,
        help=f"the loopback port, or 0 for any (default: {DEFAULT_PORT})",
    )
    parser.add_argument(
        "--tokenizer",
        metavar="NAME",
        help="a hub name, a tokenizer.json or a tiktoken encoding to count with",
    )
    parser.add_argument("--shared", action="store_true", help="share the threads within the namespace")
    parser.add_argument("--brief", action="store_true", help="open each request with the namespace's brief")
    parser.set_defaults(run=proxy)


def proxy(arguments: argparse.Namespace) -> None:
    from library_of_context.core.scopes import check_project
    from library_of_context.interfaces.proxy import server
    from library_of_context.interfaces.proxy.upstream import Upstream

    check_project(settings.namespace(arguments.namespace))
    check_count(arguments.budget, "--budget", limits.SMALLEST_BUDGET_TOKENS, limits.LARGEST_BUDGET_TOKENS)
    upstream = Upstream(arguments.upstream)
    with options.open_library(arguments) as library:
        template = library.open_context_governor(
            "proxy", token_budget=arguments.budget, tokenizer=arguments.tokenizer, brief=arguments.brief
        )
        server.serve(
            template, upstream, port=arguments.port, shared=arguments.shared, announce=terminal.print_line
        )


DEFAULT_BUDGET_TOKENS = 100_000
# The statuses that a shell gives.
NOT_EXECUTABLE = 126
NOT_FOUND = 127


def run(arguments: argparse.Namespace) -> int:
    import shutil

    environment = dict(os.environ)  # Before our libraries add their own variables.
    if sys.platform == "win32":
        raise InvalidInput("libctx run needs a POSIX system. Use libctx proxy.")
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise InvalidInput("Name the program to run, as in: libctx run -- claude")
    check_count(arguments.budget, "--budget", limits.SMALLEST_BUDGET_TOKENS, limits.LARGEST_BUDGET_TOKENS)
    if not shutil.which(command[0]):
        if os.sep in command[0] and os.path.isfile(command[0]):
            terminal.complain(f"{shown(command[0])} is not executable. Name its interpreter before it.")
            return NOT_EXECUTABLE
        terminal.complain(f"The command {shown(command[0])} was not found. Install it, or give its path.")
        return NOT_FOUND

    from library_of_context.core.scopes import check_project
    from library_of_context.interfaces.launcher import session

    check_project(settings.namespace(arguments.namespace))
    with options.open_library(arguments) as library:
        governed = library.open_context_governor("run", token_budget=arguments.budget).governed
        return session.run(governed, command, environment, arguments.upstream)
