"""``libctx status`` and ``libctx doctor``, and paths that were mistyped."""

import json
import os
import socket
import subprocess
from contextlib import closing

import pytest

from library_of_context import InvalidInput
from library_of_context.core import redis_names
from library_of_context.interfaces.cli import main
from library_of_context.ops import discovery, doctor
from library_of_context.ops.findings import DoctorInput
from library_of_context.store import vectors
from library_of_context.store.connection import Store
from library_of_context.text.embedding import DEFAULT_EMBEDDER, ModelIdentity
from support.commands import LIBCTX, run_libctx
from support.indexing import insert
from support.processes import RedisServer, eventually, libctx, require_redis, stopped_gently


@pytest.fixture
def path(tmp_path):
    with closing(Store(tmp_path / "library.sqlite")) as store:
        insert(store, "one", "two")
        insert(store, "three", namespace="[red]other")
    return store.path


def faults(path, redis_url=""):
    findings = doctor.examine(DoctorInput(path, path.with_name("socket"), redis_url))
    assert "sesame" not in repr(findings)
    return [(each.check, f"{each.message} | {each.remedy}") for each in findings if not each.ok]


@pytest.mark.parametrize(
    "command",
    "status|search x|gather|read x|timeline|labels|threads|history t|desk t|notes|checks|export|backup b"
    "|reindex|retry|team proposals|team list|team leave t|approve|project|project --unset".split("|"),
)
def test_a_mistyped_path_is_an_error_and_creates_nothing(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), "--db", "typo/library.sqlite"]) == 1
    assert "There is no library at" in capsys.readouterr().err
    assert os.listdir(tmp_path) == []


def test_status_and_doctor_ask_the_hub_for_nothing(path, tmp_path):
    with closing(Store(path)) as store, store.writing() as db:
        vectors.adopt_model(db, ModelIdentity(DEFAULT_EMBEDDER.name, 384, "f" * 64, DEFAULT_EMBEDDER))
    with socket.create_server(("127.0.0.1", 0)) as hub:
        cold = {"HF_HOME": str(tmp_path / "hf"), "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        status, examined = (run_libctx(name, "--db", path, **cold).stdout for name in ("status", "doctor"))
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()

    assert "is not on this machine yet" in status
    assert ["[red]other", "0", "1", "0", "1", "0"] in [line.split() for line in status.splitlines()]
    assert "FAULT model" in examined
    assert not (tmp_path / "hf").exists()
    assert "have changed" in dict(faults(path))["model"]


def test_status_does_not_count_what_was_erased(library, capsys):
    library.forget([library.add("Gone.").id])
    library.add("Kept.")
    assert library.flush(timeout=60)
    assert main(["status", "--db", library.status()["path"]]) == 0
    assert "1 of 1 records embedded" in capsys.readouterr().out


def test_watching_follows_the_library(path):
    with libctx("status", "--db", path, "--watch", "--json", stdout=subprocess.PIPE) as watcher:
        counts = (json.loads(line)["watermarks"]["recorded"] for line in watcher.stdout)
        assert next(counts) == 2
        with closing(Store(path)) as store:
            insert(store, "four")
        assert 3 in counts


def test_the_doctor_creates_nothing(path, tmp_path):
    os.unlink(f"{path}-lock")
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "pipe")
    before = {each: each.stat().st_mtime_ns for each in tmp_path.iterdir()}

    assert faults(path) == faults(tmp_path / "new" / "library.sqlite") == []
    assert [check for name in ("empty", "pipe") for check, _ in faults(tmp_path / name)] == ["database"] * 2

    assert {each: each.stat().st_mtime_ns for each in tmp_path.iterdir()} == before


def test_the_doctor_does_not_guess_the_model_of_an_unreadable_file(path):
    path.write_text("Not a database at all. " * 10)
    assert "model" not in [
        each.check for each in doctor.examine(DoctorInput(path, path.with_name("socket"), ""))
    ]


def test_the_doctor_names_each_remedy(path, redis_server):
    with closing(Store(path)) as store, store.writing() as db:
        db.execute("UPDATE outbox SET quarantined = 1, error = 'ValueError' WHERE record = 3")
    redis_server.client.config_set("maxmemory", "100mb", "maxmemory-policy", "allkeys-lru")
    redis_server.client.config_set("requirepass", "sesame")
    url = f"{redis_server.url}?password=sesame"

    remedies = ("noeviction", "libctx dispatch", "libctx work", "libctx retry")
    for (_, fault), remedy in zip(faults(path, url), remedies, strict=True):
        assert remedy in fault.partition("|")[2]
    assert "the password" in dict(faults(path, f"{url}-wrong"))["redis"]
    assert "bad option" in dict(faults(path, f"{url}&colour=red"))["redis"]
    redis_server.freeze()
    assert "Start it" in dict(faults(path, url))["redis"]
    assert "quarantine" in run_libctx("status", "--db", path, "--json").stdout.partition('"path"')[0]


@pytest.mark.parametrize(
    "url",
    [
        "redis://:sesame",
        "redis://me:1/sesame@host",
        "redis://me:1?sesame@host",
        "ftp://host?password=a@sesame",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(InvalidInput) as refusal:
        redis_names.server(url)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("service", ["dispatch", "serve"])
def test_a_running_pipeline_is_found_without_its_url(service, path, redis_server, capsys, monkeypatch):
    monkeypatch.setattr(discovery, "WAIT_SECONDS", 60)  # The service may still be starting.
    redis_server.client.config_set("requirepass", "sesame")
    url = f"{redis_server.url}?password=sesame"

    with libctx(service, "--db", path, "--redis-url", url):
        eventually(lambda: discovery.redis_url(path))
        assert main(["status", "--db", str(path), "--json"]) == 0
        report = json.loads(capsys.readouterr().out)
        assert (report["healthy"], report["redis"], report["workers"]) == (False, redis_server.url, 0)
        assert main(["doctor", "--db", str(path)]) == 1
        assert "FAULT workers: No worker is running" in capsys.readouterr().out
        assert discovery.redis_url(path, "") == ""
        assert not [
            each for each in path.parent.rglob("*") if each.is_file() and b"sesame" in each.read_bytes()
        ]

    assert discovery.redis_url(path) == ""  # It was killed, and its socket is still there.


def test_the_private_redis_is_found_with_nothing_else_running(path):
    require_redis()
    with stopped_gently(*LIBCTX, "redis", "--db", path, stdout=subprocess.DEVNULL):
        eventually(lambda: discovery.redis_url(path))
        assert "No dispatcher is running" in run_libctx("status", "--db", path, "--json").stdout
    assert discovery.redis_url(path) == ""


def test_redis_cluster_is_refused_by_name(path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--cluster-enabled yes --bind 127.0.0.1 --cluster-port {port}"
    with closing(RedisServer(*flags.split())) as cluster:
        for url in (cluster.url, f"{cluster.url}?db=1"):
            assert "is a Redis Cluster" in dict(faults(path, url))["redis"]
        for command in ("dispatch", "work", "status --json"):
            done = run_libctx(*command.split(), "--db", path, "--redis-url", cluster.url)
            assert "is a Redis Cluster" in done.stdout + done.stderr
            assert "Traceback" not in done.stderr
