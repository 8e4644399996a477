"""Indexing in a thread, and what happens to the model."""

import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from library_of_context.core.errors import InvalidInput, LibraryError
from library_of_context.governor.engine import Engine
from library_of_context.store import outbox
from support.indexing import WordEmbedder, insert, sentences, status, write
from support.processes import eventually, running

FOREVER = 3_600
"""A flush that is given this long and does not return by itself fails the test."""


@pytest.fixture
def open_engine(tmp_path):
    with ExitStack() as stack:
        yield lambda choice: stack.enter_context(closing(Engine(tmp_path / "library.sqlite", "", choice)))


def test_writes_are_embedded_and_indexed(open_engine):
    engine = open_engine(None)
    write(engine, *sentences(40))

    assert engine.flush("default", FOREVER)
    report = status(engine)
    assert report["watermarks"] == {"recorded": 40, "embedded": 40, "indexed": 40}
    assert report["embedder"] == {"name": "Xenova/all-MiniLM-L6-v2", "dimensions": 384}
    assert (report["healthy"], report["mode"], report["workers"]) == (True, "embedded", 1)


def test_work_is_found_without_a_notice(open_engine, store):
    engine = open_engine(WordEmbedder())
    insert(store, "written by another process")

    assert eventually(lambda: status(engine)["vectors"]) == 1


def test_closing_gives_the_lease_back_and_the_next_to_open_finishes(open_engine):
    stuck = WordEmbedder()
    stuck.awake.clear()
    first = open_engine(stuck)
    write(first, *sentences(5))
    stuck.called.wait()

    first.close()

    assert status(open_engine(WordEmbedder("another")))["queue"]["leased"] == 0
    assert open_engine(WordEmbedder()).flush("default", FOREVER)
    stuck.awake.set()


def test_one_bad_record_is_quarantined_alone_and_can_be_retried(open_engine, caplog):
    embedder = WordEmbedder(chokes_on=["poison"])
    engine = open_engine(embedder)
    write(engine, *sentences(5), "secret poison", *sentences(5))

    assert not engine.flush("default", FOREVER)
    report = status(engine)
    assert (report["vectors"], report["queue"]["depth"], report["watermarks"]["embedded"]) == (10, 0, 5)
    assert list(report["quarantine"].values()) == ["RuntimeError"]
    assert "libctx retry" in report["problems"][0]
    assert "secret" not in caplog.text

    embedder.chokes_on.clear()
    retry = [sys.executable, "-m", "library_of_context", "retry", "--db", engine.store.path]
    assert subprocess.check_output(retry, text=True) == "Records queued again: 1.\n"
    assert engine.flush("default", FOREVER)
    assert status(engine)["healthy"]


def test_an_embedders_outage_is_no_records_failure(open_engine):
    embedder = WordEmbedder()
    embedder.down = True
    engine = open_engine(embedder)
    write(engine, *sentences(3))

    for _ in range(outbox.MOST_FAILURES + 1):
        assert not engine.flush("default", FOREVER)
    assert "fails on any text" in status(engine)["problems"][0]
    assert engine.model.embed_query("anything") is None

    embedder.down = False
    eventually(lambda: status(engine)["vectors"] == 3)


def test_with_no_model_to_be_had_there_is_one_warning_and_status_says_why(open_engine, tmp_path, caplog):
    engine = open_engine(tmp_path)
    write(engine, "kept all the same")

    assert not engine.flush("default", FOREVER)
    assert engine.model.embed_query("one") is engine.model.embed_query("two") is None
    report = status(engine)
    assert "onnx" in report["problems"][0]
    assert (report["queue"]["depth"], report["quarantine"], report["embedder"]) == (1, {}, None)
    assert len(caplog.records) == 1


@pytest.mark.parametrize("dimensions", [16, 24])
def test_another_embedder_is_noticed_and_used_only_after_a_switch(open_engine, dimensions):
    old = open_engine(WordEmbedder())
    write(old, *sentences(3))
    assert old.flush("default", FOREVER)
    other = WordEmbedder("other", dimensions)

    new = open_engine(other)
    assert "libctx embedder" in status(new)["problems"][0]
    assert new.model.embed_query("anything") is None

    other.awake.clear()
    assert new.model.switch(other) == 3
    write(new, "written during the rebuild")
    assert old.model.embed_query("anything") is None
    assert status(new)["vectors"] == 0

    other.awake.set()
    assert new.flush("default", FOREVER)
    assert len(other.seen) == status(new)["vectors"] == 4
    assert new.model.embed_query("anything").shape == (dimensions,)


def test_a_process_without_a_choice_follows_the_files_model(open_engine):
    follower = open_engine(None)
    before = follower.model.embed_query("port")

    switch = ["embedder", "Xenova/all-MiniLM-L6-v2", "--pooling", "cls", "--db", follower.store.path]
    subprocess.run([sys.executable, "-m", "library_of_context", *switch], check=True)

    assert before @ follower.model.embed_query("port") < 0.99


def test_a_switch_to_a_model_that_does_not_load_changes_nothing(open_engine, tmp_path):
    engine = open_engine(WordEmbedder())
    write(engine, "one")
    assert engine.flush("default", FOREVER)

    with pytest.raises(LibraryError):
        engine.model.switch(tmp_path)

    assert (status(engine)["vectors"], status(engine)["healthy"]) == (1, True)


@pytest.mark.parametrize(
    ("url", "choice", "complaint"),
    [
        ("", 42, "pass a hub name"),
        ("", " ", "not blank"),
        ("http://me:secret@localhost", None, "is malformed"),
        ("unix:///nowhere", WordEmbedder(), "workers cannot load"),
    ],
)
def test_bad_settings_are_refused_before_a_file_is_made(tmp_path, url, choice, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        Engine(tmp_path / "library.sqlite", url, choice)

    assert not list(tmp_path.iterdir())


HOLDER = """
import pathlib, sys, time
from library_of_context.governor.engine import Engine
from support.indexing import WordEmbedder, sentences, write
embedder = WordEmbedder()
embedder.awake.clear()
write(Engine(pathlib.Path(sys.argv[1]), "", embedder), *sentences(5))
embedder.called.wait()
print(flush=True)
time.sleep(600)
"""


def test_a_slow_holder_keeps_its_lease_and_a_killed_one_loses_it(open_engine, tmp_path):
    command = sys.executable, "-c", HOLDER, tmp_path / "library.sqlite"
    with running(*command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        engine = open_engine(WordEmbedder())
        time.sleep(outbox.LEASE_SECONDS + 1)
        assert status(engine)["queue"]["leased"] == 5

    assert "stalled" in eventually(lambda: status(engine)["problems"])[0]
    assert engine.flush("default", FOREVER)
    assert status(engine)["healthy"]
