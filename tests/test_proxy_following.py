"""Finding a thread from its transcript."""

import json

import pytest

from library_of_context import InvalidInput, LibraryOfContext
from library_of_context.core.formats.identity import identity
from library_of_context.governor.following import follow


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def ask(library, messages, *, format="openai", **options):
    settings = library.open_context_governor("unused", token_budget=800, format=format)._governed
    return follow(settings, messages, **options)


def sent(exchange):
    return json.dumps(exchange.request.messages)


def call(arguments, **more):
    function = {"name": "look", "arguments": arguments, **more}
    return {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}


def trail_count(library):
    with library._engine.store.reading() as db:
        return db.execute("SELECT count(*) FROM trails").get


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


def test_dropped_reasoning_and_a_new_system_prompt_continue_the_thread(library):
    first = ask(library, turns("Hi."), format="responses", system_prompt="Old.")
    said = {"role": "assistant", "id": "msg", "content": [{"type": "output_text", "text": "Hello."}]}
    first.commit({"output": [{"type": "reasoning", "id": "rs", "summary": []}, said]})
    messages = [{"role": "developer", "content": "New."}, *turns("Hi.", "Hello.", "More.")]
    second = ask(library, messages, format="responses")
    assert (second.governed.name, second.new) == (first.governed.name, turns("More."))
    assert "Old." not in sent(second)
    assert '"rs"' in sent(second)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", [None, "named"])
def test_edits_and_regenerations_never_recall_abandoned_turns(library, name, shared):
    question = "Which animal is the password?"
    for animal in ("okapi", "narwhal", "quokka"):
        exchange = ask(library, turns("Hi.", "Hello.", question), name=name, shared=shared)
        assert "password is" not in sent(exchange)
        exchange.commit(f"The password is the animal {animal}.")
    edited = ask(library, turns("Hi.", "Hello.", f"{question} Say."), name=name, shared=shared)
    assert "password is" not in sent(edited)
    said = turns("Hi.", "Hello.", question, "The password is the animal narwhal.", f"{question} Again.")
    resumed = ask(library, said, name=name, shared=shared)
    assert len(resumed.new) == 1
    assert [animal for animal in ("okapi", "narwhal", "quokka") if animal in sent(resumed)] == ["narwhal"]


def test_a_compacted_history_forks_its_named_thread_and_keeps_its_protections(library):
    library.open_context_governor("named").protect("Never deploy on Friday.")
    ask(library, turns("The password is okapi."), name="named", shared=True).commit("Noted.")
    compacted = ask(library, turns("Summary: a password was set. What is it?"), name="named", shared=True)
    assert compacted.governed.name.startswith("named~")
    assert ("okapi" in sent(compacted), "Friday" in sent(compacted)) == (False, True)


def test_retries_of_a_regeneration_share_one_fork(library):
    ask(library, turns("Hi.")).commit("Hello.")
    assert len({ask(library, turns("Hi.")).governed.name for _ in range(3)}) == 1
    assert len(library.threads()) == 2


def test_a_late_reply_follows_its_own_transcript(library):
    slow, same, quick = (ask(library, turns("Hi.")) for _ in range(3))
    quick.commit("Quick.")
    ask(library, turns("Hi.", "Quick.", "Next."))
    slow.commit("Slow.")
    same.commit("Quick.")
    histories = [library.open_context_governor(thread.id).history() for thread in library.threads()]
    assert sorted([e.text for e in events] for events in histories) == [
        ["Hi.", "Quick.", "Next."],
        ["Hi.", "Slow."],
    ]


def test_a_long_transcript_is_recalled_from_at_first_sight(library):
    said = ["The vault code is 4471.", *(f"Filler {n}." for n in range(999)), "What is the vault code?"]
    exchange = ask(library, turns(*said))
    assert (len(exchange.new), "4471" in sent(exchange)) == (1_001, True)


def test_a_malformed_transcript_stores_nothing(library):
    with pytest.raises(InvalidInput, match=r"messages\[2\].role"):
        ask(library, [*turns("Hi.", "Hello."), {"role": "robot", "content": "Beep."}])
    assert library.threads() == []


def test_an_erased_message_stays_erased_and_an_erased_thread_starts_afresh(library):
    said = ["The password is okapi.", "Noted.", "Next."]
    exchange = ask(library, turns(*said), name="named")
    library.forget(ids=[library.open_context_governor("named").history()[0].id], thread_id="named")
    assert trail_count(library) == 2
    assert "okapi" not in sent(ask(library, turns(*said, "Yes.", "More."), name="named"))
    library.forget(threads=[exchange.governed.name])
    exchange.commit("Too late.")
    assert (trail_count(library), library.threads()) == (0, [])
    assert len(ask(library, turns(*said), name="named").new) == 3


def test_a_thread_that_came_another_way_is_stored_afresh(library):
    library.open_context_governor("named").record("user", "Hi.")
    exchange = ask(library, turns("Hi.", "Hello.", "More."), name="named")
    assert exchange.request.messages == turns("Hi.", "Hello.", "More.")


def test_an_exported_thread_goes_on_in_another_library(library, tmp_path):
    ask(library, turns("Hi."), name="named").commit("Hello.")
    ask(library, turns("Hi."), name="named").commit("Welcome.")
    library.export(tmp_path / "export.jsonl")
    with LibraryOfContext(tmp_path / "other.sqlite") as other:
        other.import_(tmp_path / "export.jsonl")
        said = turns("Hi.", "Welcome.", "More.")
        assert ask(other, said, name="named").request.messages == said


def test_namespaces_share_no_thread(library, tmp_path):
    ask(library, turns("Hi."))
    with LibraryOfContext(tmp_path / "library.sqlite", namespace="other") as other:
        assert ask(other, turns("Hi.")).new == turns("Hi.")
