"""``libctx serve``: the governor process."""

import argparse

from library_of_context.core import settings
from library_of_context.interfaces.cli import options, terminal


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("serve", help="serve the library on a local socket")
    options.add_library_options(parser, namespace=False)
    parser.add_argument(
        "--socket", metavar="PATH", help=options.setting_help("the socket", "SOCKET", "beside the library")
    )
    parser.add_argument(
        "--port", type=options.port_number, help="also serve on this loopback port, behind a bearer token"
    )
    parser.add_argument(
        "--metrics-port",
        metavar="PORT",
        type=options.port_number,
        default=settings.from_environment("METRICS_PORT"),
        help=options.setting_help("a loopback port for Prometheus", "METRICS_PORT", "none"),
    )
    parser.add_argument("--allow-erase", action="store_true", help="let callers forget and prune")
    parser.set_defaults(run=serve)


def serve(arguments: argparse.Namespace) -> None:
    from library_of_context.interfaces.http import addresses, server
    from library_of_context.ops import discovery

    database, redis_url = settings.database_path(arguments.db), settings.redis_url(arguments.redis_url)
    with discovery.announced(database, redis_url):
        server.serve(
            database,
            redis_url=redis_url,
            socket_path=addresses.socket_path(arguments.socket, database),
            port=arguments.port,
            metrics_port=arguments.metrics_port,
            may_erase=arguments.allow_erase,
            announce=terminal.print_line,
        )
