"""What is large but real works, and what is past a limit is refused alike by every way in."""

import gzip
import json
import re
from dataclasses import replace
from itertools import count, repeat
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from library_of_context import InvalidInput, LibraryOfContext, connect
from library_of_context.core import export_lines, json_text, limits, notes
from library_of_context.core.ranges import page_of
from library_of_context.interfaces.hooks import payloads
from library_of_context.interfaces.mcp import read_tools
from library_of_context.producers.notes import note_checks, project_files
from library_of_context.producers.transcripts import entries, files
from library_of_context.text.documents import limits as documents
from support import mcp_clients
from support.commands import ROOT
from support.mock_provider import Reply, providing
from support.proxying import proxying
from support.serving import serving

MIB = 2**20
BUDGET = 2_000
STATED = {
    "A text, a message, or a call's list of messages": limits.RECORD_CHARACTERS,
    "Values in a message, a list of messages or a body": limits.JSON_VALUES,
    "Nesting of JSON": limits.JSON_DEPTH,
    "An integer": limits.INTEGER_DIGITS,
    "Messages in a call or a proxied transcript": limits.MESSAGES_PER_CALL,
    "A request's body, or an MCP line": limits.BODY_BYTES,
    "A name or an id": limits.NAME_CHARACTERS,
    "A label": limits.LABEL_CHARACTERS,
    "Labels on a record or in a filter": limits.LABELS_PER_RECORD,
    "A note, or a mark's reason": notes.NOTE_CHARACTERS,
    "Records that a note cites": notes.CITES_PER_NOTE,
    "Checks on a note": note_checks.CHECKS_PER_NOTE,
    "A check's path, text or command": note_checks.CHECK_CHARACTERS,
    "A handoff": limits.HANDOFF_CHARACTERS,
    "A token budget": limits.LARGEST_BUDGET_TOKENS,
    "Records on a page, or events from `history`": limits.PAGE_RECORDS,
    "A page of records or events, in memory": limits.PAGE_BYTES,
    "Previews on a page": limits.PREVIEW_RECORDS,
    "A preview": limits.PREVIEW_CHARACTERS,
    "Hits of a search": limits.SEARCH_HITS,
    "Results of an MCP tool": read_tools.MOST_RESULTS,
    "Checks run in one call": limits.CHECKS_AT_A_TIME,
    "A brief": limits.LARGEST_BRIEF_BYTES,
    "A PDF, an office file, a mail, a notebook or a picture": documents.FILE_BYTES,
    "A plain or HTML file, and any file's text": documents.TEXT_BYTES,
    "A file unpacked, with all its attachments": documents.UNPACKED_BYTES,
    "Attachments within attachments": documents.ATTACHMENT_DEPTH,
    "Scans that OCR reads in one file": documents.SCANS,
    "A PDF's pages": documents.PAGES,
    "Time to convert one file, and again for each scan": documents.SECONDS,
    "The converter's memory, on Linux": documents.MEMORY_BYTES,
    "A file that a check reads": project_files.LARGEST_FILE_BYTES,
    "A line of an export": export_lines.LINE_BYTES,
    "An entry of a transcript": entries.ENTRY_CHARACTERS,
    "A file in a transcript's archive, unpacked": files.UNPACKED_BYTES,
    "What a hook is given": payloads.INPUT_BYTES,
}


