"""The support bot as it is deployed: gunicorn with --preload and two workers, and 200 users at once."""

import asyncio
import os
import re
import socket
import subprocess
import sys

import httpx
import pytest

from library_of_context import LibraryOfContext
from support.commands import ROOT
from support.mock_provider import Reply, providing

USERS = 200
QUESTION = "How many days do I have to return an unused item?"


def owners(text):
    """Each user's texts hold words that end in that user's number."""
    return {int(number) for number in re.findall(r"zq[a-z]+(\d+)", text)}


@pytest.fixture
def provider():
    def model(prompt):
        return Reply(f"Reply {len(serving.prompts)} for zqreply{min(owners(prompt.text))}.")

    with providing(model, window_tokens=4_000) as serving:
        serving.socket.listen(2 * USERS)
        yield serving


@pytest.fixture
def address(provider, path, tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=2 * USERS) as listener:
        flags = f"app:app --preload --workers 2 --worker-class asgi --bind fd://{listener.fileno()}"
        log = ["--access-logfile", tmp_path / "access.log", "--access-logformat", "%(p)s"]
        with subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *flags.split(), *log],
            cwd=ROOT / "examples/support_bot",
            env=os.environ | provider.environment | {"SUPPORT_DB": str(path)},
            pass_fds=[listener.fileno()],
        ) as server:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            listener.close()  # So that a server which fails to start refuses connections.
            try:
                yield url
            finally:
                server.terminate()


async def visit(http, n):
    async def call(method, route, status=None, **body):
        response = await http.request(method, route, json=body, headers={"X-User": f"person{n}@example.org"})
        assert response.status_code == status if status else response.is_success, response.text
        return response

    if n % 20 == 0:
        for text in (f"Call me zqformer{n}.", f"Call me zqname{n}."):
            await call("PUT", "/me/instructions", text=text)
    await call("POST", "/chats/main/messages", text=f"I want to return order zqorder{n}.", page=f"zqpage{n}")
    reply = (await call("POST", "/chats/main/messages", text=QUESTION)).text
    assert owners(reply) == {n}
    if n % 20 == 1:
        await call("POST", "/chats/unused/regenerate", status=404)
        again = (await call("POST", "/chats/main/regenerate")).text
        history = (await call("GET", "/chats/main/messages")).json()
        assert [each["text"] for each in history[2:]] == [QUESTION, again] != [QUESTION, reply]
        await call("POST", "/chats/main/messages", text=f"It is order zqedited{n}.", replaces=1)
    if n % 20 == 2:
        assert (await call("DELETE", "/me")).json()["erased"] == 4


async def crowd(address):
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(base_url=address, timeout=240, limits=limits) as http:
        await asyncio.gather(*(visit(http, n) for n in range(USERS)))
        bad = {"text": "Hello", "replaces": 99}
        return await http.post("/chats/main/messages", json=bad, headers={"X-User": "person3@example.org"})


@pytest.mark.timeout(300)
def test_no_users_word_reaches_anothers_request(address, provider, path, tmp_path):
    refused = asyncio.run(crowd(address))

    assert (refused.status_code, "0 to 4" in refused.text) == (400, True)
    assert len(set((tmp_path / "access.log").read_text().split())) == 2
    sent = {n: [] for n in range(USERS)}
    for prompt in provider.prompts:
        [n] = owners(prompt.text)
        sent[n].append(prompt)
    for n, (first, second, *later) in sent.items():
        assert second.messages[: len(first.messages)] == first.messages
        assert "within 30 days of delivery" in second.text
        assert "30 jours" not in second.text
        assert "zqformer" not in second.text
        assert (f"zqname{n}" in second.messages[0]["content"]) == (n % 20 == 0)
        assert all("zqorder" not in prompt.text for prompt in later[1:])
    with LibraryOfContext(path) as library:
        staying = {f"user:person{n}@example.org" for n in range(USERS) if n % 20 != 2}
        assert {each.name for each in library.namespaces()} == staying | {"team:help"}
