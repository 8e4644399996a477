"""The dashboard and the alerts, against a real Prometheus that scrapes the running pipeline.

A query for a misspelt metric succeeds with no data, so each query has to return some.
"""

import json
import math
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from library_of_context import connect
from support.processes import eventually, pipeline, require, running
from support.serving import serving

ROOT = Path(__file__).parents[2]
OPS, GRAFANA = ROOT / "ops", ROOT / "grafana"
DASHBOARD = json.loads((GRAFANA / "dashboards/libctx.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
TARGET = "127.0.0.1:" + re.search(r"METRICS_PORT:-(\d+)", (ROOT / "Procfile").read_text())[1]
"""Where the Procfile's governor serves metrics."""


class Prometheus:
    def __init__(self, client):
        self._client = client
        self._scraped_at = None

    def get(self, path, **parameters):
        response = self._client.get(f"/api/v1/{path}", params=parameters)
        assert response.is_success, response.text
        return response.json()["data"]

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self._client.get("/-/ready").is_success

    def series(self, query):
        """The labels of each result, or nothing unless every value is finite.

        It asks as of the last awaited scrape. A later one may time out, which would hide every series.
        """
        results = self.get("query", query=query, time=self._scraped_at)["result"]
        finite = all(math.isfinite(float(result["value"][1])) for result in results)
        return [result["metric"] for result in results if finite]

    def await_scrapes(self, count):
        """Until this many have begun since the call, and succeeded."""
        for _ in range(count):
            query = f"timestamp(up) > {time.time()} and up == 1"
            (scrape,) = eventually(lambda query=query: self.get("query", query=query)["result"])
            self._scraped_at = scrape["value"][1]


@contextmanager
def scraping(target, folder):
    """Prometheus with our configuration, but for the target's port and the intervals."""
    configuration = (OPS / "prometheus.yml").read_text()
    assert TARGET in configuration
    quick = re.sub(r"_interval: \w+", "_interval: 500ms", configuration.replace(TARGET, target))
    (folder / "prometheus.yml").write_text(quick)
    shutil.copy(OPS / "alerts.yml", folder)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    with (
        running("prometheus", *flags, cwd=folder) as process,
        httpx.Client(base_url=f"http://{address}", trust_env=False) as client,
    ):
        prometheus = Prometheus(client)
        eventually(lambda: process.poll() is not None or prometheus.is_ready())
        assert process.poll() is None, "Prometheus exited. Its log is in the captured output."
        yield prometheus


def converse(library, turns):
    with library.open_context_governor("ticket-4711", token_budget=1_000) as context:
        for turn in range(turns):
            context.prepare(f"Why did build {turn} fail? " + "The log says that a step ran late. " * 8)
            context.commit(f"Build {turn} ran out of disk.")
    eventually(lambda: library.flush(timeout=10))


def panel_queries(namespace):
    """Each query as Grafana would send it, with the legend that names its results."""
    for panel in PANELS:
        for target in panel["targets"]:
            query = target["expr"].replace("$namespace", namespace).replace("$__rate_interval", "5m")
            yield query, target["legendFormat"]


def selectors(expression):
    """The series that an expression reads: each name that is not a function, with its matchers."""
    return re.findall(r"\b[a-z_]\w*\b(?!\s*\()(?:\{.*?\})?", expression)


def test_every_panel_variable_and_alert_has_data(tmp_path, redis_url):
    require("prometheus", apt="prometheus", brew="prometheus")
    path = tmp_path / "library.sqlite"
    with (
        serving(path, "--redis-url", redis_url, "--metrics-port", 0) as governor,
        pipeline(path, redis_url),
        scraping(urlsplit(governor.addresses["Metrics"]).netloc, tmp_path) as prometheus,
        connect(governor.socket, namespace="support") as library,
    ):
        converse(library, 1)
        prometheus.await_scrapes(1)
        converse(library, 20)
        prometheus.await_scrapes(2)

        metric, label = re.fullmatch(r"label_values\((.+), (\w+)\)", VARIABLES["namespace"]["query"]).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": metric}) == ["support"]

        for namespace in ("support", VARIABLES["namespace"]["allValue"]):
            for query, legend in panel_queries(namespace):
                found = prometheus.series(query)
                assert found, f"No finite data from {query}"
                named = set(re.findall(r"\{\{(\w+)\}\}", legend))
                assert all(named <= set(labels) for labels in found), query
        for query, _ in panel_queries("another"):
            assert bool(prometheus.series(query)) == ("another" not in query), query

        eventually(
            lambda: "unknown" not in [r["health"] for r in prometheus.get("rules")["groups"][0]["rules"]]
        )
        (group,) = prometheus.get("rules")["groups"]
        for rule in group["rules"]:
            assert selectors(rule["query"])
            for selector in selectors(rule["query"]):
                assert prometheus.series(selector), f"{rule['name']} reads {selector}, which has no data"
            assert rule["health"] == "ok"
            assert rule["annotations"]["action"]

        served = prometheus.get("series", **{"match[]": '{__name__=~"libctx_.+"}'})
        assert "ticket-4711" not in json.dumps(served)
        names = {re.sub(r"_(bucket|count|sum)$", "", labels["__name__"]) for labels in served}
        assert names == set(re.findall(r"`(libctx_\w+)", (ROOT / "docs/operating.md").read_text()))


def test_each_alert_fires_and_stays_quiet_when_it_should():
    require("promtool", apt="prometheus", brew="prometheus")
    result = subprocess.run(["promtool", "test", "rules", OPS / "alerts_test.yml"], capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()

    alerts = set(re.findall(r"- alert: (\w+)", (OPS / "alerts.yml").read_text()))
    cases = (OPS / "alerts_test.yml").read_text()
    assert set(re.findall(r"- alertname: (\w+)", cases)) == alerts
    assert set(re.findall(r"alertname: (\w+),.*exp_alerts: \[\]", cases)) == alerts
    assert set(re.findall(r"`(Libctx\w+)`", (ROOT / "docs/operating.md").read_text())) == alerts


def test_each_panel_explains_itself_and_uses_the_provisioned_source():
    for panel in PANELS:
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["targets"]
        assert panel["datasource"]["uid"] == "${datasource}"
    provisioned = (GRAFANA / "provisioning/datasources/libctx.yml").read_text()
    assert f"uid: {VARIABLES['datasource']['current']['value']}\n" in provisioned
