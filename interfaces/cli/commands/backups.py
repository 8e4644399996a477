"""``libctx backup``, ``restore`` and ``reindex``: copying the library, and repairing it."""

import argparse
import signal
from contextlib import closing

from library_of_context.core import settings
from library_of_context.core.validation import check_path
from library_of_context.interfaces.cli import options, terminal
from library_of_context.interfaces.cli.progress import Meter, wait_for_vectors

REVIVED_SHOWN = 20


def register(commands: options.Commands) -> None:
    out = commands.add_parser("backup", help="write a verified copy of the whole library, while it runs")
    out.add_argument("path", metavar="PATH", help="the file to write")
    out.add_argument("--replace", action="store_true", help="replace a file that is there")
    options.add_database_option(out)
    options.add_json_option(out)
    out.set_defaults(run=backup)

    back = commands.add_parser("restore", help="replace all namespaces with a backup, keeping what was there")
    back.add_argument("path", metavar="PATH", help="the backup")
    back.add_argument("--revive", action="store_true", help="bring back what was erased since the backup")
    options.add_library_options(back, namespace=False)
    options.add_json_option(back)
    back.set_defaults(run=restore)

    anew = commands.add_parser("reindex", help="rebuild every namespace's keywords and vectors")
    options.add_library_options(anew, namespace=False)
    anew.set_defaults(run=reindex)


def backup(arguments: argparse.Namespace) -> None:
    from library_of_context.ops import backups

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the draft is removed.
    # The default path is checked too, or the backup of an empty library could replace a good one.
    database = options.check_library(settings.database_path(arguments.db))
    report = backups.back_up_file(database, check_path(arguments.path), replace=arguments.replace)
    if arguments.json:
        terminal.print_json(report)
    else:
        terminal.print_line(f"Verified {report.path}: records {report.records:,}, bytes {report.bytes:,}.")


def restore(arguments: argparse.Namespace) -> None:
    from library_of_context.ops import backups

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the draft is removed.
    database, redis_url = settings.database_path(arguments.db), settings.redis_url(arguments.redis_url)
    done = backups.restore(check_path(arguments.path), database, redis_url, revive=arguments.revive)
    if arguments.json:
        terminal.print_json(done)
        return
    terminal.print_line(f"Restored {database}, with all its namespaces: records {done.records:,}.")
    if done.kept:
        terminal.print_line(f"What it replaced is kept as {done.kept}. Delete that when you are sure.")
    if done.erased_again:
        terminal.print_line(
            f"Records that were erased since the backup, and are erased again: {len(done.erased_again):,}. "
            "The backup itself still holds them."
        )
    if done.revived:
        terminal.print_line(
            f"Erased records that are back: {len(done.revived):,}. "
            f"Among them: {' '.join(done.revived[:REVIVED_SHOWN])}"
        )
    if not done.erasures_known:
        terminal.print_line(
            "There was no readable library here to say what was erased since the backup. "
            "If anything was, it is back: run `libctx forget` again."
        )
    if done.approvals_revoked:
        terminal.print_line(f"Approvals revoked: {done.approvals_revoked:,}. See `libctx approve`.")
    if done.captures_waiting:
        terminal.print_line(f"Captures that the next hook will store: {done.captures_waiting:,}.")
    for problem in done.problems:
        terminal.complain(problem)


def reindex(arguments: argparse.Namespace) -> None:
    from library_of_context.governor.engine import Engine
    from library_of_context.interfaces.library import LibraryView
    from library_of_context.interfaces.operations import Access
    from library_of_context.ops import pipeline

    database = options.existing_database(arguments)
    with closing(Engine(database, settings.redis_url(arguments.redis_url))) as engine:
        with Meter("Reindexing", "passages") as meter:
            for done in pipeline.reindex(engine):
                meter.show(done, "safe to interrupt")
        terminal.print_line(f"Passages with new keywords, and queued for new vectors: {meter.done:,}.")
        if not engine.redis_url:
            for name in pipeline.namespace_names(engine):
                wait_for_vectors(LibraryView(engine, name, Access.OWNER))
