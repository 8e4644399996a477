"""Flags that several commands share."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from library_of_context.core import limits, settings
from library_of_context.core.errors import NotFound

if TYPE_CHECKING:
    from library_of_context.governor.thread_reader import ThreadReader
    from library_of_context.interfaces.library import LibraryOfContext

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

PAGE_ROWS = 30


def add_database_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--db", metavar="PATH", help=setting_help("the library's file", "DB", "in your data folder")
    )


def add_library_options(parser: argparse.ArgumentParser, *, namespace: bool = True) -> None:
    """A flag that is left out is ``None``, which ``core.settings`` resolves.

    A process that serves every namespace passes ``namespace=False``.
    """
    add_database_option(parser)
    if namespace:
        parser.add_argument(
            "--namespace",
            metavar="NAME",
            help=setting_help("the namespace", "NAMESPACE", "the project's if it has hooks, else 'default'"),
        )
    add_redis_option(parser)


def add_redis_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--redis-url", metavar="URL", help=setting_help("the pipeline's Redis", "REDIS_URL", "none")
    )


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """For a command that needs the library's file and the governor's socket, and no namespace or Redis."""
    add_database_option(parser)
    parser.add_argument(
        "--socket", metavar="PATH", help=setting_help("the governor's socket", "SOCKET", "beside the library")
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def setting_help(subject: str, variable: str, default: str) -> str:
    return f"{subject} (default: ${settings.PREFIX}{variable}, else {default})"


def port_number(text: str) -> int:
    """An argparse type. Port 0 asks the system for a free one."""
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; pass a number from 0 to 65535")
    return int(text)


def count_from(least: int, most: int = limits.LAST_POSITION) -> Callable[[str], int]:
    """Makes an argparse type."""

    def count(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most:,}")
        return int(text)

    return count


def token_count(text: str) -> int:
    """An argparse type. It takes 32000, 32,000 as we print it, and 32k."""
    if not (found := re.fullmatch(r"(\d+|\d{1,3}(?:[,_]\d{3})+)([kK]?)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of tokens; pass one such as 32000")
    return int(found[1].replace(",", "")) * (1_000 if found[2] else 1)


def check_library(path: Path) -> Path:
    """Opening a library creates it, and a mistyped path must not become an empty one."""
    if not os.path.exists(path):
        raise NotFound(f"There is no library at {path}. Name yours with --db.")
    return path


def existing_database(arguments: argparse.Namespace) -> Path:
    """For a command that adds nothing. A path that the user named must exist; the default may be new."""
    path = settings.database_path(arguments.db)
    return check_library(path) if arguments.db or settings.from_environment("DB") else path


def open_existing(arguments: argparse.Namespace) -> LibraryOfContext:
    existing_database(arguments)
    return open_library(arguments)


def open_reader(arguments: argparse.Namespace) -> closing[ThreadReader]:
    from library_of_context.governor.thread_reader import ThreadReader

    return closing(ThreadReader(existing_database(arguments), settings.namespace(arguments.namespace)))


def open_library(arguments: argparse.Namespace) -> LibraryOfContext:
    from library_of_context.interfaces.library import LibraryOfContext

    return LibraryOfContext(arguments.db, namespace=arguments.namespace, redis_url=arguments.redis_url)
