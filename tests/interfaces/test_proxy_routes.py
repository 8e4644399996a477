"""Paths, encodings and streams as gateways and hosts really use them."""

import json
import zlib
from types import SimpleNamespace

import httpx2
import pytest
import zstandard

from library_of_context import BudgetTooSmall, InvalidInput, LibraryOfContext
from library_of_context.core import limits
from library_of_context.core.json_text import BodyTooLarge
from library_of_context.interfaces.proxy.apis import api_at
from library_of_context.interfaces.proxy.exchange import Governor, decompressed
from library_of_context.interfaces.proxy.streams import ChatStream
from support.mock_provider import Reply, providing
from support.proxying import proxying

BUDGET = 1_000
LONG = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n} of many. " * 9} for n in range(81)]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    database = tmp_path_factory.mktemp("routes") / "library.sqlite"
    with (
        providing(lambda _: Reply("Noted."), window_tokens=BUDGET) as provider,
        proxying(
            database,
            provider.url,
            "--budget",
            f"{BUDGET // 1_000}k",
            "--namespace",
            "default",
            "--redis-url",
            "",
        ) as url,
        LibraryOfContext(database, namespace="default", redis_url="") as library,
        httpx2.Client(base_url=url, trust_env=False, timeout=60) as http,
    ):
        yield SimpleNamespace(provider=provider, http=http, library=library)


@pytest.fixture
def rig(running):
    running.provider.requests.clear()
    return running


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/openai/deployments/chat/chat/completions?api-version=2024-10-21", "messages"),
        ("/api/paas/v4/chat/completions", "messages"),
        ("/anthropic/v1/messages?beta=true", "messages"),
        ("/openai/v1/responses", "input"),
        ("/backend-api/codex/responses/compact", "input"),
    ],
)
def test_a_paths_ending_names_its_api(rig, path, field):
    headers = rig.http.post(path, json={"model": "mock", field: LONG}).headers
    assert int(headers["x-library-tokens-received"]) > 3 * BUDGET > 3 * int(headers["x-library-tokens-sent"])
    assert rig.provider.requests[-1][1] == path


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/completions", {"prompt": json.dumps(LONG)}),
        ("/v1/messages/batches", {"requests": [{"params": {"messages": LONG}}]}),
        ("/v1beta/models/gemini:generateContent", {"contents": LONG}),
        ("/model/claude/invoke", {"messages": LONG}),
        ("/api/chat", {"messages": LONG}),
        ("/v1internal:streamGenerateContent", {"request": [{"contents": LONG}]}),
        ("/v1beta/interactions", {"input": LONG}),
        ("/v1/chat", {"chat_history": LONG}),
    ],
)
def test_a_model_call_of_another_api_passes_only_if_it_fits(rig, path, body):
    refused = rig.http.post(path, json=body)
    assert (refused.status_code, rig.provider.requests) == (400, [])
    assert "over the budget of 1,000 tokens" in refused.text
    rig.http.post(path, json={field: value[:0] for field, value in body.items()} | {"pad": "x " * 2_000})
    assert rig.provider.requests[-1][1] == path


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages/count_tokens", {"messages": LONG}),
        ("/v1/embeddings", {"input": [turn["content"] for turn in LONG]}),
        ("/v1beta/models/gemini:batchEmbedContents", {"requests": LONG}),
        ("/v1/threads/thread_1/messages", LONG[0]),
    ],
)
def test_what_calls_no_chat_model_passes_whole(rig, path, body):
    response = rig.http.post(path, json=body)
    assert (rig.provider.requests[-1][1], "x-library-stored-in" in response.headers) == (path, False)


@pytest.mark.parametrize(
    ("on_reply", "on_body"),
    [({"prefix": True}, {}), ({"partial": True}, {}), ({}, {"continue_final_message": True})],
)
def test_the_start_of_a_reply_is_refused_rather_than_changed(rig, on_reply, on_body):
    messages = [LONG[0], {"role": "assistant", "content": "{", **on_reply}]
    response = rig.http.post("/v1/chat/completions", json={"model": "mock", "messages": messages, **on_body})
    assert (response.status_code, "start of the assistant's reply" in response.text) == (400, True)


def governed(library, body, path="/chat/completions", **settings):
    template = library.open_context_governor("unused", token_budget=9_000, **settings).governed
    return Governor(template, shared=False).govern(api_at(path), {}, bytearray(json.dumps(body).encode()))


def calling(id="c", arguments="{}"):
    call = {"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": "9"}]


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "user", "content": [{"type": "image_url", "image_url": "https://example.invalid/a.png"}]}],
        [LONG[0], {"role": "assistant", "audio": {"id": "audio_7"}}, LONG[2]],
        [LONG[0], *calling(arguments={"pier": 9})],
        [LONG[0], *calling(id=""), *calling(id="", arguments='{"pier": 9}')],
    ],
)
def test_what_some_chat_servers_take_is_sent_unchanged(library, messages):
    assert json.loads(governed(library, {"messages": messages}).data)["messages"] == messages


