"""``libctx note``, ``mark`` and ``notes``."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.note_types import BASES, CATEGORIES, MARKS, SHELVES
from library_of_context.interfaces.cli import options, record_views, terminal

if TYPE_CHECKING:
    from library_of_context.core.notes import Check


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
