"""Runs notes' checks in parallel under one time limit. A check that cannot run does not count as failed."""

import os
import re
import selectors
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, assert_never

from library_of_context.core import settings
from library_of_context.core.errors import LibraryError, StorageError, Unavailable
from library_of_context.core.notes import Check, CheckResult
from library_of_context.core.truncation import shortened
from library_of_context.producers.notes.note_checks import approval_text, fault_in, is_private
from library_of_context.producers.notes.project_files import NO_FOLDER, Project
from library_of_context.store import approvals, namespaces, staleness
from library_of_context.store.connection import Store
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


AT_ONCE = 16
GRACE_SECONDS = 0.5
"""The time allowed for stopping commands after the limit."""

_Verdict: TypeAlias = tuple[Literal["passed", "failed", "could_not_run"], str]

_PASSED: _Verdict = ("passed", "")
_PRIVATE = (
    "The file is hidden or ignored, so the check awaits approval. The owner gives it with `libctx approve`."
)
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127


def run(
    store: Store, namespace: str, checks: Sequence[tuple[str, Check]], *, seconds: float
) -> list[CheckResult]:
    """A result for each pair of note id and check, in order. Equal checks run once.

    The folder and the approvals are those of ``namespace``, the reader's, whoever wrote the note.
    """
    if not checks:
        return []
    with store.reading() as db:
        folder, approved = namespaces.project_folder(db, namespace), approvals.granted(db, namespace)
    round_ = _Round(Project(folder, store.path) if folder else None, approved, time.monotonic() + seconds)
    faults = [fault_in(check) for _, check in checks]
    verdicts = round_.judge_all(
        [check for (_, check), fault in zip(checks, faults, strict=True) if not fault]
    )
    late: _Verdict = ("could_not_run", f"It did not finish within the time limit of {seconds:g} s.")
    results = []
    for (note_id, check), fault in zip(checks, faults, strict=True):
        verdict: _Verdict = ("could_not_run", fault) if fault else verdicts.get(check) or late
        outcome, reason = verdict
        results.append(CheckResult(note_id=note_id, check=check, outcome=outcome, reason=reason))
    return results


def save(store: Store, namespace: str, results: Iterable[CheckResult]) -> None:
    """Stores the outcomes that have changed, so that a failure is shown wherever its note is.

    A library that is locked or read-only still gives its brief, and the next run stores the outcomes.
    """
    with store.reading() as db:
        changed = staleness.new_outcomes(db, namespace, results)
    if changed:
        with suppress(StorageError), store.writing() as db:
            for result in changed:
                staleness.save_outcome(db, namespace, result)


@dataclass
class _Round:
    """One run of checks. A check that runs out of time has no verdict."""

    project: Project | None
    approved: Sequence[str]
    deadline: float

    def judge_all(self, checks: list[Check]) -> dict[Check, _Verdict | None]:
        # Those that start no command go first, so that slow commands cannot use up their time.
        waiting = deque(sorted(dict.fromkeys(checks), key=lambda check: check.target in self.approved))
        verdicts: dict[Check, _Verdict | None] = {}

        def work(done: threading.Event) -> None:
            try:
                with suppress(IndexError):
                    while not self._is_late():
                        check = waiting.popleft()
                        verdicts[check] = self._judge(check)
            finally:
                done.set()

        # Wait on events: after an interrupted ``join``, Python may treat a running thread as finished.
        endings: list[threading.Event] = []
        try:
            while waiting and len(endings) < AT_ONCE:
                endings.append(threading.Event())
                # A daemon thread, because a read from a hung mount cannot be stopped.
                threading.Thread(target=work, args=[endings[-1]], name="libctx-check", daemon=True).start()
            _wait(endings, self.deadline)
        finally:
            self.deadline = time.monotonic()  # An interrupt ends the commands too.
            _wait(endings, self.deadline + GRACE_SECONDS)
        return verdicts

    def _is_late(self) -> bool:
        return time.monotonic() >= self.deadline

    def _judge(self, check: Check) -> _Verdict | None:
        if not self.project:
            return "could_not_run", NO_FOLDER
        try:
            self.project.check_present()
            if check.kind == "shell":
                return self._command(self.project, check.target)
            if approval_text(check) not in self.approved and is_private(self.project, check):
                return "could_not_run", _PRIVATE
            return _built_in(self.project, check.kind, check.target, check.expected)
        except LibraryError as error:
            return "could_not_run", str(error)
        except OSError as error:
            return "could_not_run", f"{error.strerror}."
        except UnicodeError:
            return "could_not_run", "This locale cannot spell it. Use a UTF-8 locale."

    def _command(self, project: Project, command: str) -> _Verdict | None:
        if command not in self.approved:
            return "could_not_run", "The command awaits approval. The owner gives it with `libctx approve`."

        status, line = execute(command, project.folder, self._is_late)
        if status is None:
            return None
        if status == 0:
            return _PASSED
        ending = f"Exit status {status}" if status > 0 else f"Ended by signal {-status}"
        has_run = status > 0 and status not in (_NOT_EXECUTABLE, _NOT_FOUND)
        return "failed" if has_run else "could_not_run", f"{ending}: {line}" if line else f"{ending}."


def _built_in(
    project: Project,
    kind: Literal["path_exists", "file_contains", "file_unchanged"],
    target: str,
    expected: str | None,
) -> _Verdict:
    try:
        match kind:
            case "path_exists":
                project.locate(target).lstat()
                return _PASSED
            case _ if expected is None:
                return "could_not_run", "The note has no hash of the file. Write it again."
            case "file_contains":
                return _PASSED if project.contains(target, expected) else ("failed", "The text is not there.")
            case "file_unchanged":
                return _PASSED if project.sha256(target) == expected else ("failed", "The file has changed.")
            case _:
                assert_never(kind)
    except (FileNotFoundError, NotADirectoryError):
        return "failed", "The path does not exist."


def _wait(endings: list[threading.Event], deadline: float) -> None:
    for ending in endings:
        ending.wait(max(0, deadline - time.monotonic()))
