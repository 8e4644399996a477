"""Keeping a thread in step with a client's transcript."""

import json
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from library_of_context import InvalidInput, LibraryOfContext
from library_of_context.core.formats.identity import form_hash, identity
from library_of_context.governor import transcript
from library_of_context.governor.transcript_sync import sync
from support.specimen import RELEASED, TRANSCRIPT


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def ask(library, messages, *, format="openai", budget=800, **options):
    settings = library.open_context_governor("unused", token_budget=budget, format=format).governed
    return sync(settings, messages, **options)


def sent(exchange):
    return json.dumps(exchange.request.messages)


def call(arguments, **more):
    function = {"name": "look", "arguments": arguments, **more}
    return {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}


def texts(library, name):
    return [event.text for event in library.open_context_governor(name).history() if event.text]


def count(library, rows):
    with library.engine.store.reading() as db:
        return db.execute(f"SELECT count(*) FROM {rows}").get


def chat(library, *said, **options):
    """A conversation in which each reply comes from the provider. Returns its thread."""
    for n in range(1, len(said), 2):
        (exchange := ask(library, turns(*said[:n]), **options)).commit(said[n])
    return exchange.governed.name


def erase(library, name, word):
    events = library.open_context_governor(name).history()
    library.forget([event.id for event in events if word in event.text], thread_id=name)


@pytest.mark.parametrize(
    ("given", "echoed"),
    [
        (call('{"a": 1.0, "b": "\\u00e9"}'), call('{"b":"é","a":1}', parsed_arguments={}) | {"content": ""}),
        (
            {"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": "Yes.\n"}]},
            {"role": "assistant", "content": "Yes.", "refusal": None, "annotations": [], "parsed": None},
        ),
        (
            {
                "role": "user",
                "content": [{"type": "image", "source": {}, "cache_control": {"type": "ephemeral"}}],
            },
            {"role": "user", "content": [{"source": {}, "type": "image", "title": None}]},
        ),
        (
            {
                "type": "function_call",
                "id": "fc",
                "status": "completed",
                "call_id": "c",
                "name": "n",
                "arguments": "",
            },
            {"type": "function_call", "call_id": "c", "name": "n", "arguments": "{}"},
        ),
    ],
)
def test_a_reshaped_message_is_the_same(given, echoed):
    assert identity(given) == identity(echoed) != ""


def test_different_messages_differ():
    images = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]} for url in "ab"]
    messages = [*turns("a", "a", "a "), call('{"a":1}'), call('{"a":2}'), call("{"), *images]
    assert len(set(map(identity, messages))) == len(messages)


def test_reasoning_that_the_client_dropped_is_not_sent(library):
    first = ask(library, turns("Hi."), format="responses", system_prompt="Old.")
    said = {"role": "assistant", "id": "msg", "content": [{"type": "output_text", "text": "Hello."}]}
    first.commit({"output": [{"type": "reasoning", "id": "rs", "summary": []}, said]})
    messages = [{"role": "developer", "content": "New."}, *turns("Hi.", "Hello.", "More.")]
    second = ask(library, messages, format="responses")
    assert (second.governed.name, second.request.messages) == (first.governed.name, messages)


@pytest.mark.parametrize("name", [None, "named"])
def test_a_tidied_call_is_sent_as_it_was_echoed_and_costs_no_laying(library, name):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    said = turns("Build it.")
    for n in range(3):
        exchange = ask(library, said, format="anthropic", name=name)
        use = {"type": "tool_use", "id": f"c{n}", "name": "run", "input": {"line": "cd /shop && make"}}
        exchange.commit({"role": "assistant", "content": [thought, use]})
        said.append({"role": "assistant", "content": [thought, use | {"input": {"line": "make"}}]})
        said.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{n}", "content": "ok"}]}
        )
    assert [m for m in exchange.request.messages if m["role"] == "assistant"] == said[1:-2:2]
    assert [thread.events for thread in library.threads()] == [6]
    assert count(library, "tallies WHERE name LIKE 'layings:%' AND name != 'layings:start' AND value") == 0
    erase(library, exchange.governed.name, "make")
    assert count(library, "bodies WHERE text LIKE '%make%'") == 0
    assert "make" not in sent(ask(library, said, format="anthropic", name=name))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", [None, "named"])
