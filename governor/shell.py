"""Runs one approved shell command with no input, keeps the end of its output, and kills its process group."""

import os
import re
import selectors
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from library_of_context.core import settings
from library_of_context.core.errors import Unavailable
from library_of_context.core.truncation import shortened
from library_of_context.text import secrets

LINE_CHARACTERS = 160
TAIL_BYTES = 4_096
READ_BYTES = 2**16
POLL_SECONDS = 0.02

_NESTED = f"{settings.PREFIX}IN_CHECK"
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")


def execute(command: str, folder: Path, is_late: Callable[[], bool]) -> tuple[int | None, str]:
    """The exit status, or ``None`` if time ran out, and the last line of output in plain text."""
    if os.name != "posix":
        raise Unavailable("Shell checks need a POSIX system. Use a built-in kind.")
    if _NESTED in os.environ:  # Otherwise a check that asks for a brief would start itself without end.
        raise Unavailable("A check's command cannot start further shell checks.")
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0), open(writing, "wb", buffering=0):
        process = subprocess.Popen(
            ["/bin/sh", "-c", "--", command],
            cwd=folder,
            env={**os.environ, _NESTED: "1"},
            stdin=subprocess.DEVNULL,
            stdout=writing,
            stderr=writing,
            start_new_session=True,
        )
        try:
            tail = _follow(process, reading, is_late)
            return process.returncode, _last_line(tail)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _follow(process: subprocess.Popen[bytes], output: int, is_late: Callable[[], bool]) -> bytes:
    """Reads output until the shell exits. A background child can keep the pipe open for longer."""
    tail = b""
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while True:
            has_ended = process.poll() is not None
            if selector.select(0 if has_ended else POLL_SECONDS):
                tail = (tail + os.read(output, READ_BYTES))[-TAIL_BYTES:]
            if has_ended or is_late():
                return tail


def _last_line(output: bytes) -> str:
    lines = _TERMINAL_CODES.sub("", output.decode(errors="replace")).strip().splitlines() or [""]
    line = " ".join("".join(each if each.isprintable() else " " for each in lines[-1]).split())
    return shortened(secrets.redact(line), LINE_CHARACTERS)
