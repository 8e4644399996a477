"""Each benchmark runs at a tiny size and reports. Nothing here looks at a time."""

import importlib
import json
from pathlib import Path

import pytest

from support.processes import require_redis

TINY = {
    "append": "--short 100 --long 400 --rounds 2",
    "brief": "--notes 200 --few 20 --rounds 2",
    "clients": "--passages 400 --clients 2 --rounds 1",
    "commit": "--passages 400 --rounds 2",
    "exchanges": "--processes 1 --rounds 2",
    "growth": "--scale 0.01",
    "hook": "--passages 300 --rounds 2",
    "imports": "--rounds 1",
    "indexing": "--passages 8 --rounds 1",
    "intake": "--files 2 --rounds 1",
    "long_run": "--steps 40 --rounds 2",
    "memory": "--passages 400 --rounds 2",
    "neighbours": "--megabytes 0.05 --messages 20 --rounds 2",
    "prepare": "--passages 1000 --rounds 2",
    "proxy": "--messages 20 --rounds 2",
    "quantised": "--passages 400 --rounds 5",
    "request_log": "--passages 400 --rounds 2 --short 3 --long 6",
    "restart": "--passages 400 --rounds 1",
    "users": "--users 3 --namespaces 20 --rounds 2",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmarks")


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return lambda name, *flags: importlib.import_module(f"benchmarks.{name}").main(
        ["--folder", str(folder), *flags]
    )


@pytest.mark.parametrize("name", TINY)
def test_a_benchmark_prints_and_saves_its_rows(name, run, folder, capsys):
    if name == "indexing":
        require_redis()
    run(name, *TINY[name].split())

    rows, printed = json.loads((folder / f"{name}.json").read_text())["rows"], capsys.readouterr().out
    assert rows
    assert all(f"| {row['name']} |" in printed for row in rows)
    assert all(row["met"] for row in rows if row["unit"] in ("loaded", "hits"))
    assert not list(folder.glob("scratch-*"))