def test_edits_and_regenerations_never_recall_abandoned_turns(library, name, shared):
    opening, question = (
        ("Hi.", "Hello. Here is all that I can do for you. " * 5),
        "Which animal is the password?",
    )
    chat(library, *opening, name=name, shared=shared)
    for animal in ("okapi", "narwhal", "quokka"):
        exchange = ask(library, turns(*opening, question), name=name, shared=shared)
        assert "password is" not in sent(exchange)
        exchange.commit(f"The password is the animal {animal}.")
    edited = ask(library, turns(*opening, f"{question} Say."), name=name, shared=shared)
    assert "password is" not in sent(edited)
    said = turns(*opening, question, "The password is the animal narwhal.", f"{question} Again.")
    resumed = ask(library, said, name=name, shared=shared)
    assert [animal for animal in ("okapi", "narwhal", "quokka") if animal in sent(resumed)] == ["narwhal"]
    assert len(library.threads()) == 1


def test_a_compacted_history_stays_in_its_thread_with_its_protections(library):
    library.open_context_governor("named").protect("Never deploy on Friday.")
    chat(library, "The password is okapi.", "Noted.", name="named", shared=True)
    old = library.open_context_governor("named").history()[0]
    compacted = ask(library, turns("Summary: a password was set. What is it?"), name="named", shared=True)
    assert [thread.id for thread in library.threads()] == ["named"]
    assert ("okapi" in sent(compacted), "Friday" in sent(compacted)) == (False, True)
    assert (library.read(old.id).state, library.read(old.id).text) == ("retired", old.text)


@pytest.mark.parametrize("name", [None, "named"])
@pytest.mark.parametrize("changes", [0, -1], ids=["first", "newest"])
def test_a_message_that_changes_with_each_request_costs_one_record(library, name, changes):
    said = []
    for n in range(20):
        said.append(f"Question {n}.")
        given = list(said)
        given[changes] += f" It is {n} o'clock."
        exchange = ask(library, turns(*given), name=name)
        assert exchange.request.messages == turns(*given)
        said.append(f"Answer {n}.")
        exchange.commit(said[-1])
    # Without a name, one short reply does not yet tell whose conversation it is.
    assert len(library.threads()) == (1 if name else 2)
    assert count(library, "records") <= 3 * 20 + 2


def test_whatever_a_client_does_to_its_history_the_request_is_that_history(library):
    chance, said, past, erased = random.Random(5), [], [[]], set()
    context = library.open_context_governor("t")
    for step in range(250):
        word, at = chance.choice([f"w{step}."] * 3 + ["Yes."]), chance.randrange(len(said) + 1)
        new = {"role": chance.choice(["user", "assistant"]), "content": word}
        said = chance.choice(
            [
                *[said] * 4,
                said[:at],
                said[at:],
                [*said[:at], new, *said[at:]],
                [*said[:at], new, *said[at + 1 :]],
                [*said[:at], *said[at + 2 :]],
                [*said[at:], *said[:at]],
                chance.choice(past),
            ]
        )[-24:]
        said = [*said, {"role": "user", "content": f"q{step}."}]
        exchange = ask(library, said, name="t", budget=4_000)
        wanted = [message["content"] for message in said if message["content"] not in erased]
        assert texts(library, "t") == wanted
        assert re.findall(r"[wqa]\d+\.|Yes\.", sent(exchange)) == wanted
        if chance.random() < 0.7:
            exchange.commit(f"a{step}.")
            past.append(said := [*said, {"role": "assistant", "content": f"a{step}."}])
        if step % 50 == 40:
            erased.add(f"q{step}.")
            erase(library, "t", f"q{step}.")
        if step == 100:
            forked = [event.text for event in context.fork("fork").history()]
    assert [event.text for event in library.open_context_governor("fork").history()] == forked
    pages, after = [], 0
    while page := context.history(after=after, limit=3):
        pages, after = pages + page, page[-1].position
    assert pages == context.history()


def test_a_return_to_a_branch_stores_nothing_again(library):
    first, second = turns("Hi.", "Hello.", "Red?", "Yes.", "Why?"), turns("Hi.", "Hello.", "Blue?")
    for said in (first, second) * 3:
        assert ask(library, said, name="named").request.messages == said
    assert count(library, "records") == 6


