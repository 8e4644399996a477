"""The converters' subprocess. It converts one file after another, and exits when its parent does."""

import faulthandler
import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from typing import IO

from library_of_context.text.documents import limits, readers
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.sandbox import MORE_TIME, READY, pack, receive, send


def main(timeout_seconds: float) -> None:
    # The pipe moves off standard output, so that nothing a library prints can land in it.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    _limit_memory()
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, messages), daemon=True).start()
    answers.write(READY)
    answers.flush()

    def start_clock() -> None:
        # Native code that hangs holding the GIL would stop the listener too. This timer needs no GIL.
        faulthandler.dump_traceback_later(timeout_seconds + 10, exit=True)

    def more_time() -> None:
        send(answers, MORE_TIME)
        start_clock()

    while True:
        named, encoding = json.loads(messages.get())
        start_clock()
        send(answers, pack(_outcome(messages.get(), named, Job(encoding, more_time))))
        faulthandler.cancel_dump_traceback_later()


def _listen(requests: IO[bytes], messages: queue.SimpleQueue[bytes]) -> None:
    try:
        while (message := receive(requests)) is not None:
            messages.put(message)
    finally:
        os._exit(0)


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # A lower limit is in force, or macOS declines.
            resource.setrlimit(resource.RLIMIT_AS, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))


def _outcome(data: bytes, named: str, job: Job) -> Document | Refused:
    try:
        return job.finish(readers.convert(data, named, job))
    except Refused as refusal:
        return refusal


if __name__ == "__main__":
    main(float(sys.argv[1]))
