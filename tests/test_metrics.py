import http.client
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from library_of_context.core.errors import Unavailable
from library_of_context.governor.engine import Engine
from library_of_context.ops.metrics import serve_metrics
from library_of_context.store import namespaces, tallies
from support.indexing import WordEmbedder, sentences, write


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
    amounts = {"prepare_le:0.005": 2, "prepare_le:inf": 1, "prepare_seconds": 12.5, "layings:full": 4}
    with engine.store.writing() as db:
        tallies.add(db, namespaces.ensure(db, "team"), amounts)

    found = scrape(port)

    bounds = "0.002", "0.005", "10.0", "+Inf"
    assert [found["libctx_prepare_seconds_bucket", bound, "team"] for bound in bounds] == [0, 2, 2, 3]
    assert found["libctx_prepare_seconds_sum", "team"] == 12.5
    assert found["libctx_layings_total", "team", "full"] == 4


def test_a_port_in_use_is_refused_with_the_way_out(engine, port):
    with pytest.raises(Unavailable, match="--metrics-port"):
        serve_metrics(engine, port)
