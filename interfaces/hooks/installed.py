"""Where the hosts keep their hooks, and whether ours are there. Most commands ask, so this stays light."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

PACKAGE = "library_of_context"
# Without -P, a project's own json.py or secrets.py would be run in place of Python's.
MODULE = ("-P", "-m", PACKAGE)


def moved(variable: str) -> Path | None:
    return Path(folder).expanduser().absolute() if (folder := os.environ.get(variable)) else None


def host_folder(host: str) -> Path:
    """The folder with the user's own settings and logs."""
    variable, name = ("CODEX_HOME", ".codex") if host == "codex" else ("CLAUDE_CONFIG_DIR", ".claude")
    return moved(variable) or Path(os.path.expanduser("~"), name)


def hooks_path(host: str, project: Path | None) -> Path:
    if host == "codex":
        return (project / ".codex" if project else host_folder(host)) / "hooks.json"
    return project / ".claude/settings.local.json" if project else host_folder(host) / "settings.json"


def is_ours(handler: Mapping[str, Any]) -> bool:
    try:
        return shlex.split(str(handler.get("command")))[1:5] == [*MODULE, "hook"]
    except ValueError:
        return False


def databases(project: Path | None) -> Iterator[Path]:
    """The libraries that our hooks write to: those installed for this folder, or for all of the user's."""
    for host in ("claude-code", "codex"):
        # A file that the host itself could not read runs no hooks.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            for groups in json.loads(hooks_path(host, project).read_bytes())["hooks"].values():
                for handler in (each for group in groups for each in group.get("hooks", ()) if is_ours(each)):
                    words = shlex.split(handler["command"])
                    yield Path(words[words.index("--db") + 1])
