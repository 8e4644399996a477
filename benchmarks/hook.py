"""``libctx hook``, from start to exit, against a bare start of Python.

Both have their bytecode cached, as an installed package has.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import corpus, libraries, support
from benchmarks.support import Row, Timings
from library_of_context import connect
from library_of_context.core import projects, settings
from library_of_context.interfaces.http.addresses import socket_path
from library_of_context.ops import hook_faults
from library_of_context.store import namespaces, threads
from library_of_context.store.connection import Store

MODES = ("keywords", "governor")
EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--passages", type=int, default=100_000)
    flags.add_argument("--rounds", type=int, default=40)
    given = flags.parse_args(arguments)
    timings = Timings()
    for mode in MODES:
        with libraries.copy(given.folder, given.passages) as path, ExitStack() as stack:
            namespace = _make_a_project(path)
            if mode == "governor":
                stack.enter_context(support.libctx("serve", "--db", path))
                _warm(Path(f"{path}.run", socket_path(database=path).name), namespace)
            _measure(path, mode, corpus.exchanges(given.rounds + 1, given.passages, seed="hook"), timings)
    rows = [
        Row(f"{event}, {mode}", timings.median(f"{mode} {event}"), timings.median(f"{mode} bare"), at_most=8)
        for mode in MODES
        for event in EVENTS
    ]
    support.report(
        "hook", rows, given.folder, notes=[f"Medians, in a project of {given.passages:,} passages."]
    )


def _make_a_project(path: Path) -> str:
    """The library's folder becomes a repository, and the history one of its shared threads."""
    (path.parent / ".git").mkdir()
    namespace = projects.namespace_of(projects.root_of(path.parent))
    with closing(Store(path)) as store, store.writing() as db:
        threads.set_shared(db, threads.find(db, settings.DEFAULT_NAMESPACE, libraries.THREAD), True)
        own = namespaces.find(db, settings.DEFAULT_NAMESPACE)
        db.execute("UPDATE namespaces SET name = ? WHERE id = ?", (namespace, own))
    return namespace


def _warm(socket: Path, namespace: str) -> None:
    support.wait_until(lambda: support.answers(socket), "the governor")
    with connect(socket, namespace=namespace) as library:
        library.search("load the model and the index")


def _measure(path: Path, mode: str, exchanges: Sequence[tuple[str, str]], timings: Timings) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(settings.PREFIX)}
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(path.with_name("bytecode"))}
    hook = [sys.executable, "-P", "-m", "library_of_context", "hook", "--db", str(path)]
    recalled = 0
    for n, (prompt, reply) in enumerate(exchanges):
        fields = {
            "session_id": f"session-{n}",
            "cwd": str(path.parent),
            "source": "startup",
            "prompt": prompt,
            "tool_name": "Bash",
            "tool_use_id": "call",
            "tool_input": {"command": "make test"},
            "tool_response": {"stdout": f"{reply}\n" * 20},
            "last_assistant_message": reply,
        }
        for event in EVENTS:
            payload = json.dumps(fields | {"hook_event_name": event}).encode()
            for name, command in (("bare", [sys.executable, "-c", "pass"]), (event, hook)):
                with timings.of(f"{mode} {name}" if n else "caching bytecode"):
                    run = subprocess.run(command, input=payload, env=environment, capture_output=True)
                recalled += name == "UserPromptSubmit" and bool(run.stdout)
    support.require(not (faults := hook_faults.since(path, 0)), f"hooks had faults: {faults[:1]}")
    support.require(recalled, "no prompt recalled anything.")


if __name__ == "__main__":
    main()
