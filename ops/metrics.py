"""Prometheus metrics, read from SQLite and Redis at each scrape, so they cover every process's work.

Series are labelled by namespace and never by thread. Only the largest namespaces have series of their own,
and the rest share one, so a sum over the label is the file's total.
"""

import heapq
import re
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import accumulate
from pathlib import Path
from typing import get_args
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, Metric, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from library_of_context.core import files
from library_of_context.core.errors import Unavailable
from library_of_context.core.limits import NAMED_NAMESPACES
from library_of_context.core.values import digest
from library_of_context.governor.desk.model import Reason
from library_of_context.governor.engine import Engine
from library_of_context.store import counters, namespaces, progress
from library_of_context.store.counters import LATENCY_BOUNDS
from library_of_context.store.namespace_stats import NamespaceCounts, NamespaceStats

LOOPBACK = "127.0.0.1"
NAMED_SECONDS = 3_600
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)

COUNTED = {
    "events": "Events stored.",
    "passages_embedded": "Passages that were given a vector.",
    "embedding_failures": "Attempts to embed a passage that failed through its own fault.",
    "tokens_sent": "Tokens in prepared requests.",
    "tokens_reused": "Tokens of the prefix that a request kept from the one before.",
    "tokens_saved": "Tokens by which requests were smaller than their whole threads.",
}
"""The stored counters that are exported under the same name."""


@dataclass(frozen=True, slots=True)
class _Reading:
    backlog: progress.Backlog
    holdings: NamespaceCounts
    index_bytes: int
    counters: Mapping[str, float]

    def with_prefix(self, prefix: str) -> dict[str, float]:
        return {k.removeprefix(prefix): v for k, v in self.counters.items() if k.startswith(prefix)}


