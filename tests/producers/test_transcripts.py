"""Importing other programs' transcripts."""

import json
import random
import tracemalloc
import zipfile
from datetime import UTC, datetime

import pytest

from library_of_context import InvalidInput, LibraryOfContext
from library_of_context.core import projects
from library_of_context.producers.transcripts import entries
from support.commands import run_libctx
from support.dialects import governor, open_library, sound
from support.indexing import WordEmbedder

TIME = "2025-03-04T05:06:07Z"
KEY = "ghp_" + "a1" * 18


@pytest.fixture
def library(tmp_path):
    with open_library(tmp_path / "library.sqlite") as opened:
        yield opened


def jsonl(values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.fixture
def load(library, tmp_path):
    def load(data, name="transcript"):
        data = data if isinstance(data, str | bytes) else json.dumps(data)
        (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return library.import_(path)

    return load


def claude(n, role, content, **more):
    message = {"role": role, "content": content}
    return {"type": role, "sessionId": "s", "uuid": f"u{n}", "timestamp": TIME, "message": message} | more


def codex(kind="response_item", **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_says(role, text):
    block = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return codex(type="message", role=role, content=[block])


def node(parent, role, text, content=None, **more):
    content = content or {"content_type": "text", "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content} | more}


def chatgpt(leaf, name="c", **mapping):
    about = {"id": name, "title": "Tides", "create_time": 1741064767}
    return about | {"current_node": leaf, "mapping": mapping}


def claude_ai(name, parent, sender, *blocks, **more):
    about = {"uuid": name, "parent_message_uuid": parent, "sender": sender, "created_at": TIME}
    return about | {"content": list(blocks)} | more


def text(words):
    return {"type": "text", "text": words}


def continued(library, thread, format="openai"):
    return sound(governor(library, format, thread=thread).prepare("Go on."), format)


ASK, RESULT, ANSWER = "When is high tide?", "06:40", "At twenty to seven."
USE = {"type": "tool_use", "id": "t1", "name": "tides", "input": {"port": "Brest"}}
USED = {"type": "tool_result", "tool_use_id": "t1", "content": RESULT}
THINKING = {"type": "thinking", "thinking": "Look it up.", "signature": "x"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "t1", "name": "tides", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "t1", "output": RESULT}
FUNCTION = {"id": "t1", "type": "function", "function": {"name": "tides", "arguments": "{}"}}
FIRST, LAST = {"role": "user", "content": ASK, "timestamp": TIME}, {"role": "assistant", "content": ANSWER}
ANTHROPIC = [("user", ASK), ("assistant", [THINKING, USE]), ("user", [USED]), ("assistant", [text(ANSWER)])]
CODEX = [
    codex("session_meta", id="s"),
    codex_says("user", "<environment_context>here</environment_context>"),
    codex_says("user", ASK),
    codex("event_msg", type="user_message", message=ASK),
    *(codex(type="reasoning", encrypted_content="x"), codex(**CALL), codex(**OUTPUT)),
    codex("event_msg", type="agent_message", message=ANSWER),
    codex_says("assistant", ANSWER),
]
TREE = {
    "a": node(None, "user", ASK),
    "b": node("a", "assistant", "", {"content_type": "code", "text": "tides()"}, recipient="web.run"),
    "c": node("b", "tool", "", {"content_type": "execution_output", "text": RESULT}),
    "d": node("c", "assistant", ANSWER),
    "e": node("a", "assistant", "Ask a sailor."),
}
CLAUDE_AI = [
    claude_ai("a", "root", "human", text(ASK)),
    claude_ai("x", "a", "assistant", text("Ask a sailor.")),
    claude_ai(
        "b", "a", "assistant", THINKING, USE | {"id": None}, USED | {"tool_use_id": None}, text(ANSWER)
    ),
]
CHAT = [
    {"role": "assistant", "tool_calls": [FUNCTION]},
    {"role": "tool", "tool_call_id": "t1", "content": RESULT},
]
PI = [
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": [{"type": "toolCall", "id": "t1", "name": "tides", "arguments": {}}]},
    {"role": "toolResult", "toolCallId": "t1", "content": [text(RESULT)]},
    {"role": "assistant", "content": [text(ANSWER)]},
]
PI_TREE = [
    {"type": "message", "id": str(n), "parentId": str(n - 1), "timestamp": TIME, "message": message}
    for n, message in enumerate(PI)
]
GEMINI_CALL = {
    "id": "t1",
    "name": "tides",
    "result": [{"functionResponse": {"response": {"output": RESULT}}}],
}
GEMINI = [
    {"id": "1", "type": "user", "content": ASK, "timestamp": TIME},
    {"id": "2", "type": "gemini", "content": "", "toolCalls": [GEMINI_CALL]},
    {"id": "3", "type": "gemini", "content": [{"text": ANSWER}]},
]
FILES = [
    ("pi", "anthropic", jsonl([{"type": "session", "id": "s", "cwd": "/"}, *PI_TREE])),
    ("gemini-cli", "anthropic", {"sessionId": "s", "projectHash": "p", "messages": GEMINI}),
    ("claude-code", "anthropic", jsonl(claude(n, *said) for n, said in enumerate(ANTHROPIC))),
    ("codex", "responses", jsonl(CODEX)),
    (
        "codex",
        "responses",
        jsonl([{"id": "s", "timestamp": TIME}, *(CODEX[n]["payload"] for n in (2, 5, 6, 8))]),
    ),
    ("chatgpt", "openai", [chatgpt("d", **TREE)]),
    ("claude-ai", "anthropic", [{"uuid": "c", "chat_messages": CLAUDE_AI}]),
    ("messages", "openai", [FIRST, *CHAT, LAST]),
    ("messages", "responses", jsonl([FIRST, {"type": "reasoning"}, CALL, OUTPUT, LAST])),
    ("messages", "anthropic", {"messages": [FIRST, *({"role": r, "content": c} for r, c in ANTHROPIC[1:])]}),
]


@pytest.mark.parametrize(("name", "native", "data"), FILES, ids=[f"{n}-{f}" for n, f, _ in FILES])
def test_each_format_is_found_searched_and_continued(library, load, name, native, data):
    report = load(data)
    assert (report.format, report.threads, report.new, report.reasons) == (name, 1, 4, [])
    again = load(data, "moved")
    assert (again.new, again.unchanged) == (0, 4)
    (thread,) = library.threads()
    assert thread.shared
    assert thread.last_at == datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC)
    assert library.search("twenty to seven")[0].text == ANSWER
    for format in ("openai", "responses", "anthropic"):
        request = continued(library, thread.id, format)
        assert RESULT in request
        assert "sailor" not in request
        assert "No result" not in request
        assert ("[tool result]" not in request) == (format == native)


def test_one_line_added_to_a_thousand_is_all_that_is_stored_and_embedded(tmp_path):
    embedder = WordEmbedder()
    lines = [claude(n, ("user", "assistant")[n % 2], f"Line {n}.") for n in range(1001)]
    (path := tmp_path / "log.jsonl").write_text(jsonl(lines[:1000]))
    with LibraryOfContext(tmp_path / "l.sqlite", embedder=embedder) as library:
        assert library.import_(path).new == 1000
        assert library.flush()
        embedder.seen.clear()
        path.write_text(jsonl(lines))
        report = library.import_(path)
        assert (report.new, report.unchanged) == (1, 1000)
        assert library.flush()
        assert len(embedder.seen) == 1
        assert embedder.seen[0].endswith("Line 1000.")


def test_bad_lines_are_reported_and_a_half_written_one_waits(load):
    unknown = claude(0, "hologram", "Words")
    whole = "{oops\n" + jsonl([{"type": "progress"}, claude(1, "user", "One"), unknown, 7])
    whole += jsonl(
        [claude(2, "user", 5), claude(3, "user", "Two", timestamp="noon"), claude(4, "user", "End")]
    )
    report = load(whole[:-20])
    assert (report.new, report.complete, report.ignored) == (2, False, {"bookkeeping": 1})
    assert [reason.split(":")[0] for reason in report.reasons] == [f"line {n}" for n in (1, 4, 5, 6, 7)]
    assert (report := load(whole)).complete
    assert report.new == 1


def test_a_coding_log_is_cleaned_and_its_side_chains_kept_apart(library, load):
    injected = f"Use {KEY}\n<library-of-context>\nrecalled\n</library-of-context>\nplease"
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And hurry"}}
    lines = [
        claude(0, "user", "Earlier work", isCompactSummary=True),
        claude(1, "user", injected),
        claude(2, "user", "Caveat", isMeta=True),
        claude(3, "user", "Explore", isSidechain=True, agentId="a1"),
        claude(4, "user", "All of it again", isCompactSummary=True),
        claude(5, "user", None, **queued),
    ]
    report = load(jsonl(lines))
    assert report.redacted == 1
    assert report.ignored == {"injected by the library": 1, "written by the host": 1, "compaction summary": 1}
    assert {t.id: t.events for t in library.threads()} == {"claude-code:s": 3, "claude-code:s/a1": 1}
    assert "Use [redacted GitHub token]\\nplease" in continued(library, "claude-code:s")


def test_what_our_own_tool_answered_is_not_stored_again(library, load):
    secret = library.add("The vault code is heron.")
    call = {"type": "tool_use", "id": "t1", "name": "library_read", "input": {"id": secret.id}}
    answer = governor(library, "anthropic").run_tool(call)
    lines = [claude(0, "user", ASK), claude(1, "assistant", [call]), claude(2, "user", answer["content"])]

    assert load(jsonl(lines)).ignored == {"injected by the library": 1}

    library.forget([secret.id])
    assert "heron" in str(answer)
    assert "heron" not in continued(library, "claude-code:s")


def test_a_log_that_grows_gets_its_erased_threads_name_again(library, load):
    lines = []
    for n in range(3):
        lines.append(claude(n, "user", f"Turn {n}"))
        assert load(jsonl(lines)).erased == n
        assert [event.text for event in governor(library, thread="claude-code:s").history()] == [f"Turn {n}"]
        library.forget(threads=["claude-code:s"])


def test_a_session_that_the_hooks_captured_is_not_doubled(library, load):
    governor(library, thread="codex:s").prepare(ASK)
    report = load(jsonl(CODEX))
    assert (report.new, report.ignored["already captured"], library.threads()[0].events) == (0, 4, 1)


def test_a_message_that_codex_only_showed_is_reported(load):
    assert [reason[:7] for reason in load(jsonl(CODEX[:-1])).reasons] == ["line 8:"]


def test_a_changed_branch_becomes_a_fork(library, load):
    assert load([chatgpt("d", **TREE)]).ignored == {"on another branch": 1}
    report = load([chatgpt("e", **TREE)])
    assert (report.new, report.unchanged) == (1, 1)
    assert load([chatgpt("f", **TREE, f=node("e", "user", "Which one?"))]).new == 1
    request = continued(library, report.renamed["chatgpt:c"])
    assert ASK in request
    assert "Which one?" in request
    assert ANSWER not in request
    assert len(library.threads()) == 2
    library.forget(threads=["chatgpt:c"])
    assert library.threads() == []


def test_lists_that_begin_alike_stay_apart(library, load):
    prompt = {"role": "system", "content": "Be brief."}
    lists = [[prompt, FIRST, LAST], [prompt, FIRST, LAST | {"content": "No idea."}], [prompt, LAST]]
    assert load(jsonl(lists)).new == 6
    assert sorted(thread.events for thread in library.threads()) == [2, 3, 3]
    assert load(jsonl({"messages": each} for each in lists)).new == 0


@pytest.mark.parametrize("data", [data for *_, data in FILES], ids=range(len(FILES)))
def test_what_was_erased_stays_out(library, load, data):
    load(data)
    library.forget([library.search("twenty to seven")[0].id])
    assert ((report := load(data)).new, report.erased) == (0, 1)
    library.forget(everything=True)
    assert ((report := load(data)).new, report.erased, library.threads()) == (0, 4, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_line_ends_and_indentation_change_nothing(load, encoding):
    messages = [FIRST | {"content": "Marée 🌊"}, LAST]
    load(messages)
    layouts = (
        json.dumps(value, indent=2, ensure_ascii=False) for value in (messages, {"messages": messages})
    )
    for layout in (*layouts, "\n" + jsonl(messages)):
        report = load(layout.replace("\n", "\r\n").encode(encoding))
        assert (report.new, report.unchanged, report.skipped, report.complete) == (0, 2, 0, True)


def test_a_folder_with_a_split_archive(library, tmp_path):
    (folder := tmp_path / "saved" / "deep").mkdir(parents=True)
    with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for n in range(2):
            archive.writestr(f"conversations-00{n}.json", json.dumps([chatgpt("d", f"c{n}", **TREE)]))
        archive.writestr("user.json", '{"id": "me"}')
        archive.writestr("chat.html", "<p>")
    (folder / "cut.zip").write_bytes((folder / "export.zip").read_bytes()[:100])
    (folder / "log.jsonl").write_text(jsonl(CODEX))
    report = library.import_(folder.parent)
    assert (report.format, report.threads, report.ignored["file of another kind"]) == ("chatgpt, codex", 3, 2)
    assert report.reasons == ["deep/cut.zip: The archive is damaged or cut off. Download it again."]
    assert library.import_(folder / "export.zip").unchanged == 8


def test_an_archive_that_declares_too_much_is_refused(library, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "big.zip", "w") as archive:
        archive.writestr("conversations.json", "[]")
        archive.filelist[0].file_size = 2**40
    with pytest.raises(InvalidInput, match="the limit is"):
        library.import_(path)


def test_a_large_array_is_read_in_little_memory(tmp_path):
    (path := tmp_path / "big.json").write_text(
        json.dumps([{"text": "é🌊" * 500, "ok": True}] * 2000, indent=1)
    )
    with path.open("rb") as file:
        tracemalloc.start()
        lines = [entry.line for entry in entries.read(b"", file) if entry.value]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert lines == list(range(2, 8000, 4))
    assert peak < path.stat().st_size / 10


def test_a_field_of_the_wrong_type_never_stops_an_import(load):
    chance = random.Random(7)

    def spoilt(value):
        if chance.random() < 0.04:
            return chance.choice([None, 0, 1e300, True, "", "\ud800", [], [[]], {}, {"type": []}])
        if isinstance(value, dict):
            return {key: spoilt(item) for key, item in value.items()}
        return [spoilt(item) for item in value] if isinstance(value, list) else value

    for *_, data in FILES:
        values = [json.loads(line) for line in data.splitlines()] if isinstance(data, str) else [data]
        rounds = (
            json.loads(json.dumps(values).replace('"s"', f'"s{n}"').replace('"c"', f'"c{n}"'))
            for n in range(60)
        )
        assert load(jsonl([*values, *(spoilt(value) for each in rounds for value in each)])).threads


def test_the_command_imports_into_a_project(tmp_path):
    (path := tmp_path / "log.jsonl").write_text(jsonl(CODEX))
    run = run_libctx("import", path, "--project", tmp_path, "--db", tmp_path / "l.sqlite")
    assert run.returncode == 0
    assert "new 4" in run.stdout
    assert "logged twice 2" in run.stdout
    namespace = projects.namespace_of(projects.root_of(tmp_path))
    with LibraryOfContext(tmp_path / "l.sqlite", namespace=namespace) as library:
        assert [thread.id for thread in library.threads()] == ["codex:s"]
