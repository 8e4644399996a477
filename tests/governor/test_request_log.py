"""The request log: past requests read back equal, explain themselves, are priced, and keep no erased text."""

import json
import os
import time
from datetime import UTC, datetime

import pytest

from library_of_context import InvalidInput, NotFound
from library_of_context.core.costs import Cost, InputTokens
from library_of_context.governor.request_log import reader, writer
from library_of_context.governor.request_log.usage import Usage
from library_of_context.governor.thread_reader import ThreadReader
from support.dialects import chat, governor, open_library, reply, results, tool

SONNET = "claude-sonnet-4-5"
LONG_PROMPT = "Be careful and brief. " * 250


@pytest.fixture
def library(path):
    with open_library(path) as opened:
        yield opened


def work(context, format, steps, start=0, **options):
    """A tool loop with some large results. Returns the requests."""
    sent = []
    for n in range(start, start + steps):
        output = "".join(f"line {i} of file {n} is in order\n" for i in range(400 if n % 9 == 4 else 8))
        given = results(format, (f"call_{n - 1}", output)) if n > start else "Fix the ticket parser."
        sent.append(context.prepare(given, tools=[tool(format)], **options))
        calls = [(f"call_{n}", {"path": f"src/file_{n % 5}.py"})] * (n < start + steps - 1)
        context.commit(reply(format, f"Step {n}.", calls, thought=f"rs_{n}"))
    return sent


def why(library, record_id, number=None):
    threads = ThreadReader(library.engine.store, library.namespace)
    return threads.explain("thread", threads.past("thread", number), record_id)


def stored_log(library):
    with library.engine.store.reading() as db:
        return repr(db.execute("SELECT * FROM request_log").fetchall())


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_every_request_reads_back_equal_after_a_restart(path, format, monkeypatch):
    monkeypatch.setattr(writer, "SNAPSHOT_EVERY", 5)
    with open_library(path) as library:
        note = library.note("The parser's port is 7431.", source="ann", basis="verified", category="decision")
        library.add("Tickets are parsed by the zebrafish module.")
        context = governor(library, format, brief=True)
        sent = work(context, format, 25, system_prompt="Be careful.")
        rule = context.protect("Never push to main.")
        sent.append(context.prepare("Which module parses tickets, zebrafish?", ephemeral="It is 09:00."))
        context.commit("That one.")
        context.rewind()
        sent.append(context.prepare())
        context.commit("The zebrafish module.")
        context.release(rule.id)
        library.note("The port is 7432.", source="ann", basis="verified", supersedes=note.id, why="It moved.")
        sent += work(governor(library, format, 3_000, brief=True), format, 8, 100, system_prompt="Be quick.")
    assert any(each.desk.recalled for each in sent)
    assert any(item.id == note.id for each in sent for item in each.desk.brief)
    assert any("cut" in item.why for each in sent for item in each.desk.recent)

    with open_library(path) as library:
        context = governor(library)
        log = context.requests()
        assert [context.request(each.number) for each in log] == sent
        assert [(each.laid, each.token_count) for each in log] == [(r.desk.laid, r.token_count) for r in sent]
        assert [sum(each.sections.values()) for each in log] == [
            r.token_count - r.desk.margin_tokens for r in sent
        ]
        assert context.requests(after=3, limit=2) == log[3:5]
        for word in ("zebrafish", "ticket parser", "port is", "Be careful", "Never push", "09:00", "src/"):
            assert word not in stored_log(library)


def test_a_past_request_does_not_show_what_was_learnt_later(library, tmp_path):
    (tmp_path / "gate.txt").write_text("open")
    library.set_project_folder(tmp_path)
    checks = [{"kind": "path_exists", "target": "gate.txt"}]
    note = library.note("The zebrafish gate code is 4471.", source="ann", basis="verified", checks=checks)
    context = governor(library)
    sent = context.prepare("What is the zebrafish gate code?")
    assert [item.id for item in sent.desk.recalled] == [note.id]
    (tmp_path / "gate.txt").unlink()
    library.brief()
    assert context.request(1) == sent
    library.mark(note.id, "resolved", why="The gate is gone.")
    assert context.request(1) == sent


