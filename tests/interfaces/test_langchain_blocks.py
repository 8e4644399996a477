"""What a LangChain model gets through the middleware is what it would get without it."""

import base64

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool

from library_of_context.langchain import GovernorMiddleware
from support.dialects import open_library, picture, quarters

PNG = picture("anthropic", "")["content"][1]["source"]["data"]
LARGE = base64.b64encode(bytes(60_000)).decode()
THOUGHTS = [
    lambda token: {"type": "thinking", "thinking": "Next.", "signature": token},
    lambda token: {"type": "reasoning", "reasoning": "Next.", "extras": {"signature": token}},
    lambda token: {"type": "redacted_thinking", "data": token},
]


@pytest.fixture
def library(path, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    with open_library(path) as opened:
        yield opened


def scripted(library, replies=(), *, budget=8_000, **options):
    """An agent that gives these replies and then "Done.", and the messages of each request."""
    seen, replies = [], iter(replies)

    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            seen.append(messages)
            return ChatResult(generations=[ChatGeneration(message=next(replies, None) or AIMessage("Done."))])

    middleware = GovernorMiddleware(library, "t", token_budget=budget, tokenizer=quarters)
    return create_agent(Model(), middleware=[middleware], **options), seen


def calling(name, n=1, content=""):
    return AIMessage(content, tool_calls=[{"name": name, "args": {}, "id": f"call_{n}"}])


@pytest.mark.parametrize(
    "block",
    [
        {"type": "text-plain", "text": "The code is 44-17.", "mime_type": "text/plain", "title": "Codes"},
        {"type": "text", "text": "Cached.", "cache_control": {"type": "ephemeral"}},
        {"type": "image", "file_id": "file_9"},
        {"type": "image", "base64": LARGE, "mime_type": "image/png"},
        {"type": "image", "source": {"type": "url", "url": "https://example.invalid/a.png"}},
        {"image": {"format": "png", "source": {"bytes": base64.b64decode(PNG)}}},
        {"type": "file", "url": "https://example.invalid/lease.pdf", "mime_type": "application/pdf"},
        {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="},
        },
        {"type": "audio", "url": "https://example.invalid/a.mp3"},
        {"type": "video", "base64": LARGE, "mime_type": "video/mp4"},
        {"type": "media", "data": bytes(60_000), "mime_type": "audio/mp3"},
        {"type": "media", "file_uri": "files/clip", "mime_type": "video/mp4"},
        {"cachePoint": {"type": "default"}},
    ],
    ids=lambda block: "-".join(block),
)
def test_a_block_reaches_the_model_as_it_was_given(library, block):
    agent, seen = scripted(library)
    content = [block, {"type": "text", "text": "Read this."}]

    agent.invoke({"messages": [HumanMessage(content)]})
    agent.invoke({"messages": ["And again."]})

    assert seen[0][0].content == content
    assert [message.type for message in seen[1]] == ["human", "ai", "human"]


def test_a_tools_picture_and_status_survive_the_cut_of_its_text(library):
    image = {"type": "image", "base64": PNG, "mime_type": "image/png"}
    log = {"type": "text", "text": "\n".join(f"line {n} of the log" for n in range(2_000))}
    result = ToolMessage([log, image], tool_call_id="call_1", status="error")
    agent, seen = scripted(library, budget=1_500)

    agent.invoke({"messages": ["Look.", calling("screenshot"), result]})

    sent = seen[0][-1]
    assert (sent.status, sent.content[1]) == ("error", image)
    assert "omitted" in sent.content[0]["text"]


@pytest.mark.parametrize("thought", THOUGHTS)
def test_signed_thinking_is_sent_only_after_the_prompt_that_it_answered(library, thought):
    def log():
        """Fetch the next log."""
        return "A step passed.\n" * 50

    replies = [calling("log", n, [thought(f"token-{n}.")]) for n in range(10)]
    agent, seen = scripted(library, replies, budget=1_200, tools=[log])

    agent.invoke({"messages": ["Read every log."]})

    signed = [
        (int(message.tool_calls[0]["id"][5:]), request[:at])
        for request in seen
        for at, message in enumerate(request)
        if "token-" in str(message.content)
    ]
    assert len({n for n, _ in signed}) > 4
    assert all([m.content for m in before] == [m.content for m in seen[n]] for n, before in signed)
    assert len(seen[-1]) < 21


def test_a_call_with_broken_arguments_stays_with_its_result(library):
    broken = AIMessage(
        "", invalid_tool_calls=[{"name": "log", "args": "{oops", "id": "call_1", "error": None}]
    )
    agent, seen = scripted(library)

    agent.invoke({"messages": ["Go.", broken, ToolMessage("Bad JSON.", tool_call_id="call_1")]})
    agent.invoke({"messages": ["Again."]})

    for request in seen:
        assert (request[1].invalid_tool_calls[0]["args"], request[2].tool_call_id) == ("{oops", "call_1")


@pytest.mark.parametrize(
    "prompt", ["Be brief.", [{"type": "text", "text": "Be brief.", "cache_control": {}}]]
)
def test_protected_text_joins_the_system_prompt(library, prompt):
    library.open_context_governor("t").protect("Never push to main.")
    agent, seen = scripted(library, system_prompt=SystemMessage(prompt))

    agent.invoke({"messages": ["Push it."]})

    assert seen[0][0].text == "Be brief.\n\nNever push to main."
    assert seen[0][0].content[: len(prompt)] == prompt


def test_without_a_checkpointer_a_first_message_is_known_by_its_id(library):
    agent, seen = scripted(library)
    agent.invoke({"messages": ["Good morning."]})
    mistaken = agent.invoke({"messages": ["Pay Tom."]})["messages"][0]

    agent.invoke({"messages": [mistaken.model_copy(update={"content": "Pay Ida."})]})

    assert [message.content for message in seen[-1]] == ["Good morning.", "Done.", "Pay Ida."]


CACHED = {"type": "text", "text": "Where is the ledger kept?", "cache_control": {"type": "ephemeral"}}


@pytest.mark.parametrize("others", [[], [{"type": "image", "file_id": "file_9"}]])
def test_a_message_that_gains_our_text_keeps_its_own_blocks(library, others):
    library.add("The ledger is kept on the Ghent server.")
    library.open_context_governor("t").protect("Never push to main.")
    agent, seen = scripted(library)

    agent.invoke({"messages": [SystemMessage([CACHED]), HumanMessage([CACHED, *others])]})

    system, asked = seen[0]
    assert (system.content[0], "Never push" in system.text) == (CACHED, True)
    assert (asked.content[1:], "Ghent" in asked.text) == ([CACHED, *others], True)


def test_protected_text_fills_an_empty_system_prompt(library):
    library.open_context_governor("t").protect("Never push to main.")
    agent, seen = scripted(library, system_prompt="")
    agent.invoke({"messages": ["Push it."]})
    assert [message.text for message in seen[0]] == ["Never push to main.", "Push it."]


def test_the_reply_of_an_agent_with_a_name_is_not_rewritten(library):
    agent, seen = scripted(library)
    signed = AIMessage("Looked.", name="Research Agent", additional_kwargs={"signature": "s"}, id="r")
    agent.invoke({"messages": ["Look.", signed, "More."]})
    assert seen[0][1] == signed


def test_reasoning_beside_the_content_is_counted(library):
    agent, _ = scripted(library)
    thought = AIMessage("Yes.", additional_kwargs={"reasoning_content": "Hmm." * 900})
    agent.invoke({"messages": ["Is it?", thought, "Why?"]})
    assert library.open_context_governor("t").latest_request().token_count > 900


def test_a_large_search_result_is_cut_in_its_place(library):
    rows = {"type": "text", "text": "\n".join(f"row {n} of the ledger" for n in range(2_000))}
    found = {"type": "search_result", "source": "wiki", "title": "Ledger", "content": [rows]}
    agent, seen = scripted(library, budget=1_500)

    agent.invoke({"messages": ["Look.", calling("search"), ToolMessage([found], tool_call_id="call_1")]})

    (sent,) = seen[0][-1].content
    assert (sent["title"], "omitted" in sent["content"][0]["text"]) == ("Ledger", True)


def test_a_deferred_tool_is_counted_once_it_is_loaded_and_its_step_stays(library):
    def log():
        """Fetch the next log."""
        return "A step passed.\n" * 50

    options = {"description": "Long." * 400, "extras": {"defer_loading": True}}
    deferred = [StructuredTool.from_function(log, name=f"t{n}", **options) for n in range(9)]
    references = {"tool_references": [{"type": "tool_reference", "tool_name": "t3"}]}
    loaded = {"type": "tool_search_tool_result", "tool_use_id": "s", "content": references}
    replies = [calling("log", n, [loaded] if n == 0 else "") for n in range(12)]
    tools = [log, *deferred, {"type": "tool_search_tool_bm25_20251119", "name": "search"}]
    agent, seen = scripted(library, replies, budget=2_000, tools=tools)

    agent.invoke({"messages": ["Read every log."]})

    first, second, *_ = sorted(library.open_context_governor("t").requests(), key=lambda each: each.number)
    assert first.token_count < 200 < 700 < second.token_count
    assert (len(seen[-1]) < 20, seen[-1][1].content) == (True, [loaded])
