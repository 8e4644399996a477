"""``libctx proxy``: govern a client that sends its whole transcript."""

import argparse

from library_of_context.core import limits, settings
from library_of_context.core.validation import check_count
from library_of_context.interfaces.cli import options, terminal

DEFAULT_PORT = 8742


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("proxy", help="bound the requests of an OpenAI or Anthropic client")
    options.add_library_options(parser)
    parser.add_argument("--upstream", metavar="URL", required=True, help="the provider, with or without /v1")
    parser.add_argument("--budget", metavar="N", type=int, required=True, help="the most tokens in a request")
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