def test_a_reply_whose_arguments_are_an_object_is_stored(library):
    request = governed(library, {"messages": LONG[:1]})
    request.commit({"choices": [{"message": calling(arguments={"pier": 9})[0]}]})
    assert library.open_context_governor(request.exchange.governed.name).history()[-1].text == "look(pier=9)"


def test_a_request_of_system_messages_alone_is_sent_unchanged(library):
    library.note("Pier 9 is closed.", source="the port", basis="reported")
    body = {"messages": [{"role": "system", "content": text} for text in ("Be brief.", "Name a pier.")]}
    assert json.loads(governed(library, body, brief=True).data) == body


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/chat/completions", {"documents": LONG * 4}),
        ("/messages", {"output_format": {"type": "json_schema", "schema": {"examples": LONG * 4}}}),
    ],
)
def test_documents_and_the_older_field_for_a_schema_count_towards_the_budget(library, path, fields):
    with pytest.raises(BudgetTooSmall):
        governed(library, {"messages": LONG[:1], **fields}, path)


def test_a_websocket_is_told_to_use_http(rig):
    response = rig.http.get("/v1/responses", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
    assert (response.status_code, rig.provider.requests) == (426, [])


def test_a_zstd_body_is_governed(rig):
    packed = zstandard.compress(json.dumps({"model": "mock", "input": LONG}).encode())
    response = rig.http.post("/v1/responses", content=packed, headers={"Content-Encoding": "zstd"})
    assert response.status_code == 200
    assert "content-encoding" not in rig.provider.requests[-1][2]


@pytest.mark.parametrize(("encoding", "pack"), [("zstd", zstandard.compress), ("deflate", zlib.compress)])
def test_unpacking_stops_at_the_limit_and_names_damage(monkeypatch, encoding, pack):
    monkeypatch.setattr(limits, "BODY_BYTES", 1_000)
    assert decompressed(bytearray(pack(b"x" * 1_000)), encoding) == b"x" * 1_000
    with pytest.raises(BodyTooLarge):
        decompressed(bytearray(pack(b"x" * 1_001)), encoding)
    with pytest.raises(InvalidInput, match=f"not valid {encoding}"):
        decompressed(bytearray(b"plain words"), encoding)


def test_protected_text_reaches_a_provider_beside_instructions(rig):
    rig.library.open_context_governor("ruled").protect("Never push to main.")
    body = {"model": "mock", "instructions": "Be brief.", "input": "Ship it."}
    rig.http.post("/v1/responses", json=body, headers={"X-Library-Thread": "ruled"})
    assert rig.provider.prompts[-1].body["instructions"] == "Be brief.\n\nNever push to main."


def piece(arguments, index=None, id=None, name=None):
    fields = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {key: value for key, value in fields.items() if value is not None}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([piece("{", 1, "a", "f"), piece("{}", 2, "b", "g"), piece("}", 1)], id="from 1, mixed"),
        pytest.param([piece("{", 0, "a", "f"), piece("}", 0), piece("{}", 0, "b", "g")], id="all 0"),
        pytest.param([piece("{", None, "a", "f"), piece("}"), piece("{}", None, "b", "g")], id="no numbers"),
        pytest.param(
            [piece("{", 0, "a", "f"), piece("}", 0, "a", "f"), piece("{}", 1, "b", "g")], id="repeats"
        ),
        pytest.param(
            [piece("{", 0, "a", "f"), piece("}", 0, "z", ""), piece("{}", 1, "b", "g")], id="new ids"
        ),
        pytest.param(
            [piece("{", 0, "a", "f"), piece("}", 1, "a"), piece("{}", 2, "b", "g")], id="counts pieces"
        ),
    ],
)
def test_a_streams_calls_are_told_apart_however_they_are_numbered(pieces):
    response = streamed(*({"tool_calls": [each]} for each in pieces))
    assert response["choices"][0]["message"]["tool_calls"] == [
        {"type": "function", "id": id, "function": {"name": name, "arguments": "{}"}}
        for id, name in ("af", "bg")
    ]
    assert api_at("/chat/completions").reply({}, response)["model"] == "mock"


def test_a_streamed_call_may_have_a_blank_id_and_no_arguments():
    response = streamed({"tool_calls": [piece(None, 0, "", "look")]})
    assert response["choices"][0]["message"]["tool_calls"] == calling(id="", arguments="")[0]["tool_calls"]


def test_a_stream_of_blocks_and_then_text():
    thought = {"type": "thinking", "thinking": "Hm."}
    message = streamed({"content": [thought]}, {"content": "Yes."})["choices"][0]["message"]
    assert message["content"] == [thought, {"type": "text", "text": "Yes."}]


def streamed(*deltas):
    stream = ChatStream()
    for choice in (*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}):
        stream.feed(f"data: {json.dumps({'model': 'mock', 'choices': [choice]})}\n\n".encode())
    stream.close()
    return stream.response()