def test_a_retry_and_a_preview_are_not_logged_and_a_transcript_is(library):
    context = governor(library)
    context.preview("Hello.")
    said = [{"role": "user", "content": "Hello."}]
    assert context.prepare_transcript(said) == context.prepare_transcript(said) == context.request(1)
    edited = context.prepare_transcript([{"role": "user", "content": "Goodbye."}])
    assert [each.number for each in context.requests()] == [1, 2]
    assert (context.request(1).messages, context.request(2)) == (said, edited)


def test_a_missing_request_is_named(library):
    context = governor(library)
    with pytest.raises(NotFound, match="has no requests"):
        context.request(1)
    chat(context, 2)
    with pytest.raises(NotFound, match=r"no request 3\. The log has requests 1 to 2"):
        context.request(3)
    with pytest.raises(InvalidInput):
        context.request(0)


def test_a_later_release_keeps_the_ids_reasons_and_counts(library, monkeypatch):
    context = governor(library)
    chat(context, 2)
    log = context.requests()
    monkeypatch.setattr(reader, "RENDER_VERSION", reader.RENDER_VERSION + 1)
    assert context.requests() == log
    assert "with request 2" in why(library, log[1].swapped_in[0]).reasons[0]
    with pytest.raises(NotFound, match="another release"):
        context.request(1)


# Erasure


def test_erased_text_shows_in_no_past_request(library, path):
    note = library.note("The vault is quokka.", source="ann", basis="verified", category="decision")
    text = library.add("The zebrafish password is narwhal.")
    context = governor(library, brief=True)
    rule = context.protect("Never mention the axolotl.")
    context.prepare("My name is Pangolin. What is the zebrafish password?")
    call = context.commit(reply("openai", None, [("first", {"path": "capybara.py"})]))
    context.prepare(results("openai", ("first", "Done.")))
    context.commit("Done.")
    work(context, "openai", 20)

    def everything():
        return repr([context.request(each.number) for each in context.requests()]).lower()

    words = ("quokka", "narwhal", "axolotl", "pangolin", "capybara")
    assert all(word in everything() for word in words)
    library.forget([note.id, text.id, rule.id, context.history()[0].id, call.id], thread_id="thread")
    files = b"".join(each.read_bytes() for each in path.parent.glob(f"{path.name}*") if each.is_file())
    assert [word for word in words if word in everything() or word.encode() in files.lower()] == []
    assert "[erased]" in json.dumps(context.request(1).messages)
    assert why(library, text.id, 1).status == "erased"


def test_a_record_that_was_pasted_into_a_past_prompt_is_erased_there_too(library, path):
    fact = library.add('The customer is "Pangolín".')
    context = governor(library, recall_token_budget=0)
    context.prepare("Hello.", system_prompt=f"Be kind. {fact.text}", ephemeral=fact.text)
    context.commit("Hello.")
    later = context.prepare("And now?", system_prompt="Be kind.")
    library.forget([fact.id])
    assert context.request(1).messages[0]["content"] == "[erased]"
    assert b"Pangol" not in path.read_bytes()
    assert context.request(2) == later


def test_a_prompt_in_use_goes_if_it_has_the_whole_text_and_is_not_sent_again(library, path):
    fact = library.add("The customer is Pangolin.")
    idle, busy = governor(library), governor(library, thread="busy")
    idle.prepare("Hello.", system_prompt=f"Be kind. {fact.text}")
    busy.prepare("Hello.", ephemeral="Serving Pangolin.")
    busy.commit("Hello.")
    library.forget([fact.id])
    assert b"Pangolin" not in path.read_bytes()
    assert "Pangolin" not in repr([idle.request(1), busy.request(1), busy.prepare("And now?")])


def test_an_erasure_spares_the_prompts_that_cannot_quote_it(library):
    fact, context = library.add("The customer is Pangolin."), governor(library, recall_token_budget=0)
    governor(library, thread="private").record("user", "It is noon, so be brief.")
    sent = [context.prepare("Hello.", system_prompt="Be brief.", ephemeral="It is noon.")]
    context.commit("Hello.")
    sent.append(context.prepare("Who is it?", system_prompt="Greet the customer."))
    context.commit("Nobody.")
    library.forget([fact.id])
    library.forget(threads=["private"])
    sent.append(context.prepare("Still?", system_prompt="Greet the customer."))
    assert not sent[-1].desk.laid
    context.commit("Yes.")
    sent.append(context.prepare("Goodbye."))
    assert [context.request(n) for n in (1, 2, 3, 4)] == sent


