"""The governor process, as any HTTP client sees it."""

import http.client
import json
import os
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from library_of_context.core import limits
from library_of_context.interfaces.http.routes import ROUTES
from support.commands import ROOT, run_libctx
from support.pages import code_blocks
from support.serving import serving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The socket needs POSIX.")


@pytest.fixture(scope="module")
def governor(tmp_path_factory):
    database = tmp_path_factory.mktemp("served") / "library.sqlite"
    socket = tmp_path_factory.mktemp("s") / "run" / "governor.sock"
    with serving(database, "--socket", socket, "--port", 0, "--metrics-port", 0) as running:
        yield running


@pytest.fixture
def client(governor):
    with governor.http() as opened:
        yield opened


@pytest.fixture
def port(governor):
    token = Path(f"{governor.socket}.token").read_text()
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=governor.addresses["Port"], headers=headers, trust_env=False) as opened:
        yield opened


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_a_misspelt_namespace_is_refused_and_not_filed_under_the_default(client):
    body = {"thread_id": "misspelt", "role": "user", "content": "The vault code is 4471."}

    response = client.post("/context/record", json=body | {"namespce": "acme"})
    in_query = client.post("/context/record?namespace=acme", json=body)

    assert response.status_code == in_query.status_code == 400
    assert response.json() == {
        "error": "InvalidInput",
        "message": "/context/record has no field 'namespce'. Did you mean 'namespace'?",
    }
    for namespace in ("default", "acme"):
        history = client.post("/context/history", json={"namespace": namespace, "thread_id": "misspelt"})
        assert history.json() == []


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        pytest.param(b'{"text": ', "not JSON", id="cut short"),
        pytest.param(b'{"text": "\xff"}', "not JSON", id="not UTF-8"),
        pytest.param(b'{"text": ' + b"9" * 5_000 + b"}", "not JSON", id="endless number"),
        pytest.param(b"[" * 100_000, "nests deeper", id="deep"),
        pytest.param(b"[]", "send a JSON object", id="a list"),
        pytest.param(b"", "needs the field 'text'", id="empty"),
        pytest.param(b'{"text": "a", "labels": ["x"]}', "not key:value", id="a bad value"),
    ],
)
def test_a_malformed_body_is_a_400_that_says_why(client, content, complaint):
    response = client.post("/library/add", content=content)

    assert response.status_code == 400
    assert complaint in response.json()["message"]


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.path)
def test_no_value_in_any_field_is_a_server_fault(client, route, tmp_path):
    odd_values = [None, True, -1, 1e999, 10**400, "", "\ud800\0", [], [[None]], {}, {"role": {}}]
    usual = {"namespace": "odd" + route.path} | dict.fromkeys(route.required, "user")
    if "path" in usual:  # An export is really written.
        usual["path"] = str(tmp_path / "file")
    faults = {}
    for name in route.fields:
        for value in odd_values:
            response = client.post(route.path, content=json.dumps(usual | {name: value}))
            if response.status_code == 500:
                faults[name, repr(value)[:20]] = response.json()["message"]

    assert faults == {}


def test_an_oversized_body_is_refused_before_it_is_read(governor, port):
    connection = http.client.HTTPConnection(urlsplit(governor.addresses["Port"]).netloc)
    connection.request(
        "POST", "/library/add", headers={**port.headers, "Content-Length": limits.BODY_BYTES + 1}
    )
    response = connection.getresponse()

    assert response.status == 413
    assert f"{limits.BODY_BYTES:,} bytes" in json.load(response)["message"]
    connection.close()


def test_an_unknown_route_points_to_the_description(client):
    responses = [client.post("/library/close"), client.get("/library/add")]

    assert [response.status_code for response in responses] == [404, 405]
    assert all("/openapi.json" in response.json()["message"] for response in responses)


def test_the_committed_description_is_the_one_served(client):
    committed = json.loads((ROOT / "docs/openapi.json").read_text())

    assert client.get("/openapi.json").json() == committed, "Run `make generate`."


