"""An agent under ``libctx run`` that never compacts, so that its transcript grows to thousands of steps.

A step is a tool call and a result of about 2 KB, in Anthropic's format, at the default budget. The provider
is a stub that parses the request. Bare is the same request sent straight to it. Each time includes the
client's upload, but not its encoding.

Only the last rounds before 10%, 20% and 100% of the steps are sent one by one. The steps before them arrive
in one request, as when a session is resumed. With ``--rounds`` equal to ``--steps``, every step is sent.
Indexing goes on meanwhile, as it would in use.
"""

import http.client
import json
import statistics
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from benchmarks import corpus, support
from benchmarks.support import Row, Timings
from library_of_context.core.values import Message
from library_of_context.interfaces.cli.commands.proxy import DEFAULT_BUDGET_TOKENS

RESULT_WORDS = 320
TIMED_ROUNDS = 30
TOOL = {"name": "read", "description": "Read a file.", "input_schema": {"type": "object"}}
WAITING_CHILD = "import os, time; print(os.environ['ANTHROPIC_BASE_URL'], flush=True); time.sleep(86_400)"


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--steps", type=int, default=5_000)
    flags.add_argument("--rounds", type=int, default=TIMED_ROUNDS)
    given = flags.parse_args(arguments)
    results = [text for text, _ in corpus.exchanges(given.steps, given.steps, seed="run", words=RESULT_WORDS)]
    marks = [given.steps // 10, given.steps // 5, given.steps]
    transcript: list[Message] = [{"role": "user", "content": "Read every file, and list what is wrong."}]
    rows, timings, sent, whole = [], Timings(), [], 0
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Provider) as provider,
        support.scratch(given.folder) as folder,
    ):
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        upstream = f"http://127.0.0.1:{provider.server_port}"
        command = ["run", "--db", folder / "library.sqlite", "--namespace", "default", "--upstream", upstream]
        with support.libctx(
            *command, "--", sys.executable, "-c", WAITING_CHILD, stdout=subprocess.PIPE
        ) as run:
            proxy = run.stdout.readline().decode().strip()
            for step, result in enumerate(results, 1):
                answer = {"type": "tool_result", "tool_use_id": _call(step)["id"], "content": result}
                transcript += [
                    {"role": "assistant", "content": [_call(step)]},
                    {"role": "user", "content": [answer]},
                ]
                if not any(0 <= mark - step <= given.rounds for mark in marks):
                    continue
                body = json.dumps(
                    {"model": "any", "max_tokens": 99, "tools": [TOOL], "messages": transcript}
                ).encode()
                with timings.of("ours"):
                    headers = _post(proxy, body, step)
                with timings.of("bare"):
                    _post(upstream, body, step)
                sent.append(int(headers["x-library-tokens-sent"]))
                whole = int(headers["x-library-tokens-received"])
                if step in marks:
                    last = min(given.rounds, TIMED_ROUNDS)
                    ours, bare = (statistics.median(timings.samples[k][-last:]) for k in ("ours", "bare"))
                    rows.append(Row(f"step {step:,}, median", ours, bare))
            memory = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(run.pid)])) * 1024 / 1e6
        provider.shutdown()
    support.require(max(sent) <= DEFAULT_BUDGET_TOKENS, f"a request had {max(sent):,} tokens.")
    rows.append(Row("the largest request", max(sent), whole, "tokens"))
    note = f"{len(sent):,} requests, the last of {len(body) / 1e6:.1f} MB. The process held {memory:,.0f} MB."
    support.report("long_run", rows, given.folder, notes=[note])


def _call(step: int) -> Message:
    return {
        "type": "tool_use",
        "id": f"toolu_{step:024}",
        "name": "read",
        "input": {"path": f"src/m{step}.py"},
    }


def _post(base_url: str, body: bytes, step: int) -> http.client.HTTPMessage:
    url = urlsplit(base_url)
    with closing(http.client.HTTPConnection(url.netloc)) as link:
        headers = {"x-claude-code-session-id": "benchmark", "x-step": str(step)}
        link.request("POST", f"{url.path}/v1/messages", body, headers)
        reply = link.getresponse()
        text = reply.read()
    support.require(reply.status == 200, f"step {step} got {text[:300]!r}.")
    return reply.headers


class _Provider(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        content = [_call(int(self.headers["x-step"]) + 1)]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"type": "message", "role": "assistant", "content": content}).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    main()
