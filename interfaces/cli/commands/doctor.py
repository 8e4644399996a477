"""``libctx doctor``: what is wrong, and what to do about it."""

import argparse

from library_of_context.core import settings
from library_of_context.interfaces.cli import options, terminal


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("doctor", help="find faults in the library and all around it, with remedies")
    options.add_file_options(parser)
    options.add_redis_option(parser)
    parser.add_argument("--clear", action="store_true", help="first drop the faults that hooks recorded")
    options.add_json_option(parser)
    parser.set_defaults(run=doctor)


def doctor(arguments: argparse.Namespace) -> int:
    from library_of_context.interfaces.http.addresses import socket_path
    from library_of_context.ops import discovery, doctor, hook_faults
    from library_of_context.ops.findings import DoctorInput

    database = settings.database_path(arguments.db)
    if arguments.clear:
        hook_faults.clear(database)
    socket = socket_path(arguments.socket, database)
    redis_url = discovery.redis_url(database, arguments.redis_url)
    findings = doctor.examine(DoctorInput(database, socket, redis_url))
    healthy = all(finding.ok for finding in findings)
    if arguments.json:
        terminal.print_json({"healthy": healthy, "findings": findings})
    else:
        for finding in findings:
            verdict = "ok" if finding.ok else "FAULT"
            terminal.print_line(f"{verdict} {finding.check}: {finding.message} {finding.remedy or ''}")
    return 0 if healthy else 1
