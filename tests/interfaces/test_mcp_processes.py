"""``libctx mcp`` as a process, on both transports."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from library_of_context import LibraryOfContext
from library_of_context.core import projects
from library_of_context.text.tokens import counter_for
from support.commands import ROOT, run_libctx
from support.mcp_clients import ask, connected, id_in, over_stdio, shake_hands, started
from support.processes import libctx

FACT = {"text": "The README exists.", "source": "me", "basis": "verified"}
CHECK = {"kind": "path_exists", "target": "README.md"}

NOISY_LIBRARIES = """
import atexit, os, sys

def on_event(event, arguments):
    if event == "import" and arguments[0] in ("apsw", "mcp", "onnxruntime", "tokenizers"):
        os.write(1, f"noise from {arguments[0]}\\n".encode())
        print("buffered noise")

sys.addaudithook(on_event)
atexit.register(os.write, 1, b"noise at exit\\n")
"""
STUCK_DOWNLOAD = """
import sys, threading

def on_event(event, arguments):
    if event == "import" and arguments[0] in ("huggingface_hub", "onnxruntime", "tokenizers"):
        threading.Event().wait()

sys.addaudithook(on_event)
"""


@pytest.fixture
def database(tmp_path):
    return tmp_path / "library.sqlite"


def environment_with(program, folder):
    (folder / "sitecustomize.py").write_text(program)
    return os.environ | {"PYTHONPATH": str(folder)}


def test_the_official_client_over_stdio_in_a_project(database, tmp_path, monkeypatch):
    root = (tmp_path / "shop").resolve()
    for folder in (".git", "src"):
        (root / folder).mkdir(parents=True)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(root / "src"))
    shell = {"kind": "shell", "target": "touch ran"}

    with over_stdio("--project", "--db", database) as tools:
        note = id_in(answer := tools("note", checks=[CHECK, shell], **FACT))
        assert "owner has approved" in answer
        assert "Failing checks" in tools("brief")

    assert not (root / "ran").exists()
    with LibraryOfContext(database, namespace=projects.namespace_of(root)) as library:
        assert (library.read(note).text, library.project_folder()) == (FACT["text"], root)


def test_the_official_client_over_http_behind_the_guards(database):
    @asynccontextmanager
    async def client(mode):
        async with (
            httpx2.AsyncClient(headers=bearer, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as entered,
        ):
            yield entered

    def status(headers):
        return httpx2.post(url, json={}, headers=headers, trust_env=False).status_code

    with libctx("mcp", "--db", database, "--port", 0, stdout=subprocess.PIPE, text=True) as process:
        url, token = re.fullmatch(
            r"(http://127.0.0.1:\S+) \(token in (.+)\)\n", process.stdout.readline()
        ).groups()
        bearer = {"Authorization": f"Bearer {Path(token).read_text()}"}
        for mode in ("auto", "legacy"):
            with connected(client(mode)) as tools:
                record = id_in(tools("add", text=f"The {mode} client was here."))
                assert f"{mode} client" in tools("read", id=record)
                assert "checks" not in tools.listed()["note"].input_schema["properties"]
                assert "no argument 'checks'" in tools.refusal("note", checks=[CHECK], **FACT)

        assert status({}) == status({"Authorization": "Bearer wrong"}) == 401
        assert status(bearer | {"Origin": "http://localhost"}) == 403
        assert status(bearer | {"Host": "elsewhere.invalid"}) == 403
        process.terminate()
        assert process.wait() == 0


def test_only_json_rpc_reaches_stdout_and_the_schemas_are_small(database, tmp_path):
    with LibraryOfContext(database) as library:
        library.add("The walrus is blue.")
        library.flush()
    noisy = environment_with(NOISY_LIBRARIES, tmp_path)

    with started("--db", database, env=noisy, stderr=subprocess.PIPE) as process:
        shake_hands(process)
        listed = ask(process, "tools/list", {})["tools"]
        found = ask(process, "tools/call", {"name": "search", "arguments": {"query": "walrus"}})
        rest, complaints = process.communicate()

    assert "The walrus is blue." in found["content"][0]["text"]
    assert rest == ""
    for noise in ("from apsw", "from mcp", "from onnxruntime", "from tokenizers", "buffered", "at exit"):
        assert noise in complaints
    counter = counter_for(None)
    assert counter.kind == "estimate"
    assert counter.count(json.dumps(listed)) <= 1_500
    documented = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/coding-agents.md").read_text(), re.M)
    assert {tool["name"] for tool in listed} <= set(documented)


def test_neither_the_handshake_nor_the_exit_waits_for_a_model(database, tmp_path):
    with started("--db", database, env=environment_with(STUCK_DOWNLOAD, tmp_path)) as process:
        shake_hands(process)
        search = {"name": "search", "arguments": {"query": "walrus"}}
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search}),
            file=process.stdin,
        )
        assert len(ask(process, "tools/list", {})["tools"]) == 13
        process.stdin.close()
        assert process.wait() == 0


def test_a_call_is_answered_though_the_input_has_ended(database):
    add = {"name": "add", "arguments": {"text": "Piped in."}}
    with started("--db", database) as process:
        shake_hands(process)
        output, _ = process.communicate(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": add})
        )

    assert json.loads(output)["result"]["content"][0]["text"].startswith("Stored as")


def test_twenty_connections_that_end_by_closing_stdin_leave_no_process(database):
    for _ in range(5):
        with ExitStack() as stack:
            servers = [
                stack.enter_context(started("--db", database, start_new_session=True)) for _ in range(4)
            ]
            for process in servers[1:]:
                shake_hands(process)
            ask(servers[-1], "tools/call", {"name": "add", "arguments": {"text": "Left to be indexed."}})
            for process in servers:
                process.stdin.close()
            for process in servers:
                assert process.wait() == 0
                with pytest.raises(ProcessLookupError):
                    os.killpg(process.pid, 0)


@pytest.mark.parametrize(
    ("flags", "said"), [(["--namespace", "*"], "reserved"), (["--project", "missing"], "not a folder")]
)
def test_a_bad_start_is_one_line_on_stderr(database, flags, said):
    run = run_libctx("mcp", "--db", database, *flags)

    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)
    assert said in run.stderr
