"""Erasure from the command line, over the socket, and with jobs in Redis."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from library_of_context import InvalidInput, LibraryOfContext, connect
from library_of_context.governor.engine import Engine
from library_of_context.ops import discovery
from library_of_context.producers import spool
from library_of_context.store import vectors
from library_of_context.text.embedding import ModelIdentity
from library_of_context.workers import jobs
from library_of_context.workers.inflight_jobs import InflightJobs
from support.commands import LIBCTX, run_libctx
from support.dialects import open_library
from support.folders import write
from support.indexing import WordEmbedder, insert
from support.processes import eventually, libctx
from support.serving import serving

WORD = "zqxjkvw"


def answering(answer, *arguments):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    try:
        os.write(ours, f"{answer}\n".encode())
        return subprocess.run([*LIBCTX, *map(str, arguments)], stdin=theirs, capture_output=True, text=True)
    finally:
        os.close(ours)
        os.close(theirs)


def test_the_command_asks_first(path):
    with open_library(path) as library:
        command = ("forget", library.add(WORD).id, "--db", path)
        piped = subprocess.run([*LIBCTX, *map(str, command)], input="y\n", capture_output=True, text=True)
        assert (piped.returncode, "--yes" in piped.stderr) == (1, True)
        declined = answering("", *command)
        assert (declined.returncode, "Would erase 1 record: text 1" in declined.stderr) == (1, True)
        assert run_libctx("forget", "--yes", "--db", path).returncode == 2
        assert library.search(WORD)

        agreed = answering("y", *command)

        assert (agreed.returncode, agreed.stdout) == (0, "Erased 1 record: text 1\n")
        assert not library.search(WORD)


def test_a_running_governor_forgets_what_another_process_erased(path):
    with serving(path) as governor, connect(governor.socket) as remote:
        context = remote.open_context_governor("thread", shared=True)
        context.prepare(f"The code is {WORD}.", system_prompt=WORD)
        assert remote.search(WORD)
        with pytest.raises(InvalidInput, match="--allow-erase"):
            remote.forget(everything=True)

        run = run_libctx("forget", "--whole-thread", "thread", "--yes", "--json", "--db", path)

        assert (run.returncode, json.loads(run.stdout)["threads"]) == (0, ["thread"])
        assert WORD.encode() not in path.read_bytes() + path.with_name(f"{path.name}-wal").read_bytes()
        assert (remote.search(WORD), context.latest_request()) == ([], None)


def test_a_remote_caller_erases_where_the_owner_allows_it(path, tmp_path, monkeypatch):
    with serving(path, "--allow-erase") as governor, connect(governor.socket) as remote:
        remote.ingest(write(tmp_path / "docs", {"a.md": WORD}))
        monkeypatch.chdir(tmp_path)
        assert remote.forget(paths=["docs"]).kinds == {"file": 1, "folder": 1, "part": 1}
        assert not remote.search(WORD)


def test_the_port_erases_a_folder_by_its_id_and_not_by_its_path(path, tmp_path):
    folder = write(tmp_path / "docs", {"a.md": WORD})
    with serving(path, "--allow-erase", "--port", 0) as governor, connect(governor.socket) as remote:
        remote.ingest(folder)
        headers = {"Authorization": f"Bearer {Path(f'{governor.socket}.token').read_text()}"}
        with httpx.Client(base_url=governor.addresses["Port"], headers=headers, trust_env=False) as port:
            refused = port.post("/library/forget", json={"paths": [str(folder)]})
            assert (refused.status_code, "no files" in refused.json()["message"]) == (400, True)

            [listed] = port.post("/library/gather", json={"kinds": ["folder"]}).json()
            report = port.post("/library/forget", json={"ids": [listed["id"]], "paths": None}).json()

        assert report["kinds"] == {"file": 1, "folder": 1, "part": 1}


def test_the_job_of_a_dead_dispatcher_leaves_redis_and_other_libraries_jobs_stay(tmp_path, redis_server):
    model, leases = ModelIdentity.of(WordEmbedder()), {}
    for name in ("erased", "kept"):
        with closing(Engine(tmp_path / name, redis_server.url)) as engine:
            with engine.store.writing() as db:
                vectors.adopt_model(db, model)
            insert(engine.store, WORD)
            job = jobs.lease(engine.store, model)
            InflightJobs(redis_server.client, engine.store.library_id).send(job)
            leases[name] = f"rq:job:{job.lease}".encode()

    with LibraryOfContext(tmp_path / "erased", redis_url=redis_server.url) as library:
        assert library.forget(everything=True).leftovers == []
        assert redis_server.client.keys("rq:job:*") == [leases["kept"]]
        redis_server.kill()
        assert "Redis" in library.forget(everything=True).leftovers[0]


def test_the_redis_of_a_running_pipeline_is_found_without_its_url(path, redis_server):
    with open_library(path) as library, discovery.announced(path, redis_server.url):
        assert library.forget(everything=True).leftovers == []
        redis_server.kill()
        assert "Redis" in library.forget(everything=True).leftovers[0]


def test_the_capture_of_a_killed_hook_is_a_leftover_until_it_is_removed(path):
    draft = spool.private_file(path, "spool", "1-1.draft")
    draft.write_text(WORD)
    with open_library(path) as library:
        assert str(draft) in library.forget(everything=True).leftovers[0]
        os.utime(draft, (0, 0))
        assert (library.forget(everything=True).leftovers, draft.exists()) == ([], False)


def test_the_pipeline_embeds_what_is_left_after_its_jobs_were_cancelled(path, redis_server):
    url = redis_server.url
    with (
        LibraryOfContext(path, redis_url=url) as library,
        libctx("dispatch", "--db", path, "--redis-url", url),
        libctx("work", "--redis-url", url),
    ):
        ids = [library.add(f"Entry {n}: " + "the build ran late " * 20).id for n in range(100)]
        eventually(lambda: redis_server.client.keys("rq:job:*"))

        library.forget(ids[::2])

        eventually(lambda: library.flush(10))
        assert library.status()["vectors"] == 50
        eventually(lambda: not redis_server.client.keys("rq:job:*"))
