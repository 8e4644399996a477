"""Coding agents' logs: notices, rewinds, subagents, and sessions that the hooks also captured."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import zstandard

from library_of_context import InvalidInput
from library_of_context.core.times import to_micros
from library_of_context.producers import captures, spool
from library_of_context.producers.transcripts import chatgpt
from library_of_context.text import host_notices
from support.dialects import governor, open_library, sound

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


@pytest.fixture
def library(path):
    with open_library(path) as opened:
        yield opened


@pytest.fixture
def load(library, tmp_path):
    def load(lines):
        (file := tmp_path / "log.jsonl").write_text(jsonl(lines))
        report = library.import_(file)
        assert (report.reasons, report.complete) == ([], True)
        return report

    return load


def jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def at(n):
    return START + timedelta(minutes=n)


def said(library, thread):
    return [f"{event.role[0]}:{event.text}" for event in governor(library, thread=thread).history()]


def claude(n, role, content, parent=..., **more):
    parent = (n - 1 if n else None) if parent is ... else parent
    links = {"uuid": f"u{n}", "parentUuid": None if parent is None else f"u{parent}", "sessionId": "s"}
    message = {"role": role, "content": content}
    return {"type": role, "timestamp": at(n).isoformat(), "message": message, **links, **more}


def chat(*texts):
    return [claude(n, ("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]


def use(id):
    return [{"type": "tool_use", "id": id, "name": "ls", "input": {}}]


def used(id, text):
    return [{"type": "tool_result", "tool_use_id": id, "content": text}]


def codex(n, kind="response_item", **payload):
    return {"timestamp": at(n).isoformat(), "ordinal": n, "type": kind, "payload": payload}


def codex_says(n, role, text):
    block = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return codex(n, type="message", role=role, content=[block])


@pytest.mark.parametrize(
    ("text", "words", "report"),
    [
        ("<task-notification>Lint ended</task-notification>", "", "Lint ended"),
        ("<task-notification>Ended</task-notification>\nWhat is this?", "What is this?", "Ended"),
        ("<ide_opened_file>a.py</ide_opened_file>\nFix it.", "Fix it.", ""),
        (
            "<command-message>x</command-message><command-name>/review</command-name><command-args>7</command-args>",
            "/review 7",
            "",
        ),
        ("<bash-input>ls</bash-input>", "!ls", ""),
        ("<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>", "", "a.py"),
        ("<local-command-stdout>Bye!</local-command-stdout>", "", ""),
        ("[Request interrupted by user for tool use]", "", ""),
        ('<codex_internal_context source="user_goal">Keep going.</codex_internal_context>', "", ""),
        ('<hook_prompt hook_run_id="7">Run the tests.</hook_prompt>', "", ""),
        ("<recommended_plugins>Maps</recommended_plugins>", "", ""),
        ("<user_action>The review found a race.</user_action>", "", "The review found a race."),
        (
            " Why <task-notification>x</task-notification>?",
            " Why <task-notification>x</task-notification>?",
            "",
        ),
        ("<system-reminder> is never closed", "<system-reminder> is never closed", ""),
        ("Fix it.\n\n<system-reminder>No todos.</system-reminder>\n", "Fix it.", ""),
        ("<div>My page</div>", "<div>My page</div>", ""),
    ],
)
def test_a_hosts_notices_are_told_from_the_users_words(text, words, report):
    assert host_notices.split(text) == (words, report)


def test_claude_codes_notices_and_new_bookkeeping(library, load):
    opened = {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}
    report = load(
        [
            {"type": "cost-state", "sessionId": "s"},
            claude(0, "user", [opened, {"type": "text", "text": "Fix it."}]),
            {"type": "never-seen-before", "message": {"role": "user", "content": "A copy."}},
            claude(1, "user", "<local-command-stdout>Set the model.</local-command-stdout>"),
            claude(2, "user", "<task-notification>Lint ended</task-notification>"),
        ]
    )
    assert said(library, "claude-code:s") == ["u:Fix it.", "t:Lint ended"]
    assert report.ignored == {"bookkeeping": 2, "written by the host": 2}


def test_a_rewind_retires_turns_that_an_earlier_import_stored(library, load):
    lines = chat("Plan it.", "Which tables?", "Drop the orders.", "I will.")
    load(lines)
    governor(library, thread="claude-code:s").fork("mine")
    lines += [claude(4, "user", "Drop the cache.", 1), claude(5, "assistant", "Fine.")]

    assert load(lines).ignored == {"rewound": 2}

    assert said(library, "claude-code:s") == ["u:Plan it.", "a:Which tables?", "u:Drop the cache.", "a:Fine."]
    assert said(library, "mine")[2] == "u:Drop the orders."
    load([*lines, claude(6, "user", "After all.", 3)])
    assert said(library, "claude-code:s")[2:] == ["u:Drop the orders.", "a:I will.", "u:After all."]


def test_a_rewind_to_the_start(library, load):
    load([*chat("Drop the orders.", "I will."), claude(2, "user", "Keep them.", None)])
    assert said(library, "claude-code:s") == ["u:Keep them."]
    assert "Drop" not in str(library.search("Drop the orders"))


def test_parallel_calls_a_compaction_and_a_lost_parent_are_no_rewinds(library, load):
    boundary = {
        "type": "system",
        "uuid": "u6",
        "parentUuid": None,
        "logicalParentUuid": "u5",
        "sessionId": "s",
    }
    report = load(
        [
            claude(0, "user", "Look."),
            claude(1, "assistant", use("a")),
            claude(2, "assistant", use("b")),
            claude(3, "user", used("b", "B"), 2),
            claude(4, "user", used("a", "A"), 1),
            claude(5, "user", "More."),
            boundary,
            claude(7, "user", "So far.", isCompactSummary=True),
            claude(8, "user", "Again."),
            claude(9, "user", "Once more.", 99),
        ]
    )
    assert (len(said(library, "claude-code:s")), "rewound" in report.ignored) == (8, False)


def test_codexs_rollback_and_new_items(library, load):
    load(
        [
            codex(0, "session_meta", id="s"),
            codex(1, "world_state", full=True),
            *(
                codex_says(n, *turn)
                for n, turn in enumerate([("user", "One."), ("assistant", "Yes.")] * 2, 2)
            ),
            codex(6, "event_msg", type="thread_rolled_back", num_turns=1),
            codex(7, type="tool_search_call", arguments={"query": "x"}),
            codex(8, type="agent_message", content=[{"type": "input_text", "text": "Found it."}]),
            codex(9, type="configuration_update", reasoning={"effort": "low"}),
        ]
    )
    assert said(library, "codex:s") == ["u:One.", "a:Yes.", "t:Found it."]


def test_a_codex_subagent_does_not_repeat_its_parent(library, load):
    report = load(
        [
            codex(0, "session_meta", id="child", subagent_history_start_ordinal=4),
            codex(1, "session_meta", id="parent"),
            codex_says(2, "user", "The parent's task."),
            codex(3, "event_msg", type="agent_message", message="The parent's reply."),
            codex_says(4, "assistant", "My own."),
        ]
    )
    assert (said(library, "codex:child"), report.ignored["repeated from the parent"]) == (["a:My own."], 1)


@pytest.mark.parametrize(("source", "held"), [({"subagent": {}}, 1), ("cli", 2)])
def test_without_an_ordinal_a_subagents_turns_are_known_by_their_ids(library, load, source, held):
    older, own, newer = (f"019b04ae-b1c{n}-7c72-a134-a4c2de66058c" for n in range(3))
    load(
        [
            codex(0, "session_meta", id=own, source=source),
            codex(1, "event_msg", type="task_started", turn_id=older),
            codex_says(2, "user", "The parent's task."),
            codex(3, "turn_context", turn_id=newer),
            codex_says(4, "assistant", "My own."),
        ]
    )
    assert said(library, f"codex:{own}") == ["u:The parent's task.", "a:My own."][-held:]


def test_a_compressed_log_is_the_same_log(library, load, tmp_path):
    lines = [codex(0, "session_meta", id="s"), codex_says(1, "user", "One.")]
    (folder := tmp_path / "sessions").mkdir()
    (file := folder / "rollout.jsonl.zst").write_bytes(packed := zstandard.compress(jsonl(lines).encode()))

    assert (library.import_(folder).new, library.import_(file).unchanged, load(lines).unchanged) == (1, 1, 1)

    file.write_bytes(packed[:4] + b"\xff" * 40)
    with pytest.raises(InvalidInput, match="damaged"):
        library.import_(file)


def pi(n, role, content, **more):
    return {
        "type": "message",
        "timestamp": at(n).isoformat(),
        "message": {"role": role, "content": content, **more},
    }


def test_pis_list_and_the_tree_that_it_becomes(library, load):
    header = {"type": "session", "id": "s", "cwd": "/shop"}
    picture = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
    lines = [
        pi(0, "user", '<skill name="tidy">Its whole text.</skill>\n\nLook.'),
        {"type": "model_change"},
        pi(
            2,
            "assistant",
            [{"type": "thinking"}, {"type": "toolCall", "id": "a|b", "name": "ls", "arguments": {}}],
        ),
        pi(3, "toolResult", [{"type": "text", "text": "None."}, picture], toolCallId="a|b", isError=True),
        pi(4, "user", "Delete it."),
    ]
    assert load([header, *lines]).new == 4
    tree = [line | {"id": f"e{n}", "parentId": f"e{n - 1}" if n else None} for n, line in enumerate(lines)]
    shell = pi(5, "bashExecution", None, command="pwd", output="/shop") | {"id": "e5", "parentId": "e3"}

    assert load([header, *tree, shell]).new == 2

    assert said(library, "pi:s") == ["u:Look.", "a:ls()", "t:None.", "u:!pwd", "t:/shop"]
    request = sound(governor(library, "anthropic", 4_000, "pi:s").prepare("Go on."), "anthropic")
    assert ('"is_error": true' in request, picture["data"] in request) == (True, True)


def test_gemini_clis_object_and_the_lines_that_replace_it(library, load):
    header = {"sessionId": "s", "projectHash": "p"}
    answer = {"functionResponse": {"id": "c", "name": "ls", "response": {"output": "a.py"}}}
    asked, reply = (
        {"id": "1", "type": "user", "content": "Look."},
        {"id": "2", "type": "gemini", "content": "Yes."},
    )
    assert (
        load([header | {"messages": [asked, reply, {"id": "i", "type": "info", "content": "Update."}]}]).new
        == 2
    )

    report = load(
        [
            header,
            asked,
            reply,
            {"$set": {"lastUpdated": "now"}},
            reply | {"toolCalls": [{"id": "c", "name": "ls", "args": {}, "result": [answer]}]},
            {"id": "3", "type": "user", "content": [answer]},
            {"id": "4", "type": "user", "content": [{"text": "Delete it."}]},
            {"$rewindTo": "4"},
        ]
    )

    assert (report.format, report.unchanged) == ("gemini-cli", 2)
    assert said(library, "gemini-cli:s") == ["u:Look.", "a:Yes.", "a:ls()", "t:a.py"]
    assert "No result" not in sound(
        governor(library, "anthropic", thread="gemini-cli:s").prepare("Go."), "anthropic"
    )


def gemini(id, type, *parts, **more):
    return {"id": id, "type": type, "content": list(parts), **more}


def listing(output):
    return {"functionResponse": {"id": "c", "name": "ls", "response": {"output": output}}}


@pytest.mark.parametrize("patches", [False, True])
def test_gemini_clis_copies_of_its_history_are_left_out(library, load, patches):
    def rewritten(old, new):
        removal = {"$patch": {"removeIds": [message["id"] for message in old]}}
        return [*new, removal] if patches else [{"$set": {"messages": new}}]

    call = {"id": "c", "name": "ls", "args": {}}
    first = [
        gemini("1", "user", "Go on."),
        gemini("2", "gemini", toolCalls=[call | {"result": [listing("a.py")]}]),
        gemini("3", "user", "Go on."),
        gemini("4", "gemini", "Done."),
    ]
    masked = [
        gemini("m1", "user", "Go on."),
        gemini("m2", "gemini", {"functionCall": call}),
        gemini("m2r", "user", listing("[masked]")),
        gemini("m3", "user", "Go on."),
        gemini("m4", "gemini", "Done.\n"),
    ]
    summarised = [
        gemini("s", "user", "<state_snapshot>Listed.</state_snapshot>"),
        gemini("sr", "gemini", "Got it. Thanks for the additional context!"),
        gemini("s3", "user", "Go on."),
        gemini("s4", "gemini", "Done."),
    ]
    lines = [{"sessionId": "s", "projectHash": "p"}, *first]
    lines += [*rewritten(first, masked), *rewritten(masked, summarised)]

    load(lines)
    assert said(library, "gemini-cli:s") == ["u:Go on.", "a:ls()", "t:a.py", "u:Go on.", "a:Done."]

    back = {"$rewindTo": "s3"} if patches else {"$set": {"messages": summarised[:2]}}
    load([*lines, back, gemini("5", "user", "Stop.")])
    assert said(library, "gemini-cli:s") == ["u:Go on.", "a:ls()", "t:a.py", "u:Stop."]


def capture(library, time, *messages, kind="prompt", host_id=None):
    store = library.engine.store
    made = spool.Capture(
        library.namespace, "/shop", "claude-code:s", kind, host_id, to_micros(time), list(messages)
    )
    spool.put(store.path, made)
    captures.store_waiting(store)


@pytest.mark.parametrize("lag_seconds", [-1, 1])
@pytest.mark.parametrize("erased", [False, True])
def test_an_import_fills_in_what_came_before_the_hooks(library, load, lag_seconds, erased):
    texts = ["Cut over at Ghent.", "Noted.", "Go on.", "Half done.", "Go on.", "Done.", "Go on."]
    capture(library, at(4) + timedelta(seconds=lag_seconds), {"role": "user", "content": "Go on."})
    capture(library, at(5), {"role": "assistant", "content": "Done."}, kind="reply")
    context = governor(library, thread="claude-code:s")
    if erased:
        library.forget([context.history()[0].id])

    first, second = load(chat(*texts)), load(chat(*texts))

    assert (first.new, first.ignored["already captured"], second.new) == (4, 3, 0)
    assert [event.text for event in context.history()] == [*texts[:4], "" if erased else "Go on.", "Done."]


@pytest.mark.parametrize("selector", [{"threads": ["claude-code:s"]}, {"everything": True}])
def test_the_log_of_a_captured_session_that_was_erased_brings_back_nothing(library, load, selector):
    capture(library, at(0), {"role": "user", "content": "The code is 4417."})
    library.forget(**selector)
    later = claude(2, "user", "Go on.") | {"timestamp": (datetime.now(UTC) + timedelta(days=1)).isoformat()}

    report = load([*chat("The code is 4417.", "Noted."), later])

    assert (report.erased, said(library, "claude-code:s")) == (2, ["u:Go on."])


def test_a_captured_call_is_known_by_its_id(library, load):
    call = {"id": "b", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    pair = (
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "b", "content": "B"},
    )
    capture(library, at(9), *pair, kind="tool", host_id="b")

    load(chat("Look.", use("a"), used("a", "A"), use("b"), used("b", "B")))

    assert said(library, "claude-code:s") == ["u:Look.", "a:ls()", "t:A", "a:ls()", "t:B"]


def test_an_import_retires_captured_turns_that_were_rewound(library, load):
    call = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    made = {"role": "assistant", "content": None, "tool_calls": [call]}
    capture(library, at(0), {"role": "user", "content": "Go on."})
    capture(library, at(2), {"role": "user", "content": "Go on."})
    capture(
        library, at(4), made, {"role": "tool", "tool_call_id": "a", "content": "A"}, kind="tool", host_id="a"
    )
    capture(library, at(5), {"role": "assistant", "content": "Dropped."}, kind="reply")
    capture(library, at(6), {"role": "user", "content": "Keep them."})
    capture(library, at(30), {"role": "user", "content": "Go on."})  # After the log was copied.
    lines = chat("Go on.", "Well?", "Go on.", use("a"), used("a", "A"), "Dropped.")

    report = load([*lines, claude(6, "user", "Keep them.", 1)])

    assert said(library, "claude-code:s") == ["u:Go on.", "u:Keep them.", "u:Go on."]
    assert report.ignored["rewound"] == 4


def test_a_report_with_the_users_words_is_stored_once_by_hooks_that_run_twice(library):
    messages = {"role": "tool", "content": "Lint ended"}, {"role": "user", "content": "What is this?"}
    for lag in (0, 1):
        capture(library, at(0) + timedelta(seconds=lag), *messages, host_id="turn-1")
    assert said(library, "claude-code:s") == ["t:Lint ended", "u:What is this?"]


def test_a_fork_does_not_recall_a_capture_that_an_import_moved_past_it(library, load):
    capture(library, at(9), {"role": "user", "content": "The vault code is heron."})
    (context := governor(library, thread="claude-code:s")).share(False)
    assert "heron" in str(context.preview("What is the vault code?").messages)

    load(chat("Hello.", "Hi."))

    assert "heron" not in str(context.fork("early", position=2).preview("What is the vault code?").messages)


CITE = "\ue200cite\ue202turn0search1\ue201"
SOURCE = {"title": "Tides", "url": "https://example.org"}


@pytest.mark.parametrize(
    ("text", "metadata", "plain"),
    [
        (f"At six. {CITE}", {}, "At six."),
        (
            f"At six. {CITE}",
            {"content_references": [{"matched_text": CITE, "alt": "(SHOM)"}]},
            "At six. (SHOM)",
        ),
        (
            f"At six.{CITE}",
            {"content_references": [{"matched_text": CITE, "items": [SOURCE]}]},
            "At six. ([Tides](https://example.org))",
        ),
        ('In \ue200entity\ue202["city","Brest","France"]\ue201, \ue203yes\ue204.', {}, "In Brest, yes."),
        (
            "Six【7†source】.",
            {"citations": [{"start_ix": 3, "end_ix": 13, "metadata": SOURCE}]},
            "Six ([Tides](https://example.org)).",
        ),
        ("【重要】 stays.", {}, "【重要】 stays."),
    ],
)
def test_chatgpts_citation_markup_becomes_text(text, metadata, plain):
    assert chatgpt.without_markup(text, metadata) == plain


def test_a_secret_that_a_command_printed_alone_is_not_imported(library, load):
    call = [use("a")[0] | {"input": {"command": "cat secrets/db_password.txt"}}]

    load([*chat("Look."), claude(1, "assistant", call), claude(2, "user", used("a", "Zr8tqLm3vb\n"))])

    assert said(library, "claude-code:s")[-1].strip() == "t:[redacted password]"
