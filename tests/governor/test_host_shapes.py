"""What Claude Code and Codex put into a transcript besides turns, as their requests have it."""

import pytest

from library_of_context import LibraryOfContext
from library_of_context.core.formats import cache_markers
from support.dialects import governor, open_library, reply, results
from support.providers import refusals

TASK = {"role": "user", "content": "Find out why the nightly export of the ledger fails, and then fix it."}


@pytest.fixture
def library(path):
    with open_library(path) as opened:
        yield opened


def work(format, first, last):
    rounds = (
        (*reply(format, calls=[(f"w{n}", {"n": n})]), *results(format, (f"w{n}", f"Step {n} is done. " * 12)))
        for n in range(first, last)
    )
    return [message for each in rounds for message in each]


def test_system_messages_keep_their_role_and_a_reminder_expires(library):
    addition = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "lint"}}
    lasting = [
        {"role": "system", "output_config": {"effort": "low"}},
        {"role": "system", "content": [addition]},
    ]
    reminder = {"role": "system", "content": "Only this once.", "clear_at": "next_user_message"}
    tools = [{"name": "lint", "description": "It checks. " * 100, "defer_loading": True}]
    context = governor(library, "anthropic", 1_500)

    first = context.prepare_transcript([TASK, *lasting, reminder], tools=tools)
    later = context.prepare_transcript([TASK, *lasting, reminder, *work("anthropic", 0, 40)], tools=tools)

    assert (first.messages[-1]["clear_at"], first.token_count > 275) == ("next_user_message", True)
    assert [message for message in later.messages if message["role"] == "system"] == lasting
    assert refusals("anthropic", later.messages, later.system) == []


def test_a_call_that_the_host_tidied_is_the_same_call(library):
    context = governor(library, "anthropic")
    context.prepare_transcript([TASK])
    context.commit(reply("anthropic", calls=[("a", {"command": "cd /shop && make"})]))
    tidied = reply("anthropic", calls=[("a", {"command": "make", "replace_all": False})])

    request = context.prepare_transcript([TASK, *tidied, *results("anthropic", ("a", "Built."))])

    assert cache_markers.without(request.messages[1:2]) == tidied
    assert [event.role for event in context.history()] == ["user", "assistant", "tool"]


def test_codexs_own_items_keep_their_places_and_its_metadata_is_free(library):
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "run"}]}
    setting = {"type": "configuration_update", "reasoning": {"effort": "high"}}
    report = {"type": "agent_message", "content": [{"type": "input_text", "text": "The lint passed."}]}
    ending = [report, {"type": "compaction_trigger"}]
    items = [tools, TASK, setting, *work("responses", 0, 40), *ending]
    metadata = {"internal_chat_message_metadata_passthrough": {"turn_id": "t" * 400}}

    plain = governor(library, "responses", 1_500).prepare_transcript(items)
    marked = governor(library, "responses", 1_500, "other").prepare_transcript(
        [item | metadata if "call_id" in item else item for item in items]
    )

    assert (plain.messages[0], plain.messages[-2:], setting in plain.messages) == (tools, ending, True)
    assert len(marked.messages) == len(plain.messages) < 50
    assert marked.messages[-3].items() >= metadata.items()


def reminder(text):
    return {"type": "text", "text": f"<system-reminder>\n{text}\n</system-reminder>"}


@pytest.fixture
def with_model(path):
    with LibraryOfContext(path) as opened:
        yield opened


def test_recall_searches_for_the_users_words_and_not_the_hosts(with_model):
    library = with_model
    library.add("The nightly export of the ledger fails because the Ghent server is full.")
    library.add("Indent Python with tabs. Run linters before each commit, says Ida.")
    library.flush()
    rules = reminder(
        "Contents of /shop/CLAUDE.md:\nIndent Python with tabs. Run the linter before each commit."
    )
    asked = {"role": "user", "content": [rules, {"type": "text", "text": TASK["content"]}]}
    *rounds, last = work("anthropic", 0, 20)
    last["content"].append(reminder("The to-do list is empty."))

    for n, transcript in enumerate(([asked], [asked, *rounds, last])):
        sent = str(governor(library, "anthropic", 8_000, f"t{n}").prepare_transcript(transcript).messages)
        assert ("Ghent" in sent, "says Ida" in sent) == (True, False)
