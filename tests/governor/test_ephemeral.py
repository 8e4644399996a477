"""Text for one request, and labels that narrow one request's recall."""

import json

import pytest

from library_of_context import BudgetTooSmall, InvalidInput, LibraryOfContext
from library_of_context.governor.desk_store import DeskStore
from support.indexing import WordEmbedder


@pytest.fixture
def library(path):
    with LibraryOfContext(path, embedder=WordEmbedder()) as opened:
        yield opened


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic"])
def test_a_clock_keeps_the_prefix_and_leaves_at_the_next_laying(library, format):
    context = library.open_context_governor("chat", token_budget=2_500, tokenizer=len, format=format)
    last, layings = [], 0
    for minute in range(10, 40):
        library.engine.desks = DeskStore()  # As in another process.
        request = context.prepare(f"Message {minute}", ephemeral=f"clock{minute}")
        sent = json.dumps(request.messages).replace(', "cache_control": {"type": "ephemeral"}', "")
        messages = json.loads(sent)
        assert request.token_count <= 2_500
        assert f"clock{minute}" in str(messages[-1])
        assert f"Message {minute}" in str(messages[-1])
        if request.desk.laid:
            layings += 1
            assert sent.count("clock") == 1
        else:
            assert messages[: len(last)] == last
        last = messages
        context.commit("Fine.")
    assert 2 <= layings <= 8
    assert "clock" not in str([context.history(), library.gather(thread_id="chat")])
    assert "clock" not in str(library.search("clock12", thread_id="chat"))


def test_the_same_text_is_not_repeated_and_a_retry_replaces_it(library):
    context = library.open_context_governor("chat", tokenizer=len)
    context.prepare("One", ephemeral="page:cart")
    retried = context.prepare("One", ephemeral="page:checkout")
    assert "page:cart" not in str(retried.messages)
    assert context.prepare("One", ephemeral="page:checkout") == retried
    context.commit("Yes.")
    assert str(context.prepare("Two", ephemeral="page:checkout").messages).count("page:checkout") == 1


def test_after_a_tool_result_it_adds_no_user_turn(library):
    context = library.open_context_governor("chat", tokenizer=len)
    context.prepare("Look it up.")
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    context.commit({"role": "assistant", "tool_calls": [call]})
    request = context.prepare({"role": "tool", "tool_call_id": "c1", "content": "Found."}, ephemeral="noon")
    assert [message["role"] for message in request.messages] == ["user", "assistant", "tool"]
    assert "noon" in request.messages[-1]["content"]


def test_text_that_cannot_fit_is_named_in_the_error(library):
    context = library.open_context_governor("chat", token_budget=1_000, tokenizer=len)
    with pytest.raises(BudgetTooSmall, match=r"ephemeral text 2,\d\d\d"):
        context.prepare("Hello", ephemeral="x" * 2_000)
    with pytest.raises(InvalidInput, match="ephemeral"):
        context.prepare("Hello", ephemeral={"page": "cart"})


def test_labels_narrow_the_shared_records_and_spare_the_threads_own_turns(library):
    library.add("The refund window is 30 days.", labels=["plan:basic"])
    library.add("The refund window is 90 days.", labels=["plan:pro"])
    context = library.open_context_governor("chat", token_budget=3_000, tokenizer=len)
    context.record("user", "My refund window question is about order 5521.")
    for n in range(40):
        context.record("assistant" if n % 2 == 0 else "user", f"Filler {n} " + "la " * 40)
    library.flush()
    request = context.preview("What is the refund window?", labels=["plan:pro"])
    recalled = " ".join(item.text for item in request.desk.recalled)
    assert "90 days" in recalled
    assert "30 days" not in recalled
    assert "5521" in str(request.messages)
