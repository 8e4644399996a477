"""Runs the agent as if the shell had started it: with the same terminal, signals and exit status."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from library_of_context.core.errors import InvalidInput

_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
"""A terminal sends these to every process in its foreground, so the child has had them already."""
_FORWARDED = (*_FROM_TERMINAL, signal.SIGTERM, signal.SIGHUP, signal.SIGCONT, signal.SIGUSR1, signal.SIGUSR2)
_WATCHDOG = 'read -r _ || kill -TERM "$1"'


def run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Returns the exit status as a shell gives it, with 128 plus the number for death by a signal."""
    # Without a terminal the child gets its own group, or a signal to ours would reach it twice.
    alone = _foreground_group() is None
    target, early = 0, []

    def forward(number: int, _: object = None) -> None:
        if not target:
            early.append(number)
        elif number not in _FROM_TERMINAL or _foreground_group() != os.getpgrp():
            with suppress(ProcessLookupError):
                os.kill(target, number)

    with _handling(forward):
        try:
            group = 0 if alone else None
            child = subprocess.Popen(command, env=environment, close_fds=False, process_group=group)
        except OSError as error:
            raise InvalidInput(
                f"{command[0]} could not be started: {error.strerror}. Check the #! line at its top."
            ) from None
        target = -child.pid if alone else child.pid
        for number in early:
            os.kill(target, number)
        with _ended_if_we_die(target):
            while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
                if not alone:
                    signal.raise_signal(signal.SIGSTOP)  # The shell waits for us, and not for the child.
    child.returncode = code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _foreground_group() -> int | None:
    """``None`` if this process has no terminal."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None


@contextmanager
def _handling(handler: "signal._HANDLER") -> Iterator[None]:
    """A signal that is ignored, as under ``nohup``, stays ignored for the child too."""
    numbers = [number for number in _FORWARDED if signal.getsignal(number) is not signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, before)


@contextmanager
def _ended_if_we_die(target: int) -> Iterator[None]:
    """After a ``kill -9`` the agent would go on, and send its key to whoever took the proxy's port."""
    command = ["/bin/sh", "-c", _WATCHDOG, "libctx-watchdog", str(target)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as dog:
        yield
        dog.communicate(b"\n")
