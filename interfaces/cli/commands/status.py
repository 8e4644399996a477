"""``libctx status``, ``doctor`` and ``namespaces``: what is stored, and what is wrong. They load no model."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from library_of_context.core import settings
from library_of_context.core.validation import check_name
from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from rich.console import RenderableType


WATCH_SECONDS = 2.0
_COUNTS = ("threads", "records", "vectors", "queued", "quarantined")


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("status", help="show what is stored and how far indexing has come")
    options.add_library_options(parser)
    parser.add_argument("--watch", action="store_true", help=f"look again every {WATCH_SECONDS:g} s")
    options.add_json_option(parser)
    parser.set_defaults(run=status)

    parser = commands.add_parser("doctor", help="find faults in the library and all around it, with remedies")
    options.add_file_options(parser)
    options.add_redis_option(parser)
    parser.add_argument("--clear", action="store_true", help="first drop the faults that hooks recorded")
    options.add_json_option(parser)
    parser.set_defaults(run=doctor)

    parser = commands.add_parser("namespaces", help="list the namespaces, the most recently used first")
    parser.add_argument("--limit", metavar="N", type=int, help="list at most this many (default: all)")
    options.add_database_option(parser)
    options.add_json_option(parser)
    parser.set_defaults(run=namespaces)


def status(arguments: argparse.Namespace) -> None:
    from library_of_context.ops import discovery
    from library_of_context.ops.status import file_status

    namespace = check_name(settings.namespace(arguments.namespace), "namespace")

    def look() -> dict[str, Any]:
        database = options.existing_database(arguments)
        redis_url = discovery.redis_url(database, arguments.redis_url)
        return file_status(database, redis_url, namespace)

    if arguments.watch:
        _watch(look, as_json=arguments.json)
    elif arguments.json:
        terminal.print_json(look())
    else:
        terminal.console().print(_drawing(look()))


def _watch(look: Callable[[], dict[str, Any]], *, as_json: bool) -> None:
    from library_of_context.interfaces.http import wire

    console = terminal.console()
    while True:
        report = look()
        if as_json:
            print(wire.dumps(report), flush=True)
        else:
            with console:  # One write, so that the screen does not flicker.
                console.clear()
                console.print(_drawing(report), "")
        time.sleep(WATCH_SECONDS)


def _drawing(report: Mapping[str, Any]) -> RenderableType:
    from rich.console import Group
    from rich.table import Column, Table

    facts = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in _facts(report):
        facts.add_row(name, terminal.plain(terminal.one_line(value), "red" if name == "problem" else ""))
    if not report["namespaces"]:
        return facts
    counts = (Column(name, justify="right", no_wrap=True) for name in _COUNTS)
    table = Table(Column("namespace", overflow="fold"), *counts, box=None, pad_edge=False, header_style="dim")
    for held in report["namespaces"]:
        name = terminal.one_line(held["namespace"])
        table.add_row(terminal.plain(name, "cyan"), *(f"{held[count]:,}" for count in _COUNTS))
    if (totals := report["totals"])["namespaces"] > len(report["namespaces"]):
        name = f"all {totals['namespaces']:,}; `libctx namespaces` lists them"
        table.add_row(name, *(f"{totals[count]:,}" for count in _COUNTS))
    return Group(facts, "", table)


def _facts(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    model, queue = report["embedder"], report["queue"]
    # Not the watermarks, which go on counting what was erased.
    own = [held for held in report["namespaces"] if held["namespace"] == report["namespace"]]
    records = sum(held["records"] for held in own)
    embedded = max(0, records - sum(held["queued"] + held["quarantined"] for held in own))
    progress = f"{report['namespace']}: {embedded:,} of {records:,} records embedded"
    if queue["depth"]:
        progress += f", the oldest waiting for {queue['oldest_age_seconds']:,.0f} s"
    return [
        ("library", report["path"]),
        *([("problem", problem) for problem in report["problems"]] or [("health", "ok")]),
        ("model", f"{model['name']} ({model['dimensions']} dimensions)" if model else "not chosen yet"),
        ("indexing", _indexing(report)),
        ("progress", progress),
        *([("teams", ", ".join(report["teams"]))] if report["teams"] else []),
        *(("quarantine", f"{record}: {error}") for record, error in report["quarantine"].items()),
    ]


def _indexing(report: Mapping[str, Any]) -> str:
    if report["redis"]:
        return f"{report['redis']}, dispatchers {report['dispatchers']:,}, workers {report['workers']:,}"
    if not report["workers"] and report["totals"]["queued"]:
        return "embedded mode, resting until a program or `libctx serve` opens the library"
    return "embedded mode: each program that opens the library indexes it"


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


def namespaces(arguments: argparse.Namespace) -> None:
    from library_of_context.core.limits import LAST_POSITION
    from library_of_context.core.validation import check_count
    from library_of_context.governor.namespaces import summaries_of_file

    limit = None if arguments.limit is None else check_count(arguments.limit, "--limit", 1, LAST_POSITION)
    found = summaries_of_file(options.existing_database(arguments), limit)
    if arguments.json:
        terminal.print_json(found)
    elif not found:
        terminal.print_line("Nothing is stored yet.")
    else:
        print(f"{'last used':<16}  {'threads':>7}  {'records':>9}  {'bytes':>13}  namespace")
        for each in found:
            used = f"{each.last_at.astimezone():%Y-%m-%d %H:%M}" if each.last_at else "never"
            counts = f"{each.threads:>7,}  {each.records:>9,}  {each.bytes:>13,}"
            print(f"{used:<16}  {counts}  {terminal.printable(each.name)}")