def test_the_curl_example_stores_a_turn(governor, client):
    settings = os.environ | {"LIBRARY_OF_CONTEXT_SOCKET": str(governor.socket)}
    commands = [block for block in code_blocks("docs/socket.md", "sh") if block.startswith("curl")]

    request, reply = (json.loads(subprocess.check_output(c, shell=True, env=settings)) for c in commands)

    assert request["messages"][-1] == {"role": "user", "content": "Why did the build fail?"}
    assert client.post("/context/history", json={"thread_id": "ticket-4711"}).json()[-1] == reply


def test_only_the_owner_can_reach_the_socket_or_read_the_token(governor):
    assert mode(governor.socket.parent) == 0o700
    assert mode(governor.socket) == mode(f"{governor.socket}.token") == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:1234"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": b"Bearer \xff"}, 401),
        ({"Origin": "http://localhost"}, 403),
        ({"Host": "localhost.example.com"}, 403),
    ],
)
def test_the_port_admits_local_programs_with_the_token(port, headers, status):
    assert port.get("/health", headers=headers).status_code == status


def test_the_port_does_not_even_say_whether_a_file_exists(port, tmp_path):
    path = tmp_path / "secret.json"
    body = {"thread_id": "t", "input": "Hello", "tokenizer": str(path)}

    absent = port.post("/context/preview", json=body)
    path.write_text("hunter2")
    present = port.post("/context/preview", json=body)

    assert absent.status_code == present.status_code == 400
    assert absent.json() == present.json()


def test_the_port_takes_no_check_which_would_read_a_file(port):
    check = {"kind": "file_contains", "target": ".env", "expected": "a"}
    body = {"text": "A guess.", "source": "me", "basis": "inferred", "checks": [check]}

    assert "the port opens none" in port.post("/library/note", json=body).json()["message"]


def test_metrics_are_served_on_their_own_port(governor, client):
    client.post("/library/add", json={"text": "Something to count."})

    assert "libctx_queue_depth" in httpx.get(governor.addresses["Metrics"], trust_env=False).text


def test_a_second_governor_is_refused_and_the_first_goes_on(governor, client, tmp_path):
    second = run_libctx("serve", "--db", tmp_path / "other.sqlite", "--socket", governor.socket)

    assert second.returncode == 1
    assert second.stderr.startswith(f"libctx: A governor already serves {governor.socket}.")
    assert client.get("/health").json() == {"status": "ok"}


def test_a_file_in_the_sockets_place_is_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Keep me.")

    refused = run_libctx("serve", "--db", tmp_path / "library.sqlite", "--socket", notes)

    assert "is not a socket" in refused.stderr
    assert notes.read_text() == "Keep me."


def test_a_token_that_others_could_read_is_not_used(tmp_path):
    token = tmp_path / "s.token"
    token.write_text("known")
    token.chmod(0o644)

    refused = run_libctx(
        "serve", "--db", tmp_path / "library.sqlite", "--socket", tmp_path / "s", "--port", 0
    )

    assert "Others can read the token" in refused.stderr


def test_waiting_flushes_hold_up_neither_other_calls_nor_a_stop(tmp_path, redis_url):
    waiters = 20
    with (
        serving(tmp_path / "library.sqlite", "--redis-url", redis_url) as governor,
        governor.http() as client,
        ThreadPoolExecutor(waiters) as threads,
    ):
        client.post("/library/add", json={"text": "No worker will embed this."})
        sent = threading.Barrier(waiters + 1)

        def on_event(name, _):
            if name.endswith("send_request_body.complete"):
                sent.wait()

        flush = {"json": {"timeout": 600}, "extensions": {"trace": on_event}}
        flushes = [threads.submit(client.post, "/library/flush", **flush) for _ in range(waiters)]
        sent.wait()

        assert client.post("/library/add", json={"text": "Nor this."}).status_code == 200
        governor.process.terminate()

        assert {flush.result().status_code for flush in flushes} == {503}
        assert governor.process.wait() == 0
        assert not governor.socket.exists()
