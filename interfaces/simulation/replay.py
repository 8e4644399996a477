"""Replays recordings through ``prepare`` and ``commit``, in libraries that are deleted afterwards."""

import math
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from library_of_context.core import limits
from library_of_context.core.costs import Cost, InputTokens
from library_of_context.core.errors import BudgetTooSmall, LibraryError
from library_of_context.core.records import Event, FormatName
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.library import LibraryOfContext
from library_of_context.interfaces.simulation import reuse
from library_of_context.interfaces.simulation.recording import Exchange, Recording, Window
from library_of_context.text.embedding import Embedder, OnnxEmbedder

USUAL_BUDGETS = (2_000, 4_000, 8_000, 16_000, 32_000, 64_000, 100_000)
"""The last is the default of ``libctx run``."""
SURELY_FITS = 0.9
"""Under this share of the budget, a desk is the whole conversation, so there is nothing to replay."""
INDEXING_SECONDS = 3_600
_EVENTS_AT_A_TIME = 1_000

Method: TypeAlias = Literal["everything", "desk", "trimming"]


class Sent(NamedTuple):
    """What one method would have sent for one request."""

    tokens: int
    laid: bool
    kept: Sequence[reuse.Copied]


@dataclass
class Result:
    """One method under one budget, over all requests so far."""

    method: Method
    budget: int | None
    cost: Cost = field(default_factory=Cost)
    layings: int = 0
    too_large: int = 0
    """Requests that cannot fit. They are priced as trimming sends them, over the budget."""
    used: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)


class _CachingEmbedder(OnnxEmbedder):
    """The default model. Each budget's replay stores the same texts, and only the first embeds them."""

    def __init__(self) -> None:
        self.known: dict[str, Any] = {}
        self._lock = threading.Lock()
        super().__init__()

    def _vector(self, text: str) -> Any:
        with self._lock:  # The libraries' indexers reach a text at the same time.
            if (vector := self.known.get(text)) is None:
                vector = self.known[text] = super()._vector(text)
        return vector


class _NoModel:
    """For the library that only holds the imported log."""

    name, dimensions = "none", 1

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [[0.0]] * len(texts)


@contextmanager
def _scratch_library(embedder: Embedder | None) -> Iterator[LibraryOfContext]:
    with (
        tempfile.TemporaryDirectory(prefix="libctx-simulate-", ignore_cleanup_errors=True) as folder,
        LibraryOfContext(Path(folder, "library.sqlite"), redis_url="", embedder=embedder) as library,
    ):
        library.engine.store.durable = False
        yield library


@contextmanager
def log_library() -> Iterator[LibraryOfContext]:
    """An empty library to import the log into."""
    with _scratch_library(_NoModel()) as library:
        yield library


def recordings(log: LibraryOfContext) -> Iterator[Recording]:
    """The conversations in which a model replied, one in memory at a time."""
    for namespace in log.namespaces():  # An export may hold several.
        library = log.in_namespace(namespace.name)
        for thread in library.threads(limit=limits.PAGE_RECORDS):
            if (recording := Recording(_events(library.open_context_governor(thread.id)))).exchanges:
                yield recording


def _events(context: ContextGovernor) -> list[Event]:
    events: list[Event] = []
    while page := context.history(after=events[-1].position if events else 0, limit=_EVENTS_AT_A_TIME):
        events += page
    return [event for event in events if event.state == "current"]


def budgets_for(longest_tokens: int) -> list[int]:
    """The three largest usual budgets that the longest conversation outgrows."""
    return [budget for budget in USUAL_BUDGETS if budget < longest_tokens][-3:] or [USUAL_BUDGETS[0]]


