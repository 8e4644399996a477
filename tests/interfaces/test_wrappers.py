"""``GovernedTextAgent`` and ``AsyncContextGovernor``, over an embedded governor and a connected one."""

import asyncio
import inspect
import os
import threading
import uuid

import pytest

from library_of_context import (
    AsyncContextGovernor,
    Conflict,
    ContextGovernor,
    GovernedTextAgent,
    InvalidInput,
    LibraryOfContext,
    connect,
)
from support.commands import HEAVY_PACKAGES, packages_loaded_by
from support.serving import serving


class ScriptedModel:
    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    def __call__(self, messages, **system):
        self.requests.append({"messages": messages, **system})
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply


class GatedTokenizer:
    """Holds whichever thread counts with it until the gate opens."""

    def __init__(self):
        self.reached, self.gate = threading.Event(), threading.Event()

    def __call__(self, text):
        if "slow" in text:
            self.reached.set()
            assert self.gate.wait(60), "The event loop never opened the gate."
        return len(text.split())


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "library.sqlite"


@pytest.fixture(scope="module")
def socket(database):
    if os.name != "posix":
        pytest.skip("The socket needs POSIX.")
    with serving(database) as governor:
        yield governor.socket


@pytest.fixture(params=["embedded", "connected"])
def either_library(request, database):
    namespace = uuid.uuid4().hex
    if request.param == "embedded":
        opened = LibraryOfContext(database, namespace=namespace)
    else:
        opened = connect(request.getfixturevalue("socket"), namespace=namespace)
    with opened:
        yield opened


@pytest.fixture
def context(either_library):
    return either_library.open_context_governor("t")


def texts(events):
    return [event.text for event in events]


def test_history_finds_the_events_of_an_event_id(context):
    context.record("user", "Before.")
    context.prepare(["One.", "Two.", "Three."], event_id="batch")
    context.commit("After.")

    assert texts(context.history(event_id="batch")) == ["One.", "Two.", "Three."]
    assert texts(context.history(event_id="batch", after=2, limit=1)) == ["Two."]
    assert texts(context.fork("branch").history(event_id="batch", limit=1)) == ["One."]
    assert context.history(event_id="other") == []


def test_a_repeated_turn_gets_its_stored_reply(context):
    model = ScriptedModel("8081.", "Bye.")
    agent = GovernedTextAgent(context, model, system_prompt="Be brief.")

    replies = [agent.turn("Port?", turn_id="1"), agent.turn("Thanks."), agent.turn("Port?", turn_id="1")]

    assert replies == ["8081.", "Bye.", "8081."]
    assert model.requests[0] == {
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Port?"}]
    }
    assert texts(context.history()) == ["Port?", "8081.", "Thanks.", "Bye."]
    with pytest.raises(Conflict, match="turn_id '1' was used for other text"):
        agent.turn("Host?", turn_id="1")


def test_a_stored_reply_outlives_a_restart(tmp_path):
    for model in (ScriptedModel("8081."), ScriptedModel()):
        with LibraryOfContext(tmp_path / "library.sqlite") as library:
            agent = GovernedTextAgent(library.open_context_governor("t"), model)
            assert agent.turn("Port?", turn_id="1") == "8081."


@pytest.mark.parametrize("turn_id", ["1", None])
def test_a_failed_call_is_retried_with_the_same_request(context, turn_id):
    model = ScriptedModel(TimeoutError(), "8081.")
    agent = GovernedTextAgent(context, model)
    with pytest.raises(TimeoutError):
        agent.turn("Port?", turn_id=turn_id)

    assert agent.turn("Port?", turn_id=turn_id) == "8081."
    assert model.requests[0] == model.requests[1]
    assert texts(context.history()) == ["Port?", "8081."]


def test_a_failed_turn_is_not_answered_out_of_order(context):
    agent = GovernedTextAgent(context, ScriptedModel(TimeoutError(), "db1."))
    with pytest.raises(TimeoutError):
        agent.turn("Port?", turn_id="1")
    agent.turn("Host?", turn_id="2")

    with pytest.raises(Conflict, match="moved on"):
        agent.turn("Port?", turn_id="1")


