"""The examples and the manual's code, run with the real SDKs against a provider that judges each request."""

import re
import runpy
from contextlib import ExitStack

import agents
import openai
import pytest

from support.commands import ROOT
from support.mock_provider import Call, Reply, providing, scripted
from support.pages import code_blocks

EXAMPLES = ROOT / "examples"
BUILD_LOGS = runpy.run_path(str(EXAMPLES / "build_logs.py"))
DETAIL = "zlib stays at 1.2.13"


@pytest.fixture
def provide(monkeypatch):
    def start(model, window_tokens):
        provider = stack.enter_context(providing(model, window_tokens=window_tokens))
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        return provider

    with ExitStack() as stack:
        yield start


def investigator():
    """Reads every log, by when the first has left the desk, and then pages one of its lines back in."""
    yield
    prompt = yield Reply(calls=[Call("build_log", {"build": 1}), Call("build_log", {"build": 2})])
    assert DETAIL in prompt.text
    for build in range(3, 9):
        prompt = yield Reply(calls=[Call("build_log", {"build": build})])
    assert DETAIL not in prompt.text
    prompt = yield Reply(calls=[Call("library_search", {"query": "vendored zlib"})])
    assert "[This conversation]" in str(prompt.messages[-1])
    record_id = re.findall(r"([a-z]{10}) tool:", prompt.text.rpartition(DETAIL)[0])[-1]
    prompt = yield Reply(calls=[Call("library_read", {"id": record_id, "pattern": "waiver"})])
    yield Reply("The first build said: " + re.search(r"line 31: ([\w:. ]+)", str(prompt.messages[-1]))[1])


@pytest.mark.parametrize("example", ["openai_chat", "openai_responses", "anthropic_messages"])
def test_a_tool_loop_outgrows_its_budget_and_pages_a_lost_line_back_in(example, provide, monkeypatch, capsys):
    provider = provide(scripted(investigator()), BUILD_LOGS["TOKEN_BUDGET"])
    monkeypatch.syspath_prepend(EXAMPLES)

    runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")

    answer = capsys.readouterr().out.splitlines()[-1]
    assert answer == f"The first build said: note: the vendored {DETAIL} until the waiver runs out"
    assert all(BUILD_LOGS["TASK"] in prompt.text for prompt in provider.prompts)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"role": "user", "content": "word " * 100}, "too long"),
        ({"role": "tool", "tool_call_id": "a", "content": ""}, "without its call"),
    ],
)
def test_the_mock_refuses_what_a_provider_would(provide, message, reason):
    provide(lambda prompt: Reply("Accepted."), 100)

    with openai.OpenAI() as client, pytest.raises(openai.BadRequestError, match=reason):
        client.chat.completions.create(model="any", messages=[message])


def test_the_manuals_examples_run(provide, tmp_path, monkeypatch, capsys):
    def model(prompt):
        if prompt.body.get("tools") and prompt.messages[-1]["role"] == "user":
            return Reply(calls=[Call("library_search", {"query": "deploy"})])
        return Reply(f"Reply {len(provider.prompts)}.")

    provider = provide(model, 16_000)
    monkeypatch.chdir(tmp_path)
    agents.set_tracing_disabled(True)  # Its traces would go to OpenAI, whatever the base URL.

    names = {}
    for block in code_blocks("docs/agents.md", "python"):
        exec(block, names)

    assert capsys.readouterr().out.splitlines() == [f"Reply {n}." for n in (2, 3, 3, 4, 5, 6)]
    assert provider.prompts[3].body["system"][0]["text"] == "Be brief."
