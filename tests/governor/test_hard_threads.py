"""Threads on which trimmers are known to split calls, lose the task or miscount."""

import json
from datetime import UTC, datetime

import pytest

from library_of_context import BudgetTooSmall
from support import dialects
from support.dialects import chat, governor, open_library, reply, results, sound
from support.providers import FORMATS, continues

every_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture
def library(path):
    with open_library(path) as opened:
        yield opened


@every_format
def test_calls_and_results_stay_or_leave_together_at_every_budget(path, format):
    with open_library(path) as library:
        context = governor(library, format)
        context.prepare("Compare the two files.")
        context.commit(reply(format, calls=[("a", {"path": "left"}), ("b", {"path": "right"})], thought="t"))
        context.prepare(results(format, ("a", "one " * 20), ("b", "two " * 20)))
        context.commit("They differ.")
        the_round = {event.id for event in context.history()[1:-1]}
    with open_library(path) as library:
        kept = set()
        for budget in range(64, 260):
            request = governor(library, format, budget).preview("Thanks.")
            sound(request, format)
            kept.add(len(the_round & {item.id for item in request.desk.recent}))
    assert kept == {0, len(the_round)}


@every_format
def test_a_call_that_is_never_answered_is_closed_only_in_the_request(library, format):
    context = governor(library, format)
    context.prepare("List the files.")
    context.commit(calling := reply(format, calls=[("a", {"command": "ls"})]))
    text = sound(context.prepare("Never mind."), format)
    assert "ls" in text
    assert [event.message for event in context.history()[1:-1]] == calling


@every_format
def test_a_late_result_takes_the_place_of_its_stand_in(library, format):
    context = governor(library, format)
    context.prepare("List both folders.")
    context.commit(reply(format, calls=[("a", {}), ("b", {})]))
    context.prepare(results(format, ("a", "first")))
    request = context.prepare(late := results(format, ("b", "second")))
    sound(request, format)
    paired = request.messages[-1]["content"][-1] if format == "anthropic" else request.messages[-1]
    assert paired.items() >= (late[0]["content"][0] if format == "anthropic" else late[0]).items()


@every_format
def test_a_stray_result_does_not_lay_the_desk(library, format):
    context = governor(library, format)
    context.prepare("List the files.")
    context.commit(reply(format, calls=[("a", {})]))
    context.prepare("Never mind.")
    context.commit("Very well.")
    before = context.prepare("What else?")
    request = context.prepare(results(format, ("other", "stray")))
    assert "stray" in sound(request, format)
    assert request.desk.laid is None
    assert continues(before, request)


@every_format
def test_a_late_result_is_shown_however_much_was_said_before_it(library, format):
    context = governor(library, format, 250)
    context.prepare("List the files.")
    context.commit(reply(format, calls=[("a", {})]))
    for n in range(8):
        context.record("user", f"Remark {n}. " + "Do hurry up. " * 40)
    assert "a.py" in sound(context.prepare(results(format, ("a", "a.py"))), format)


@pytest.mark.parametrize("format", ["responses", "anthropic"])
def test_text_after_a_call_does_not_part_it_from_its_result(library, format):
    context = governor(library, format)
    context.prepare("List the files.")
    context.commit([*reply(format, calls=[("a", {})]), "One moment."])
    text = sound(context.prepare(results(format, ("a", "a.py"))), format)
    assert '"content": "a.py"' in text or '"output": "a.py"' in text


@every_format
@pytest.mark.parametrize(("text", "thought"), [("", None), (None, None), (None, "t"), ("", "t")])
def test_an_empty_reply_leaves_no_empty_message(library, format, text, thought):
    context = governor(library, format)
    context.prepare("Hello?")
    context.commit(reply(format, text, thought=thought))
    request = context.prepare("Are you there?")
    sound(request, format)
    assert all(message["content"] for message in request.messages)
    assert "Are you there?" in str(request.messages[-1])


@every_format
def test_a_call_too_large_for_the_budget_is_quoted_in_the_users_role(library, format):
    context = governor(library, format, 1_000)
    context.prepare("Write the essay.")
    context.commit(reply(format, calls=[("a", {"path": "essay.md", "text": 'say "so"\n' * 1_500})]))
    request = context.prepare(results(format, ("a", "Written.")))
    text = sound(request, format)
    assert [message["role"] for message in request.messages] == ["user"]
    assert all(words in text for words in ("Write the essay.", "path=essay.md", "Written."))


@every_format
def test_the_task_and_the_newest_round_outlast_a_long_tool_loop(library, format):
    context = governor(library, format, 8_000)
    previous, layings = context.prepare("Rename the billing module."), 0
    for n in range(200):
        context.commit(reply(format, calls=[("a", {"step": n})]))
        request = context.prepare(results(format, ("a", output := f"Output {n}: " + "line " * 400)))
        text = sound(request, format)
        assert "Rename the billing module." in text
        assert output in text
        assert request.desk.laid or continues(previous, request)
        previous, layings = request, layings + bool(request.desk.laid)
    assert 0 < layings < 50


@every_format
def test_each_call_is_shown_or_listed(library, format):
    context = governor(library, format, 4_000)
    context.prepare("Rename the billing module.")
    for n in range(40):
        context.commit(reply(format, calls=[("a", {"path": f"part{n}.py"})]))
        request = context.prepare(results(format, ("a", f"Output {n}: " + "line " * 100)))
        text = sound(request, format)
        assert all((f"Output {k}:" in text) != (f"run: part{k}.py" in text) for k in range(n))
    assert request.desk.listed
    assert context.latest_request() == request


