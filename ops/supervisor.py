"""Restarts a command whenever it ends. Without this, honcho stops all processes when one exits."""

import logging
import subprocess
import threading
import time
from collections.abc import Sequence

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 8.0
STEADY_SECONDS = 30.0
"""A run this long resets the pause. After a shorter run the pause doubles."""
POLL_SECONDS = 0.1
USAGE_ERROR = 2
"""The exit status for a mistake in the command line, which a restart cannot fix."""

log = logging.getLogger(__name__)


def supervise(command: Sequence[str], stop: threading.Event) -> int:
    """Returns an exit status, after ``stop`` is set and the command has finished its work."""
    pause_seconds = FIRST_PAUSE_SECONDS
    while True:
        started = time.monotonic()
        status = _run(command, stop)
        if stop.is_set():
            return 0
        if status == USAGE_ERROR:
            return status
        if time.monotonic() - started > STEADY_SECONDS:
            pause_seconds = FIRST_PAUSE_SECONDS
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        log.warning("It ended %s, and starts again in %g s.", how, pause_seconds, extra={"action": "restart"})
        if stop.wait(pause_seconds):
            return 0
        pause_seconds = min(2 * pause_seconds, LONGEST_PAUSE_SECONDS)


def _run(command: Sequence[str], stop: threading.Event) -> int:
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None and not stop.wait(POLL_SECONDS):
                pass
            process.terminate()
            return process.wait()
        except KeyboardInterrupt:  # A second Ctrl-C does not wait.
            process.kill()
            raise
