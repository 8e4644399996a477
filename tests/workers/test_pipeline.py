"""Indexing through a real Redis, dispatcher and workers."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from rq import Callback, Queue

from library_of_context import connect
from library_of_context.core import redis_names
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.http.addresses import socket_path
from library_of_context.producers.notices import MOST_NOTICES
from library_of_context.workers import heartbeats
from library_of_context.workers.inflight_jobs import InflightJobs
from library_of_context.workers.jobs import Job
from library_of_context.workers.worker import open_queue
from support.commands import run_libctx
from support.indexing import insert, sentences, status, write
from support.processes import eventually, libctx, require_redis, running

MODEL = "Xenova/all-MiniLM-L6-v2"


class Rig:
    """Starts libraries and processes on one Redis, and ends them with the test."""

    def __init__(self, stack, folder, redis_url):
        self._stack, self._folder, self._url = stack, folder, redis_url

    def engine(self, name="library"):
        return self._stack.enter_context(closing(Engine(self._folder / f"{name}.sqlite", self._url)))

    def dispatcher(self, engine, *flags):
        command = libctx("dispatch", "--db", engine.store.path, "--redis-url", self._url, *flags)
        return self._stack.enter_context(command)

    def worker(self, *flags):
        return self._stack.enter_context(libctx("work", "--redis-url", self._url, *flags))


@pytest.fixture
def rig(tmp_path, redis_url):
    with ExitStack() as stack:
        yield Rig(stack, tmp_path, redis_url)


def indexed(engine):
    """The number of vectors, once nothing is left to do."""
    eventually(lambda: engine.flush("default", 10))
    return status(engine)["vectors"]


def test_one_worker_serves_two_libraries_with_their_own_models(rig, redis_server):
    first, second = rig.engine("first"), rig.engine("second")
    rig.dispatcher(first)
    rig.dispatcher(second, "--embedder", MODEL, "--pooling", "cls")
    rig.worker()
    write(first, *sentences(70))
    write(second, *sentences(5))

    assert (indexed(first), indexed(second)) == (70, 5)
    assert status(first)["healthy"]
    assert first.model.embed_query("port") @ second.model.embed_query("port") < 0.99
    eventually(lambda: not redis_server.client.keys("rq:job:*"))  # No text stays behind.
    assert not list(Path.home().rglob("*.sqlite"))


def test_without_workers_redis_holds_only_a_bounded_stream(rig, redis_server):
    engine = rig.engine()
    stream = redis_names.notices(engine.store.library_id)
    seqs = insert(engine.store, *sentences(MOST_NOTICES))
    for _ in range(3):
        engine.store.on_queued(seqs)
        eventually(lambda: redis_server.client.xlen(stream) >= MOST_NOTICES)
    assert redis_server.client.xlen(stream) < 1.2 * MOST_NOTICES

    rig.dispatcher(engine)
    eventually(lambda: redis_server.client.xlen(stream) == 0)

    assert not redis_server.client.keys("rq:job:*")
    assert [problem[:20] for problem in status(engine)["problems"]] == ["No worker is running"]


def test_indexing_outlasts_a_flushed_a_frozen_and_a_dead_redis(rig, redis_server):
    engine = rig.engine()
    processes = rig.dispatcher(engine), rig.worker()
    write(engine, *sentences(100))
    eventually(lambda: status(engine)["vectors"])

    redis_server.client.flushall()
    write(engine, "after a flush")
    assert indexed(engine) == 101

    redis_server.freeze()
    write(engine, "while frozen")
    assert "cannot be used" in status(engine)["problems"][0]
    redis_server.thaw()
    assert indexed(engine) == 102

    redis_server.kill()
    write(engine, "while dead")
    assert not engine.flush("default", 3_600)
    redis_server.start()
    assert indexed(engine) == 103

    assert status(engine)["quarantine"] == {}
    for process in processes:
        process.terminate()
    assert [process.wait() for process in processes] == [0, 0]


@pytest.mark.parametrize("victim", ["worker", "dispatcher"])
def test_indexing_resumes_after_a_kill(rig, victim):
    engine = rig.engine()
    start = {"dispatcher": lambda: rig.dispatcher(engine), "worker": rig.worker}
    processes = {role: begin() for role, begin in start.items()}
    write(engine, *sentences(150, words=100))
    eventually(lambda: status(engine)["queue"]["leased"])

    processes[victim].kill()
    assert f"No {victim}" in eventually(lambda: [p for p in status(engine)["problems"] if "No " in p])[0]
    start[victim]()
    rig.worker()

    assert indexed(engine) == 150
    eventually(lambda: status(engine)["healthy"])


def test_a_worker_with_another_model_is_refused_and_reported(rig):
    engine = rig.engine()
    rig.dispatcher(engine)
    rig.worker("--embedder", MODEL, "--pooling", "cls")
    write(engine, "one")

    eventually(lambda: any("but this worker has" in problem for problem in status(engine)["problems"]))
    assert (status(engine)["workers"], status(engine)["vectors"]) == (0, 0)

    rig.worker()
    assert indexed(engine) == 1


def test_foreign_jobs_and_results_are_refused(rig, redis_server, tmp_path):
    engine = rig.engine()
    library, client = engine.store.library_id, redis_server.client
    queue = Queue(redis_names.queue(library), client, serializer="json")
    job = queue.enqueue("os.mkdir", str(tmp_path / "made"), on_failure=Callback("os.abort"))
    client.xadd(redis_names.results(library), {"head": "nonsense"})
    rig.dispatcher(engine)
    rig.worker()
    write(engine, "one")

    assert indexed(engine) == 1
    assert job.get_status() == "failed"
    assert not (tmp_path / "made").exists()
    assert "result was refused" in status(engine)["problems"][0]


def test_the_procfile_scales_and_stops_cleanly(tmp_path, monkeypatch):
    require_redis()
    path = tmp_path / ("a long folder name " * 6) / "library.sqlite"
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_DB", str(path))
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_METRICS_PORT", "0")  # Any free one, and not the Procfile's own.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copy(Path(__file__).parents[2] / "Procfile", tmp_path)
    url = subprocess.check_output(["libctx", "redis", "--url"], text=True).strip()
    log = tmp_path / "honcho.log"

    with (
        log.open("w") as output,
        running("honcho", "start", "-c", "worker=2", cwd=tmp_path, stdout=output) as honcho,
        closing(Engine(path, url)) as engine,
    ):
        try:
            write(engine, *sentences(50))
            eventually(lambda: "Socket:" in log.read_text() or honcho.poll() is not None)
            assert honcho.poll() is None, log.read_text()
            eventually(lambda: status(engine)["workers"] == 2)
            assert indexed(engine) == 50
            assert json.loads(run_libctx("status", "--json").stdout)["workers"] == 2

            with heartbeats.connect(url) as redis:
                dead = {card.name for card in heartbeats.read(redis)}
                for name in dead:
                    os.kill(int(name.split("-")[-2]), signal.SIGKILL)
                eventually(lambda: len({card.name for card in heartbeats.read(redis)} - dead) == 3)
            write(engine, "Written after the deaths.")
            assert indexed(engine) == 51

            with heartbeats.connect(url) as redis:
                os.kill(redis.info("server")["process_id"], signal.SIGKILL)
            with connect(socket_path(database=path)) as served:
                served.add(text := "Written while Redis is down.")
                assert text in [hit.text for hit in served.search(text)]
                eventually(served.flush)
            assert honcho.poll() is None, log.read_text()
            assert url not in subprocess.check_output(["ps", "-Awwo", "args"], text=True)
            second = subprocess.run(["libctx", "redis"], capture_output=True, text=True)
            assert "already running" in second.stderr
        finally:
            honcho.send_signal(signal.SIGTERM)
            honcho.wait()
            shutil.rmtree(Path(url.removeprefix("unix://")).parent, ignore_errors=True)

    assert log.read_text().count("stopped (rc=0)") == 5
    assert "/metrics" in log.read_text()
    assert ":9464/" not in log.read_text()
    assert "Job OK" not in log.read_text()
    assert "Traceback" not in log.read_text()


def test_a_url_may_ask_for_other_shapes_of_reply(tmp_path, redis_url):
    with ExitStack() as stack:
        rig = Rig(stack, tmp_path, f"{redis_url}?protocol=3&decode_responses=true")
        engine = rig.engine()
        rig.dispatcher(engine)
        rig.worker()
        write(engine, *sentences(3))

        assert indexed(engine) == 3
        engine.drop_void_jobs(engine.redis_url)
        assert status(engine)["healthy"]


def test_a_supervised_command_that_cannot_work_is_not_started_again():
    missing = run_libctx("supervise", "redis", PATH="")
    assert (missing.returncode, missing.stderr.count("apt install redis-server")) == (1, 1)
    done = run_libctx("supervise", "work", "--colour")
    assert (done.returncode, done.stderr.count("unrecognized arguments")) == (2, 1)


def test_a_worker_does_not_write_back_the_texts_of_a_cancelled_job(redis_url):
    with heartbeats.connect(redis_url) as redis:
        inflight = InflightJobs(redis, "library")
        inflight.send(Job("library", "lease", "model", [1], ["An erased text."]))
        fetched = open_queue(redis, "library").fetch_job("lease")
        assert redis.hexists(fetched.key, "data")

        inflight.cancel(["lease"])
        fetched.save()  # As RQ does when the job then fails.

        assert not redis.hexists(fetched.key, "data")