def test_text_that_is_no_longer_shared_leaves_past_requests(library):
    other = governor(library, thread="other", shared=True)
    other.record("user", "The zebrafish password is narwhal.")
    context = governor(library)
    assert "narwhal" in repr(context.prepare("What is the zebrafish password?"))
    other.share(False)
    assert "narwhal" not in repr(context.request(1))


@pytest.mark.parametrize("selector", ["threads", "before", "everything"])
def test_past_system_prompts_go_with_the_log(library, path, selector):
    context = governor(library)
    context.prepare("Hello.", system_prompt="The customer is Pangolin.", ephemeral="On the quokka page.")
    context.commit("Hello.")
    cutoff = datetime.now(UTC)
    context.prepare("And now?", system_prompt="Be brief.")
    library.forget(**{selector: {"threads": ["thread"], "before": cutoff, "everything": True}[selector]})
    assert b"Pangolin" not in path.read_bytes()
    assert b"quokka" not in path.read_bytes()
    sent = context.prepare("Still there?")
    assert context.request(context.requests()[-1].number) == sent


# Pruning


def test_a_thread_is_pruned_by_size_and_the_rest_reads_back(library, path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_THREAD_BYTES", 24_000)
    context, sent = governor(library), []
    for n in range(60):
        sent.append(context.prepare(f"Remark {n}. " + "It rained. " * 20, ephemeral=f"It is minute {n}."))
        context.commit("So it did.")
    log = context.requests()
    assert 1 < log[0].number < log[-1].number == 60
    assert [context.request(each.number) for each in log] == sent[log[0].number - 1 :]
    with pytest.raises(NotFound, match=f"Request 1 .* was pruned.* {log[0].number} to 60"):
        context.request(1)
    with library.engine.store.reading() as db:
        assert not db.execute("SELECT 1 FROM ephemeral_texts WHERE text = 'It is minute 0.'").get
        thread_id = context.governed.find(db).id
    asked = [(thread_id + 1, 1), *((thread_id, n) for n in range(1, 61))]
    assert reader.cost_of_requests(library.engine.store, asked) == sum((each.cost for each in log), Cost())


def test_an_idle_thread_is_pruned_by_age_and_its_numbers_go_on(library, monkeypatch):
    idle, now = governor(library), time.time_ns()
    chat(idle, 3)
    for days, kept in ((30, 3), (32, 0)):
        monkeypatch.setattr(writer.time, "time_ns", lambda days=days: now + days * 86_400 * 10**9)
        chat(governor(library, thread=f"after {days} days"), 1)
        assert len(idle.requests()) == kept
    assert idle.prepare("Back again.") == idle.request(4)


def test_an_entry_grows_with_the_change_and_not_with_the_desk(library):
    context = governor(library, budget=50_000, recall_token_budget=0)
    for n in range(200):
        context.record("assistant" if n % 2 else "user", f"Turn {n}.")
    for n in range(3):
        context.prepare(f"Question {n}", system_prompt=f"It is minute {n // 2}.")
        context.commit("Answer.")
    with library.engine.store.reading() as db:
        whole, appended, laid = (n for (n,) in db.execute("SELECT length(changes) FROM request_log"))
    assert context.requests()[-1].laid == "system_prompt"
    assert max(appended, laid) < whole / 15


# Costs


@pytest.mark.parametrize(
    ("usage", "billed"),
    [
        (
            {"input_tokens": 5, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 95},
            (900, 95, 0),
        ),
        (
            {
                "input_tokens": 900,
                "cache_creation_input_tokens": 100,
                "cache_creation": {"ephemeral_1h_input_tokens": 60},
            },
            (0, 100, 60),
        ),
        ({"prompt_tokens": 1_000, "prompt_tokens_details": {"cached_tokens": 640}}, (640, 0, 0)),
        ({"input_tokens": 1_000, "input_tokens_details": {"cached_tokens": 640}}, (640, 0, 0)),
        ({"input_tokens": 1_000, "input_token_details": {"cache_read": 7, "cache_creation": 8}}, (7, 8, 0)),
        ({"prompt_tokens": 1_000, "prompt_tokens_details": {"cached_tokens": 10**9}}, (1_000, 0, 0)),
        ({"prompt_tokens": 1_000, "prompt_tokens_details": {"cached_tokens": "many"}}, None),
        (1_000, None),
    ],
)
def test_each_providers_usage_is_read(usage, billed):
    assert Usage.read(usage, "m") == Usage("m", 1_000, billed and InputTokens(1_000, *billed))


def test_a_response_prices_its_request_and_an_unchanged_transcript_costs_the_same(library):
    context = governor(library, "anthropic", 8_000)
    for n in range(2):  # The second comes after the cache has lapsed.
        context.prepare(f"Question {n}", system_prompt=LONG_PROMPT)
        usage = {"input_tokens": 0, "cache_creation_input_tokens": 2_000, "cache_read_input_tokens": 0}
        context.commit({"type": "message", "model": SONNET, "usage": usage} | reply("anthropic", "Yes.")[0])
    for each in context.requests():
        assert (each.model, each.cost.reported, each.cost.verdict) == (SONNET, 1, "the same")
        assert each.cost.dollars == pytest.approx(2_000 * 3.75 / 1e6)


@pytest.mark.parametrize(
    ("pause_seconds", "for_hour", "is_loss"), [(20, False, True), (400, False, False), (400, True, True)]
)
def test_a_cache_miss_is_our_loss_unless_the_cache_had_time_to_expire(
    library, monkeypatch, pause_seconds, for_hour, is_loss
):
    library.add("The zebrafish password is narwhal.")
    context, start = governor(library, "anthropic", 8_000), time.time_ns()
    for n, question in enumerate(("Hello.", "What is the zebrafish password?")):
        monkeypatch.setattr(writer.time, "time_ns", lambda n=n: start + n * pause_seconds * 10**9)
        tokens = (sent := context.prepare(question, system_prompt=LONG_PROMPT)).token_count
        written = {"ephemeral_1h_input_tokens": tokens * for_hour}
        usage = {"cache_creation_input_tokens": tokens, "cache_creation": written}
        context.commit("Yes.", usage=usage, model=SONNET)
    assert sent.desk.recalled
    cost = context.requests()[1].cost
    assert cost.ratio > 8 if is_loss else 1 < cost.ratio < 1.1
    assert ("read nothing from its cache" in cost.summary()) == is_loss


def test_a_provider_that_caches_whole_blocks_shows_no_loss_for_that(library):
    library.add("The zebrafish password is narwhal.")
    context, cached = governor(library, budget=8_000), 0
    for question in ("Hello.", "What is the zebrafish password?"):
        tokens = context.prepare(question, system_prompt=LONG_PROMPT).token_count
        usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": cached}}
        context.commit("Yes.", usage=usage)
        cached = tokens - 100
    cost = context.requests()[1].cost
    assert cost.everything.cached == cost.actual.cached


def test_the_whole_transcript_is_estimated_closely_and_a_laying_is_a_loss(library):
    small, large = governor(library, budget=4_000), governor(library, budget=10**6, thread="large")
    work(small, "openai", 30, system_prompt=LONG_PROMPT)
    whole = [each.token_count for each in work(large, "openai", 30, system_prompt=LONG_PROMPT)]
    log = small.requests()
    assert [each.cost.everything.sent for each in log] == pytest.approx(whole, rel=0.1)
    assert {each.cost.verdict for each in large.requests()} == {"the same"}
    assert not any(each.cost.reported or each.cost.has_price for each in log)
    assert sum((each.cost for each in log), Cost()).ratio < 1

    small.protect("Never push.", label="rule")
    small.prepare("Go on.", system_prompt=LONG_PROMPT, tools=[tool("openai")])
    small.commit("Yes.")
    governor(library, budget=9_000).prepare("And on.", system_prompt=LONG_PROMPT, tools=[tool("openai")])
    assert small.requests()[-1].cost.verdict.endswith("more")


def test_ephemeral_text_and_an_edit_are_no_loss_but_a_recalled_document_is(library):
    context = governor(library, budget=8_000)
    for n in range(3):
        context.prepare(f"Question {n}", system_prompt=LONG_PROMPT, ephemeral=f"Page {n}. " * 50)
        context.commit("Yes.")
    context.rewind()
    context.prepare(system_prompt=LONG_PROMPT, ephemeral="Another page. " * 50)
    context.rewind(to=2)
    context.prepare("Another question. " * 50, system_prompt=LONG_PROMPT)
    log = context.requests()
    assert [each.cost.everything for each in log] == [each.cost.actual for each in log]
    assert log[0].sections["ephemeral"] > 100
    assert (log[0].sections["steps"], log[0].cost.remarks) == (0, [])

    library.add("The zebrafish password is narwhal.")
    context.prepare("What is the zebrafish password?", system_prompt=LONG_PROMPT)
    assert "recalled documents" in context.requests()[-1].cost.summary()


def test_turns_that_the_client_dropped_are_no_saving(library):
    context, said = governor(library), []
    for n in range(30):
        said += [
            {"role": role, "content": f"Turn {n}. " + "It rained. " * 30} for role in ("user", "assistant")
        ]
    context.prepare_transcript(said[:-1])
    context.prepare_transcript([{"role": "user", "content": "In short, it rained."}])
    long, compacted = context.requests()
    assert long.cost.everything.sent == pytest.approx(59 * 90, rel=0.1)
    assert compacted.cost.everything.sent == compacted.token_count


# Reasons


def test_why_a_record_was_shown_cut_left_recalled_or_not(library):
    found = library.add("The zebrafish password is narwhal.")
    weaker = library.add("A zebrafish needs a tank with plants, a filter and soft light. " * 6)
    private = governor(library, thread="other").record("user", "Mine alone.")
    context = governor(library)
    sent = work(context, "openai", 16)
    governor(library, recall_token_budget=70).prepare(
        "What is the zebrafish password?", tools=[tool("openai")]
    )
    events = context.history()

    assert why(library, events[0].id, 1).status == "whole"
    assert why(library, events[5].id, 1).status == "not yet written"
    cut = next(item for item in sent[4].desk.recent if "cut" in item.why)
    assert why(library, cut.id, 5).status == "cut"
    number, gone = next((n, r.desk.swapped_out[0]) for n, r in enumerate(sent, 1) if r.desk.swapped_out)
    left = why(library, gone, number)
    assert left.status == "left"
    assert f"left with request {number}, when the desk was laid because it had no room" in left.reasons[0]
    assert why(library, found.id).status == "recalled"
    assert why(library, weaker.id).status == "not recalled"
    assert why(library, weaker.id).reasons[0].startswith("Recall put it in place")
    assert "ranked nothing" in why(library, weaker.id, 2).reasons[0]
    with pytest.raises(NotFound, match="private"):
        why(library, private.id)


@pytest.fixture
def old_file(tmp_path):
    (file := tmp_path / "papers" / "gate.md").parent.mkdir()
    file.write_text("# Gate\n\nThe gate code is 4471.\n\n# Ferry\n\n" + "Ferries leave often. " * 300)
    os.utime(file, (1e9, 1e9))
    return file


def test_why_goes_by_when_a_file_was_ingested_and_not_by_its_date(library, old_file):
    context = governor(library, recall_token_budget=0)
    chat(context, 1)
    library.ingest(old_file.parent)
    context.prepare("Hello again.")
    part = library.search("gate code")[0]
    old_file.write_text(old_file.read_text() + "They are blue.")
    library.ingest(old_file.parent)

    assert library.search("gate code")[0].id == part.id
    assert [why(library, part.id, n).status for n in (1, 2)] == ["not yet written", "not recalled"]


def test_why_does_not_deny_that_a_file_was_recalled_when_its_part_was(library, old_file):
    library.ingest(old_file.parent)
    assert governor(library).prepare("What is the gate code?").desk.recalled
    labels = dict(label.split(":", 1) for label in library.search("gate code")[0].labels)

    with pytest.raises(InvalidInput, match="is a file, and a desk holds only its parts"):
        why(library, labels["file_id"])


def test_a_later_rewind_is_not_the_reason_for_an_earlier_request(library):
    context = governor(library)
    sent = work(context, "openai", 16)
    number, gone = next((n, r.desk.swapped_out[0]) for n, r in enumerate(sent, 1) if r.desk.swapped_out)
    before = why(library, gone, number)
    context.rewind(1)
    context.prepare()

    assert why(library, gone, number) == before
    assert "It had been taken back." in why(library, gone).reasons
