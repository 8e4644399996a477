"""The cache-priced arithmetic, against figures worked out by hand."""

from datetime import UTC, datetime

import pytest

from library_of_context.core.costs import Cost, InputTokens, has_price

AT = datetime(2025, 10, 1, tzinfo=UTC)
SONNET = "claude-sonnet-4-5-20250929"


def test_a_short_prompt_or_prefix_is_not_cached():
    assert InputTokens.estimated(900, 800) == InputTokens(900)
    assert InputTokens.estimated(3_000, 800) == InputTokens(3_000, 0, 3_000)
    assert InputTokens.estimated(3_000, 2_000).weighted == 2_000 * 0.1 + 1_000 * 1.25


def test_dollars_follow_the_cache_and_the_price_for_long_prompts():
    cost = Cost.of(InputTokens(100_000, 80_000, 15_000, 5_000), InputTokens(300_000, 300_000), SONNET, AT)
    assert cost.dollars == pytest.approx((5_000 * 3 + 80_000 * 0.3 + 10_000 * 3.75 + 5_000 * 6) / 1e6)
    assert cost.everything_dollars == pytest.approx(300_000 * 0.6 / 1e6)


def test_a_model_without_a_price_for_writing_pays_for_input():
    cost = Cost.of(InputTokens.estimated(10_000, 4_000), InputTokens(), "gpt-4o", AT)
    assert cost.dollars == pytest.approx((6_000 * 2.5 + 4_000 * 1.25) / 1e6)


def test_fewer_tokens_can_be_a_loss():
    cost = Cost.of(InputTokens.estimated(10_000, 0), InputTokens.estimated(50_000, 50_000), SONNET, AT)
    assert cost.verdict == "150% more"
    assert "$0.0375, 150% more than about $0.0150" in cost.summary()
    assert "estimates" in cost.summary()


def test_an_unknown_model_has_tokens_only():
    cost = Cost.of(InputTokens(2_000), InputTokens(8_000), "our-own-model", reported=True)
    assert (cost.has_price, cost.verdict) == (False, "75% less")
    assert "$" not in cost.summary()
    assert "the provider's figures, and the comparison is an estimate" in cost.summary()


def test_a_sum_says_how_much_of_it_is_priced():
    priced = Cost.of(InputTokens(2_000), InputTokens(8_000), SONNET, AT, reported=True)
    total = priced + priced + Cost.of(InputTokens(10), InputTokens(10))
    assert "for the 2 with a known price" in total.summary()
    assert "did not say what it cached for 1," in total.summary()
    assert (total - priced).actual == InputTokens(2_010)


@pytest.mark.parametrize(
    "name", ["openai/gpt-4o", "anthropic/claude-sonnet-4.5", f"us.anthropic.{SONNET}-v1:0"]
)
def test_gateways_names_have_prices(name):
    assert has_price(name)


@pytest.mark.parametrize("name", ["deepseek/deepseek-r1:free", "openai/gpt-oss-20b:free", "deepseek-r1:8b"])
def test_a_free_or_local_variant_does_not_get_its_makers_price(name):
    cost = Cost.of(InputTokens(2_000), InputTokens(8_000), name, AT)
    assert (cost.priced, cost.dollars, cost.verdict) == (0, 0, "75% less")


def test_a_total_that_holds_an_estimate_is_not_stated_as_exact():
    billed = Cost.of(InputTokens(2_000), InputTokens(8_000), reported=True)
    assert "sent 2,000 tokens" in billed.summary()
    assert "sent about 2,010 tokens" in (billed + Cost.of(InputTokens(10), InputTokens(10))).summary()
