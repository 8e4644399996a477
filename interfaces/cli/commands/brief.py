"""``libctx brief``, ``checks`` and ``handoff``: starting a piece of work, and closing one."""

import argparse
from collections import Counter

from library_of_context.core import limits, settings
from library_of_context.core.validation import check_name
from library_of_context.interfaces.cli import options, terminal

_PARTS = {
    "done": "what was finished",
    "decided": "what was decided",
    "open": "what is still open",
    "next": "what to do next",
}


def register(commands: options.Commands) -> None:
    reading = commands.add_parser("brief", help="run the notes' checks, and show what to know first")
    reading.add_argument(
        "--max-bytes",
        metavar="N",
        type=int,
        default=limits.USUAL_BRIEF_BYTES,
        help="the most to print (default: %(default)s)",
    )
    reading.add_argument("--author", metavar="NAME", help="also show this agent's own jottings")
    reading.set_defaults(run=brief)

    checking = commands.add_parser("checks", help="run every note's checks, and list those that do not pass")
    checking.set_defaults(run=checks)

    writing = commands.add_parser("handoff", help="close a piece of work with a page for the next brief")
    for name, meaning in _PARTS.items():
        writing.add_argument(
            f"--{name}", metavar="TEXT", action="append", default=[], help=f"{meaning}; repeatable"
        )
    writing.add_argument("--author", metavar="NAME", help="who hands over")
    writing.add_argument("--force", action="store_true", help="store it even if it seems to hold a key")
    writing.set_defaults(run=handoff)

    for parser in (reading, checking, writing):
        options.add_library_options(parser)
        options.add_json_option(parser)


def brief(arguments: argparse.Namespace) -> None:
    from library_of_context.governor import briefs

    database, namespace = settings.database_path(arguments.db), settings.namespace(arguments.namespace)
    text = briefs.brief_of_file(database, namespace, arguments.max_bytes, arguments.author)
    if arguments.json:
        terminal.print_json(text)
    else:
        print(terminal.printable(text))


def checks(arguments: argparse.Namespace) -> int:
    """The status is 1 if a check fails."""
    from library_of_context.core.notes import summary_of
    from library_of_context.governor import briefs

    namespace = check_name(settings.namespace(arguments.namespace), "namespace")
    results = briefs.all_checks_of_file(options.existing_database(arguments), namespace)
    counts: Counter[str] = Counter(result.outcome for result in results)
    if arguments.json:
        terminal.print_json(results)
    else:
        for outcome in ("failed", "could_not_run"):
            for each in (result for result in results if result.outcome == outcome):
                terminal.print_line(f"{each.note_id} {outcome} [{summary_of(each.check)}] {each.reason}")
        print("{failed:,} failed, {could_not_run:,} could not run, {passed:,} passed.".format_map(counts))
    return 1 if counts["failed"] else 0


def handoff(arguments: argparse.Namespace) -> None:
    parts = {name: "\n".join(getattr(arguments, name)) for name in _PARTS}
    with options.open_library(arguments) as library:
        record = library.handoff(**parts, author=arguments.author, force=arguments.force)
        if arguments.json:
            terminal.print_json(record)
        else:
            terminal.print_line(record.id)
        # Without a pipeline, no other process may stay long enough to embed it.
        if not settings.redis_url(arguments.redis_url) and not library.flush():
            terminal.complain(
                "It is stored, and leads the brief. `libctx status` shows what is not embedded."
            )
