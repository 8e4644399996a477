import http.client
import random
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from library_of_context.core.costs import Cost
from library_of_context.core.errors import Unavailable
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.library import LibraryView
from library_of_context.interfaces.operations import Access
from library_of_context.ops.metrics import serve_metrics
from library_of_context.ops.status import bystander_status
from library_of_context.store import counters, erasure, namespaces, progress, vectors
from library_of_context.store.connection import Store
from library_of_context.store.namespace_stats import NamespaceCounts, NamespaceStats
from support.dialects import chat, governor, open_library
from support.indexing import WordEmbedder, insert, sentences, write


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def engine(tmp_path, embedder):
    with closing(Engine(tmp_path / "library.sqlite", "", embedder)) as opened:
        yield opened


@pytest.fixture
def port(engine):
    with serve_metrics(engine, 0) as chosen:
        yield chosen


def scrape(port):
    """Each sample, under its name and then its labels' values in the order of their names."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, *(value for _, value in sorted(s.labels.items()))): s.value for s in samples}


def test_the_queue_and_the_watermarks_follow_the_work(engine, embedder, port):
    embedder.awake.clear()
    write(engine, *sentences(3), namespace="team")
    before = scrape(port)
    embedder.awake.set()
    assert engine.flush("team", 60)
    after = scrape(port)

    for series, change in {
        ("libctx_queue_depth", "team"): (3, 0),
        ("libctx_watermark", "team", "recorded"): (3, 3),
        ("libctx_watermark", "team", "indexed"): (0, 3),
        ("libctx_passages_embedded_total", "team"): (0, 3),
        ("libctx_workers",): (1, 1),
    }.items():
        assert (before[series], after[series]) == change
    assert (
        before["libctx_queue_oldest_age_seconds", "team"] > after["libctx_queue_oldest_age_seconds", "team"]
    )


def test_tallies_become_a_cumulative_histogram_and_counters(engine, port):
    amounts = {"prepare_le:0.005": 2, "prepare_le:inf": 1, "prepare_seconds": 12.5, "layings:room": 4}
    with engine.store.writing() as db:
        counters.add(db, namespaces.ensure(db, "team"), amounts)

    found = scrape(port)

    bounds = "0.002", "0.005", "10.0", "+Inf"
    assert [found["libctx_prepare_seconds_bucket", bound, "team"] for bound in bounds] == [0, 2, 2, 3]
    assert found["libctx_prepare_seconds_sum", "team"] == 12.5
    assert found["libctx_layings_total", "team", "room"] == 4
    assert found["libctx_layings_total", "team", "tools"] == 0


def test_storage_is_reported_by_namespace_and_for_the_file(engine, port):
    write(engine, *sentences(3), namespace="searched")
    write(engine, *sentences(2), namespace="idle")
    assert engine.flush("idle", 60)
    engine.indexes.close()
    assert engine.flush("searched", 60)

    found, path = scrape(port), engine.store.path

    assert (found["libctx_records", "searched"], found["libctx_records", "idle"]) == (3, 2)
    assert (found["libctx_vectors", "searched"], found["libctx_vectors", "idle"]) == (3, 2)
    assert found["libctx_index_bytes", "searched"] > 3 * 16 * 4
    assert found["libctx_index_bytes", "idle"] == 0
    assert found["libctx_file_bytes",] == path.stat().st_size
    assert found["libctx_wal_bytes",] == Path(f"{path}-wal").stat().st_size > 0
    assert found["libctx_disk_free_bytes",] == pytest.approx(shutil.disk_usage(path).free, abs=2**30)


def embed(db, record):
    rows = db.execute("SELECT id, namespace, x'00' FROM passages WHERE record = ?", (record,))
    vectors.insert(db, rows)
    db.execute("DELETE FROM outbox WHERE record = ?", (record,))


@pytest.mark.parametrize("seed", range(3))
def test_a_running_census_agrees_with_counting_everything(tmp_path, seed):
    chance, census, seqs = random.Random(seed), NamespaceStats(), []
    live = "SELECT count(*) FROM records WHERE namespace = ? AND state != 'erased'"
    with closing(Store(tmp_path / "library.sqlite")) as store:
        for _ in range(80):
            seqs += insert(store, *sentences(chance.randint(1, 3)), namespace=chance.choice("aaaabc"))
            with store.writing() as db:
                for (record,) in db.execute("SELECT record FROM outbox").fetchall():
                    if chance.random() < 0.3:
                        embed(db, record)
                if (luck := chance.random()) < 0.1:
                    erasure.erase_records(db, [chance.choice(seqs)])
                elif luck < 0.15:
                    db.execute("DELETE FROM vectors")  # As a change of model does.
                elif luck < 0.2:
                    db.execute("DELETE FROM records WHERE state = 'erased'")  # As an import does a stand-in.
            with store.reading() as db:
                cursors = {
                    n: chance.choice([None, chance.randint(0, len(seqs))]) for n in namespaces.names(db)
                }
                assert census.take(db, cursors) == {
                    n: NamespaceCounts(
                        db.execute(live, (n,)).get,
                        vectors.count(db, n),
                        progress.namespace_watermarks(db, n, cursor),
                    )
                    for n, cursor in cursors.items()
                }


def test_a_later_census_visits_no_more_rows_in_a_larger_library(tmp_path):
    def steps(records):
        taken, census = [], NamespaceStats()
        with closing(Store(tmp_path / f"{records}.sqlite")) as store:
            stuck, *others = insert(store, *sentences(records))
            with store.writing() as db:
                for record in others:
                    embed(db, record)
                census.take(db, {1: None})
            insert(store, *sentences(5))
            with store.reading() as db:
                db.set_progress_handler(lambda: taken.append(1) or False, 1)
                holdings = census.take(db, {1: None})[1]
        assert (holdings.records, holdings.watermarks.embedded) == (records + 5, stuck - 1)
        return len(taken)

    assert steps(2_000) == steps(20) > 0


def test_a_port_in_use_is_refused_with_the_way_out(engine, port):
    with pytest.raises(Unavailable, match="--metrics-port"):
        serve_metrics(engine, port)


def test_a_request_for_another_host_name_is_refused(engine, port):
    write(engine, "Text.", namespace="payroll")
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics", headers={"Host": f"pages.example:{port}"})
        response = connection.getresponse()
        assert (response.status, b"payroll" in response.read()) == (403, False)


def test_many_namespaces_are_reported_as_the_largest_few_and_totals(engine, port):
    def records():
        return {series[1]: value for series, value in scrape(port).items() if series[0] == "libctx_records"}

    for n in range(1, 31):
        write(engine, *sentences(n), namespace=f"user{n:02}")
    first, status = records(), bystander_status(engine.store, "", "user01")
    [others] = first.keys() - {f"user{n}" for n in range(11, 31)}
    assert (first[others], sum(first.values())) == (55, 465)
    assert [each["records"] for each in status["namespaces"]] == [1, *range(12, 31)]
    assert (status["totals"]["namespaces"], status["totals"]["records"]) == (30, 465)

    write(engine, *sentences(20), namespace="user01")
    assert records() == first | {others: 75}  # The choice lasts, and so do the series.

    LibraryView(engine, "user30", Access.OWNER).forget(everything=True)
    after = records()
    assert first.keys() - after.keys() == {"user30", others}
    assert (after["user01"], sum(after.values())) == (21, 455)
    assert "erased" not in str([after, bystander_status(engine.store, "", "default")["namespaces"]])


def test_costs_are_the_request_logs(tmp_path, port):
    with open_library(tmp_path / "library.sqlite", namespace="team") as library:
        chat(context := governor(library), 12)
        context.prepare("This one gets no reply.")
        context.prepare("And this one?")
        context.commit("Yes.", model="gpt-4o", usage={"prompt_tokens": 1_900})
        total = sum((each.cost for each in context.requests()), Cost())

    found = scrape(port)

    for sent, tokens, dollars in (
        ("actual", total.actual, total.dollars),
        ("everything", total.everything, total.everything_dollars),
    ):
        assert found["libctx_input_weighted_tokens_total", "team", sent] == pytest.approx(tokens.weighted)
        assert found["libctx_input_dollars_total", "team", sent] == pytest.approx(dollars)
    assert total.dollars > 0
