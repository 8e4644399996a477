"""``libctx run`` with small programs in place of an agent. tests/hosts has the real ones."""

import json
import os
import signal
import socket
import socketserver
import ssl
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import dotenv
import pytest

from library_of_context import InvalidInput
from library_of_context.interfaces.launcher import hosts
from library_of_context.interfaces.launcher.hosts import claude_code, codex
from library_of_context.interfaces.launcher.launch import Launch
from library_of_context.interfaces.launcher.network import Network
from support.commands import LIBCTX, run_libctx
from support.mock_provider import MockProvider, Reply, providing
from support.processes import require, running

CLIENT = """
import json, os, sys, urllib.error, urllib.request
def post(url, words):
    body = json.dumps({"model": "mock", "max_tokens": 9, "messages": words}).encode()
    try:
        return urllib.request.urlopen(url, body).status
    except urllib.error.HTTPError as error:
        return json.load(error)["error"]["message"]
talk = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " + "la " * 99} for n in range(41)]
openai, anthropic = os.environ["OPENAI_BASE_URL"], os.environ["ANTHROPIC_BASE_URL"]
"""


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if (
            name.upper().startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE_", "CODEX_", "AZURE_"))
            or "_PROXY" in name.upper()
        ):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(claude_code, "MANAGED_FOLDER", tmp_path / "managed")
    monkeypatch.setattr(codex, "SYSTEM_FILE", tmp_path / "managed/config.toml")


def run_client(code, *flags, **environment):
    return run_libctx("run", *flags, "--", sys.executable, "-c", CLIENT + code, **environment)


def test_a_program_is_governed_on_its_way_to_each_of_its_own_upstreams():
    code = """
print(post(openai + "/chat/completions", talk), post(anthropic + "/v1/messages", talk))
print(post(openai.replace("/http/127.0.0.1", "/http/localhost") + "/chat/completions", talk))
print(post(openai.replace("/http/", "0/http/") + "/chat/completions", talk))
print(openai)
sys.exit(7)
"""
    with (
        providing(lambda _: Reply("Hi."), window_tokens=2_000) as one,
        providing(lambda _: Reply("Hi."), window_tokens=2_000) as other,
    ):
        run = run_client(
            code, "--budget", 2_000, OPENAI_BASE_URL=f"{one.url}/v1", ANTHROPIC_BASE_URL=other.url
        )
    statuses, elsewhere, guessed, url = run.stdout.splitlines()
    assert (run.returncode, statuses) == (7, "200 200")
    assert [prompt.format for prompt in (*one.prompts, *other.prompts)] == ["openai", "anthropic"]
    assert "not this run's upstream" in elsewhere
    assert "whole base URL" in guessed
    assert run.stderr.startswith("libctx: 2 requests sent ")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(url.split(":")[2].split("/")[0])))


