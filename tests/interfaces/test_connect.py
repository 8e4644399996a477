"""``connect`` is the library, on a socket. One contract runs against both."""

import inspect
import json
import os
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from openai.types.chat import ChatCompletionMessage

from library_of_context import (
    BudgetTooSmall,
    Conflict,
    ContextGovernor,
    Event,
    InvalidInput,
    LibraryError,
    LibraryOfContext,
    NotFound,
    Unavailable,
    connect,
)
from library_of_context.interfaces.http.client import RemoteGovernor, RemoteLibrary
from support.commands import HEAVY_PACKAGES, packages_loaded_by
from support.serving import serving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The socket needs POSIX.")


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "library.sqlite"


@pytest.fixture(scope="module")
def governor(database):
    with serving(database, "--socket", database.parent / ("too-long-" * 15) / "governor.sock") as running:
        yield running


@pytest.fixture(params=["embedded", "connected"])
def library(request, database, governor):
    namespace = uuid.uuid4().hex
    if request.param == "embedded":
        opened = LibraryOfContext(database, namespace=namespace)
    else:
        opened = connect(governor.socket, namespace=namespace)
    with opened:
        yield opened


def parameters_by_method(cls):
    members = inspect.getmembers(
        cls, lambda member: inspect.isfunction(member) or isinstance(member, property)
    )
    return {
        name: list(inspect.signature(getattr(member, "fget", member), eval_str=True).parameters.values())
        for name, member in members
        if not name.startswith("_")
    }


@pytest.mark.parametrize(
    ("local", "remote", "owner_only"),
    [
        (
            LibraryOfContext,
            RemoteLibrary,
            {
                "backup",
                "namespaces",
                "project_folder",
                "set_project_folder",
                "join_team",
                "leave_team",
                "proposals",
                "approve_proposal",
                "withdraw_proposal",
            },
        ),
        (ContextGovernor, RemoteGovernor, set()),
    ],
)
def test_the_client_keeps_step_with_the_library(local, remote, owner_only):
    methods = parameters_by_method(local)
    assert owner_only <= methods.keys()
    assert parameters_by_method(remote) == {name: methods[name] for name in methods.keys() - owner_only}


def test_a_turn_is_prepared_committed_and_read_back(library):
    with library.open_context_governor("t", token_budget=2_000) as context:
        rule = context.protect("Never deploy on a Friday.")
        preview = context.preview("Why did it fail?", system_prompt="Be brief.")
        request = context.prepare("Why did it fail?", system_prompt="Be brief.")
        reply = context.commit(ChatCompletionMessage(role="assistant", content="The disk was full."))
        context.release(rule.id)

        assert request.messages == preview.messages
        assert context.latest_request() == request
        assert request.token_budget == 2_000
        assert [item.id for item in request.desk.protected] == [rule.id]
        assert isinstance(reply, Event)
        assert reply.message == {"role": "assistant", "content": "The disk was full."}
        assert context.history()[-1] == reply == library.read(reply.id, thread_id="t")
        assert context.prepare("And now?").desk.protected == ()


def test_records_are_found_by_meaning_label_and_time(library):
    record = library.add("Invoices go out on the first of the month.", labels={"topic:billing"})
    library.add("Customers are charged in euros.")

    assert library.flush()
    [hit] = library.search("when do we bill?", labels=["topic:billing"], since=record.at - timedelta(days=1))
    assert (hit.id, hit.at, hit.labels) == (record.id, record.at, ("topic:billing",))
    assert library.status()["healthy"]


def test_odd_text_and_times_come_back_unchanged(library):
    text = "NUL \0, half \ud83d, whole 😀, 迁移, \x1b[0m"
    at = datetime(2024, 3, 1, 9, 30, 0, 123456, timezone(timedelta(hours=5)))
    context = library.open_context_governor("t")

    event = context.record("user", text, name="Ann", at=at)

    assert (event.text, event.at, event.at.tzinfo) == (text, at, UTC)
    assert context.history() == [event]


