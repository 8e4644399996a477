"""``libctx note``, ``mark``, ``notes``, ``brief``, ``checks`` and ``handoff``."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.note_types import BASES, CATEGORIES, MARKS, SHELVES
from library_of_context.interfaces.cli import options, record_views, terminal

if TYPE_CHECKING:
    from library_of_context.core.notes import Check

from collections import Counter

from library_of_context.core import limits
from library_of_context.core.validation import check_name


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("note", help="write a note, or the correction of one")
    parser.set_defaults(run=note)
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("--source", metavar="WHO", required=True, help="who knows it")
    parser.add_argument("--basis", choices=BASES, required=True, help="how it is known")
    parser.add_argument("--shelf", choices=SHELVES, help="(default: shared, or that of the corrected note)")
    parser.add_argument(
        "--category",
        choices=CATEGORIES,
        help="(default: the corrected note's; instruction on the operator shelf, else finding)",
    )
    parser.add_argument("--library-wide", action="store_true", help="an operator note for every namespace")
    _repeatable(parser, "--label", "KEY:VALUE", "label the note")
    _repeatable(parser, "--cite", "ID", "a record that it rests on")
    parser.add_argument("--thread", metavar="ID", help="the private thread of a cited event")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("--supersedes", metavar="ID", help="the note that this one replaces")
    earlier.add_argument("--amends", metavar="ID", help="the note that this one puts right")
    parser.add_argument("--why", metavar="TEXT", help="the reason for the correction")
    _repeatable(parser, "--path-exists", "PATH", "check that this path exists")
    _repeatable(parser, "--file-contains", ("PATH", "TEXT"), "check that this file contains this text")
    _repeatable(parser, "--file-unchanged", "PATH", "check that this file stays as it is now")
    _repeatable(parser, "--shell", "COMMAND", "check that this command succeeds, once it is approved")
    _add_writing_options(parser)

    parser = commands.add_parser("mark", help="mark a note as amended, superseded or resolved")
    parser.set_defaults(run=mark)
    parser.add_argument("id", metavar="ID")
    parser.add_argument("mark", choices=MARKS)
    parser.add_argument("--why", metavar="TEXT", required=True, help="the reason")
    parser.add_argument("--successor", metavar="ID", help="the note that holds in its place")
    _add_writing_options(parser)

    parser = commands.add_parser("notes", help="list the notes that hold, or the versions of one")
    parser.set_defaults(run=notes)
    parser.add_argument("--shelf", choices=SHELVES, help="only this shelf")
    parser.add_argument("--category", choices=CATEGORIES, help="only this category")
    _repeatable(parser, "--label", "KEY:VALUE", "only with this label")
    parser.add_argument("--limit", metavar="N", type=int, default=20, help="the most notes (default: 20)")
    parser.add_argument("--offset", metavar="N", type=int, default=0, help="skip this many notes")
    parser.add_argument("--history", metavar="ID", help="list every version of this note instead")
    options.add_library_options(parser)
    options.add_json_option(parser)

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


def _repeatable(
    parser: argparse.ArgumentParser, flag: str, value: str | tuple[str, str], effect: str
) -> None:
    count = None if isinstance(value, str) else len(value)
    parser.add_argument(
        flag, metavar=value, nargs=count, action="append", default=[], help=f"{effect}; repeatable"
    )


def _add_writing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--author", metavar="WHO", help="who enters it")
    parser.add_argument("--force", action="store_true", help="store it even if it looks like a key or token")
    options.add_library_options(parser)
    options.add_json_option(parser)


def note(arguments: argparse.Namespace) -> None:
    with options.open_library(arguments) as library:
        written = library.note(
            arguments.text,
            shelf=arguments.shelf,
            source=arguments.source,
            basis=arguments.basis,
            author=arguments.author,
            category=arguments.category,
            cites=arguments.cite,
            checks=_checks(arguments),
            labels=arguments.label,
            supersedes=arguments.supersedes,
            amends=arguments.amends,
            why=arguments.why,
            library_wide=arguments.library_wide,
            force=arguments.force,
            thread_id=arguments.thread,
        )
        if arguments.json:
            terminal.print_json(written)
        else:
            terminal.print_line(written.id)
        for other in written.similar:
            terminal.complain(
                f"{other} says nearly the same. If this note replaces it, run "
                f"`libctx mark {other} superseded --successor {written.id} --why TEXT`."
            )
        if arguments.shell:
            terminal.complain("A shell check runs only once you have approved it with `libctx approve`.")
        # Without a pipeline, no other process may stay long enough to embed it.
        if not settings.redis_url(arguments.redis_url) and not library.flush():
            terminal.complain(
                "It is stored, and found by keyword. `libctx status` shows what is not embedded."
            )


def mark(arguments: argparse.Namespace) -> None:
    from library_of_context.core.notes import standing_of

    with options.open_existing(arguments) as library:
        marked = library.mark(
            arguments.id,
            arguments.mark,
            why=arguments.why,
            successor=arguments.successor,
            author=arguments.author,
            force=arguments.force,
        )
    if arguments.json:
        terminal.print_json(marked)
    else:
        terminal.print_line(f"{marked.id} is {standing_of(marked)}.")


def notes(arguments: argparse.Namespace) -> None:
    wanted = {"shelf": arguments.shelf, "category": arguments.category, "labels": arguments.label}
    onward, more = arguments.offset + arguments.limit, False
    with options.open_existing(arguments) as library:
        if arguments.history is not None:
            found = library.note_history(arguments.history)
        else:
            found = library.notes(**wanted, limit=arguments.limit, offset=arguments.offset)
            more = len(found) == arguments.limit and bool(library.notes(**wanted, limit=1, offset=onward))
    if arguments.json:
        terminal.print_json(found)
    elif not found:
        terminal.complain("No note is there. `libctx note` writes one.")
    else:
        for each in found:
            record_views.print_note(each)
    if more:
        terminal.complain(f"There are more: add --offset {onward}.")


def _checks(arguments: argparse.Namespace) -> list[Check]:
    from library_of_context.core.notes import Check

    return [
        *(Check(kind="path_exists", target=path) for path in arguments.path_exists),
        *(Check(kind="file_contains", target=path, expected=text) for path, text in arguments.file_contains),
        *(Check(kind="file_unchanged", target=path) for path in arguments.file_unchanged),
        *(Check(kind="shell", target=command) for command in arguments.shell),
    ]


_PARTS = {
    "done": "what was finished",
    "decided": "what was decided",
    "open": "what is still open",
    "next": "what to do next",
}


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
