"""Runs the agent as if the shell had started it: with the same terminal, signals and exit status."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.launcher import relay

_PASSED_ON = (
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGTSTP,
    signal.SIGCONT,
    signal.SIGUSR1,
    signal.SIGUSR2,
)


def run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Returns the exit status as a shell gives it, with 128 plus the number for death by a signal."""
    with _relaying_signals() as relay_to:
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise InvalidInput(
                f"{command[0]} could not be started: {error.strerror}. Check the #! line at its top."
            ) from None
        relay_to(child.pid)
        while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
            if _has_terminal():
                signal.raise_signal(signal.SIGSTOP)  # After Ctrl-Z, the shell waits for us to stop.
    child.returncode = code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


@contextmanager
def _relaying_signals() -> Iterator[Callable[[int], object]]:
    """Starts ``relay``, and yields the function that gives it the agent's process id."""
    with ExitStack() as stack:
        reading, writing = os.pipe()
        stack.callback(os.close, reading)
        stack.callback(os.close, writing)

        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)  # The relay inherits this.
        try:
            command = [sys.executable, "-I", "-S", relay.__file__, str(reading)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[reading], text=True)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        stack.enter_context(process)
        stack.callback(process.kill)

        # Python writes each handled signal's number to this pipe, whichever thread the signal lands on.
        os.set_blocking(writing, False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing))
        for number in _PASSED_ON:
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under ``nohup``, which the agent keeps.
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield partial(print, file=process.stdin, flush=True)


def _has_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0):
        return True
    return False