def test_a_fork_that_a_client_edits_leaves_its_parent_whole(library):
    chat(library, "Hi.", "Hello.", "Red?", "Yes.", name="named")
    library.open_context_governor("named").fork("fork")
    said = turns("Hey.", "Hello.", "Blue?")
    assert ask(library, said, name="fork").request.messages == said
    assert texts(library, "named") == ["Hi.", "Hello.", "Red?", "Yes."]


def test_a_request_for_a_title_leaves_the_thread_and_its_reply_alone(library):
    options = {"name": "named", "side_requests": True}
    main = ask(library, turns("Fix the build."), tools=[{"name": "run"}], **options)
    for tools in (None, [{"name": "search"}]):
        title = ask(library, turns("Name this: Fix the build."), tools=tools, **options)
        title.commit("Build fix")
        assert title.request.messages == turns("Name this: Fix the build.")
    main.commit("Fixed.")
    assert (texts(library, "named"), count(library, "records")) == (["Fix the build.", "Fixed."], 2)


@pytest.mark.parametrize("name", [None, "named"])
def test_tries_of_a_first_request_that_overlap_store_it_once(library, name):
    said = turns(*(f"Turn {n}." for n in range(201)))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: ask(library, said, name=name), range(3)))
    assert [thread.events for thread in library.threads()] == [201]


def test_requests_under_one_name_each_get_their_own_turns(library):
    def converse(animal):
        for _ in range(10):
            exchange = ask(library, said := turns("Hi.", "Hello.", animal), name="named")
            assert exchange.request.messages == said
            exchange.commit(f"A fine {animal}.")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(converse, ["okapi", "narwhal", "quokka"]))


def test_a_late_reply_does_not_follow_another_transcript(library):
    slow, quick = (ask(library, turns("Hi."), name="named") for _ in range(2))
    quick.commit("Quick.")
    ask(library, turns("Hi.", "Quick.", "Next."), name="named")
    slow.commit("Slow.")
    assert texts(library, "named") == ["Hi.", "Quick.", "Next."]


def test_two_callers_who_open_alike_at_once_get_a_thread_each(library):
    for exchange, reply in zip([ask(library, turns("Hi.")) for _ in range(2)], ["One.", "Two."], strict=True):
        exchange.commit(reply)
    assert sorted(texts(library, thread.id) for thread in library.threads()) == [
        ["Hi.", "One."],
        ["Hi.", "Two."],
    ]


@pytest.mark.parametrize("keys", ["ab", "aa"])
@pytest.mark.parametrize("greeting", ["Hello.", "Good day."])
def test_callers_who_open_alike_share_no_protection_or_erasure(library, keys, greeting):
    ida = chat(library, "Hi.", "Hello.", caller=keys[0])
    library.open_context_governor(ida).protect("This is Ida.")
    library.open_context_governor(ida).share()
    chat(library, "Hi.", greeting, caller=keys[1])
    toms = ask(library, said := turns("Hi.", greeting, "I am Tom."), caller=keys[1])
    assert "Ida" not in sent(toms)
    assert [thread.id for thread in library.threads() if thread.shared] == [ida]
    library.forget(threads=[ida])
    assert ask(library, said, caller=keys[1]).request.messages == said


def test_what_is_done_with_a_name_that_twins_were_told_reaches_neither(library):
    told = [chat(library, "Hi.", "Hello.") for _ in range(2)]
    said = [["Hi.", "Hello.", f"I am {who}.", f"Welcome, {who}."] for who in ("Tom", "Ida")]
    for each in said:
        ask(library, turns(*each[:3])).commit(each[3])
    assert sorted(texts(library, thread.id) for thread in library.threads()) == sorted(said)

    assert library.forget(threads=told).records == 0
    for name in told:
        library.open_context_governor(name, shared=True).protect("Account 5531.")
    for each in said:
        assert ask(library, turns(*each, "Go on.")).request.messages == turns(*each, "Go on.")


@pytest.mark.parametrize("greeting", ["Hello.", "Hello. Here is all that I can do for you. " * 5])
def test_a_caller_whose_thread_was_forgotten_does_not_get_its_twin(library, greeting):
    ida, tom = (chat(library, "Hi.", greeting) for _ in range(2))
    library.open_context_governor(ida).protect("This is Ida.")
    assert library.forget(threads=[tom]).leftovers == []
    assert ask(library, said := turns("Hi.", greeting, "I am Tom.")).request.messages == said


