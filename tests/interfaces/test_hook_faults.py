"""A hook exits with 0 whatever is wrong, loses nothing, and leaves the fault for ``doctor``."""

import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import apsw
import pytest

from library_of_context.interfaces.http.addresses import short_address, socket_path
from library_of_context.producers import spool
from library_of_context.store.connection import Store
from support.commands import run_libctx
from support.hosts import Agent

pytestmark = pytest.mark.skipif(os.name != "posix", reason="These use unix sockets and process groups.")

FACT = "The staging database listens on port 6543."


@pytest.fixture
def agent(tmp_path):
    return Agent.of(tmp_path)


@contextmanager
def locked_by_us(path):
    with closing(Store(path)) as store, store.writing():
        yield


@contextmanager
def locked_by_a_stranger(path):
    with closing(apsw.Connection(str(path))) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def capture(text, at_micros=1):
    return spool.Capture(
        "shop", "/shop", "codex:one", "prompt", None, at_micros, [{"role": "user", "content": text}]
    )


@pytest.mark.parametrize("locked", [locked_by_us, locked_by_a_stranger])
def test_a_locked_library_still_recalls_and_loses_nothing(agent, locked):
    agent.other("past").prompt(FACT)
    with locked(agent.database):
        assert FACT in agent.with_real_limit("LOCK_WAIT_SECONDS").prompt("Which port does staging use?")
        of_database, of_hooks = agent.faults()
    assert "locked" in of_database
    assert "locked" in of_hooks
    folder = spool.hooks_folder(agent.database)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o700, 0o600}

    agent.reply("6543")
    assert agent.stored() == ["Which port does staging use?", "6543"]
    assert spool.waiting(agent.database) == []


def test_forgetting_takes_what_was_spooled_too(agent):
    agent.prompt("Hello there.")
    with locked_by_us(agent.database):
        agent.with_real_limit("LOCK_WAIT_SECONDS").reply("The vault's word is xylophone.")
    with agent.library() as library:
        library.forget(threads=["claude-code:one"])
    agent.prompt("Hello again.")

    assert agent.stored() == ["Hello again."]
    files = [path for path in agent.database.parent.rglob("*") if path.is_file()]
    assert not any(b"xylophone" in path.read_bytes() for path in files)


def test_the_spool_is_bounded_and_a_torn_file_does_not_stop_it(agent):
    for n in range(spool.MOST_FILES):
        spool.private_file(agent.database, "spool", f"{n:020}.json").write_text('{"namesp')

    assert not spool.put(agent.database, capture("One more."))
    agent.prompt("There is room again.")
    agent.reply("Yes.")
    assert agent.stored() == ["There is room again.", "Yes."]
    assert not spool.put(agent.database, capture("x" * spool.MOST_BYTES))


def test_garbage_is_a_fault_that_quotes_none_of_it(agent):
    for garbage in (
        *(b"", b"\xff\x00xylophone", b'["xylophone"]', b"[" * 100_000 + b"}", b'{"prompt": "xylophone"}'),
        agent.payload("UserPromptSubmit", prompt=["xylophone"]),
        agent.payload("UserPromptSubmit", prompt="xylophone", cwd=7),
        agent.payload("Stop", session_id="xylophone\n"),
    ):
        assert agent.deliver(garbage) == b""
    assert agent.deliver(agent.payload("SessionEnd")) == b""
    assert agent.deliver(agent.payload("Stop"), "--xylophone", "--host") == b""

    of_flags, of_input = agent.faults()
    assert "flags" in of_flags
    assert "Times: 8" in of_input
    assert "xylophone" not in (spool.hooks_folder(agent.database) / "faults").read_text()
    assert run_libctx("doctor", "--db", agent.database, "--clear").returncode == 0


def test_input_that_never_ends_is_not_waited_for(agent):
    for data in (agent.payload("UserPromptSubmit", prompt="Whole."), b'{"prompt": "cut'):
        with agent.with_real_limit("INPUT_SECONDS").start_hook() as process:
            process.stdin.write(data)
            process.stdin.flush()
            assert process.wait() == 0
    assert agent.stored() == ["Whole."]
    assert len(agent.faults()) == 1


def test_a_hung_or_dead_governor_leaves_keywords(agent):
    agent.other("past").prompt(FACT)
    path = socket_path(database=agent.database)
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX) as hung, short_address(path) as address:
        hung.bind(address)
        hung.listen()
        assert FACT in agent.prompt("Which port does staging use?")
    assert "gave no answer" in agent.faults()[0]
    assert FACT in agent.other("two").prompt("Which port does staging use?")
    assert "No governor answers" in agent.faults()[0]


def test_a_file_that_is_no_library_is_left_alone(agent):
    agent.database.write_text("Not a database at all. " * 10)
    assert agent.prompt(FACT) == ""
    assert all("not a library" in fault for fault in agent.faults())
    assert len(spool.waiting(agent.database)) == 1


def test_the_deadline_ends_a_hook_that_is_stuck(agent):
    agent.other("past").reply("This compiles the hook's modules, and creates the library.")
    os.mkfifo(spool.private_file(agent.database, "spool", "0.json"))
    agent.with_real_limit("DEADLINE_SECONDS").reply("Kept.")
    assert "stopped after" in agent.faults()[0]
    assert len(spool.waiting(agent.database)) == 2


@pytest.mark.timeout(600)
def test_two_hundred_runs_store_everything_and_leave_no_process(agent):
    def run(n):
        fields = {"tool_name": "Bash", "tool_use_id": f"t{n // 2}", "tool_response": f"result {n // 2}"}
        process = agent.start_hook()
        assert process.communicate(agent.payload("PostToolUse", **fields)) == (b"", b"")
        assert process.returncode == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(200)))
    agent.reply("Done.")

    stored = agent.stored()
    assert sorted(stored[1::2]) == sorted(f"result {n}" for n in range(100))
    assert stored[::2] == ["Bash()"] * 100 + ["Done."]
