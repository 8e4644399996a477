"""``libctx doctor``: checks a library and gives a remedy for each fault. It creates and downloads nothing."""

import os
import queue
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from library_of_context.core.errors import LibraryError, StorageError
from library_of_context.ops import hook_faults, status
from library_of_context.ops.findings import DoctorInput, Finding
from library_of_context.producers import spool
from library_of_context.store import inspection, migrations, vectors
from library_of_context.store.connection import Store, identify
from library_of_context.text.embedding import DEFAULT_EMBEDDER, ModelIdentity, OnnxEmbedder

PATIENCE_SECONDS = 1.0
REDIS_SECONDS = 10.0
RECENT_HOURS = 24
LEAST_FREE_BYTES = 256 * 2**20

_HOOK_REMEDIES: dict[hook_faults.Kind, str] = {
    "flags": "Run `libctx install` again, which rewrites the hook's command.",
    "input": "Check that only Claude Code or Codex runs `libctx hook`.",
    "database": "See to the library's file. What was captured waits in the spool for the next hook.",
    "governor": "Restart `libctx serve`. Until it answers, hooks recall by keywords.",
    "spool": "Check the free space and the permissions beside the library's file.",
    "deadline": "Check whether the machine or its disk is overloaded.",
    "bug": "Please report it.",
}


@dataclass(frozen=True, slots=True)
class _LibraryFacts:
    """What the other checks need from the library's file."""

    library_id: str | None = None
    model: ModelIdentity | None = None
    quarantined: int = 0


def examine(given: DoctorInput) -> list[Finding]:
    findings, facts = [_database(given.database), _disk(given.database)], _LibraryFacts()
    with suppress(StorageError):  # The first finding already reports this.
        facts = _read_facts(given.database)
    if facts.library_id or findings[0].ok:  # Of a file that cannot be read, the model is unknown.
        findings.append(_model(facts.model))
    findings += _pipeline(given.redis_url, facts.library_id)
    if facts.library_id:
        findings.append(_quarantine(facts.quarantined))
    return [*findings, *_hooks(given)]


def _database(path: Path) -> Finding:
    if not os.path.exists(path):
        if inspection.was_opened(path):
            return Finding("database", False, f"{path} has gone.", "Put it back, or run `libctx restore`.")
        return Finding("database", True, f"{path} does not exist yet. The first write makes it.")
    try:
        with inspection.looking_at(path, PATIENCE_SECONDS) as db:
            if not inspection.is_sound(db, "keywords"):
                return Finding("database", False, f"{path} has damaged keywords.", "Run `libctx reindex`.")
            if not inspection.is_sound(db):
                return Finding("database", False, f"{path} is damaged.", "Restore it from a backup.")
            outdated = migrations.pending(db)
        if outdated or not inspection.was_opened(path):  # Trying a write would change it.
            return Finding("database", True, f"{path} is sound.")
        with closing(Store(path, patience_seconds=PATIENCE_SECONDS)) as store, store.writing():
            return Finding("database", True, f"{path} is sound, and can be written.")
    except StorageError as error:
        return Finding.fault("database", str(error))


def _read_facts(path: Path) -> _LibraryFacts:
    with inspection.looking_at(path, PATIENCE_SECONDS) as db:
        quarantined = sum(each.quarantined for each in inspection.holdings(db))
        return _LibraryFacts(identify(db), vectors.model(db), quarantined)


def _disk(database: Path) -> Finding:
    folder = next(place for place in Path(os.path.realpath(database)).parents if os.path.isdir(place))
    free = shutil.disk_usage(folder).free
    message = f"Free in {folder}: {free // 2**20:,} MiB."
    if free < LEAST_FREE_BYTES:
        return Finding("disk", False, message, f"Free at least {LEAST_FREE_BYTES // 2**20} MiB.")
    return Finding("disk", True, message)


def _model(recorded: ModelIdentity | None) -> Finding:
    if recorded is None:
        here = "is on this machine" if status.has_model_files(DEFAULT_EMBEDDER) else "is fetched on first use"
        return Finding("model", True, f"None is chosen yet. The default, {DEFAULT_EMBEDDER.name!r}, {here}.")
    if recorded.spec is None:
        return Finding("model", True, f"{recorded} is a Python object, which only your program can load.")
    switch = "switch the library over with `libctx embedder NAME`."
    if not status.has_model_files(recorded.spec):
        remedy = f"Put its folder back, or search once with the hub in reach, or {switch}"
        return Finding("model", False, f"{recorded} is not on this machine.", remedy)
    try:
        found = OnnxEmbedder(recorded.spec)
    except LibraryError as error:
        return Finding.fault("model", str(error))
    if recorded.fingerprint not in (found.fingerprint, found.graph_fingerprint):
        return Finding(
            "model", False, f"The files of {recorded} have changed.", f"Put them back, or {switch}"
        )
    return Finding("model", True, f"{recorded} loads.")


def _pipeline(redis_url: str, library_id: str | None) -> list[Finding]:
    if not redis_url:
        return [
            Finding(
                "redis", True, "None is named or running, so each process that opens the library indexes it."
            )
        ]
    from library_of_context.ops import redis_checks

    # Use a thread, since the client's timeouts cover neither DNS nor a very slow answer.
    answer: queue.SimpleQueue[list[Finding]] = queue.SimpleQueue()
    findings = redis_checks.examine(redis_url, library_id)
    threading.Thread(target=lambda: answer.put(list(findings)), name="libctx-doctor", daemon=True).start()
    try:
        return answer.get(timeout=REDIS_SECONDS)
    except queue.Empty:
        message = f"Redis gave no answer in {REDIS_SECONDS:g} s."
        return [Finding("redis", False, message, "Check its host's name and the network.")]


def _quarantine(records: int) -> Finding:
    if not records:
        return Finding("quarantine", True, "It is empty.")
    message = f"Records that are found by keywords only: {records:,}."
    return Finding("quarantine", False, message, "`libctx status` says why. Then run `libctx retry`.")


def _hooks(given: DoctorInput) -> Iterator[Finding]:
    faults = hook_faults.since(given.database, time.time() - RECENT_HOURS * 3_600)
    for kind, remedy in _HOOK_REMEDIES.items():
        if alike := [fault for fault in faults if fault.kind == kind]:
            last = datetime.fromtimestamp(alike[-1].at_seconds, UTC)
            message = f"{alike[-1].detail} Times: {len(alike):,}, last at {last:%Y-%m-%d %H:%M} UTC."
            yield Finding("hooks", False, message, remedy)
    if not faults:
        yield Finding("hooks", True, f"No fault in the last {RECENT_HOURS} hours.")
    if waiting := spool.waiting(given.database):
        yield Finding("hooks", True, f"Captures that the next hook will store: {len(waiting):,}.")
    if not given.socket.exists():
        yield Finding("hooks", True, f"No governor runs at {given.socket}, so hooks recall by keywords.")