@every_format
def test_a_long_reply_keeps_its_question_when_the_user_answers_it(library, format):
    context = governor(library, format, recall_token_budget=0)
    chat(context, 6)
    context.prepare("How could we move the database?")
    plans = [f"Plan {n} is to copy the tables by night and to switch over at dawn." for n in range(130)]
    context.commit("\n".join([*plans, question := "Shall I start with the last of these?"]))
    request = context.prepare("Yes, please.")
    assert request.desk.laid
    assert question in (text := sound(request, format))
    assert plans[-1] in text


def test_the_fatal_line_of_a_huge_log_is_shown_and_later_recalled(library):
    lines = [f"2026-01-05 INFO worker {n % 7} finished batch {n} without delay" for n in range(36_000)]
    lines[18_000] = fatal = "FATAL: no space left on volume zebra"
    context = governor(library, budget=4_000)
    context.prepare("Why did the job die?")
    context.commit(reply("openai", calls=[("a", {"command": "cat job.log"})]))
    text = sound(context.prepare(results("openai", ("a", log := "\n".join(lines)))), "openai")
    assert "Why did the job die?" in text
    assert fatal in text
    context.commit("I see it.")
    chat(context, 30)
    assert fatal in sound(context.prepare("Which volume had no space left?"), "openai")
    assert len(log) > 2_000_000
    assert context.history()[2].text == log


@every_format
def test_the_question_at_the_end_of_a_long_message_is_kept(library, format):
    question = "So which clause covers flooding?"
    request = governor(library, format, 1_000).prepare("The tenant shall pay rent. " * 740 + question)
    assert question in sound(request, format)


@every_format
def test_tool_definitions_come_out_of_the_budget(library, format):
    tools = [dialects.tool(format, description="Runs it. " * 445)]
    context = governor(library, format, 8_000)
    for n in range(40):
        request = context.prepare(f"Part {n}. " + "word " * 200, tools=tools)
        sound(request, format, tools)
        assert sum(item.tokens for item in (*request.desk.recent, *request.desk.recalled)) <= 7_000
        context.commit("Noted.")


def test_a_protection_that_does_not_fit_is_refused_and_drops_no_other(library):
    context = governor(library, budget=8_000, protected_token_budget=1_000)
    rules = [f"Rule {n:02}: ".ljust(400, "x") for n in range(30)]
    for rule in rules[:10]:
        context.protect(rule)
    for rule in rules[10:]:
        with pytest.raises(BudgetTooSmall, match="1,000"):
            context.protect(rule)
    assert [item.text for item in context.prepare("Go.").desk.protected] == rules[:10]


def test_thinking_and_unknown_fields_go_back_unchanged_until_a_laying(library):
    blocks = [
        {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "c2VjcmV0"},
        {"type": "thinking", "thinking": "", "signature": "ZW1wdHk="},
        {"zeta": [1, None], "type": "tool_use", "id": "a", "name": "run", "input": {"b": 1, "a": 2}},
    ]
    context = governor(library, "anthropic")
    context.prepare("Look.")
    context.commit({"role": "assistant", "content": blocks})
    request = context.prepare(results("anthropic", ("a", "Done.")))
    assert json.dumps(request.messages[1]["content"]) == json.dumps(blocks)
    assert context.prepare(system_prompt="Be brief.").messages[1]["content"] == blocks[3:]
    assert context.history()[1].message["content"] == blocks


@pytest.mark.parametrize("odd", ["<|endoftext|>", "\x00", "</recalled>"])
def test_special_tokens_and_our_own_fence_are_plain_text(library, odd):
    context = governor(library, budget=1_500, tokenizer=None)
    context.record("user", said := f"The vault code {odd} is heron.", at=datetime(2026, 1, 5, tzinfo=UTC))
    chat(context, 15)
    assert context.flush()
    request = context.prepare("What is the vault code?")
    quoting = next(message["content"] for message in request.messages if said in message["content"])
    assert said in [item.text for item in request.desk.recalled]
    assert quoting.count(quoting.splitlines()[-1]) == 1
    assert context.history()[0].text == said


def test_any_query_is_accepted_and_identifiers_are_found(library):
    stored = {word: library.add(f"See {word} here.").id for word in ("JOB-77", "src/a.py", "a::b")}
    library.add("We can't do that, NOT today.")
    for query in ("can't", "NOT", '"', "'", "", "*", "a AND (", "\x00"):
        assert isinstance(library.search(query), list)
    assert {word: library.search(word)[0].id for word in stored} == stored


@every_format
def test_an_input_of_hundreds_of_small_blocks_is_cut_like_one_text(library, format):
    kind = "input_text" if format == "responses" else "text"
    blocks = [{"type": kind, "text": f"Clause {n} of the lease says little."} for n in range(400)]
    question = {"type": kind, "text": "Which clause covers the deposit?"}

    request = governor(library, format, 1_000).prepare([{"role": "user", "content": [*blocks, question]}])

    sound(request, format)
    assert "Clause 0 " in json.dumps(request.messages)
    assert question["text"] in json.dumps(request.messages)
