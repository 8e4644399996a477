"""Real coding agents against a scripted provider. ``make hosts`` installs them."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.mock_provider import Call, Reply, providing, scripted
from support.real_hosts import Machine, only_loopback, program

CODEX_CONFIG = """
openai_base_url = "{url}/v1"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
"""
AIDER_FLAGS = ("--no-git", "--no-check-update", "--no-analytics", "--yes-always", "--no-show-model-warnings")
WORD = "quince-7431"

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def machine(tmp_path):
    with only_loopback():
        yield Machine(tmp_path)


class ClaudeCode:
    name, budget = "claude", 26_000
    flags = ("--allowedTools", "Bash,mcp__library-of-context", "--permission-mode", "default", "-p")

    def configure(self, machine, url):
        machine.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": url}}))

    def shell(self, command):
        return Call("Bash", {"command": command})

    def tool(self, server, name, **arguments):
        return Call(f"mcp__{server}__{name}", arguments)


class Codex:
    name, budget = "codex", 22_000
    flags = ("exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust")

    def configure(self, machine, url):
        machine.write(".codex/config.toml", CODEX_CONFIG.format(url=url))
        machine.write(".codex/auth.json", json.dumps({"OPENAI_API_KEY": "dummy"}))

    def shell(self, command):
        return Call("exec", f"text((await tools.exec_command({json.dumps({'cmd': command})})).output);")

    def tool(self, server, name, **arguments):
        if server == "libctx":
            return Call(name, arguments, namespace=f"mcp__{server}")
        return Call(
            "exec", f"text(await tools.mcp__{server.replace('-', '_')}__{name}({json.dumps(arguments)}));"
        )


class Opencode:
    name, budget, flags = (
        "opencode",
        18_000,
        ("run", "--title", "Logs", "--model", "anthropic/claude-sonnet-4-5"),
    )

    def configure(self, machine, url):
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}
        machine.write(".config/opencode/opencode.json", json.dumps({"provider": provider, "snapshot": False}))

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Read a log"})

    def tool(self, server, name, **arguments):
        return Call(f"{server}_{name}", arguments)


class Pi(ClaudeCode):
    name, budget, flags = "pi", 10_000, ("--provider", "mock", "--model", "mock", "--print")

    def configure(self, machine, url):
        provider = {
            "baseUrl": f"{url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "mock"}],
        }
        machine.write(".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))

    def shell(self, command):
        return Call("bash", {"command": command})


@pytest.mark.parametrize(
    "host",
    [
        ClaudeCode(),
        Codex(),
        *(pytest.param(each, marks=pytest.mark.more_hosts) for each in (Opencode(), Pi())),
    ],
    ids=lambda host: host.name,
)
def test_under_run_a_host_fetches_a_step_that_left_the_desk(machine, host):
    for n in range(12):
        lines = [f"Batch {n} moved pallet {k} to the loading bay." for k in range(150)]
        lines[75] += f" The gate code is {WORD}." * (n == 0)
        machine.write(f"shop/day{n}.log", "\n".join(lines))
    fetched = []

    def model():
        prompt = yield
        for n in range(12):
            prompt = yield Reply(calls=[host.shell(f"cat day{n}.log")])
            if (
                n
                and WORD not in prompt.text
                and (listed := re.search(r"day0\.log.*?\[([a-z]+)\]", prompt.text))
            ):
                break
        assert "library_read gives a result by its id" in prompt.text
        prompt = yield Reply(
            calls=[call := host.tool("libctx", "library_read", id=listed[1], pattern="gate")]
        )
        fetched.append(prompt.text.partition(call.id)[2])
        prompt = yield Reply(calls=[call := host.tool("libctx", "library_search", query="gate code")])
        fetched.append(prompt.text.partition(call.id)[2])
        yield Reply("All read.")

    with providing(scripted(model()), window_tokens=host.budget) as provider:
        host.configure(machine, provider.url)
        run = machine.libctx(
            "run", "--budget", host.budget, "--", program(host.name), *host.flags, "Go through them."
        )
    assert (run.returncode, "All read." in run.stdout) == (0, True), run.stdout + run.stderr
    assert [WORD in text for text in fetched] == [True, True], fetched
    sent, whole = re.search(r"([\d,]+) tokens in place of about ([\d,]+)", run.stderr).groups()
    assert int(sent.replace(",", "")) < int(whole.replace(",", ""))


def test_with_install_a_note_from_each_host_reaches_the_other(machine):
    claude, codex = ClaudeCode(), Codex()
    notes = ["Refunds need the sandbox flag.", "Invoices are rounded to whole cents."]
    openings = []

    def model():
        prompt = yield
        for host, text in zip((claude, codex), notes, strict=True):
            openings.append(prompt.text)
            note = {"text": text, "source": "the test run", "basis": "reported", "category": "decision"}
            for _ in range(240):  # A host does not wait for an MCP server, and this model is instant.
                prompt = yield Reply(calls=[call := host.tool("library-of-context", "note", **note)])
                if not re.search("not a function|No such tool", prompt.text.partition(call.id)[2]):
                    break
                time.sleep(1)
            prompt = yield Reply("Noted.")
        openings.append(prompt.text)
        yield Reply("Hello.")

    with providing(scripted(model()), window_tokens=100_000) as provider:
        for host, name in ((claude, "claude-code"), (codex, "codex")):
            host.configure(machine, provider.url)
            assert machine.libctx("install", name).returncode == 0
        codex.flags += ("--config=mcp_servers.library-of-context.startup_timeout_sec=240",)
        for host in (claude, codex, claude):
            run = machine.run(program(host.name), *host.flags, "Start.", MCP_TIMEOUT="240000")
            assert run.returncode == 0, run.stdout + run.stderr
    seen = [[note in opening for note in notes] for opening in openings]
    assert seen == [[False, False], [True, False], [True, True]]
    assert all(note in machine.libctx("notes").stdout for note in notes)


def test_codex_with_its_own_provider_gets_the_secret_in_its_environment(machine):
    with providing(lambda _: Reply("Hello."), window_tokens=100_000) as provider:
        table = f'name = "Gateway"\nbase_url = "{provider.url}/v1"\nenv_key = "OPENAI_API_KEY"'
        table += '\nenv_http_headers = { X-Team = "TEAM" }'
        machine.write(".codex/config.toml", f'model_provider = "gateway"\n[model_providers.gateway]\n{table}')
        run = machine.libctx("run", "--", program("codex"), *Codex.flags, "Start.", TEAM="shop")
    assert "1 request sent" in run.stderr, run.stderr
    headers = provider.requests[-1][2]
    assert (headers["x-team"], "x-library-secret" in headers) == ("shop", False)


def test_codexs_own_project_reaches_the_provider_and_its_commands(machine):
    def model():
        yield
        prompt = yield Reply(calls=[Codex().shell("echo in-$OPENAI_PROJECT")])
        yield Reply("Kept." if "in-proj_shop" in prompt.text else "Lost.")

    with providing(scripted(model()), window_tokens=100_000) as provider:
        Codex().configure(machine, provider.url)
        run = machine.libctx("run", "--", program("codex"), *Codex.flags, "Go.", OPENAI_PROJECT="proj_shop")
    assert ("Kept." in run.stdout, "403" in run.stderr.split()) == (True, False), run.stderr
    assert {headers["openai-project"] for _, _, headers in provider.requests} == {"proj_shop"}


@pytest.mark.more_hosts
@pytest.mark.parametrize(
    ("host", "flags"),
    [
        ("opencode", ("run", "--title", "Logs", "--model", "google/gemini-2.5-pro")),
        ("opencode", ("run", "--title", "Logs", "--model", "amazon-bedrock/amazon.nova-pro-v1:0")),
        ("pi", ("--model", "google/gemini-2.5-pro", "--print")),
        ("pi", ("--model", "amazon-bedrock/amazon.nova-pro-v1:0", "--print")),
        ("aider", (*AIDER_FLAGS, "--model", "gemini/gemini-2.5-pro", "--message")),
    ],
)
def test_a_call_to_gemini_or_bedrock_is_sent_only_if_it_is_within_the_budget(machine, host, flags):
    calls = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(400)  # The host then stops.

    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        url, names = f"http://127.0.0.1:{provider.server_port}", ("google", "amazon-bedrock")
        options = {"provider": {name: {"options": {"baseURL": url, "apiKey": "dummy"}} for name in names}}
        machine.write(".config/opencode/opencode.json", json.dumps(options))
        machine.write(
            ".pi/agent/models.json", json.dumps({"providers": {name: {"baseUrl": url} for name in names}})
        )
        variables = dict.fromkeys(("GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy")
        variables |= {"GEMINI_API_BASE": url, "AWS_BEDROCK_FORCE_HTTP1": "1", "AWS_REGION": "us-east-1"}
        variables |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "AWS_EC2_METADATA_DISABLED": "true"}

        def run(budget):
            return machine.libctx("run", "--budget", budget, "--", program(host), *flags, "Hi.", **variables)

        refused = run(100)
        assert "over the budget of 100 tokens" in " ".join((refused.stdout + refused.stderr).split())
        assert (calls, ": 0 passed" in refused.stderr) == ([], True), refused.stderr
        passed = run(100_000)
        provider.shutdown()
    assert b"Hi." in calls[0]
    assert f": {len(calls)} passed unchanged within the budget, and 0 refused" in passed.stderr


@pytest.mark.more_hosts
def test_aider_is_redirected_although_its_own_files_name_the_upstream(machine):
    with providing(lambda _: Reply("Nothing to edit."), window_tokens=100_000) as provider:
        machine.write("shop/.env", f"OPENAI_API_BASE={provider.url}/v1\n")
        flags = [*AIDER_FLAGS, "--model", "gpt-4o", "--message", "Hello."]
        run = machine.libctx("run", "--", program("aider"), *flags, LITELLM_LOCAL_MODEL_COST_MAP="True")
    assert "Nothing to edit." in run.stdout
    assert "1 request sent" in run.stderr
