"""A producer's calls. It repeats each step until it is acknowledged, and reports to standard output."""

import functools
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

from chaos import judges, script
from library_of_context import ErasureReport, Request, StorageError, Unavailable
from library_of_context.text.hub import model_file
from library_of_context.text.tokens import DEFAULT_TOKENIZER, Tokenizer
from support.dialects import tool

BUDGET_TOKENS = 800
RETRY_SECONDS = 0.1
REPORT_CHARACTERS = 300
"""Keeps a line short enough for a pipe to carry it whole, among those of other producers."""

_Result = TypeVar("_Result")


class Agent:
    def __init__(self, producer: script.Producer, opener: Callable[[], Any]) -> None:
        self._producer = producer
        self._library = functools.cache(opener)
        self._abandoned: list[Any] = []
        self._erased_thread = f"private-{producer.route}-erased"
        tokenizer = Tokenizer(model_file(DEFAULT_TOKENIZER, "tokenizer.json"))
        self._count = functools.lru_cache(4_096)(lambda text: len(tokenizer.ids(text)))

    def insist(self, step: script.Step) -> None:
        self.retry(lambda: self.take(step))

    def retry(self, call: Callable[[], _Result]) -> _Result:
        """Any error but these two ends the process, which fails the run."""
        while True:
            try:
                return call()
            except (StorageError, Unavailable) as error:
                self.report(refused=type(error).__name__)
                time.sleep(RETRY_SECONDS)

    def close(self) -> None:
        """The next call opens the library again."""
        self._library().close()
        self._library.cache_clear()

    def abandon(self) -> None:
        """The next call opens the library a second time."""
        self._abandoned.append(self._library())
        self._library.cache_clear()

    def plant(self, word: str) -> None:
        self._library().open_context_governor(self._erased_thread).prepare(f"The password is {word}.")

    def erase(self) -> ErasureReport:
        report: ErasureReport = self._library().forget(threads=[self._erased_thread])
        return report

    def take(self, step: script.Step) -> None:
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
        self.report(acknowledged=step.event_id, events=len(step.messages))

    def _judge(self, step: script.Step, request: Request, tools: list[dict[str, Any]]) -> None:
        shown = json.dumps([request.system, request.messages])
        found = {
            "requests": judges.unsound(request, step.format, tools, BUDGET_TOKENS, self._count),
            "scopes": judges.trespasses(shown, self._producer.namespace, step.thread),
        }
        for verdict, breaches in found.items():
            for breach in breaches:
                self.report(verdict=verdict, breach=f"{step.event_id}: {breach}"[:REPORT_CHARACTERS])
        self.report(judged=step.event_id, threads=len(judges.origins(shown)))

    def report(self, **fields: object) -> None:
        os.write(sys.stdout.fileno(), f"{json.dumps({'producer': self._producer.name} | fields)}\n".encode())