def test_a_fork_and_a_shared_thread_are_seen_as_such(library):
    context = library.open_context_governor("trunk", token_budget=3_000, shared=True)
    first = context.record("user", "The gate code is 4471.")
    assert [hit.id for hit in library.search("4471")] == [first.id]

    context.share(False)
    branch = context.fork("branch")

    assert branch.history() == context.history() == [first]
    assert branch.prepare("Again?").token_budget == 3_000
    assert library.search("4471") == []
    assert len(library.threads()) == 2


def test_the_paging_tools_answer_a_call(library):
    context = library.open_context_governor("t")
    event = context.record("user", "The gate code is 4471.")
    [search] = [tool["function"] for tool in context.paging_tools if "search" in tool["function"]["name"]]
    function = {"name": search["name"], "arguments": json.dumps({"query": "gate code"})}

    result = context.run_tool({"id": "call_1", "type": "function", "function": function})

    assert result["tool_call_id"] == "call_1"
    assert event.text in result["content"]


def test_errors_keep_their_class_and_message(library):
    context = library.open_context_governor("t", token_budget=200)
    context.record("user", "One.", event_id="e1")

    with pytest.raises(InvalidInput, match="thread_id is ' '"):
        library.open_context_governor(" ")
    with pytest.raises(InvalidInput, match="'narrator'"):
        context.record("narrator", "Two.")
    with pytest.raises(NotFound, match="nowhere"):
        library.read("nowhere")
    with pytest.raises(Conflict, match="e1"):
        context.record("user", "Two.", event_id="e1")
    with pytest.raises(BudgetTooSmall):
        context.protect("A rule. " * 200)


def test_threads_share_one_library(library):
    def converse(thread_id):
        context = library.open_context_governor(thread_id)
        for n in range(5):
            context.record("user", f"{thread_id} {n}")
        return [event.text for event in context.history()]

    with ThreadPoolExecutor(8) as threads:
        histories = list(threads.map(converse, "abcdefgh"))

    assert histories == [[f"{thread_id} {n}" for n in range(5)] for thread_id in "abcdefgh"]


def test_a_closed_library_refuses_calls(library):
    library.close()

    with pytest.raises(LibraryError, match="closed"):
        library.add("Too late.")


def test_a_20_mb_result_makes_the_round_trip(tmp_path):
    log = ("." * 999 + "\n") * 20_000
    with serving(tmp_path / "library.sqlite") as governor, connect(governor.socket) as library:
        event = library.open_context_governor("t").record("tool", log)

        assert library.read(event.id, thread_id="t").text == log


def test_a_client_loads_nothing_heavy(governor):
    program = f"""
from library_of_context import connect
connect({str(governor.socket)!r}).open_context_governor("light").prepare("Hello")
"""
    assert not packages_loaded_by(program) & {*HEAVY_PACKAGES, "apsw"}


def test_a_function_is_refused_as_a_tokenizer(governor):
    with connect(governor.socket) as library, pytest.raises(InvalidInput, match="cannot be sent"):
        library.open_context_governor("t", tokenizer=len)


def test_with_no_governor_the_error_says_how_to_start_one():
    with pytest.raises(Unavailable, match="libctx serve"):
        connect()


def test_a_client_outlives_a_killed_governor(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_DB", str(database := tmp_path / "library.sqlite"))
    with serving(database) as first, connect() as library:
        context = library.open_context_governor("t")
        context.record("user", "Before.")
        first.process.send_signal(signal.SIGKILL)
        first.process.wait()

        with serving(database):
            context.record("user", "After.")

            assert [event.text for event in context.history()] == ["Before.", "After."]


def test_a_write_that_gets_no_answer_is_not_sent_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server("s", family=socket.AF_UNIX) as listener, ThreadPoolExecutor() as threads:

        def hang_up_on_the_write():
            with listener.accept()[0] as peer:
                peer.recv(4096)
                peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
                while b"Once." not in peer.recv(4096):
                    pass

        threads.submit(hang_up_on_the_write)
        with connect("s") as library, pytest.raises(Unavailable, match="may have taken effect"):
            library.add("Once.")

        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
