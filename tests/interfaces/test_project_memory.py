"""The owner's commands and a project's agents use one namespace, in a worktree and after a move too."""

import io
import json
import subprocess
from dataclasses import replace

import pytest
import zstandard

from library_of_context import LibraryOfContext
from library_of_context.core import projects
from library_of_context.interfaces.cli import main
from support.hosts import Agent
from support.processes import require

NOTE = (
    "note",
    "Never deploy on a Friday.",
    "--shelf",
    "operator",
    "--source",
    "owner",
    "--basis",
    "reported",
)


@pytest.fixture
def agent(tmp_path, monkeypatch):
    agent = Agent.of(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_DB", str(agent.database))
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "PI_CODING_AGENT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(agent.folder)
    return agent


@pytest.fixture
def libctx(capsys):
    def run(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()

    return run


def start(agent):
    return agent.send("SessionStart", source="startup")


@pytest.mark.parametrize("install", [("claude-code", "--project"), ("codex",)])
def test_the_owners_note_reaches_the_agent_from_any_folder_of_the_project(
    agent, libctx, monkeypatch, install
):
    LibraryOfContext().close()
    assert "namespace" not in libctx("notes").err
    libctx("install", *install)
    (agent.folder / "src").mkdir()
    monkeypatch.chdir(agent.folder / "src")
    assert projects.namespace_of(agent.folder) in libctx(*NOTE).err
    assert "Friday" in start(agent)
    assert "Friday" in json.dumps(json.loads(libctx("notes", "--json").out))

    chosen = libctx("notes", "--namespace", "default")
    assert ("Friday" in chosen.out, "namespace" in chosen.err) == (False, False)
    monkeypatch.chdir(agent.folder.parent)
    assert "Friday" not in libctx("notes").out
    monkeypatch.chdir(agent.folder)
    libctx("uninstall", *install)
    assert "Friday" not in libctx("notes").out


def test_a_plain_folder_where_an_agent_worked_is_a_project_with_its_subfolders(agent, libctx, monkeypatch):
    (agent.folder / ".git").rmdir()
    libctx("install", "claude-code")
    replace(agent, folder=agent.folder.parent, session="home").prompt("I am in the home folder.")
    (agent.folder / "src").mkdir()
    monkeypatch.chdir(agent.folder / "src")
    assert "namespace" not in libctx("notes").err
    agent.prompt("Hello.")
    libctx(*NOTE)
    assert "Friday" in start(agent.other("two"))


def test_forget_and_restore_say_what_they_act_on(agent, libctx, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    libctx("install", "claude-code")
    libctx(*NOTE)
    libctx(*NOTE, "--namespace", "default")
    libctx("backup", "../copy.sqlite")
    assert projects.namespace_of(agent.folder) in libctx("forget", "--everything", "--yes").err
    assert "Friday" in libctx("notes", "--namespace", "default").out
    assert "all its namespaces" in libctx("restore", "../copy.sqlite").out


def test_a_folder_that_moved_and_left_a_link_keeps_its_memory(agent, libctx, monkeypatch):
    libctx("install", "claude-code")
    libctx(*NOTE)
    agent.folder.symlink_to(agent.folder.rename(agent.folder.with_name("store")))
    monkeypatch.chdir(agent.folder)
    libctx("project", "--moved-from", agent.folder)
    assert "Friday" in start(agent)
    assert "Friday" in libctx("notes").out


def test_hooks_that_use_another_library_are_pointed_out(agent, libctx, monkeypatch):
    libctx("install", "claude-code")
    monkeypatch.delenv("LIBRARY_OF_CONTEXT_DB")
    assert f"Pass --db {agent.database}" in libctx("notes").err


def test_a_worktree_belongs_to_its_repository(agent, libctx, monkeypatch):
    require("git", apt="git", brew="git")
    tree, copy = agent.folder.with_name("refunds"), agent.folder.with_name("download")
    for words in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", tree]):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *who, *words], check=True, capture_output=True)
    libctx("install", "claude-code", "--project")
    monkeypatch.chdir(tree)
    libctx(*NOTE)
    assert "Friday" in start(agent)
    assert "Friday" in start(replace(agent, folder=tree, session="two"))

    copy.mkdir()
    (copy / ".git").write_bytes((tree / ".git").read_bytes())
    assert projects.root_of(copy) == copy


def test_a_moved_folder_keeps_its_memory_and_leaves_none_behind(agent, libctx, monkeypatch):
    libctx("install", "claude-code")
    libctx(*NOTE)
    agent.prompt("Rename the folder.")
    moved = replace(agent, folder=agent.folder.rename(agent.folder.with_name("store")), session="two")
    monkeypatch.chdir(moved.folder)
    assert "no memory" in libctx("project", "--moved-from", "../shpo", status=1).err
    assert libctx("project", "--moved-from", "../shop").out.strip() == str(moved.folder)

    assert "Friday" in start(moved)
    moved.prompt("It is called store now.")
    assert {"claude-code:one", "claude-code:two"} == {
        t["id"] for t in json.loads(libctx("threads", "--json").out)
    }
    (agent.folder / ".git").mkdir(parents=True)
    assert "Friday" not in start(agent.other("three"))


def test_install_offers_the_logs_of_this_project_alone(agent, libctx, monkeypatch):
    at = "2026-03-02T09:00:00Z"
    for folder in (agent.folder / "src", agent.folder.with_name("other")):
        said = {"role": "user", "content": f"Claude in {folder.name}"}
        entry = {"type": "user", "sessionId": folder.name, "uuid": "u", "cwd": str(folder), "timestamp": at}
        (logs := agent.folder.parent / ".claude/projects" / folder.name).mkdir(parents=True)
        (logs / "s.jsonl").write_text(json.dumps(entry | {"message": said}) + "\n")
    said = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Codex in shop"}]}
    entries = [("session_meta", {"id": "c", "cwd": str(agent.folder)}), ("response_item", said)]
    lines = "".join(json.dumps({"timestamp": at, "type": t, "payload": p}) + "\n" for t, p in entries)
    (logs := agent.folder.parent / ".codex/sessions/2026").mkdir(parents=True)
    (logs / "rollout.jsonl.zst").write_bytes(zstandard.compress(lines.encode()))

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "--import-logs" in libctx("install", "codex").out
    monkeypatch.setattr("sys.stdin", Terminal("n\ny\n"))
    assert "Found 2 session logs" in libctx("install", "codex").out
    assert not agent.database.exists()
    assert "Imported 2 new" in libctx("install", "codex").out
    with agent.library() as library:
        events = [e.text for t in library.threads() for e in library.open_context_governor(t.id).history()]
    assert sorted(events) == ["Claude in src", "Codex in shop"]


def test_forget_names_the_message_in_which_the_proxy_stored_what_a_hook_recalled(agent):
    agent.prompt("The combination of the warehouse vault is okapi.")
    question = "What is the combination of the warehouse vault?"
    added = agent.other("later").prompt(question)
    with agent.library() as library:
        (secret,) = [record for record in library.gather() if "okapi" in record.text]
        unrelated = library.add("Pigeons roost in the belfry.")
        proxied = library.open_context_governor("claude-code-proxy:later")
        quoting = proxied.record("user", f"{question}\n{added}")

        assert library.forget([unrelated.id]).leftovers == []
        (leftover,) = library.forget([secret.id]).leftovers
        assert quoting.id in leftover
        assert proxied.thread_id in leftover
        assert library.forget([quoting.id], thread_id=proxied.thread_id).leftovers == []
    assert b"okapi" not in agent.database.read_bytes()
