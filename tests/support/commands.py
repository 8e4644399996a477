"""Running ``libctx`` as a user would: in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBCTX = (sys.executable, "-m", "library_of_context")
HEAVY_PACKAGES = {"faiss", "mcp", "numpy", "onnxruntime", "pydantic", "redis", "starlette", "tokenizers"}


def run_libctx(*arguments: object, **environment: str) -> subprocess.CompletedProcess[str]:
    command = [*LIBCTX, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def packages_loaded_by(program: str) -> set[str]:
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    run = subprocess.run([sys.executable, "-c", f"{report}\n{program}"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return {module.partition(".")[0] for module in run.stderr.split()}
