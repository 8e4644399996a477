"""The ``libctx`` command."""

import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status.

    A hook does not use the parser: it is slow to load, and its exit status 2 would block the user's prompt.
    """
    words = sys.argv[1:] if argv is None else list(argv)
    if words[:1] == ["hook"] and words[1:] not in (["-h"], ["--help"]):
        from library_of_context.interfaces.hooks import process

        return process.run(words[1:])
    from library_of_context.interfaces.cli import parser

    return parser.run(words)