@pytest.mark.parametrize(
    ("more", "key", "is_hers"), [((), "a", True), ((), "b", False), (("Red?", "Yes."), "a", False)]
)
def test_a_short_reply_keeps_its_protections_only_for_the_next_turn_with_its_key(library, more, key, is_hers):
    library.open_context_governor(chat(library, "Hi.", "Hello.", caller="a")).protect("This is Ida.")
    assert ("Ida" in sent(ask(library, turns("Hi.", "Hello.", *more, "Go on."), caller=key))) is is_hers


def test_two_requests_that_are_answered_at_once_are_told_different_names(library):
    waiting = [ask(library, turns("Hi.")) for _ in range(2)]
    claimed = [exchange.claim() for exchange in waiting]
    for exchange, reply in zip(claimed, ["One.", "Two."], strict=True):
        exchange.commit(reply)
    assert [texts(library, each.governed.name) for each in claimed] == [["Hi.", "One."], ["Hi.", "Two."]]


def test_a_retry_after_a_broken_reply_stores_nothing_twice(library):
    (broken := ask(library, turns("Hi.")).claim()).release()
    ask(library, turns("Hi.")).commit("Hello.")
    assert [thread.events for thread in library.threads()] == [2]
    assert texts(library, broken.governed.name) == []


def test_a_message_that_one_twin_erased_stays_for_the_other(library):
    ida, _ = (chat(library, "The notice is 90 days.", "Read.") for _ in range(2))
    erase(library, ida, "notice")
    assert "90 days" in sent(ask(library, turns("The notice is 90 days.", "Read.", "How long?")))


@pytest.mark.parametrize("shared", [False, True])
def test_equal_conversations_in_step_are_each_stored_once(library, shared):
    said = []
    for n in range(4):
        said.append(f"Question {n}.")
        exchanges = [ask(library, turns(*said), shared=shared) for _ in range(12)]
        said.append(f"Answer {n}.")
        for exchange in exchanges:
            exchange.commit(said[-1])
    assert [thread.events for thread in library.threads()] == [8] * 12


@pytest.mark.parametrize("forgotten", [0, 1])
def test_forget_names_the_other_half_of_a_conversation_that_an_edit_split(library, forgotten):
    names = [chat(library, "Hi.", "Hello.", "The password is okapi.", "Noted.")]
    edited = ask(library, said := turns("Hi.", "Hello.", "What is the password?"))
    assert edited.request.messages == said
    names.append(edited.governed.name)
    (leftover,) = library.forget(threads=[names.pop(forgotten)]).leftovers
    assert names[0] in leftover


def test_a_reply_whose_thinking_the_client_cut_off_keeps_its_thread(library):
    said = []
    for n in range(3):
        said.append(f"Question {n}.")
        exchange = ask(library, turns(*said))
        assert exchange.request.messages == turns(*said)
        exchange.commit(f"<think>Hm.</think>\n\nAnswer {n}.")
        said.append(f"Answer {n}.")
    assert len(library.threads()) == 1


def test_a_conversation_with_no_name_keeps_its_thread_through_edits_and_a_new_token(library):
    name = chat(library, "Hi.", "Hello.", "Red?", "Red it is.", "Sure?", "Quite.", caller="old")
    library.open_context_governor(name).protect("This is Ida.")
    edited = ask(library, turns("Hi.", "Hello.", "Red?", "Red it is.", "Why?"), caller="new")
    assert (edited.governed.name, "Ida" in sent(edited), "Quite" in sent(edited)) == (name, True, False)


@pytest.mark.parametrize("name", [None, "named"])
@pytest.mark.parametrize("kept", [2, 4, 6])
def test_an_edit_does_not_bring_an_erased_message_back(library, name, kept):
    said = ["My password is okapi.", "Noted.", "Next.", "Drop okapi.", "More.", "Yes."]
    erase(library, chat(library, *said, name=name), "okapi")
    for more in (["Reworded."], ["Reworded.", "Fine.", "And on."]):
        exchange = ask(library, turns(*said[:kept], *more), name=name)
        exchange.commit("Fine.")
        assert ("okapi" in sent(exchange), more[-1] in sent(exchange)) == (False, True)
    assert count(library, "bodies WHERE text LIKE '%okapi%'") == 0


