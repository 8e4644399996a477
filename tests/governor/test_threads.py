"""Writing to threads: retries, event ids, forks, sharing, protections and many writers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from library_of_context import BudgetTooSmall, Conflict, InvalidInput, NotFound
from support.dialects import chat, governor, open_library, sound
from support.providers import FORMATS, continues


@pytest.fixture
def library(tmp_path):
    with open_library(tmp_path / "library.sqlite") as opened:
        yield opened


def texts(context):
    return [event.text for event in context.history()]


def found(library, query, **scope):
    return [hit.text for hit in library.search(query, **scope) if query in hit.text]


def test_input_is_kept_when_the_budget_is_too_small(library):
    with pytest.raises(BudgetTooSmall, match=r"200 tokens.*50\d"):
        governor(library, budget=200).prepare("Keep this.", system_prompt="x" * 2_000)
    context = governor(library)
    assert texts(context) == ["Keep this."]
    assert "Keep this." in sound(context.prepare("Keep this.", system_prompt="x" * 2_000), "openai")
    assert texts(context) == ["Keep this."]


def test_the_same_words_are_a_retry_only_while_unanswered(library):
    context = governor(library)
    assert context.prepare("Yes.") == context.prepare("Yes.")
    context.commit("Sure?")
    context.prepare("Yes.")
    context.prepare(["Yes.", "Quite sure."])
    assert texts(context) == ["Yes.", "Sure?", "Yes.", "Quite sure."]


def test_a_preview_stores_nothing(library):
    assert governor(library).preview("Hello.").messages == [{"role": "user", "content": "Hello."}]
    assert library.threads() == []


def test_an_event_id_covers_a_whole_list_and_belongs_to_its_thread(library):
    context = governor(library)
    context.prepare(["One.", "Two."], event_id="ask")
    assert context.commit("Three.", event_id="answer") == context.commit("Three.", event_id="answer")
    context.prepare(["One.", "Two."], event_id="ask")
    for other in (["One."], ["One.", "Else."], ["One.", "Two.", "More."]):
        with pytest.raises(Conflict, match="ask"):
            context.prepare(other, event_id="ask")
    assert texts(context) == ["One.", "Two.", "Three."]
    assert governor(library, thread="other").record("user", "Else.", event_id="ask").position == 1


def test_equal_words_under_other_event_ids_are_other_events(library):
    context = governor(library)
    context.prepare("Ping.", event_id="first")
    context.prepare("Ping.", event_id="second")
    assert texts(context) == ["Ping.", "Ping."]


@pytest.mark.parametrize(("role", "event_id", "field"), [("robot", None, "role"), ("user", " ", "event_id")])
def test_an_unknown_role_or_a_blank_id_is_refused(library, role, event_id, field):
    with pytest.raises(InvalidInput, match=field):
        governor(library).record(role, "Hello.", event_id=event_id)
    assert library.threads() == []


@pytest.mark.parametrize("shared", [False, True])
def test_a_fork_sees_its_ancestors_only_up_to_where_it_left(library, shared):
    parent = governor(library, shared=shared)
    early, late = parent.record("user", "heron early"), parent.record("user", "heron late", event_id="late")
    child = parent.fork("child", position=1)
    child.record("user", "heron child", event_id="late")
    grandchild = child.fork("grandchild")
    assert texts(grandchild) == ["heron early", "heron child"]
    assert texts(parent) == ["heron early", "heron late"]
    assert sorted(found(library, "heron", thread_id="grandchild")) == ["heron child", "heron early"]
    assert library.read(early.id, thread_id="grandchild") == early
    for unseen in (late, parent.protect("A later rule.")):
        with pytest.raises(NotFound):
            library.read(unseen.id, thread_id="grandchild")


def test_a_fork_needs_a_parent_a_free_name_and_a_real_position(library):
    context = governor(library)
    with pytest.raises(NotFound):
        context.fork("child")
    context.record("user", "Hello.")
    with pytest.raises(Conflict):
        context.fork("thread")
    with pytest.raises(InvalidInput, match="position"):
        context.fork("child", position=2)


def test_a_thread_is_private_until_shared_and_leaves_other_desks_when_unshared(library):
    owner, reader = governor(library, thread="owner"), governor(library)
    owner.record("user", "The vault code is heron.")
    assert found(library, "heron") == []
    assert "heron" not in sound(reader.preview("What is the vault code?"), "openai")
    owner.share()
    assert "heron" in sound(reader.prepare("What is the vault code?"), "openai")
    owner.share(False)
    request = reader.prepare()
    assert "heron" not in sound(request, "openai")
    assert request.desk.laid == "record"


def test_sharing_stops_at_the_namespace(library, tmp_path):
    said = governor(library, shared=True).record("user", "The vault code is heron.")
    with open_library(tmp_path / "library.sqlite", namespace="other") as other:
        assert found(other, "heron", thread_id="thread") == []
        with pytest.raises(NotFound):
            other.read(said.id, thread_id="thread")


@pytest.mark.parametrize("format", FORMATS)
def test_a_protection_is_appended_outlasts_layings_and_leaves_when_released(library, format):
    context = governor(library, format, 1_000)
    first = context.prepare("Hello.")
    context.commit("Hi.")
    rule = context.protect("Never deploy on a Friday.")
    assert context.protect(rule.text) == rule
    assert continues(first, context.prepare("Go on."))
    chat(context, 12)
    assert sound(context.prepare("And now?"), format).count(rule.text) == 1
    context.release(rule.id)
    request = context.prepare()
    assert rule.text not in sound(request, format)
    assert request.desk.laid == "protection"
    assert library.read(rule.id, thread_id="thread").text == rule.text


def test_a_label_replaces_its_predecessor_in_one_thread_only(library):
    parent = governor(library)
    old = parent.protect("Use port 8000.", label="port")
    child = parent.fork("child")
    parent.protect("Use port 9000.", label="port")
    assert [item.text for item in parent.prepare("Go.").desk.protected] == ["Use port 9000."]
    assert [item.text for item in child.prepare("Go.").desk.protected] == ["Use port 8000."]
    with pytest.raises(NotFound):
        child.release(old.id)


def test_concurrent_prepares_lose_nothing_and_repeat_nothing(library, tmp_path):
    def write(writer):
        with open_library(tmp_path / "library.sqlite") as own:
            for n in range(10):
                said = f"Writer {writer} says {n}."
                assert said in sound(governor(own, "anthropic").prepare(said), "anthropic")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
        again = list(pool.map(lambda _: governor(library, "anthropic").prepare("Once."), range(8)))
    history = governor(library).history()
    assert [event.position for event in history] == list(range(1, 42))
    assert len({event.text for event in history}) == 41
    assert all(request == again[0] for request in again)
