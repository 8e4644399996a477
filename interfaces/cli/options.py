"""Flags that several commands share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, TypeAlias

from library_of_context.core import settings

if TYPE_CHECKING:
    from library_of_context.interfaces.library import LibraryOfContext

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_library_options(parser: argparse.ArgumentParser, *, namespace: bool = True) -> None:
    """A flag that is left out is ``None``, which ``core.settings`` resolves.

    A process that serves every namespace passes ``namespace=False``.
    """
    parser.add_argument(
        "--db", metavar="PATH", help=setting_help("the library's file", "DB", "in your data folder")
    )
    if namespace:
        parser.add_argument(
            "--namespace", metavar="NAME", help=setting_help("the namespace", "NAMESPACE", "'default'")
        )
    parser.add_argument(
        "--redis-url", metavar="URL", help=setting_help("the pipeline's Redis", "REDIS_URL", "none")
    )


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """For a command that needs the library's file and the governor's socket, and no namespace or Redis."""
    parser.add_argument(
        "--db", metavar="PATH", help=setting_help("the library's file", "DB", "in your data folder")
    )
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


def open_library(arguments: argparse.Namespace) -> LibraryOfContext:
    from library_of_context.interfaces.library import LibraryOfContext

    return LibraryOfContext(arguments.db, namespace=arguments.namespace, redis_url=arguments.redis_url)