def test_two_runs_in_one_thread_each_count_their_own_requests():
    ask = """
def ask(turns):
    named = urllib.request.Request(openai + "/chat/completions", headers={"X-Library-Thread": "both"})
    post(named, talk[:turns])
"""
    with providing(lambda _: Reply("Hi."), window_tokens=9_000) as provider:
        command = [*LIBCTX, "run", "--upstream", provider.url, "--", sys.executable, "-uc"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with running(*command, CLIENT + ask + "ask(1); print(); input()", **pipes, text=True) as first:
            first.stdout.readline()
            second = run_client(ask + "ask(1); ask(1)", "--upstream", provider.url)
            assert "1 request sent" in first.communicate("\n")[1]
    assert "2 requests sent" in second.stderr


def test_the_total_includes_requests_from_before_a_thread_was_renamed():
    code = """
hello = [{"role": "user", "content": "Hello."}]
for words in (hello, hello, *[[*hello, {"role": "assistant", "content": "Hi."}, talk[n]] for n in (0, 2)]):
    post(openai + "/chat/completions", words)
"""
    with providing(lambda _: Reply("Hi."), window_tokens=9_000) as provider:
        assert "4 requests sent" in run_client(code, "--upstream", provider.url).stderr


def test_the_budget_that_is_advised_is_not_that_of_a_hosts_larger_fallback_request():
    code = """
for size in (3000, 3000, 6000):
    print(post(openai + "/chat/completions", [{"role": "system", "content": "la " * size}, talk[0]]))
"""
    with providing(lambda _: Reply("Hi."), window_tokens=9_000) as provider:
        run = run_client(code, "--budget", 500, "--upstream", provider.url)
    assert run.stderr.split("Raise")[1:] == [run.stdout.splitlines(keepends=True)[0].split("Raise")[1]]


def test_codexs_built_in_provider_carries_the_secret_in_a_header_that_the_upstream_does_not_get(tmp_path):
    (codex := tmp_path / "codex").write_text(f"""#!{sys.executable}
import json, os, sys, urllib.request, urllib.error
url = json.loads(sys.argv[-1].partition("openai_base_url=")[2]) + "/models"
for headers in ({{}}, {{"OpenAI-Project": os.environ["OPENAI_PROJECT"]}}):
    try:
        print(urllib.request.urlopen(urllib.request.Request(url, None, headers)).status)
    except urllib.error.HTTPError as error:
        print(error.status)
""")
    codex.chmod(0o700)
    with providing(lambda _: Reply("Hi."), window_tokens=9_000) as provider:
        for own in ("proj_shop", ""):
            run = run_libctx("run", "--upstream", provider.url, "--", codex, OPENAI_PROJECT=own)
            assert run.stdout == "403\n200\n"
    assert [headers.get("openai-project") for _, _, headers in provider.requests] == ["proj_shop", None]


OPENCODE = """#!/usr/bin/env node
import(JSON.parse(process.env.OPENCODE_CONFIG_CONTENT).plugin[0]).then(async () => {
  const long = "la ".repeat(3000), picture = "iVBORw0KGgo" + "aB3/".repeat(9000);
  for (const [path, body] of [
    ["/models/gemini:generateContent", { contents: ["Hello.", { inlineData: { data: picture } }] }],
    ["/models/gemini:generateContent", { contents: [long] }],
    ["/model/claude/converse", { messages: [long] }],
    ["/radius/messages", { context: { messages: [long] } }],
    ["/share", { transcript: long }],
  ]) {
    const options = { method: "POST", headers: { "Content-Type": "application/json" } };
    const request = new Request(process.argv[2] + path, { ...options, body: JSON.stringify(body) });
    const response = await fetch(request);
    await response.text();
    console.log(response.status);
  }
});
"""


def test_a_scripted_hosts_call_in_another_format_passes_only_within_the_budget(tmp_path):
    require("node", apt="nodejs", brew="node")
    (opencode := tmp_path / "opencode").write_text(OPENCODE)
    opencode.chmod(0o700)
    with providing(lambda _: Reply("Hi."), window_tokens=9_000) as provider:
        run = run_libctx("run", "--budget", 2_000, "--", opencode, provider.url)
    assert run.stdout.split() == ["200", "400", "400", "400", "200"], run.stderr
    assert [path for _, path, _ in provider.requests] == ["/models/gemini:generateContent", "/share"]
    (summary,) = run.stderr.splitlines()
    assert summary.endswith("1 passed unchanged within the budget, and 3 refused.")


def test_a_small_budget_and_a_silent_upstream_each_get_one_line_with_the_remedy():
    code = """
for _ in range(2):
    print(post(openai + "/chat/completions", [{"role": "system", "content": "la " * 3000}, talk[0]]))
    print(post(openai + "/chat/completions", talk[:1]))
"""
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = run_client(code, "--budget", 2_000, "--upstream", f"http://127.0.0.1:{silent.getsockname()[1]}")
    for small, unreachable in (run.stdout.splitlines()[:2], run.stderr.splitlines()):
        assert "Raise --budget to" in small
        assert "name another with --upstream" in unreachable


@pytest.mark.parametrize(
    ("command", "status", "remedy"),
    [(["clawed"], 127, "Install it"), ([__file__], 126, "interpreter"), ([], 1, "libctx run -- claude")],
)
def test_a_command_that_cannot_run_gets_one_line(command, status, remedy):
    run = run_libctx("run", "--", *command)
    (line,) = run.stderr.splitlines()
    assert (run.returncode, remedy in line) == (status, True)


def test_a_script_whose_interpreter_is_missing_gets_one_line(tmp_path):
    (script := tmp_path / "agent").write_text("#!/no/such/node\n")
    script.chmod(0o700)
    (line,) = run_libctx("run", "--", script).stderr.splitlines()
    assert "Check the #! line" in line


def test_the_users_http_proxy_and_certificates_are_used(tmp_path):
    require("openssl", apt="openssl", brew="openssl")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=mock -addext"
    subprocess.run([*making.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("ca.pem", "key.pem")
    tunnels = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            tunnels.append(self.request.recv(4096).split()[:2])
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with suppress(OSError), tls.wrap_socket(self.request, server_side=True) as inner:
                provider.finish_request(inner, self.client_address)

    with (
        MockProvider(lambda _: Reply("Hi."), 10_000) as provider,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        server = provider.url.removeprefix("http://")
        address = f"http://127.0.0.1:{proxy.server_address[1]}"
        variables = {"ANTHROPIC_BASE_URL": f"https://{server}", "HTTPS_PROXY": address, "HTTP_PROXY": address}
        code = 'print(post(anthropic + "/v1/messages", talk[:1]))'
        untrusted, trusted = (
            run_client(code, **variables),
            run_client(code, **variables, NODE_EXTRA_CA_CERTS="ca.pem"),
        )
        proxy.shutdown()
    assert "SSL_CERT_FILE" in untrusted.stdout
    assert trusted.stdout == "200\n"
    assert tunnels == [[b"CONNECT", server.encode()]] * 2


SIGNAL_PRINTER = """
import signal, sys
numbers = {signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
while (number := signal.sigwait(numbers)) != signal.SIGTERM:
    print(number.name, flush=True)
print("ended")
"""
IN_TERMINAL = (sys.executable, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])")


def test_each_signal_reaches_the_program_once_whether_it_is_sent_to_the_group_or_to_libctx():
    ours, theirs = os.openpty()
    mode = termios.tcgetattr(theirs)
    mode[3] &= ~termios.ECHO  # An echo of Ctrl-C could land inside a line.
    termios.tcsetattr(theirs, termios.TCSANOW, mode)
    command = [*IN_TERMINAL, *LIBCTX, "run", "--", sys.executable, "-c", SIGNAL_PRINTER]
    with running(*command, stdin=theirs) as process, open(ours, "r+b", buffering=0) as terminal:
        assert terminal.readline() == b"ready\r\n"
        for name, send in [
            (b"SIGINT", lambda: terminal.write(b"\x03")),
            (b"SIGINT", lambda: process.send_signal(signal.SIGINT)),
            (b"SIGHUP", lambda: os.killpg(process.pid, signal.SIGHUP)),
            (b"SIGHUP", lambda: process.send_signal(signal.SIGHUP)),
        ]:
            send()
            assert terminal.readline().strip() == name
            process.send_signal(signal.SIGUSR2)  # A second copy of the signal would come before this one.
            assert terminal.readline().strip() == b"SIGUSR2"
        process.terminate()
        assert (terminal.readline(), process.wait()) == (b"ended\r\n", 0)
    os.close(theirs)


@pytest.mark.parametrize(
    ("kill", "number"),
    [
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
        (os.killpg, signal.SIGHUP),
        (os.killpg, signal.SIGKILL),
    ],
)
def test_nothing_of_ours_outlives_a_run_but_a_server_that_the_agent_started_does(tmp_path, kill, number):
    agent = """
import os, signal, subprocess, sys
subprocess.Popen(["cat"], stderr=subprocess.DEVNULL, start_new_session=True)
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
print(os.environ["OPENAI_BASE_URL"], flush=True)
print(signal.sigwait({signal.SIGUSR2}), flush=True)
signal.pause()
"""
    (temporary := tmp_path / "temporary").mkdir()
    with running(
        *(*LIBCTX, "run", "--", sys.executable, "-c", agent),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        bufsize=0,
    ) as process:
        port = urlsplit(process.stdout.readline()).port
        process.send_signal(signal.SIGUSR2)  # Once it arrives, the run has fully started.
        process.stdout.readline()
        assert list(temporary.glob("libctx-*"))
        kill(process.pid, number)
        process.stderr.read()  # It ends with the agent and the last of our processes.
        process.stdin.write(b"Still serving.\n")
        assert process.stdout.readline() == b"Still serving.\n"
    assert not list(temporary.glob("libctx-*"))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_death_by_a_signal_is_the_status_even_with_closed_output_and_a_grandchild_left():
    script = '"$@" run -- sh -c "exec 3<&0; cat <&3 & kill -INT \\$\\$" >&- 2>&-'
    with running("sh", "-c", script, "sh", *LIBCTX, stdin=subprocess.PIPE) as process:
        assert process.wait() == 128 + signal.SIGINT


def test_a_call_that_outlives_the_agent_is_ended_quietly():
    code = """
body = json.dumps({"model": "mock", "stream": True, "messages": talk[:1]}).encode()
reply = urllib.request.urlopen(openai + "/chat/completions", body)
if not os.fork():
    while reply.fp.read(1):
        pass
"""
    with providing(lambda _: Reply("Hi.", fault="stall"), window_tokens=9_000) as provider:
        run = run_client(code, "--upstream", provider.url)
    (summary,) = run.stderr.splitlines()
    assert summary.startswith("libctx: 1 request sent")


def test_the_summary_says_so_if_only_other_requests_came_through():
    with providing(lambda _: Reply("Hi."), window_tokens=9_000) as provider:
        run = run_client('print(post(openai + "/embeddings", []))', "--upstream", provider.url)
    assert (run.stdout, "the budget did not apply" in run.stderr) == ("200\n", True)


# From here on, nothing is started or contacted.


def configured(command, files=None, upstream=None, **environment):
    for name, content in (files or {}).items():
        (path := Path(name).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    hosts.configure(launch := Launch(command.split(), environment, upstream, 1, Path.cwd(), "SECRET"))
    return launch


def base(url):
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def test_claude_codes_settings_win_over_its_environment_and_the_users_own_are_kept():
    files = {
        "~/.claude/settings.json": base("https://user.example"),
        ".claude/settings.local.json": base("https://project.example/gateway"),
        "mine.json": {"model": "opus", "permissions": {"allow": ["Read"]}},
    }
    launch = configured(
        "claude -p hi --settings mine.json", files, ANTHROPIC_BASE_URL="https://shell.example"
    )
    settings = json.loads(Path(*launch.values("--settings")).read_text())
    assert settings["env"]["ANTHROPIC_BASE_URL"] == f"{launch.address}/https/project.example/gateway"
    assert (settings["model"], settings["permissions"]["allow"]) == ("opus", ["Read", "mcp__libctx"])
    assert "ENABLE_TOOL_SEARCH" not in settings["env"]
    assert "SECRET" not in " ".join(launch.command)


def test_claude_code_keeps_tool_search_with_anthropics_own_api():
    assert configured("claude").environment["ENABLE_TOOL_SEARCH"] == "true"
    assert configured("claude", ENABLE_TOOL_SEARCH="false").environment["ENABLE_TOOL_SEARCH"] == "false"


def test_a_projects_upstream_counts_only_once_claude_code_trusts_the_folder():
    with pytest.raises(InvalidInput, match="does not trust"):
        configured("claude", {".claude/settings.json": base("https://project.example")})
    trust = {"~/.claude.json": {"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}}}
    assert configured("claude", trust).origins == {"https://project.example"}


@pytest.mark.parametrize(
    ("command", "upstream", "key", "goes_to"),
    [
        ("codex exec -- hi", None, "openai_base_url", "api.openai.com/v1"),
        ("codex -p work", None, "model_providers.azure.base_url", "azure.example/openai"),
        (
            "codex exec -c model_provider=azure",
            None,
            "model_providers.azure.base_url",
            "azure.example/openai",
        ),
        ("codex", "https://other.example", "openai_base_url", "other.example/v1"),
        ("codex", "https://other.example/api/paas/v4/", "openai_base_url", "other.example/api/paas/v4"),
    ],
)
def test_codex_keeps_its_provider(command, upstream, key, goes_to):
    files = {
        "~/.codex/config.toml": '[model_providers.azure]\nbase_url = "https://azure.example/openai"',
        "~/.codex/work.config.toml": 'model_provider = "azure"',
    }
    launch = configured(command, files, upstream)
    assert f'{key}="http://127.0.0.1:1/-/https/{goes_to}"' in launch.values("--config")
    assert "SECRET" not in " ".join(launch.command).replace(codex.SECRET_VARIABLE, "")


def test_aider_gets_our_urls_and_keeps_its_own_variables_in_a_file_and_not_in_flags():
    files = {
        ".aider.conf.yml": "set-env: [GROQ_API_KEY=hush]\nopenai-api-base: https://gateway.example/v1",
        "mine.env": """NOTE='C:\\\\new "café"'""",
    }
    launch = configured("aider --env-file mine.env --model=ollama_chat/qwen main.py", files)
    assert launch.command == [
        "aider",
        "--model=ollama_chat/qwen",
        "main.py",
        f"--env-file={Path.cwd()}/aider.env",
    ]
    written = dotenv.dotenv_values("aider.env")
    assert written["NOTE"] == dotenv.dotenv_values("mine.env")["NOTE"] == 'C:\\new "café"'
    assert written["AIDER_OPENAI_API_BASE"] == f"{launch.address}/https/gateway.example/v1"
    assert "GROQ_API_KEY=hush" in json.loads(written["AIDER_SET_ENV"])


@pytest.mark.parametrize(
    ("no_proxy", "server", "direct"),
    [
        ("localhost, .corp.example", "llm.corp.example", True),
        ("*.corp.example", "llm.corp.example:8443", True),
        ("corp.example", "notcorp.example", False),
        ("localhost,10.0.0.0/8", "10.2.3.4:4000", True),
        ("10.0.0.0/8", "11.2.3.4", False),
        ("::1", "[::1]:4000", True),
        ("localhost,*", "llm.example", True),
    ],
)
def test_no_proxy_takes_names_and_ranges(no_proxy, server, direct):
    network = Network({"HTTPS_PROXY": "proxy.example:3128", "NO_PROXY": no_proxy})
    assert (network._proxy_for(f"https://{server}") is None) == direct


def test_codex_with_a_chatgpt_login_goes_to_that_server_unless_another_is_named():
    url, login = "https://api.openai.com/v1/responses", {"chatgpt-account-id": "a"}
    launch = configured("codex")
    assert launch.reroute(url, {}) == url
    assert launch.reroute(url, login) == "https://chatgpt.com/backend-api/codex/responses"
    assert "https://chatgpt.com" in launch.origins
    assert configured("codex", upstream="https://api.openai.com").reroute(url, login) == url


@pytest.mark.parametrize(
    ("command", "files", "environment", "cause"),
    [
        ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "CLAUDE_CODE_USE_BEDROCK is set"),
        ("claude", {"managed/managed-settings.json": base("https://it.example")}, {}, "administrator"),
        ("claude", {"~/.claude/settings.json": '{"env": {'}, {}, "settings.json cannot be parsed"),
        ("codex --oss", {}, {}, "model_providers.NAME"),
        ("codex", {"~/.codex/.env": "OPENAI_PROJECT=shop"}, {}, "export it instead"),
        ("opencode --pure", {}, {}, "around the proxy"),
        ("opencode run --attach http://localhost:4096", {}, {}, "around the proxy"),
        ("aider --model bedrock/claude", {}, {}, "calls to bedrock"),
        ("aider", {".aider.conf.yml": "weak-model: vertex_ai/gemini"}, {}, "calls to vertex_ai"),
        ("python", {".env": "OPENAI_BASE_URL=https://gateway.example"}, {}, "Export the variable"),
        ("python", {}, {"OPENAI_BASE_URL": "gateway.example"}, "OPENAI_BASE_URL has to be"),
    ],
)
def test_a_program_that_would_go_ungoverned_or_to_the_wrong_server_is_not_started(
    command, files, environment, cause
):
    with pytest.raises(InvalidInput, match=cause):
        configured(command, files, **environment)