class Simulation:
    def __init__(self, budgets: Sequence[int], model: str | None) -> None:
        self.results = [Result("everything", None)]
        self.results += [Result(method, budget) for budget in budgets for method in ("desk", "trimming")]
        self._budgets, self._model = budgets, model
        self._embedder: _CachingEmbedder | None = None

    def replay(self, recording: Recording, on_request: Callable[[], None]) -> None:
        """Budgets advance together, so that the results cover the same requests if the user interrupts."""
        with ExitStack() as stack:
            governors = {
                budget: stack.enter_context(self._governor(recording, budget))
                for budget in self._budgets
                if recording.tokens() > SURELY_FITS * budget
            }
            windows = {
                budget: list(recording.trimmed(budget or math.inf)) for budget in (None, *self._budgets)
            }
            before, head = [0] * len(self.results), recording.tokens(0, 0)
            for n, copied in enumerate(reuse.copied_by_reply(recording)):
                sent = []
                for result in self.results:
                    request = _trimmed(windows[result.budget], n, copied)
                    if result.method == "desk" and result.budget in governors:
                        request = _governed(governors[result.budget], recording, n, copied, request)
                    sent.append(request)
                self._add(sent, before, head, copied)
                before = [each.tokens for each in sent]
                on_request()
        if self._embedder:
            self._embedder.known.clear()

    def _add(
        self, sent: Sequence[Sent], before: Sequence[int], head: int, copied: Sequence[reuse.Copied]
    ) -> None:
        """``before`` has each method's previous request. After a laying, only its ``head`` is cached."""
        billed = [
            InputTokens.estimated(each.tokens, min(head, previous) if each.laid else previous)
            for each, previous in zip(sent, before, strict=True)
        ]
        costs = [Cost.of(tokens, billed[0], self._model) for tokens in billed]
        for result, each, cost in zip(self.results, sent, costs, strict=True):
            result.cost += cost
            result.layings += each.laid
            result.too_large += each.tokens > (result.budget or math.inf)
            result.used.update(item.kind for item in copied)
            result.kept.update(item.kind for item in each.kept)

    @contextmanager
    def _governor(self, recording: Recording, budget: int) -> Iterator[ContextGovernor]:
        with suppress(LibraryError):  # The library then warns that it recalls by keyword only.
            self._embedder = self._embedder or _CachingEmbedder()
        with _scratch_library(self._embedder) as library:
            yield library.open_context_governor("replay", token_budget=budget, format=recording.format)


def _trimmed(windows: Sequence[Window], n: int, copied: Sequence[reuse.Copied]) -> Sent:
    """With no budget, or one that the recording fits, this is the whole conversation."""
    start, tokens = windows[n]
    laid = n > 0 and start != windows[n - 1].start
    return Sent(tokens, laid, [each for each in copied if each.event >= start])


def _governed(
    context: ContextGovernor, recording: Recording, n: int, copied: Sequence[reuse.Copied], trimmed: Sent
) -> Sent:
    exchange, own = recording.exchanges[n], (recording.format, None)
    context.flush(INDEXING_SECONDS)  # A real model takes long enough to reply for indexing to catch up.
    given = _input(context, exchange, recording.format)
    try:
        request = context.prepare(given, system_prompt=recording.system_prompt, tools=recording.tools)
    except BudgetTooSmall:
        sent = Sent(max(trimmed.tokens, context.governed.budget_tokens + 1), True, ())
    else:
        text = reuse.text_of(request, recording) if copied else ""
        laid = request.desk.laid not in (None, "start")
        sent = Sent(request.token_count, laid, [each for each in copied if each.text in text])
    context.commit([event.message if event.format in own else event.text for event in exchange.reply])
    return sent


def _input(context: ContextGovernor, exchange: Exchange, format_name: FormatName) -> list[Any]:
    """The messages for ``prepare``. If one is of a kind that it refuses, all are recorded instead."""
    usual = {("user", None), ("user", format_name), ("tool", format_name)}
    if all((event.role, event.format) in usual for event in exchange.inputs):
        return [event.message for event in exchange.inputs]
    for event in exchange.inputs:
        context.record(event.role, event.message if event.format == format_name else event.text)
    return []
