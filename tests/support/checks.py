"""Notes with checks, and an owner at a terminal."""

import os
import subprocess

from library_of_context.governor import checks
from support.commands import LIBCTX


def check(kind, target, expected=None):
    return {"kind": kind, "target": target, "expected": expected}


def noted(library, *checks, **options):
    return library.note("It holds.", source="Ada", basis="verified", checks=checks, **options)


def results(library, *notes, seconds=60):
    pairs = [(note.id, each) for note in notes for each in note.checks]
    return checks.run(library.engine.store, library.namespace, pairs, seconds=seconds)


def outcomes(library, *notes, **options):
    return [result.outcome for result in results(library, *notes, **options)]


def flags_of(library):
    return ["--db", str(library.engine.store.path), "--namespace", library.namespace]


def approve(library, answers="y"):
    """``libctx approve`` on a terminal, with one letter for each question."""
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, "".join(f"{answer}\n" for answer in answers).encode())
        command = [*LIBCTX, "approve", *flags_of(library)]
        return subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    finally:
        os.close(keyboard)
        os.close(terminal)
