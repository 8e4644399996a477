"""A process with an open library forks, as gunicorn, Celery and multiprocessing do."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from library_of_context import LibraryOfContext
from support.indexing import WordEmbedder

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="The system has no fork.")

START = """
import ctypes, faulthandler, multiprocessing, os, signal, sys, threading, time
from library_of_context import LibraryOfContext, StorageError
from support.indexing import WordEmbedder

faulthandler.register(signal.SIGALRM, chain=True)
signal.alarm(90)
os.register_at_fork(after_in_child=lambda: signal.alarm(60))
forking = multiprocessing.get_context("fork")

def opened():
    return LibraryOfContext(sys.argv[1], embedder=WordEmbedder())

def say(library, text):
    library.open_context_governor("thread", tokenizer=len).record("user", text)

def started(function, *arguments):
    child = forking.Process(target=function, args=arguments)
    child.start()
    return child

def succeeds(child):
    child.join()
    assert child.exitcode == 0
"""


@pytest.fixture
def run(tmp_path):
    def run(program, *arguments):
        """Returns what the thread holds afterwards."""
        path = tmp_path / "library.sqlite"
        done = subprocess.run(
            [sys.executable, "-W", "ignore", "-c", START + textwrap.dedent(program), path, *arguments],
            cwd=Path(__file__).parents[1],
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        with LibraryOfContext(path, embedder=WordEmbedder()) as library:
            return [event.text for event in library.open_context_governor("thread").history()]

    return run


@pytest.mark.parametrize("childs", ["parent", "opened()"])
def test_a_child_keeps_its_writes_after_the_parent_closes(run, childs):
    program = f"""
        ready, closed = forking.Event(), forking.Event()
        def child():
            library = {childs}
            say(library, "before")
            ready.set(), closed.wait()
            say(library, "after")
            assert library.flush() and library.status()["healthy"]
        with opened() as parent:
            say(parent, "parent")
            process = started(child)
            ready.wait()
        closed.set()
        succeeds(process)
    """
    assert run(program) == ["parent", "before", "after"]


def test_forks_during_writes_lose_nothing_and_hold_nobody_up(run):
    program = """
        library, stop = opened(), threading.Event()
        def write():
            while not stop.is_set():
                say(library, "busy " + os.urandom(200).hex(" ", 4))
                library.search("busy")
        threads = [threading.Thread(target=write) for _ in range(2)]
        for thread in threads:
            thread.start()
        for n in range(10):
            succeeds(started(lambda: (say(library, f"child {n}"), library.search("child"))))
        stop.set()
        for thread in threads:
            thread.join()
    """
    assert [text for text in run(program) if "child" in text] == [f"child {n}" for n in range(10)]


def test_a_helper_that_outlives_a_parent_killed_in_a_write_holds_no_lock(run):
    program = """
        reader, writer = os.pipe()
        def parent():
            library = opened()
            if os.fork() == 0:
                os.close(writer), os.read(reader, 1), os._exit(0)
            with library.engine.store.writing():
                os.kill(os.getpid(), signal.SIGKILL)
        os.waitpid(started(parent).pid, 0)
        say(opened(), "next")
    """
    assert run(program) == ["next"]


def test_workers_forked_while_the_default_model_loads_can_use_it(run):
    program = """
        library = LibraryOfContext(sys.argv[1])
        library.add("The staging database listens on port 5433.")
        def worker():
            assert library.flush()
            request = library.open_context_governor(str(os.getpid())).prepare("Which port does staging use?")
            assert "5433" in str(request.messages) and library.status()["healthy"]
            say(library, "served")
        workers = []
        for _ in range(2):
            time.sleep(0.1)
            workers.append(started(worker))
        for process in workers:
            succeeds(process)
    """
    assert run(program) == ["served"] * 2


def test_a_child_posts_notices_of_its_own(run, redis_server):
    program = """
        import redis
        library, client = LibraryOfContext(sys.argv[1], redis_url=sys.argv[2]), redis.from_url(sys.argv[2])
        def post(text, notices):
            say(library, text)
            while sum(map(client.xlen, client.keys())) < notices:
                time.sleep(0.01)
        post("parent", 1)
        succeeds(started(post, "child", 2))
    """
    assert run(program, redis_server.url) == ["parent", "child"]


def test_a_fork_that_python_is_not_told_of_loses_nothing(run):
    program = """
        reader, writer = os.pipe()
        library = LibraryOfContext(sys.argv[1], redis_url="unix:///nowhere")
        if (child := ctypes.PyDLL(None).fork()) == 0:
            os.read(reader, 1)
            say(library, "child")
            os._exit(0)
        library.close()
        os.write(writer, b".")
        assert os.waitpid(child, 0)[1] == 0
    """
    assert run(program) == ["child"]


def test_a_child_forked_inside_a_write_is_refused_and_leaves_the_write_alone(run):
    program = """
        library = opened()
        with library.engine.store.writing() as db:
            db.execute("CREATE TABLE kept AS SELECT randomblob(5000000)")
            if (child := os.fork()) == 0:
                for attempt in (lambda: say(library, "child"), opened):
                    try:
                        attempt()
                        os._exit(1)
                    except StorageError as error:
                        assert "spawn" in str(error)
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
        with opened().engine.store.reading() as db:
            assert db.pragma("integrity_check") == "ok" and db.execute("SELECT count(*) FROM kept").get
        say(library, "parent")
    """
    assert run(program) == ["parent"]