def test_an_erased_message_stays_out_when_its_decoration_goes_and_can_be_said_anew(library):
    chat(library, "okapi (at noon)", "Noted.", name="named")
    erase(library, "named", "okapi")
    assert "okapi" not in sent(ask(library, turns("okapi", "Noted.", "Next."), name="named"))
    assert "okapi" in sent(ask(library, turns("okapi", "Noted.", "Next.", "Yes.", "okapi"), name="named"))


def test_a_long_transcript_is_recalled_from_at_first_sight(library):
    said = ["The vault code is 4471.", *(f"Filler {n}." for n in range(999)), "What is the vault code?"]
    exchange = ask(library, turns(*said))
    assert (library.threads()[0].events, "4471" in sent(exchange)) == (1_001, True)


def test_a_malformed_transcript_stores_nothing(library):
    with pytest.raises(InvalidInput, match=r"messages\[2\].role"):
        ask(library, [*turns("Hi.", "Hello."), {"role": "robot", "content": "Beep."}])
    assert library.threads() == []


def test_an_erased_message_stays_erased_and_an_erased_thread_starts_afresh(library):
    said = ["The password is okapi.", "Noted.", "Next."]
    exchange = ask(library, turns(*said), name="named")
    library.forget(ids=[library.open_context_governor("named").history()[0].id], thread_id="named")
    assert "okapi" not in sent(ask(library, turns(*said, "Yes.", "More."), name="named"))
    library.forget(threads=[exchange.governed.name])
    exchange.commit("Too late.")
    assert (count(library, "transcript_hashes"), library.threads()) == (0, [])
    assert ask(library, turns(*said), name="named").request.messages == turns(*said)


def test_a_thread_that_came_another_way_goes_on(library):
    library.open_context_governor("named").record("user", "Hi.")
    exchange = ask(library, turns("Hi.", "Hello.", "More."), name="named")
    assert exchange.request.messages == turns("Hi.", "Hello.", "More.")
    assert count(library, "records") == 3


def test_an_exported_thread_goes_on_in_another_library(library, tmp_path):
    ask(library, turns("Hey."), name="named").commit("Hello.")
    ask(library, turns("Hey."), name="named").commit("Welcome.")
    ask(library, turns("Hi.", "Welcome.", "Less."), name="named")
    library.export(tmp_path / "export.jsonl")
    with LibraryOfContext(tmp_path / "other.sqlite") as other:
        other.import_(tmp_path / "export.jsonl")
        assert texts(other, "named") == ["Hi.", "Welcome.", "Less."]
        said = turns("Hi.", "Welcome.", "More.")
        assert ask(other, said, name="named").request.messages == said


def test_namespaces_share_no_thread(library, tmp_path):
    first = ask(library, turns("Hi."))
    with LibraryOfContext(tmp_path / "library.sqlite", namespace="other") as other:
        assert ask(other, turns("Hi.")).governed.name != first.governed.name


def test_a_fork_that_format_1_made_goes_on_and_is_shared_and_forgotten_with_its_name(tmp_path):
    path = shutil.copy(RELEASED / "format_1.db", tmp_path / "old.sqlite")
    with closing(apsw.Connection(str(path))) as db:
        db.execute(
            """
            INSERT INTO threads (namespace, name, parent, fork_position, length)
            SELECT namespace, 'proxied~abcdefghij', id, 1, 2 FROM threads WHERE name = 'proxied';
            INSERT INTO records (id, namespace, kind, at, thread, position, role)
            SELECT 'regenerate', namespace, 'event', 0, id, 2, 'assistant' FROM threads WHERE name LIKE '%~%';
            INSERT INTO bodies (record, text) VALUES (last_insert_rowid(), 'The okapi pier.')
            """
        )
    with LibraryOfContext(path, namespace="ferry") as library:
        for first in (TRANSCRIPT[0]["content"], "Which pier?"):
            exchange = ask(library, turns(first, "The okapi pier.", "Thanks."), name="proxied")
            assert texts(library, exchange.governed.name) == [first, "The okapi pier.", "Thanks."]
        assert count(library, "bodies WHERE text LIKE '%okapi%'") == 1
        library.open_context_governor("proxied").share()
        assert {"proxied", "proxied~abcdefghij"} <= {t.id for t in library.threads() if t.shared}
        assert library.forget(threads=["proxied"]).threads == ["proxied", "proxied~abcdefghij"]
        assert count(library, "bodies WHERE text LIKE '%which pier%' OR text LIKE '%okapi%'") == 0


