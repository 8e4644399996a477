"""Regenerating and editing: what is taken back leaves every request, and the rest stays cached."""

import pytest

from library_of_context import InvalidInput, LibraryOfContext
from support.indexing import WordEmbedder

CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "Refunded."}


@pytest.fixture
def library(path):
    with LibraryOfContext(path, embedder=WordEmbedder()) as opened:
        yield opened


@pytest.fixture
def context(library):
    return library.open_context_governor("chat", tokenizer=len)


def texts(context):
    return [event.text for event in context.history()]


@pytest.mark.parametrize("again", [None, "Where is my parcel?"])
def test_regenerating_asks_the_same_request_again(context, again):
    asked = context.prepare("Where is my parcel?")
    reply = context.commit("In Oslo.", event_id="reply-1")
    assert [(event.id, event.state) for event in context.rewind()] == [(reply.id, "retired")]
    assert context.rewind() == []  # A second click loses nothing.
    assert context.prepare(again).messages == asked.messages
    context.commit("In Bergen.", event_id="reply-1")
    following = context.prepare("Thanks")
    assert following.desk.laid is None
    assert texts(context) == [message["content"] for message in following.messages]
    assert texts(context) == ["Where is my parcel?", "In Bergen.", "Thanks"]
    assert [event.text for event in context.history(event_id="reply-1")] == ["In Bergen."]


def test_regenerating_keeps_the_tool_round_so_that_no_tool_runs_twice(context):
    context.prepare("Refund me.")
    context.commit(CALL)
    asked = context.prepare(RESULT)
    context.commit("Done.")
    context.rewind()
    assert context.prepare().messages == asked.messages


def test_an_edit_keeps_the_prefix_and_leaves_other_threads_too(library, context):
    context.share()
    first = context.prepare("Hello")
    context.commit("Hi.")
    context.prepare("My locker code is zebra4417")
    context.commit("Noted: zebra4417.")
    other = library.open_context_governor("other", tokenizer=len)
    context.prepare("Good")
    library.flush()
    assert "zebra4417" in str(other.prepare("What is my locker code?").messages)

    taken = context.rewind(to=2)
    edited = context.prepare("What is my locker code?")
    assert edited.messages[: len(first.messages)] == first.messages
    assert "zebra" not in str([edited.messages, other.prepare().messages, library.search("zebra4417")])
    assert library.read(taken[0].id).text == "My locker code is zebra4417"


def test_turns_that_had_left_the_desk_come_back_when_a_rewind_makes_room(library):
    context = library.open_context_governor("long", tokenizer=len, token_budget=4_000)
    for n in range(6):
        context.prepare(f"Part {n}. " + "word " * 200)
        context.commit(f"Read {n}.")
    context.prepare("Go on.")
    for to in (8, 4):
        context.rewind(to=to)
        sent = "".join(message["content"] for message in context.prepare("Again.").messages)
        assert all(f"Part {n}." in sent for n in (to // 2 - 2, to // 2 - 1))


def test_a_request_after_rewinding_to_a_reply_does_not_end_on_that_reply(context):
    for text in ("One", "Two"):
        context.prepare(text)
        context.commit("Yes.")
    context.rewind(to=2)
    assert context.prepare().messages[-1]["role"] == "user"
    context.rewind(to=0)
    assert context.prepare("Anew").messages == [{"role": "user", "content": "Anew"}]


def test_a_fork_and_its_parent_rewind_apart(context):
    context.prepare("One")
    context.commit("Yes.")
    left, right = context.fork("left"), context.fork("right")
    left.rewind(to=0)
    context.rewind()
    assert (texts(left), texts(context), texts(right)) == ([], ["One"], ["One", "Yes."])


@pytest.mark.parametrize(
    ("to", "told"),
    [(2, "inside a tool round .* Pass 1 .* or 3"), (5, "0 to 4"), (-1, "0 to 4"), ("2", "whole")],
)
def test_a_bad_position_changes_nothing(library, context, to, told):
    context.prepare("Refund me.")
    context.commit(CALL)
    context.prepare(RESULT)
    context.commit("Done.")
    with pytest.raises(InvalidInput, match=told):
        library.open_context_governor("chat", format="anthropic").rewind(to)
    assert len(context.history()) == 4


def test_an_export_keeps_what_was_taken_back_out_of_the_thread(library, context, tmp_path):
    context.prepare("One")
    for text in ("No.", "Yes."):
        context.rewind()
        context.commit(text, event_id="reply")
    library.export(tmp_path / "export.jsonl")
    with LibraryOfContext(tmp_path / "copy.sqlite", embedder=WordEmbedder()) as copy:
        assert copy.import_(tmp_path / "export.jsonl").new == 3
        assert texts(copy.open_context_governor("chat")) == ["One", "Yes."]


@pytest.mark.parametrize("erased_first", [False, True])
def test_a_turn_that_is_taken_back_and_erased_stays_out_and_frees_its_event_id(
    library, context, erased_first
):
    context.prepare("Hello")
    context.commit("Hi.")
    context.prepare("My password is zebra", event_id="message")
    context.commit("Noted.", event_id="reply")
    ids = [event.id for event in context.history(after=2)]
    steps = [lambda: context.rewind(to=2), lambda: library.forget(ids, thread_id="chat")]
    for step in reversed(steps) if erased_first else steps:
        step()
    assert (texts(context), library.threads()[0].events) == (["Hello", "Hi."], 2)
    for _ in ("sent", "retried"):
        context.prepare("I lost my password", event_id="message")
        context.commit("Reset it.", event_id="reply")
    assert texts(context) == ["Hello", "Hi.", "I lost my password", "Reset it."]
    assert [event.position for event in context.history(after=2, limit=1)] == [5]


def test_promoted_copies_leave_with_their_turn(library, context):
    context.prepare("How long do refunds take?")
    reply = context.commit("Refunds take zebra days.")
    for team in ("approved", "waiting"):
        library.join_team(team)
        library.promote(reply.id, thread_id="chat", team=team)
    library.approve_proposal(library.proposals(team="approved")[0].id)
    copy = library.promote(reply.id, thread_id="chat")
    context.fork("left").rewind()
    kept = context.fork("kept")
    assert library.search("zebra")  # A fork takes back only its own turn.

    context.rewind()
    assert (library.search("zebra"), library.proposals()) == ([], [])
    assert library.read(copy.id).state == "retired"
    library.promote(kept.history()[-1].id, thread_id="kept")
    assert [hit.id for hit in library.search("zebra")] == [copy.id]
