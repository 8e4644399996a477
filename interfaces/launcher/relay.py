"""A small process in the agent's process group. It passes on the signals that only ``libctx`` got.

Ctrl-C, or a kill of the whole group, reaches the agent by itself and must not reach it twice. ``libctx``
cannot tell such a signal from one that was sent to it alone. This process can, because it gets the first kind
too. It starts with those signals blocked, so they stay pending until it looks.

It is run as a script. It reads the agent's process id from stdin, and then a byte for each signal that
``libctx`` got from the pipe that its argument names.
"""

import os
import signal
import sys
from contextlib import suppress


def relay(agent: int, pipe: int) -> None:
    while number := os.read(pipe, 1):
        if reached_group := number[0] in signal.sigpending():
            signal.sigwait(number)
        if not reached_group or os.getpgid(agent) != os.getpgrp():  # A shell makes its own group.
            os.kill(agent, number[0])
    # ``libctx`` was killed. The agent would go on, and send its key to whoever took the proxy's port.
    os.kill(agent, signal.SIGTERM)


if __name__ == "__main__":
    if line := sys.stdin.readline():
        with suppress(ProcessLookupError):
            relay(int(line), int(sys.argv[1]))
