"""The converters' subprocess. It converts one file after another, and exits when its parent does."""

import faulthandler
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from typing import IO

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.sandbox import READY, pack, receive, send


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
    while True:
        format = messages.get().decode()
        # Native code that hangs holding the GIL would stop the listener too. This timer needs no GIL.
        faulthandler.dump_traceback_later(timeout_seconds + 10, exit=True)
        send(answers, pack(_outcome(format, messages.get())))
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


def _outcome(format: str, data: bytes) -> Document | Refused:
    try:
        return _convert(format, data)
    except Refused as refusal:
        return refusal
    except MemoryError:
        return Refused(f"Converting it passed the memory limit of {limits.MEMORY_BYTES // limits.MB:,} MB.")
    except ImportError as error:
        return Refused(f"No converter: {error.name} cannot be imported. Check the installation.")
    except Exception:  # Each parser has its own ways of failing on a bad file.
        return formats.damaged("DOCX or XLSX" if format == formats.OFFICE else format.upper())


def _convert(format: str, data: bytes) -> Document:
    if format == "pdf":
        from library_of_context.text.documents import pdf

        return pdf.convert(data)
    if format == "html":
        from library_of_context.text.documents import html

        return html.convert(data.decode())

    from library_of_context.text.documents import docx, office, xlsx

    package = office.Package(data)
    return docx.convert(package) if package.format == "docx" else xlsx.convert(package)


if __name__ == "__main__":
    main(float(sys.argv[1]))
