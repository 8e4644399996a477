"""A producer's process. It repeats each step until it is acknowledged, and reports to standard output."""

import functools
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import library_of_context
from chaos import judges, script
from library_of_context import LibraryOfContext, Request, StorageError, Unavailable
from library_of_context.text.counting import DEFAULT_TOKENIZER
from library_of_context.text.hub import model_file
from library_of_context.text.tokenizing import Tokenizer
from support.dialects import tool

BUDGET_TOKENS = 800
RETRY_SECONDS = 0.1
REPORT_CHARACTERS = 300
"""Keeps a line short enough for a pipe to carry it whole, among those of other producers."""


class Agent:
    def __init__(self, producer: script.Producer, opener: Callable[[], Any]) -> None:
        self._producer = producer
        self._library = functools.cache(opener)
        tokenizer = Tokenizer(model_file(DEFAULT_TOKENIZER, "tokenizer.json"))
        self._count = functools.lru_cache(4_096)(lambda text: len(tokenizer.ids(text)))

    def insist(self, step: script.Step) -> None:
        """Any error but these two ends the process, which fails the run."""
        while True:
            try:
                return self._take(step)
            except (StorageError, Unavailable) as error:
                self._report(refused=type(error).__name__)
                time.sleep(RETRY_SECONDS)

    def _take(self, step: script.Step) -> None:
        context = self._library().open_context_governor(
            step.thread,
            token_budget=BUDGET_TOKENS,
            tokenizer=DEFAULT_TOKENIZER,
            format=step.format,
            shared=script.is_shared(step.thread),
        )
        if step.method == "record":
            context.record(**step.messages[0], event_id=step.event_id)
        elif step.method == "commit":
            reply = step.messages if step.format == "responses" else step.messages[0]
            context.commit(reply, event_id=step.event_id)
        else:
            tools = [tool(step.format)]
            request = context.prepare(
                step.messages, system_prompt="Be brief.", tools=tools, event_id=step.event_id
            )
            self._judge(step, request, tools)
        self._report(acknowledged=step.event_id, events=len(step.messages))

    def _judge(self, step: script.Step, request: Request, tools: list[dict[str, Any]]) -> None:
        shown = json.dumps([request.system, request.messages])
        found = {
            "requests": judges.unsound(request, step.format, tools, BUDGET_TOKENS, self._count),
            "scopes": judges.trespasses(shown, self._producer.namespace, step.thread),
        }
        for verdict, breaches in found.items():
            for breach in breaches:
                self._report(verdict=verdict, breach=f"{step.event_id}: {breach}"[:REPORT_CHARACTERS])
        self._report(judged=step.event_id, threads=len(judges.origins(shown)))

    def _report(self, **fields: object) -> None:
        os.write(sys.stdout.fileno(), f"{json.dumps({'producer': self._producer.name} | fields)}\n".encode())


def main(
    name: str, seed: str, first: str, pause_seconds: str, path: str, redis_url: str, socket: str
) -> None:
    producer = script.PRODUCERS[name]

    def opener() -> Any:
        if producer.route == "socket":
            return library_of_context.connect(socket, namespace=producer.namespace)
        url = redis_url if producer.route == "direct" else ""
        return LibraryOfContext(Path(path), namespace=producer.namespace, redis_url=url)

    agent = Agent(producer, opener)
    for step in itertools.islice(script.steps(int(seed), producer), int(first), None):
        due = time.monotonic() + float(pause_seconds)
        agent.insist(step)
        time.sleep(max(0, due - time.monotonic()))


if __name__ == "__main__":
    main(*sys.argv[1:])
