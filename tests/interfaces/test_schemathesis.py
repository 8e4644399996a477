"""Requests generated from the API's description do not make the governor fail.

They go to the port, which opens no files. ``SCHEMATHESIS_EXAMPLES=300`` makes a long run of it.
"""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from library_of_context import LibraryOfContext
from library_of_context.interfaces.http import openapi
from library_of_context.interfaces.http.routes import ROUTES
from support.serving import serving

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 6))
THREAD = "support"
CALL = {"id": "c1", "type": "function", "function": {"name": "library_search", "arguments": '{"query":"a"}'}}
NEED_FILES = {"/library/export", "/library/import", "/library/ingest"}


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    database = folder / "library.sqlite"
    flags = ("--socket", folder / "s", "--port", 0, "--redis-url", "", "--allow-erase")
    with LibraryOfContext(database, namespace="default", redis_url="") as library:
        library.open_context_governor(THREAD).prepare("Which port does staging use?")
        library.flush()  # The model is fetched here, if it has to be.
        with pytest.MonkeyPatch.context() as environment:
            environment.setenv("HF_HUB_OFFLINE", "1")  # A generated tokenizer's name fetches nothing.
            environment.chdir(folder)
            with serving(database, *flags) as governor:
                environment.undo()
                token = Path(f"{governor.socket}.token").read_text()
                with httpx.Client(
                    base_url=governor.addresses["Port"],
                    headers={"Authorization": f"Bearer {token}"},
                    trust_env=False,
                    timeout=60,
                ) as client:
                    yield SimpleNamespace(
                        client=client, library=library, api=schemathesis.openapi.from_dict(openapi.describe())
                    )


def real_body(library, route):
    """One that succeeds. What is generated would seldom name a record that exists."""
    first, second = (library.note(f"Use port {n}.", source="Ana", basis="reported").id for n in (80, 81))
    context = library.open_context_governor(THREAD)
    rule = context.protect("Be brief.", label="style").id
    ids = {"release": rule, "promote": context.record("user", "Hello.").id}
    real = {
        **dict.fromkeys(("text", "content", "input", "reply", "query", "why", "done"), "Staging uses 8081."),
        "thread_id": THREAD,
        "id": ids.get(route.method, first),
        "ids": [first],
        "name": first,
        "source": first,
        "target": second,
        "mark": "resolved",
        "basis": "reported",
        "role": "user",
        "messages": [{"role": "user", "content": "Which port does staging use?"}],
        "call": CALL,
        "number": 1,
        "timeout": 0,
    }
    if route.method == "note":
        real["supersedes"] = first
    return {name: value for name, value in real.items() if name in route.fields}


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.path)
def test_no_request_gets_a_server_error(port, route):
    real, operation = real_body(port.library, route), port.api[route.path]["POST"]
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])

    def send(body):
        if isinstance(body, dict) and isinstance(
            wait := body.get("timeout", real.get("timeout")), int | float
        ):
            body = body | {"timeout": min(wait, 0)}
        content = body if isinstance(body, bytes) else json.dumps(body)
        response = port.client.post(route.path, content=content)
        # Offline, nobody can tell whether a well-formed name is on the hub, and 503 says so.
        needs_the_hub = response.status_code == 503 and "could not be fetched (Offline" in response.text
        assert response.status_code < 500 or needs_the_hub, f"{body!r}: {response.text}"
        return response

    @seed(8)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def generate(case):
        send(body := case.body if isinstance(case.body, dict | list | str | int | float | bytes) else None)
        # One bad field would hide the rest, so each also goes alone into the real body.
        for name in body if isinstance(body, dict) else ():
            send(real | {name: body[name]})

    if route.path not in NEED_FILES:
        response = send(real)
        assert response.is_success, response.text
    generate()
