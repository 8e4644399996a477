"""What requests' input costs under a provider's prompt cache, beside the cost of sending everything.

Fewer tokens do not always cost less: a cached token is cheap, and a laying loses the cache. Every figure of
savings comes from here. Output is left out, since it costs the same either way.
"""

import functools
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from library_of_context.core.process_forks import whole_import

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

CACHED_WEIGHT, WRITTEN_WEIGHT, WRITTEN_FOR_HOUR_WEIGHT = 0.1, 1.25, 2.0
"""The usual prices of reading and writing the cache, as multiples of the price of input."""
LEAST_CACHED_TOKENS = 1_024


@dataclass(frozen=True, slots=True)
class InputTokens:
    """A prompt's tokens, by how they are billed. ``sent`` includes the others."""

    sent: int = 0
    cached: int = 0
    written: int = 0
    """Tokens written to the cache."""
    written_for_hour: int = 0
    """The part of ``written`` that the provider keeps for an hour, at a higher price."""

    @classmethod
    def estimated(cls, sent: int, prefix: int) -> "InputTokens":
        """With a warm cache, for a request that starts with ``prefix`` tokens of the previous one."""
        if sent < LEAST_CACHED_TOKENS:
            return cls(sent)
        cached = min(prefix, sent) if prefix >= LEAST_CACHED_TOKENS else 0
        return cls(sent, cached, sent - cached)

    @property
    def weighted(self) -> float:
        """The number of uncached tokens that would cost as much, at the usual prices."""
        return (
            (self.sent - self.cached - self.written)
            + self.cached * CACHED_WEIGHT
            + (self.written - self.written_for_hour) * WRITTEN_WEIGHT
            + self.written_for_hour * WRITTEN_FOR_HOUR_WEIGHT
        )

    def plus(self, other: "InputTokens", times: int = 1) -> "InputTokens":
        return InputTokens(
            self.sent + times * other.sent,
            self.cached + times * other.cached,
            self.written + times * other.written,
            self.written_for_hour + times * other.written_for_hour,
        )


@dataclass(frozen=True, slots=True)
class Cost:
    """The input of one request or of several. Costs can be added and subtracted."""

    requests: int = 0
    reported: int = 0
    """Requests whose tokens, cached ones included, are the provider's figures. The others are estimates."""
    priced: int = 0
    """Requests whose model has a known price and is not free. The dollars cover only these."""
    actual: InputTokens = InputTokens()
    everything: InputTokens = InputTokens()
    """The whole transcript each time, with a warm cache. It is always an estimate."""
    dollars: float = 0.0
    everything_dollars: float = 0.0

    @classmethod
    def of(
        cls,
        actual: InputTokens,
        everything: InputTokens,
        model: str | None = None,
        at: datetime | None = None,
        *,
        reported: bool = False,
    ) -> "Cost":
        """One request, at the model's list price at that time, or by default now."""
        if model is None or (listed := _listed(model)) is None:
            return cls(1, int(reported), 0, actual, everything)
        at = at or datetime.now().astimezone()
        dollars = [_dollars(tokens, listed, at) for tokens in (actual, everything)]
        return cls(1, int(reported), int(any(dollars)), actual, everything, *dollars)

    def __add__(self, other: "Cost") -> "Cost":
        return self._plus(other, 1)

    def __sub__(self, other: "Cost") -> "Cost":
        return self._plus(other, -1)

    @property
    def has_price(self) -> bool:
        """Whether the dollars cover most of the requests, and so are worth showing."""
        return 2 * self.priced > self.requests and self.everything_dollars > 0

    @property
    def ratio(self) -> float:
        """The cost as a share of sending everything. Above 1 is a loss."""
        if self.has_price:
            return self.dollars / self.everything_dollars
        return self.actual.weighted / self.everything.weighted if self.everything.sent else 1.0

    @property
    def verdict(self) -> str:
        """``38% less``, ``7% more`` or ``the same``."""
        percent = round(100 * (self.ratio - 1))
        return f"{min(-percent, 99)}% less" if percent < 0 else f"{percent}% more" if percent else "the same"

    @property
    def remarks(self) -> list[str]:
        """Sentences that explain a loss which the figures alone do not."""
        said = []
        if self.actual.sent > self.everything.sent:
            said.append(
                "The comparison is with the transcript alone, so recalled documents and notes are extra."
            )
        if self.reported and self.everything.cached and not self.actual.cached:
            said.append("The provider read nothing from its cache. If it has none, compare the tokens.")
        return said

    def summary(self) -> str:
        """The figures in a few sentences, with what is estimated."""
        guessed = self.requests - self.reported
        about = "about " if guessed else ""
        counted = f"{self.requests:,} request{'s' * (self.requests != 1)}"
        compared = f"{self.verdict} {'as' if self.verdict == 'the same' else 'than'}"
        sent = f"{about}{self.actual.sent:,} tokens"
        said = [f"{counted} sent {sent} in place of about {self.everything.sent:,}."]
        if self.has_price:
            some = f" for the {self.priced:,} with a known price" if self.priced < self.requests else ""
            said.append(
                f"Input cost {about}{money(self.dollars)}{some}, {compared} about "
                f"{money(self.everything_dollars)} for everything with a warm cache."
            )
        else:
            said.append(f"At usual cache prices, input cost {compared} everything with a warm cache.")
        if not self.reported:
            said.append("All figures are estimates.")
        elif guessed:
            said.append(f"The provider did not say what it cached for {guessed:,}, so those are estimates.")
        else:
            said.append("The tokens sent are the provider's figures, and the comparison is an estimate.")
        return " ".join(said + self.remarks)

    def _plus(self, other: "Cost", times: int) -> "Cost":
        return Cost(
            self.requests + times * other.requests,
            self.reported + times * other.reported,
            self.priced + times * other.priced,
            self.actual.plus(other.actual, times),
            self.everything.plus(other.everything, times),
            self.dollars + times * other.dollars,
            self.everything_dollars + times * other.everything_dollars,
        )


def money(dollars: float) -> str:
    """With enough digits to compare single requests."""
    return f"${dollars:,.2f}" if dollars >= 0.1 else f"${dollars:.4f}"


def has_price(model: str) -> bool:
    return _listed(model) is not None


@functools.lru_cache(maxsize=256)
def _listed(model: str) -> "ModelInfo | None":
    """The model in the data that ships with genai-prices. Loading it takes a quarter of a second."""
    with whole_import():
        from genai_prices import data_snapshot

        prices = data_snapshot.get_snapshot()
    # Gateways put the maker before a slash, and Bedrock before a dot. A colon starts a variant, such as
    # OpenRouter's ":free" or Ollama's ":8b", to which the maker's price does not apply.
    makers = [] if ":" in model else [(model, None), (model.rpartition("/")[2], None)]
    for name, provider in (*makers, (model, "openrouter"), (model, "aws")):
        try:
            return prices.find_provider_model(name, None, provider, None)[1]
        except LookupError:
            continue
    return None


def _dollars(tokens: InputTokens, model: "ModelInfo", at: datetime) -> float:
    from genai_prices import Usage

    usage = Usage(
        input_tokens=tokens.sent,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.written,
        cache_write_1h_tokens=tokens.written_for_hour,
    )
    return float(model.get_prices(at).calc_price(usage)["input_price"])