def calling(arguments):
    call = {"id": "c1", "type": "function", "function": {"name": "log", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def saying(extra):
    return [{"role": "user", "content": "Hello.", "extra": extra}]


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def in_pieces(body):
    """httpx copies what is left of a body after each write."""
    data = json.dumps(body).encode()
    return (data[start : start + MIB] for start in range(0, len(data), MIB))


PAST_A_LIMIT = {
    "2,000,000 values": lambda: saying([{}] * limits.JSON_VALUES),
    "values": lambda: [calling(json.dumps([0] * limits.JSON_VALUES)), *saying(0)],
    "100 levels": lambda: saying(nested(limits.JSON_DEPTH + 1)),
    "levels": lambda: saying(nested(500)),
    "100,000": lambda: [{"role": "user", "content": "a"}] * (limits.MESSAGES_PER_CALL + 1),
    "100,000,000 characters": lambda: saying(["a" * 1_000_000] * 100),
}


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    """A library, a governor and a proxy on one file."""
    database = tmp_path_factory.mktemp("limits") / "library.sqlite"
    with (
        LibraryOfContext(database, namespace="default", redis_url="") as library,
        serving(database, "--socket", database.with_name("s"), "--redis-url", "") as governor,
        connect(governor.socket) as remote,
        governor.http() as socket,
        providing(lambda _: Reply("Noted."), window_tokens=BUDGET) as provider,
        proxying(
            database, provider.url, "--budget", BUDGET, "--namespace", "default", "--redis-url", ""
        ) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=120) as proxy,
    ):
        yield SimpleNamespace(python=library, remote=remote, socket=socket, proxy=proxy, provider=provider)


def test_the_manual_states_the_figures_that_the_code_has():
    rows = re.findall(r"^\| (.+) \| ([\d,]+) \| (\w+)", (ROOT / "docs/support.md").read_text(), re.MULTILINE)

    stated = {what: int(n.replace(",", "")) * (MIB if unit == "MiB" else 1) for what, n, unit in rows}

    assert stated == STATED


@pytest.mark.parametrize("door", ["python", "remote", "proxy"])
def test_a_tool_result_of_20_mb_is_stored_excerpted_found_and_read_whole(doors, door):
    half = "worker heartbeat acknowledged successfully\n" * 240_000
    log = f"{half}ERROR: the zeppelin gasket failed\n{half}"
    question = {"role": "user", "content": "Which gasket failed?"}
    messages = [question, calling("{}"), {"role": "tool", "tool_call_id": "c1", "content": log}]

    if door == "proxy":
        body, headers = {"model": "mock", "messages": messages}, {"X-Library-Thread": door}
        doors.proxy.post("/v1/chat/completions", json=body, headers=headers).raise_for_status()
        library, sent = doors.python, doors.provider.prompts[-1].messages
    else:
        library = getattr(doors, door)
        sent = library.open_context_governor(door, token_budget=BUDGET).prepare(messages).messages

    assert len(log) > 20_000_000
    assert "zeppelin gasket failed" in sent[-1]["content"]
    assert len(json.dumps(sent)) < 10 * BUDGET
    hit = library.search("zeppelin", thread_id=door)[0]
    assert "zeppelin" in hit.text
    read, listed = library.read(hit.id, thread_id=door), library.open_context_governor(door).history()
    is_whole = read.text == log and [event.message for event in listed[:3]] == messages
    assert is_whole  # Not compared here, where a failure would diff 20 MB.


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_python_the_socket_and_the_proxy_refuse_alike_and_store_nothing(doors, limit):
    messages, threads = PAST_A_LIMIT[limit](), doors.python.threads()

    with pytest.raises(InvalidInput, match=limit):
        doors.python.open_context_governor("refused").prepare(messages)
    for response in (
        doors.socket.post("/context/prepare", content=in_pieces({"thread_id": "refused", "input": messages})),
        doors.proxy.post("/v1/chat/completions", content=in_pieces({"model": "mock", "messages": messages})),
    ):
        assert response.status_code == 400
        assert limit in response.text
    assert doors.python.threads() == threads


def test_a_body_that_is_too_large_is_refused_however_it_comes(doors):
    pieces = limits.BODY_BYTES // MIB + 1
    bomb = gzip.compress(b" " * (pieces * MIB), compresslevel=1)

    for response in (
        doors.socket.post("/library/add", content=repeat(b" " * MIB, pieces)),
        doors.proxy.post("/v1/messages", content=repeat(b" " * MIB, pieces)),
        doors.proxy.post("/v1/messages", content=bomb, headers={"Content-Encoding": "gzip"}),
    ):
        assert response.status_code == 413
        assert f"{limits.BODY_BYTES:,} bytes" in response.text


def test_python_refuses_what_json_could_never_carry(library):
    doubled = ["a" * 1_000]
    for _ in range(60):
        doubled = [doubled, doubled]
    context = library.open_context_governor("refused")

    with pytest.raises(InvalidInput, match="4,300 digits"):
        context.prepare(saying(10**limits.INTEGER_DIGITS))
    with pytest.raises(InvalidInput, match="4,300 digits"):
        library.gather(limit=10**limits.INTEGER_DIGITS)
    with pytest.raises(InvalidInput, match="characters in all"):
        context.prepare(saying(doubled))
    with pytest.raises(InvalidInput, match="at most 256"):
        library.add("Endless labels.", labels=(f"n:{n}" for n in count()))


def test_a_page_is_refused_before_it_is_all_read(library):
    small = library.add("Small.")
    large = replace(small, text="a" * 50_000_000)

    with pytest.raises(InvalidInput, match="such as 10\\."):
        page_of(repeat(large))
    with pytest.raises(InvalidInput, match="such as 100,000\\."):
        page_of(repeat(small))


def test_mcp_refuses_a_line_to_its_caller_and_goes_on(tmp_path):
    crowded = json.dumps({"name": "search", "arguments": {"query": [0] * limits.JSON_VALUES}})
    endless = ['{"method":"ping","params":{"a":"', *repeat("a" * MIB, limits.BODY_BYTES // MIB), '"},"id":8}']

    with mcp_clients.started("--db", tmp_path / "library.sqlite") as process:
        mcp_clients.shake_hands(process)
        answers = []
        for parts in ([f'{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{crowded}}}'], endless):
            print(*parts, sep="", file=process.stdin, flush=True)
            answers.append(json.loads(process.stdout.readline()))
        assert mcp_clients.ask(process, "tools/list", {})["tools"]

    assert [answer["id"] for answer in answers] == [7, 8]
    assert "2,000,000 values" in answers[0]["error"]["message"]
    assert f"{limits.BODY_BYTES:,} bytes" in answers[1]["error"]["message"]


def test_mcp_on_a_port_has_the_same_limits(tmp_path):
    def ping(padding):
        return {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"padding": padding}}

    with mcp_clients.started("--db", tmp_path / "library.sqlite", "--port", 0) as process:
        url, token = re.fullmatch(r"(\S+) \(token in (.+)\)\n", process.stdout.readline()).groups()
        headers = {"Authorization": f"Bearer {Path(token).read_text()}", "Accept": "application/json"}
        with httpx.Client(headers=headers, trust_env=False, timeout=120) as client:
            large = client.post(url, json=ping("a" * 20 * MIB))
            crowded = client.post(url, json=ping([0] * limits.JSON_VALUES))

    assert (large.status_code, crowded.status_code) == (200, 400)
    assert "2,000,000 values" in crowded.json()["error"]["message"]


def count_values(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(count_values, inner))


TRICKY = st.text('\\",[]{} é', max_size=5)
VALUES = st.recursive(TRICKY | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(VALUES, st.integers(0, 40))
def test_values_are_counted_exactly_wherever_a_piece_ends(value, before_the_end):
    text = " " * (MIB - before_the_end) + json.dumps(value)

    assert json_text.values_in_arguments({"arguments": text}) == count_values(value)
