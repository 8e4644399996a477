"""Everything that commands print. Stored text is untrusted: it never reaches a terminal as code or markup."""

from __future__ import annotations

import io
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

WIDEST_COLUMNS = 110
GLIMPSE_CHARACTERS = 400

# Controls other than tab and newline, the marks that reorder or break a line, and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """The text with each control character written as an escape, such as ``\\x1b``."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def glimpse(text: str) -> str:
    """The start of a text, on one line."""
    return one_line(text[:GLIMPSE_CHARACTERS])


def plain(text: str, style: str = "") -> Text:
    """Text that is safe to print, whoever wrote it."""
    from rich.text import Text

    return Text(printable(text), style=style)


def console() -> Console:
    """A console that interprets no string. Pass stored text through ``plain`` all the same."""
    from rich.console import Console

    class Output(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # ``main`` ends every command the same way; rich would exit here.

    output = Output(markup=False, emoji=False, highlight=False)
    output.width = min(output.width, WIDEST_COLUMNS)
    return output


def print_line(text: str) -> None:
    print(one_line(text), flush=True)


def print_json(value: object) -> None:
    """Prints results as the socket sends them: in ASCII, so that every control character is escaped."""
    from library_of_context.interfaces.http import wire

    print(wire.dumps(value, indent=2))


def complain(message: str) -> None:
    print(f"libctx: {one_line(message)}", file=sys.stderr)


def show_warnings_plainly() -> None:
    """Print each warning, raised or logged, as one line on stderr. A logged error keeps its traceback."""
    import logging
    import traceback

    class Complaints(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            complain(f"{record.levelname.lower()}: {record.getMessage()}")
            if record.exc_info and record.levelno >= logging.ERROR:
                print(printable("".join(traceback.format_exception(*record.exc_info))), file=sys.stderr)

    # Unlike a handler on the root, this does not repeat what a dependency's own handler prints.
    logging.lastResort = Complaints()
    warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")


@contextmanager
def warnings_held() -> Iterator[None]:
    """While another program draws on the terminal, keep what we write to stderr, and print it afterwards.

    A host retries, at times with other settings. Of lines that start alike, the commonest is printed.
    """
    stderr, held = sys.stderr, io.StringIO()
    sys.stderr = held
    try:
        yield
    finally:
        sys.stderr = stderr
        lines = Counter(held.getvalue().splitlines(keepends=True))
        commonest = {line[:60]: line for line, _ in reversed(lines.most_common())}
        stderr.writelines(line for line in lines if line == commonest[line[:60]])


def tolerate_any_output() -> None:
    """A character that the terminal's encoding lacks prints as ``?``, and a closed stream prints nothing."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.StringIO())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