def greeting(format, token):
    if format == "responses":
        return {"role": "assistant", "id": token, "content": [{"type": "output_text", "text": "Hi."}]}
    thought = {"type": "thinking", "thinking": "A greeting.", "signature": token}
    return {"role": "assistant", "content": [thought, {"type": "text", "text": "Hi."}]}


@pytest.mark.parametrize("format", ["responses", "anthropic"])
@pytest.mark.parametrize(
    ("given", "echoed", "same_thread"),
    [("a" * 24, "a" * 24, True), ("a" * 24, "b" * 24, False), ("1", "1", False)],
)
def test_a_short_reply_proves_its_thread_only_by_the_providers_token(
    library, format, given, echoed, same_thread
):
    hello, reply = turns("Hello."), greeting(format, given)
    (first := ask(library, hello, format=format)).commit(reply)
    ask(library, [*hello, reply, *turns("Pay Tom.")], format=format)

    edited = ask(library, [*hello, greeting(format, echoed), *turns("Pay Ida.")], format=format)

    assert (edited.governed.name == first.governed.name) is same_thread
    assert "Tom" not in sent(edited)


@pytest.mark.parametrize("name", ["long", None])
def test_a_long_transcript_is_hashed_once_and_a_change_deep_in_it_is_still_seen(library, monkeypatch, name):
    said = [f"Turn {n} of the {name} talk." for n in range(201)]
    options = {"name": name, "budget": 20_000}
    (first := ask(library, turns(*said), **options)).commit(reply := "A long reply. " * 20)
    said += [reply, "Go on."]
    hashed = []
    monkeypatch.setattr(transcript, "form_hash", lambda message: hashed.append(message) or form_hash(message))
    ask(library, messages := turns(*said), **options)
    assert len(hashed) < 32

    messages[40]["content"] = said[40] = "Edited in place."
    assert [message["content"] for message in ask(library, messages, **options).request.messages] == said
    with LibraryOfContext(library.engine.store.path) as other:
        erase(other, first.governed.name, said.pop(100))
    for _ in range(2):
        assert "Turn 100 " not in sent(ask(library, messages, **options))
    assert texts(library, first.governed.name) == said


def test_a_hosts_request_does_not_recall_its_hooks_copy_of_the_same_session(library):
    for session in ("this", "other"):
        hooks = library.open_context_governor(f"claude-code:{session}", shared=True)
        hooks.record("user", f"The ledger service listens on port 7431 in {session} session.")
    library.flush()
    request = sent(
        ask(library, turns("Which port does the ledger service listen on?"), name="claude-code-proxy:this")
    )
    assert ("other session" in request, "this session" in request) == (True, False)


SESSION = ["claude-code-proxy:s1", "claude-code-proxy:s1/helper", "claude-code:s1", "claude-code:s1/helper"]


@pytest.mark.parametrize(
    ("forgotten", "going"),
    [
        ("claude-code:s1", SESSION),
        ("claude-code-proxy:s1", SESSION),
        ("claude-code:s1/helper", SESSION[1::2]),
        ("codex:s1", ["codex-proxy:s1"]),
    ],
)
def test_an_agents_session_is_forgotten_with_its_other_copy_and_its_sub_agents(library, forgotten, going):
    names = {*SESSION, "claude-code:s10", "codex-proxy:s1", "s1"}
    for name in names:
        chat(library, "The password is okapi.", "Noted.", name=name)

    assert library.forget(threads=[forgotten], dry_run=True).threads == going
    report = library.forget(threads=[forgotten])

    assert (report.threads, report.not_found, report.leftovers) == (going, [], [])
    assert {thread.id for thread in library.threads()} == names.difference(going)


def test_a_system_prompt_alone_is_answered_only_where_it_cannot_linger_as_a_turn(library):
    prompt = [{"role": "system", "content": "Greet the caller."}]
    with pytest.raises(InvalidInput, match="no turn to answer"):
        ask(library, prompt, name="named", covers="unknown")
    ask(library, prompt, name="named").commit("Hello.")
    ask(library, [*prompt, {"role": "assistant", "content": "Hello."}, *turns("Hi.")], name="named")
    assert texts(library, "named") == ["Hello.", "Hi."]
