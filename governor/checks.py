"""Runs notes' checks in parallel under one time limit. A check that cannot run does not count as failed."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeAlias, assert_never

from library_of_context.core.errors import LibraryError, StorageError
from library_of_context.core.notes import Check, CheckResult
from library_of_context.producers.notes.note_checks import approval_text, fault_in, is_private
from library_of_context.producers.notes.project_files import NO_FOLDER, Project
from library_of_context.store import approvals, namespaces, staleness
from library_of_context.store.connection import Store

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
        from library_of_context.governor import shell

        status, line = shell.execute(command, project.folder, self._is_late)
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
