"""Finds the session logs that coding agents have written for a project."""

import functools
import itertools
import json
import os
from contextlib import suppress
from pathlib import Path

import zstandard

from library_of_context.core import projects
from library_of_context.interfaces.hooks import installed

_OPENING_LINES = 50


def of_project(root: Path) -> list[Path]:
    """The logs of Claude Code, Codex and pi that began in the project or in one of its worktrees."""
    pi = installed.moved("PI_CODING_AGENT_DIR") or Path.home() / ".pi/agent"
    folders = (
        installed.host_folder("claude-code") / "projects",
        installed.host_folder("codex") / "sessions",
        installed.host_folder("codex") / "archived_sessions",
        pi / "sessions",
    )
    logs = (log for folder in folders for kind in ("*.jsonl", "*.jsonl.zst") for log in folder.rglob(kind))
    root_of = functools.cache(projects.root_of)
    return sorted(log for log in logs if (began := _first_folder(log)) and root_of(began) == root)


def _first_folder(log: Path) -> str | None:
    opener = zstandard.open if log.suffix == ".zst" else open
    with (
        suppress(OSError, zstandard.ZstdError),
        opener(log, "rt", encoding="utf-8", errors="replace") as lines,
    ):
        for line in itertools.islice(lines, _OPENING_LINES):
            with suppress(ValueError, RecursionError):
                match json.loads(line):
                    case {"cwd": str(folder)} | {"payload": {"cwd": str(folder)}}:
                        return folder if os.path.isabs(folder) and "\0" not in folder else None
    return None
