import os
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

import library_of_context
from library_of_context.store.connection import Store
from library_of_context.text.embedding import DEFAULT_EMBEDDER
from library_of_context.text.hub import model_file
from library_of_context.text.tokens import DEFAULT_TOKENIZER
from support.processes import RedisServer, eventually, pipeline

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests start hundreds of processes, and without cached bytecode each compiles all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
# Models stay in the real cache when a test's home moves.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface").expanduser())
)


def pytest_sessionstart():
    """Fetch the model first, so that no test depends on another's having done it."""
    with suppress(library_of_context.LibraryError):  # Tests that need it will say so.
        for name in ("tokenizer.json", DEFAULT_EMBEDDER.onnx_file):
            model_file(DEFAULT_EMBEDDER.name, name)
        model_file(DEFAULT_TOKENIZER, "tokenizer.json")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """No test sees the user's settings or touches the user's library."""
    for name in [name for name in os.environ if name.startswith("LIBRARY_OF_CONTEXT_")]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home / "data"))


@pytest.fixture
def redis_server():
    with closing(RedisServer()) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture
def path(tmp_path):
    return tmp_path / "library.sqlite"


@pytest.fixture
def store(path):
    with closing(Store(path)) as opened:
        yield opened


@pytest.fixture
def library(tmp_path):
    with library_of_context.LibraryOfContext(tmp_path / "library.sqlite") as opened:
        yield opened


@pytest.fixture(params=["embedded", "redis"])
def any_library(request, tmp_path):
    """A library in each mode. With Redis, a real dispatcher and worker run beside it."""
    path = tmp_path / "library.sqlite"
    url = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    with ExitStack() as stack:
        opened = stack.enter_context(library_of_context.LibraryOfContext(path, redis_url=url))
        if url:
            stack.enter_context(pipeline(path, url))
            eventually(lambda: opened.status()["healthy"])
        yield opened
