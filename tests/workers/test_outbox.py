"""Lease, embed and store, a step at a time."""

import time
from contextlib import suppress
from dataclasses import replace

import pytest

from library_of_context.core.errors import InvalidInput
from library_of_context.store import outbox, progress, records, vectors
from library_of_context.store.spans import ReadAhead, read_spans
from library_of_context.workers import jobs
from library_of_context.workers.model import LibraryModel
from support.indexing import WordEmbedder, insert, sentences

NAMESPACE = 1


@pytest.fixture
def model(store):
    return LibraryModel(store, WordEmbedder()).load()


def done(job, model):
    return job.result(jobs.embed(model.embedder, job.texts), model.identity)


def stored_and_queued(store):
    with store.reading() as db:
        return vectors.count(db, NAMESPACE), progress.backlog(db, NAMESPACE).depth


def test_turns_go_before_bulk_work(store, model):
    insert(store, *sentences(50), priority=records.BULK_PRIORITY)
    insert(store, "a turn")

    assert jobs.lease(store, model.identity).texts[0] == "a turn"


def test_a_long_record_goes_in_bounded_jobs(store, model):
    text = "A sentence of no great length. " * 3_000
    insert(store, text)

    leased = []
    while job := jobs.lease(store, model.identity):
        leased.append(job.texts)
        jobs.store_result(store, done(job, model))

    assert max(map(len, leased)) == jobs.JOB_PASSAGES
    assert "".join(text for job in leased for text in job) == text
    assert stored_and_queued(store) == (sum(map(len, leased)), 0)


def test_the_watermark_stops_at_the_first_gap(store, model):
    insert(store, *sentences(40))
    first, second = jobs.lease(store, model.identity), jobs.lease(store, model.identity)

    jobs.store_result(store, done(second, model))
    with store.reading() as db:
        assert progress.namespace_watermarks(db, NAMESPACE, 0) == progress.Watermarks(40, 0, 0)

    jobs.store_result(store, done(first, model))
    with store.reading() as db:
        assert progress.namespace_watermarks(db, NAMESPACE, 8) == progress.Watermarks(40, 40, 0)
        assert progress.namespace_watermarks(db, NAMESPACE, 40) == progress.Watermarks(40, 40, 40)


def test_records_indexed_again_and_again_have_one_vector_each(store, model):
    insert(store, *sentences(10))
    answers = []
    for _ in range(4):
        with store.writing() as db:
            outbox.requeue(db)
        answers.append(done(jobs.lease(store, model.identity), model))

    for answer in answers * 2:
        jobs.store_result(store, answer)

    assert stored_and_queued(store) == (10, 0)


def test_a_result_from_before_a_switch_is_dropped(store, model):
    insert(store, "one")
    late = done(jobs.lease(store, model.identity), model)

    LibraryModel(store).switch(WordEmbedder("other"))
    jobs.store_result(store, late)

    assert stored_and_queued(store) == (0, 1)
    assert jobs.lease(store, model.identity) is None


def test_a_retired_record_gets_no_vector(store, model):
    insert(store, "leased")
    late = done(jobs.lease(store, model.identity), model)
    insert(store, "waiting")
    with store.writing() as db:
        records.set_state(db, db.execute("SELECT id FROM records").get, "retired")

    jobs.store_result(store, late)

    assert jobs.lease(store, model.identity) is None
    assert stored_and_queued(store) == (0, 0)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"library": "another"}, "for the library"),
        ({"fingerprint": "another"}, "from the model"),
        ({"outcomes": {1: bytes(12)}}, "16 dimensions"),
        ({"outcomes": {1: b"\xff" * 64}}, "unit length"),
    ],
)
def test_a_wrong_result_is_refused(store, model, change, complaint):
    insert(store, "one")
    result = done(jobs.lease(store, model.identity), model)

    with pytest.raises(InvalidInput, match=complaint):
        jobs.store_result(store, replace(result, **change))

    assert stored_and_queued(store) == (0, 1)


def test_a_result_survives_the_stream():
    result = jobs.Result("library", "lease", "model", {7: b"\0\1", 9: jobs.Failure("ValueError")})
    entry = {
        k.encode(): v if isinstance(v, bytes) else v.encode() for k, v in jobs.encode_result(result).items()
    }

    assert jobs.decode_result(entry) == result


def test_spans_read_the_same_from_small_and_large_records(store):
    small, large = insert(store, "añb\0\ud800", "añb\0\ud800" + "x" * 100_000)

    with store.reading() as db:
        for record in (small, large):
            spans = [(record, 3, 8), (record, 0, 3), (record, 2, 4), (99, 0, 5)]
            assert read_spans(db, spans) == ["b\0\ud800", "añ", "b", ""]
        assert read_spans(db, [(large, 100_005, 200_000)]) == ["xxx"]


@pytest.mark.parametrize("ending", ["held", "given back", "failed"])
def test_work_goes_on_when_the_clock_steps_back(store, model, monkeypatch, ending):
    insert(store, "a turn")
    job = jobs.lease(store, model.identity)
    with store.writing() as db:
        outbox.renew(db, [job.lease])
        if ending != "held":
            outbox.settle(db, job.lease, {1: "It broke."} if ending == "failed" else {})
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 3_600 * 10**9)

    with store.reading() as db:
        assert progress.stalled(db)
        assert progress.backlog(db, NAMESPACE).leased == 0
    again = jobs.lease(store, model.identity)
    assert jobs.lease(store, model.identity) is None
    jobs.store_result(store, done(again, model))
    assert stored_and_queued(store) == (1, 0)


def test_reading_ahead_gives_each_job_its_own_passages(store, model):
    texts = [" ".join(f"{name}é{n}." for n in range(25_000)) for name in "ab"]
    insert(store, *texts, priority=records.BULK_PRIORITY)
    ahead, seen = ReadAhead(), {}

    while job := jobs.lease(store, model.identity, ahead):
        other = jobs.lease(store, model.identity, ahead)  # Of the other record, while this one is held.
        for each in filter(None, (job, other)):
            seen |= zip(each.passages, each.texts, strict=True)
            outcomes = jobs.embed(model.embedder, each.texts)
            jobs.store_result(store, each.result(outcomes, model.identity))

    assert "".join(seen[n] for n in sorted(seen)) == "".join(texts)


def test_the_store_says_what_was_queued_once_it_is_committed(store):
    told = []
    store.on_queued = lambda seqs: told.append((list(seqs), stored_and_queued(store)))

    seqs = insert(store, "one", "two")
    with suppress(ZeroDivisionError), store.writing() as db:
        outbox.requeue(db)
        raise ZeroDivisionError
    with store.writing() as db:
        outbox.lease(db, 1)
    with store.writing() as db:
        outbox.void_leases(db)

    assert told == [(seqs, (0, 2)), (seqs[:1], (0, 2))]
