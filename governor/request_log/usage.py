"""Reads the provider's usage, and turns it and an entry of the log into a cost."""

import json
import operator
from dataclasses import dataclass
from typing import Any

from library_of_context.core.costs import Cost, InputTokens
from library_of_context.core.times import from_micros
from library_of_context.core.values import to_json_value
from library_of_context.governor.desk.calibration import prompt_tokens
from library_of_context.store.request_log import Row

LONGEST_MODEL_NAME = 200
CACHE_SECONDS, LONG_CACHE_SECONDS = 300, 3_600
"""How long providers keep a prompt that is not used: by default, and when paid to keep it longer."""
ROUNDING_TOKENS = 256
"""Providers cache whole blocks, and our counts are estimates. So a shortfall this small is not a miss."""

# Where Anthropic, Chat Completions, Responses, DeepSeek and LangChain put each figure.
_CACHED = (
    "cache_read_input_tokens",
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "prompt_cache_hit_tokens",
    "input_token_details.cache_read",
    "input_token_details.priority_cache_read",
    "input_token_details.flex_cache_read",
)
_WRITTEN = (
    "cache_creation_input_tokens",
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "input_token_details.cache_creation",
)
_FOR_MINUTES = ("input_token_details.ephemeral_5m_input_tokens",)
_FOR_HOUR = ("cache_creation.ephemeral_1h_input_tokens", "input_token_details.ephemeral_1h_input_tokens")


@dataclass(frozen=True, slots=True)
class Usage:
    """What the provider said about a request. Any part may be unknown."""

    model: str | None = None
    prompt_tokens: int | None = None
    billed: InputTokens | None = None
    """Known only if the provider said how much was cached."""

    @classmethod
    def read(cls, usage: object, model: object, *, required: bool = False) -> "Usage":
        """With ``required``, usage that does not give the prompt's size raises ``InvalidInput``."""
        is_name = isinstance(model, str) and 0 < len(model) <= LONGEST_MODEL_NAME and model.isprintable()
        name = str(model) if is_name else None
        given = to_json_value(usage, "usage")
        if not (sent := prompt_tokens(given, required=required)):
            return cls(name)
        if isinstance(given, dict) and isinstance(passes := given.get("iterations"), list) and passes:
            given = passes[0]
        cached, written, for_hour = (_figure(given, paths) for paths in (_CACHED, _WRITTEN, _FOR_HOUR))
        if cached is None and written is None:
            return cls(name, sent)
        cached = min(cached or 0, sent)
        # LangChain gives 0 for the total when it gives the parts.
        written = min(written or (for_hour or 0) + (_figure(given, _FOR_MINUTES) or 0), sent - cached)
        return cls(name, sent, InputTokens(sent, cached, written, min(for_hour or 0, written)))


def cost_with(row: Row, usage: Usage, pause_seconds: float = 0) -> Cost:
    """The cost of an entry, which came this long after the one before. What is not reported is estimated."""
    sent, ours = usage.prompt_tokens or row.token_count, sum(json.loads(row.sections))
    prefix, whole, whole_prefix = (n * sent // ours for n in (row.prefix, row.whole, row.whole_prefix))
    expected, everything = InputTokens.estimated(sent, prefix), InputTokens.estimated(whole, whole_prefix)
    actual = usage.billed or expected
    if (whole, whole_prefix) == (sent, prefix):
        everything = actual  # The same request costs the same.
    elif usage.billed:
        missed = expected.cached - actual.cached
        everything = _billed_alike(everything, actual, max(missed, 0) if row.laid else missed, pause_seconds)
    at = from_micros(row.at) if usage.model else None
    return Cost.of(actual, everything, usage.model, at, reported=usage.billed is not None)


def _billed_alike(warm: InputTokens, billed: InputTokens, missed: int, pause_seconds: float) -> InputTokens:
    """The whole transcript, as the provider of ``billed`` would have billed it.

    ``missed`` tokens of the request should have been cached and were not. That may be our fault, so the whole
    transcript misses them too only if the cache had time to expire.
    """
    has_expired = pause_seconds > (LONG_CACHE_SECONDS if billed.written_for_hour else CACHE_SECONDS)
    shared_miss = missed if has_expired or missed <= ROUNDING_TOKENS else 0
    cached = min(max(warm.cached - shared_miss, billed.cached), warm.sent)
    written = warm.sent - cached if billed.written else 0
    return InputTokens(warm.sent, cached, written, written if billed.written_for_hour else 0)


def cost_of(row: Row) -> Cost:
    return decoded(row.cost) if row.cost else cost_with(row, Usage())


def encoded(cost: Cost) -> str:
    tokens = (cost.actual, cost.everything)
    figures = [cost.requests, cost.reported, cost.priced, round(cost.dollars, 9)]
    figures.append(round(cost.everything_dollars, 9))
    figures += [n for each in tokens for n in (each.sent, each.cached, each.written, each.written_for_hour)]
    return f"[{','.join(map(str, figures))}]"


def decoded(stored: str) -> Cost:
    n = json.loads(stored)
    return Cost(n[0], n[1], n[2], InputTokens(*n[5:9]), InputTokens(*n[9:13]), n[3], n[4])


def encoded_sum(first: str, second: str) -> str:
    """Adds two encoded costs. It is on every ``prepare``'s path, so it builds no objects."""
    return str(list(map(operator.add, *json.loads(f"[{first},{second}]"))))


def _figure(usage: object, paths: tuple[str, ...]) -> int | None:
    for path in paths:
        value: Any = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if type(value) is int and value >= 0:
            return value
    return None
