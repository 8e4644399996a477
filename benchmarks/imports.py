"""Which slow packages ``import library_of_context`` and ``libctx --help`` load, and how long they take."""

import subprocess
import sys
from collections.abc import Sequence

from benchmarks import support
from benchmarks.support import Row, Timings

HEAVY = {"faiss", "mcp", "onnxruntime", "redis"}
COMMANDS = {
    "`import library_of_context`": ["-c", "import library_of_context"],
    "`libctx --help`": ["-m", "library_of_context", "--help"],
}


def python(*arguments: str) -> str:
    """What it wrote to stderr."""
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stderr


def packages_loaded(command: Sequence[str]) -> set[str]:
    lines = python("-v", *command).splitlines()
    return {line.split("'")[1].partition(".")[0] for line in lines if line.startswith("import '")}


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--rounds", type=int, default=10)
    given = flags.parse_args(arguments)
    timings, rows, notes = Timings(), [], ["Times are held against starting Python."]
    for _ in range(given.rounds):
        for name, command in {"bare": ["-c", "pass"], **COMMANDS}.items():
            with timings.of(name):
                python(*command)
    for name, command in COMMANDS.items():
        loaded = packages_loaded(command)
        support.require("library_of_context" in loaded, "Python's list of imports could not be read.")
        rows += [
            Row(
                f"{name}, of {', '.join(sorted(HEAVY))}", len(loaded & HEAVY), len(HEAVY), "loaded", at_most=0
            ),
            Row(f"{name}, median", timings.median(name), timings.median("bare")),
        ]
        others = loaded - sys.stdlib_module_names - packages_loaded(["-c", "pass"])
        notes.append(f"Beyond the standard library, {name} loads {', '.join(sorted(others))}.")
    support.report("imports", rows, given.folder, notes=notes)


if __name__ == "__main__":
    main()
