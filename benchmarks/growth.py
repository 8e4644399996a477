"""Costs that must grow no faster than the work: each at ten times a usual size, against the usual size.

Recall: CPU time of a question at a budget of 128,000, after 200 polls of a log whose lines share a prefix.
The larger log is also held against one whose prefix is as long but has no words.
Indexing: CPU time to embed one added text of 2 MB.
Large result: the rise in a real proxy's peak memory for a tool result of 1 MB. This reads Linux's /proc.
Desks: the Python memory still held after 40 screenshots of 1 MB, ten in each closed conversation.
First message: the size of the export of 6 turns through the proxy, with a new first message at each.

Vectors are a hash of the text, since a model's cost would hide ours.
"""

import base64
import gc
import http.server
import json
import random
import re
import struct
import subprocess
import threading
import time
import tracemalloc
import urllib.request
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import corpus, support
from benchmarks.support import Row
from library_of_context import LibraryOfContext
from library_of_context.core.values import Message

LOG_PREFIX = "WARN org.example.billing.InvoiceSettlementController /var/lib/billing/releases/current"
REPLY: Message = {"role": "assistant", "content": "Noted."}
QUESTIONS = ("What did tail show of the billing service?", "Was the billing service well at each offset?")
"""They match the calls best, which are near-duplicates, so recall has to look far."""
POLLS = 200
SCREENSHOTS = 10
"""In each conversation."""


class HashEmbedder:
    name, dimensions = "hash", 16

    def embed(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [np.random.default_rng(zlib.crc32(t.encode())).normal(size=self.dimensions) for t in texts]


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    given = flags.parse_args(arguments)

    def scaled(usual: int) -> int:
        return max(1, round(usual * float(given.scale)))

    def row(name: str, measure: Callable[[Path, int], float], usual: int, unit: str, at_most: float) -> Row:
        size = scaled(usual)
        with support.scratch(given.folder) as folder:
            small, large = (measure(folder / f"{n}.sqlite", n) for n in (size, 10 * size))
        return Row(f"{name}: {10 * size:,}", large, small, unit, at_most=at_most)

    rows = [
        row("Recall, polls of a log", _recall, POLLS, "ms", 12),
        row("Indexing, bytes of one text", _indexing, 2_000_000, "ms", 12),
        row("Proxy's memory, bytes of a result", _large_result, 1_000_000, "MB", 10),
        row("Desks' memory, screenshots", _desks, 40, "MB", 3),
        row("Stored with a changing first message, turns", _first_message, 6, "kB", 12),
    ]
    with support.scratch(given.folder) as folder:
        wordless = _recall(folder / "plain.sqlite", 10 * scaled(POLLS), "0" * len(LOG_PREFIX))
    rows.insert(1, Row("The same, against a prefix with no words", rows[0].ours, wordless, at_most=2))
    support.report("growth", rows, given.folder, against="Against")


def _recall(path: Path, polls: int, prefix: str = LOG_PREFIX) -> float:
    lines, samples = (" ".join(turn.text.split()[:12]) for turn in corpus.history(4 * polls)), []
    with _library(path) as library:
        governor = library.open_context_governor("logs", token_budget=128_000)
        history = [_user("Keep an eye on billing.")]
        for n in range(polls):
            history += _call(n, "\n".join(f"{prefix} {next(lines)}" for _ in range(4)))
        governor.prepare([*history, REPLY, _user("Thanks")])
        for question in QUESTIONS:
            governor.commit(REPLY)
            support.require(library.flush(), "the log was not indexed.")
            started = time.thread_time()
            governor.prepare(question)
            samples.append(1000 * (time.thread_time() - started))
    return sum(samples) / len(samples)


def _indexing(path: Path, size: int) -> float:
    prose = "\n\n".join(turn.text for turn in corpus.history(2_000))
    with _library(path) as library:
        library.add((prose * (size // len(prose) + 1))[:size])
        started = time.process_time()
        support.require(library.flush(support.PATIENCE_SECONDS), "the text was not indexed.")
        return 1000 * (time.process_time() - started)


def _large_result(path: Path, size: int) -> float:
    log = "".join(f"10:{n % 60:02}:{n % 59:02}.{n % 991} GET /orders/{n} 200\n" for n in range(size // 25))
    with _proxy(path) as (pid, ask):
        ask([_user("Hello")])
        before = _megabytes(pid, "VmRSS")
        ask([_user("Read the access log."), *_call(0, log[:size])])
        return _megabytes(pid, "VmHWM") - before


def _desks(path: Path, screenshots: int) -> float:
    with _library(path) as library:
        library.open_context_governor("first").prepare("Hello")  # Loads all that is loaded once.
        tracemalloc.start()
        try:
            for n in range(0, screenshots, SCREENSHOTS):
                governor = library.open_context_governor(f"screens-{n}", token_budget=100_000)
                governor.prepare([_screenshot(k) for k in range(screenshots)[n : n + SCREENSHOTS]])
                governor.commit(REPLY)
                governor.close()
            gc.collect()
            return tracemalloc.get_traced_memory()[0] / 1e6
        finally:
            tracemalloc.stop()


def _first_message(path: Path, turns: int) -> float:
    later: list[Message] = []
    with _proxy(path) as (_, ask):
        for n in range(turns):
            later += [REPLY, _user(f"Go on with step {n:03}.")]
            ask([_user(f"The files as of step {n:03}: main.py, test_main.py"), *later])
    with _library(path) as library:
        library.export(exported := path.with_suffix(".jsonl"))
    return exported.stat().st_size / 1e3


def _library(path: Path) -> LibraryOfContext:
    return LibraryOfContext(path, embedder=HashEmbedder(), redis_url="")


class _Provider(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": REPLY, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _proxy(path: Path) -> Iterator[tuple[int, Callable[[list[Message]], None]]]:
    """The id of a proxy's process, and a function that sends it a transcript."""
    with _library(path) as library:  # The file then names an embedder that the proxy cannot load.
        library.add("The first record.")
        library.flush()
    with http.server.HTTPServer(("127.0.0.1", 0), _Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        flags = f"--upstream http://127.0.0.1:{provider.server_port} --budget 16000 --port 0".split()
        with support.libctx("proxy", "--db", path, *flags, stdout=subprocess.PIPE) as process:
            url = process.stdout.readline().decode().strip()

            def ask(messages: list[Message]) -> None:
                body = json.dumps({"model": "any", "messages": messages}).encode()
                headers = {"content-type": "application/json", "x-library-thread": "work"}
                request = urllib.request.Request(f"{url}/v1/chat/completions", body, headers)
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

            yield process.pid, ask
        provider.shutdown()


def _megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def _user(content: object) -> Message:
    return {"role": "user", "content": content}


def _call(n: int, result: str) -> tuple[Message, Message]:
    function = {"name": "tail", "arguments": json.dumps({"service": "billing", "offset": n})}
    call = {"id": f"call_{n}", "type": "function", "function": function}
    return (
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    )


def _screenshot(seed: int) -> Message:
    """A PNG's header, and noise: 1 MB as base64."""
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII5B", 13, b"IHDR", 1024, 768, 8, 2, 0, 0, 0)
    data = base64.b64encode(header + random.Random(seed).randbytes(750_000)).decode()
    return _user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}])


if __name__ == "__main__":
    main()
