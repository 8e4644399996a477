"""A text that ends its worker's process, and so can never report its own failure."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from library_of_context.core import redis_names
from library_of_context.store import outbox, progress, vectors
from library_of_context.workers import jobs
from library_of_context.workers.model import LibraryModel
from support.indexing import WordEmbedder, insert, sentences
from support.processes import eventually, libctx, running

NAMESPACE = 1
FRAGILE_WORKER = """
import os, sys, threading
from library_of_context.workers.worker import Worker
from support.indexing import WordEmbedder

class Fragile(WordEmbedder):
    def embed(self, texts):
        return os._exit(9) if "poison" in texts else super().embed(texts)

Worker(sys.argv[1], Fragile()).run(threading.Event())
"""
FRAGILE_PROGRAM = """
import os, sys
from library_of_context import LibraryOfContext
from support.indexing import WordEmbedder

class Fragile(WordEmbedder):
    def embed(self, texts):
        return os._exit(9) if "poison" in texts else super().embed(texts)

with LibraryOfContext(sys.argv[1], embedder=Fragile()) as library:
    library.flush()
"""


@pytest.fixture
def model(store):
    return LibraryModel(store, WordEmbedder()).load()


def test_it_is_quarantined_alone(store, model, redis_server):
    insert(store, *sentences(3), "poison", *sentences(3))
    url, client = redis_server.url, redis_server.client

    def quarantine():
        with store.reading() as db:
            done = not progress.backlog(db, NAMESPACE).depth
            return done and progress.quarantine(db, NAMESPACE, 10)

    with libctx("dispatch", "--db", store.path, "--redis-url", url), ExitStack() as stack:

        def start():
            return stack.enter_context(
                running(sys.executable, "-c", FRAGILE_WORKER, url, cwd=Path(__file__).parents[1])
            )

        workers = [start()]
        while not (found := quarantine()):
            eventually(lambda: workers[-1].poll() or quarantine())
            if workers[-1].poll():
                for card in client.keys(redis_names.member(f"*-{workers[-1].pid}-*")):
                    client.delete(card)  # Sooner than it would expire.
                workers.append(start())
            assert len(workers) < 10, "It is sent for ever."

    assert list(found.values()) == [outbox.WORKER_DIED]
    with store.reading() as db:
        assert vectors.count(db, NAMESPACE) == 6


def test_it_is_quarantined_alone_without_redis(store, model):
    insert(store, *sentences(3), "poison", *sentences(3))
    program, deaths = [sys.executable, "-c", FRAGILE_PROGRAM, store.path], 0

    while status := subprocess.run(program, cwd=Path(__file__).parents[1]).returncode:
        deaths += 1
        assert (status, deaths <= outbox.MOST_FAILURES + 1) == (9, True)
        with store.writing() as db:
            db.execute("UPDATE outbox SET available_at = 0")  # Sooner than the lease would run out.

    with store.reading() as db:
        assert list(progress.quarantine(db, NAMESPACE, 10).values()) == [outbox.WORKER_DIED]
        assert vectors.count(db, NAMESPACE) == 6


def test_a_dispatchers_lease_that_runs_out_blames_no_record(store, model):
    insert(store, *sentences(3))

    for _ in range(outbox.MOST_FAILURES + 2):
        assert len(jobs.lease(store, model.identity).texts) == 3
        with store.writing() as db:
            db.execute("UPDATE outbox SET available_at = 0")


def test_a_long_record_outlives_any_number_of_deaths_while_it_advances(store, model):
    insert(store, "A sentence of no great length. " * 8_000)
    deaths = 0

    while job := jobs.lease(store, model.identity):
        with store.writing() as db:
            outbox.blame(db, job.lease)
        deaths += 1
        job = jobs.lease(store, model.identity)
        jobs.store_result(store, job.result(jobs.embed(model.embedder, job.texts), model.identity))

    assert deaths > outbox.MOST_FAILURES + 1
    with store.reading() as db:
        assert progress.backlog(db, NAMESPACE) == progress.Backlog()