def test_overlapping_deliveries_agree_on_the_first_reply(context):
    def overtaken(messages):
        GovernedTextAgent(context, ScriptedModel("First.")).turn("Port?", turn_id="1")
        return "Second."

    assert GovernedTextAgent(context, overtaken).turn("Port?", turn_id="1") == "First."
    assert texts(context.history()) == ["Port?", "First."]


@pytest.mark.parametrize("system_prompt", ["Be brief.", ""])
def test_anthropic_gets_its_system_and_thinking_is_not_the_reply(library, system_prompt):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    model = ScriptedModel([thinking, {"type": "text", "text": "8081."}])
    context = library.open_context_governor("t", format="anthropic")

    assert GovernedTextAgent(context, model, system_prompt=system_prompt).turn("Port?") == "8081."
    assert "".join(block["text"] for block in model.requests[0]["system"]) == system_prompt


def test_a_reply_of_several_items_is_returned_whole(library):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
    model = ScriptedModel([reasoning, "Looking.", "8081."])
    agent = GovernedTextAgent(library.open_context_governor("t", format="responses"), model)

    assert agent.turn("Port?", turn_id="1") == agent.turn("Port?", turn_id="1") == "Looking.\n8081."


def test_every_method_of_a_governor_can_be_awaited():
    for name in {name for name in vars(ContextGovernor) if not name.startswith("_")} - {"thread_id"}:
        method, awaitable = getattr(ContextGovernor, name), getattr(AsyncContextGovernor, name)
        expected = inspect.signature(getattr(method, "fget", method), eval_str=True)

        assert inspect.iscoroutinefunction(awaitable), name
        assert inspect.signature(awaitable, eval_str=True).parameters == expected.parameters


def test_an_awaited_turn_is_the_governors_own(context):
    async def converse():
        async with AsyncContextGovernor(context) as awaited:
            request = await awaited.prepare("Port?", tools=await awaited.paging_tools())
            await awaited.commit("8081.")
            with pytest.raises(InvalidInput, match="limit"):
                await awaited.history(limit=0)
            branch = await awaited.fork("branch", position=1)
            return request, branch.thread_id, await branch.history(), await awaited.flush()

    assert asyncio.run(converse()) == (context.latest_request(), "branch", context.history(limit=1), True)


@pytest.mark.parametrize("cancelled", [False, True])
def test_the_loop_runs_during_a_call_and_nothing_overtakes_a_cancelled_one(library, cancelled):
    tokenizer = GatedTokenizer()
    context = AsyncContextGovernor(library.open_context_governor("t", tokenizer=tokenizer))

    async def converse():
        slow = asyncio.create_task(context.prepare("slow"))
        await asyncio.to_thread(tokenizer.reached.wait)
        if cancelled:
            slow.cancel()
            with pytest.raises(asyncio.CancelledError):
                await slow
        quick = asyncio.create_task(context.record("user", "quick"))
        await asyncio.wait([quick], timeout=0.2 if cancelled else None)  # Its chance to overtake.
        tokenizer.gate.set()
        await asyncio.wait([slow, quick])
        return texts(await context.history())

    assert asyncio.run(converse()) == (["slow", "quick"] if cancelled else ["quick", "slow"])


def test_the_wrappers_load_nothing_heavy():
    loaded = packages_loaded_by("from library_of_context import AsyncContextGovernor, GovernedTextAgent")

    assert not loaded & HEAVY_PACKAGES


def test_connect_takes_the_environments_namespace_only_when_asked(socket, monkeypatch):
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_NAMESPACE", "theirs")
    with connect(socket) as default, connect(socket, namespace=None) as theirs:
        theirs.open_context_governor("t").record("user", "Hello.")

        assert (len(default.threads()), len(theirs.threads())) == (0, 1)
