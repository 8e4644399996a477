"""The provider's usage and model reach the request log by every way in. Prices are worked out by hand."""

import asyncio
from types import SimpleNamespace

import agents
import openai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from library_of_context.core.costs import InputTokens
from library_of_context.langchain import GovernorMiddleware
from library_of_context.openai_agents import GovernedModel
from support.dialects import open_library
from support.mock_provider import Reply, providing
from support.proxying import Agent, proxying

GPT, SONNET = "gpt-4o", "claude-sonnet-4-5"
USAGE = {
    "openai": {"prompt_tokens": 2_000, "prompt_tokens_details": {"cached_tokens": 1_200}},
    "responses": {"input_tokens": 2_000, "input_tokens_details": {"cached_tokens": 1_200}},
    "anthropic": {"input_tokens": 100, "cache_read_input_tokens": 1_200, "cache_creation_input_tokens": 700},
}
BILLS = {
    GPT: (InputTokens(2_000, 1_200), (800 * 2.5 + 1_200 * 1.25) / 1e6),
    SONNET: (InputTokens(2_000, 1_200, 700), (100 * 3 + 1_200 * 0.3 + 700 * 3.75) / 1e6),
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    path = tmp_path_factory.mktemp("costs") / "library.sqlite"
    agents.set_tracing_disabled(True)
    with (
        open_library(path) as library,
        providing(lambda prompt: Reply("Yes.", usage=USAGE[prompt.format]), window_tokens=9_000) as provider,
        proxying(path, provider.url, "--namespace", library.namespace, "--budget", 8_000) as url,
    ):
        yield SimpleNamespace(library=library, provider=provider, proxy=url)


def check_bill(library, thread, model):
    (entry,) = library.open_context_governor(thread).requests()
    tokens, dollars = BILLS[model]
    assert (entry.model, entry.cost.reported, entry.cost.actual) == (model, 1, tokens)
    assert (entry.cost.dollars, entry.cost.verdict) == (pytest.approx(dollars), "the same")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", USAGE)
def test_through_the_proxy(world, format, stream):
    with Agent(world.proxy, format, thread=(thread := f"{format} {stream}"), stream=stream) as agent:
        agent.model = SONNET if format == "anthropic" else GPT
        agent.say("Ready?")
        agent.step()
    check_bill(world.library, thread, agent.model)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_through_the_agents_sdk(world, api, stream, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    thread = f"{api.__name__} {stream}"

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{world.provider.url}/v1", api_key="mock") as client:
            agent = agents.Agent(name="Agent", model=GovernedModel(api(GPT, client), world.library, thread))
            if stream:
                async for _ in agents.Runner.run_streamed(agent, "Ready?").stream_events():
                    pass
            else:
                await agents.Runner.run(agent, "Ready?")

    asyncio.run(run())
    check_bill(world.library, thread, GPT)


@pytest.mark.parametrize(
    ("model", "details"),
    [
        (GPT, {"cache_read": 1_200}),
        (GPT, {"flex_cache_read": 1_200, "flex": 800}),
        (SONNET, {"cache_read": 1_200, "cache_creation": 700}),
        (SONNET, {"cache_read": 1_200, "cache_creation": 0, "ephemeral_5m_input_tokens": 700}),
    ],
)
def test_through_langchain(world, model, details, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    usage = {"input_tokens": 2_000, "output_tokens": 1, "total_tokens": 2_001, "input_token_details": details}
    answer = AIMessage("Yes.", usage_metadata=usage, response_metadata={"model_name": model})
    middleware = GovernorMiddleware(world.library, thread := str(details))
    create_agent(GenericFakeChatModel(messages=iter([answer])), middleware=[middleware]).invoke(
        {"messages": "Ready?"}
    )
    check_bill(world.library, thread, model)