class LibraryCollector(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stats = NamespaceStats()
        self._counting = threading.Lock()
        self._named: set[int] = set()
        self._choose_again_at = 0.0

    def collect(self) -> Iterator[Metric]:
        readings = self._read()
        yield from _pipeline(readings)
        yield from _desks(readings)
        yield from _costs(readings)
        yield from _holdings(readings)
        for name, meaning in COUNTED.items():
            counter = CounterMetricFamily(f"libctx_{name}", meaning, labels=["namespace"])
            for namespace, reading in readings.items():
                counter.add_metric([namespace], reading.counters.get(name, 0))
            yield counter
        yield from self._processes()
        yield from _files(self._engine.store.path.resolve())

    def _read(self) -> dict[str, _Reading]:
        store, indexes = self._engine.store, self._engine.indexes
        with store.reading() as db:
            everyone = namespaces.names(db)
        cursors = {namespace: indexes.cursor(namespace) for namespace in everyone}
        with self._counting, store.reading() as db:
            backlogs, holdings = progress.backlogs(db), self._stats.take(db, cursors)
            named = self._choose(everyone, holdings)
            groups = {everyone[namespace]: [namespace] for namespace in named}
            if others := list(everyone.keys() - named):
                # The label changes with the choice. Otherwise a counter would fall, which reads as a restart.
                groups[f"(others {digest(sorted(named)).hex()[:4]})"] = others
            return {
                label: _Reading(
                    progress.Backlog.total([backlogs[n] for n in group if n in backlogs]),
                    NamespaceCounts.total([holdings[n] for n in group]),
                    sum(map(indexes.bytes, group)),
                    counters.totals(db, group),
                )
                for label, group in sorted(groups.items())
            }

    def _choose(self, names: Mapping[int, str], holdings: Mapping[int, NamespaceCounts]) -> set[int]:
        """The largest namespaces. One keeps its place for a while, so that its series last."""
        if time.monotonic() > self._choose_again_at:
            self._named, self._choose_again_at = set(), time.monotonic() + NAMED_SECONDS
        living = (namespace for namespace, name in names.items() if not namespaces.is_erased(name))
        self._named = set(
            heapq.nlargest(NAMED_NAMESPACES, living, key=lambda n: (n in self._named, holdings[n].records))
        )
        return self._named

    def _processes(self) -> Iterator[Metric]:
        pool = self._engine.worker_pool()
        with self._engine.store.reading() as db:
            stalled = progress.stalled(db)
        yield GaugeMetricFamily("libctx_workers", "Live workers that can do the work.", pool.workers)
        yield GaugeMetricFamily("libctx_dispatchers", "Live dispatchers.", pool.dispatchers)
        yield GaugeMetricFamily("libctx_indexing_stalled", "1 if work waits and is not moving.", stalled)


def _pipeline(readings: Mapping[str, _Reading]) -> Iterator[Metric]:
    depth = _gauge("queue_depth", "Records that wait for vectors.")
    age = _gauge("queue_oldest_age_seconds", "How long the oldest of them has waited.")
    quarantined = _gauge("quarantined_records", "Records set aside after repeated failures.")
    watermark = _gauge("watermark", "Records up to the first that has not reached the stage.", "stage")
    for namespace, reading in readings.items():
        depth.add_metric([namespace], reading.backlog.depth)
        age.add_metric([namespace], reading.backlog.oldest_age_seconds)
        quarantined.add_metric([namespace], reading.backlog.quarantined)
        for stage, mark in asdict(reading.holdings.watermarks).items():
            watermark.add_metric([namespace, stage], mark)
    yield from (depth, age, quarantined, watermark)


def _desks(readings: Mapping[str, _Reading]) -> Iterator[Metric]:
    pressure = _gauge("budget_pressure_ratio", "The last request's tokens over its budget.")
    layings = CounterMetricFamily("libctx_layings", "Desks laid afresh.", labels=["namespace", "reason"])
    swaps = CounterMetricFamily(
        "libctx_swaps", "Records moved on and off desks.", labels=["namespace", "direction"]
    )
    latency = HistogramMetricFamily("libctx_prepare_seconds", "Time taken by prepare.", labels=["namespace"])
    for namespace, reading in readings.items():
        pressure.add_metric([namespace], reading.counters.get("budget_pressure", 0))
        for reason in get_args(Reason):  # Export zeros too: a rate misses the first step of a new series.
            layings.add_metric([namespace, reason], reading.counters.get(f"layings:{reason}", 0))
        for direction in ("in", "out"):
            swaps.add_metric([namespace, direction], reading.counters.get(f"swapped_{direction}", 0))
        counts = {float(bound): count for bound, count in reading.with_prefix("prepare_le:").items()}
        totals = accumulate(counts.get(bound, 0) for bound in LATENCY_BOUNDS)
        bounds = map(floatToGoString, LATENCY_BOUNDS)
        latency.add_metric(
            [namespace], list(zip(bounds, totals, strict=True)), reading.counters.get("prepare_seconds", 0)
        )
    yield from (pressure, layings, swaps, latency)


def _costs(readings: Mapping[str, _Reading]) -> Iterator[Metric]:
    """The request log's figures. A request is counted when its reply is committed, or the next is made."""
    for name, meaning in (
        (
            "weighted_tokens",
            "Input tokens, each weighted by the usual price of reading or writing the cache.",
        ),
        ("dollars", "The list price of input, for models whose price is known."),
    ):
        counter = CounterMetricFamily(f"libctx_input_{name}", meaning, labels=["namespace", "sent"])
        for namespace, reading in readings.items():
            for sent in ("actual", "everything"):
                counter.add_metric([namespace, sent], reading.counters.get(f"{name}:{sent}", 0))
        yield counter


def _holdings(readings: Mapping[str, _Reading]) -> Iterator[Metric]:
    records = _gauge("records", "Records that are not erased.")
    vectors = _gauge("vectors", "Passages that have a vector.")
    memory = _gauge("index_bytes", "Memory taken by the search index in this process.")
    for namespace, reading in readings.items():
        records.add_metric([namespace], reading.holdings.records)
        vectors.add_metric([namespace], reading.holdings.vectors)
        memory.add_metric([namespace], reading.index_bytes)
    yield from (records, vectors, memory)


def _files(path: Path) -> Iterator[Metric]:
    free = shutil.disk_usage(path.parent).free
    yield GaugeMetricFamily("libctx_file_bytes", "Size of the library's file.", files.size(path))
    yield GaugeMetricFamily(
        "libctx_wal_bytes", "Size of its write-ahead log.", files.size(Path(f"{path}-wal"))
    )
    yield GaugeMetricFamily("libctx_disk_free_bytes", "Space left on the disk that holds it.", free)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"libctx_{name}", meaning, labels=["namespace", *labels])


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *_: object) -> None:
        """Does nothing, so that scrapes are not printed."""


class MetricsServer:
    """Serves ``/metrics`` on loopback from a thread. As a context manager it gives the port."""

    def __init__(self, collector: Collector, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(collector)
        self._metrics = make_wsgi_app(registry)
        try:
            self._server = make_server(LOOPBACK, port, self._respond, ThreadingWSGIServer, _QuietHandler)
        except OSError as error:
            raise Unavailable(
                f"Cannot serve metrics on port {port}: {error.strerror}. Name another with --metrics-port."
            ) from error
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, name="libctx-metrics", daemon=True).start()

    def __enter__(self) -> int:
        return self.port

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        """Refuses other Host headers, so that a web page cannot read the metrics through DNS rebinding."""
        if not _LOCAL_HOST.fullmatch(request.get("HTTP_HOST", "")):
            start("403 Forbidden", [("Content-Type", "text/plain")])
            return [b"Use 127.0.0.1 or localhost as the Host.\n"]
        body: Iterable[bytes] = self._metrics(request, start)
        return body


def serve_metrics(engine: Engine, port: int) -> MetricsServer:
    """Port 0 asks the system for a free one."""
    return MetricsServer(LibraryCollector(engine), port)
