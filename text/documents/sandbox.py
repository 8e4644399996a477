"""Runs converters in a subprocess, so that a crash, a hang or a memory blow-up affects only one file.

It is a plain subprocess: multiprocessing would import the caller's script again, and a fork is not safe
beside the model's threads. Its answers are JSON, since a process that parses strangers' files is not
trusted with pickle.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from datetime import datetime
from typing import IO

from library_of_context.text.documents.document import (
    Block,
    Document,
    Heading,
    Outline,
    Refused,
    Sheet,
    Table,
)

READY = b"converter ready\n"
MORE_TIME = b""
"""Sent before each scan. OCR is slow, so every scan has a time limit of its own."""

_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    # Each thread reserves memory, and one for each core of a large machine would pass the limit.
    "MALLOC_ARENA_MAX": "2",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "RAYON_NUM_THREADS": "2",
}
_FIELDS = ("text", "format", "encoding", "unread", "needs_ocr")


class Worker:
    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._process: subprocess.Popen[bytes] | None = None

    def convert(self, data: bytes, named: str, encoding: str | None) -> Document:
        process = self._running()
        assert process.stdin
        assert process.stdout
        late = threading.Event()
        answer = None
        try:
            with suppress(OSError):
                with self._time_limit(process, late):
                    send(process.stdin, json.dumps([named, encoding]).encode())
                    send(process.stdin, data)
                    answer = receive(process.stdout)
                while answer == MORE_TIME:
                    with self._time_limit(process, late):
                        answer = receive(process.stdout)
        finally:
            if not answer or late.is_set():
                self.stop()
        if answer:
            return _unpack(answer)
        if late.is_set():
            raise Refused(f"Converting it passed the time limit of {self._timeout_seconds:g} s. Split it.")
        raise Refused("The converter crashed on it: the file is damaged, or needs too much memory.")

    @contextmanager
    def _time_limit(self, process: "subprocess.Popen[bytes]", late: threading.Event) -> Iterator[None]:
        def give_up() -> None:
            late.set()
            process.kill()  # This also ends a read or write that waits on it.

        timer = threading.Timer(self._timeout_seconds, give_up)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # Closes the pipes, whatever is left in them.
                pass
            process.wait()

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._process and self._process.poll() is None:
            return self._process
        self.stop()
        # It imports from where we do, and never from the current folder, which may be the one read.
        paths = os.pathsep.join(filter(os.path.isabs, sys.path))
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.sandbox_child", str(self._timeout_seconds)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": paths},
            )
        except OSError as error:
            raise Refused(f"The converter's process could not start: {error}.") from error
        assert self._process.stdout
        if not any(line.endswith(READY) for line in self._process.stdout):  # Start-up hooks may print.
            raise Refused("The converter's process ended as it started. Check the installation.")
        return self._process


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes | None:
    """The next message, or None if the other side has gone."""
    if len(head := pipe.read(8)) < 8:
        return None
    message = pipe.read(size := int.from_bytes(head))
    return message if len(message) == size else None


def pack(result: Document | Refused) -> bytes:
    if isinstance(result, Refused):
        return json.dumps({"refused": str(result)}).encode()
    answer = {field.name: getattr(result.outline, field.name) for field in fields(Outline)}
    answer |= {name: getattr(result, name) for name in _FIELDS}
    answer["date"] = result.date and result.date.isoformat()
    return json.dumps(answer, ensure_ascii=False).encode(errors="replace")


def _unpack(message: bytes) -> Document:
    answer = json.loads(message)
    if "refused" in answer:
        raise Refused(answer["refused"])
    outline = Outline(
        headings=tuple(map(Heading._make, answer["headings"])),
        tables=tuple(map(Table._make, answer["tables"])),
        blocks=tuple(map(Block._make, answer["blocks"])),
        sheets=tuple(map(Sheet._make, answer["sheets"])),
        pages=tuple(answer["pages"]),
    )
    date = answer["date"] and datetime.fromisoformat(answer["date"])
    return Document(**{name: answer[name] for name in _FIELDS}, converted=True, outline=outline, date=date)
