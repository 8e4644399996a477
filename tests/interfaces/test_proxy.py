"""The proxy as a process, between the official SDKs and a provider that refuses what a real one would."""

import gzip
import json
import socket
import stat
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import anthropic
import httpx2
import openai
import pytest

from library_of_context import LibraryOfContext
from library_of_context.interfaces.proxy.apis import api_at
from support.commands import run_libctx
from support.mock_provider import Call, Reply, providing
from support.mock_streams import PING
from support.providers import FORMATS
from support.proxying import KEY, Agent, proxying

BUDGET = 1_500
PATHS = {"openai": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
FAILURES = (openai.APIError, anthropic.APIError, httpx2.TransportError)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    database, script = tmp_path_factory.mktemp("proxy") / "library.sqlite", deque()
    with (
        providing(
            lambda _: script.popleft() if script else Reply("Noted."), window_tokens=BUDGET
        ) as provider,
        proxying(
            database, f"{provider.url}/v1/", "--budget", BUDGET, "--namespace", "default", "--redis-url", ""
        ) as url,
        LibraryOfContext(database, namespace="default", redis_url="") as library,
        httpx2.Client(base_url=url, trust_env=False, timeout=60) as http,
    ):
        yield SimpleNamespace(
            url=url, provider=provider, script=script, library=library, http=http, database=database
        )


@pytest.fixture
def rig(running):
    for seen in (running.script, running.provider.prompts, running.provider.requests):
        seen.clear()
    return running


def user(text):
    return {"role": "user", "content": text}


def asking(format, *messages, **fields):
    return {"model": "mock", "input" if format == "responses" else "messages": list(messages), **fields}


def history(rig, name):
    return rig.library.open_context_governor(name).history()


def family(rig, name):
    return [thread.id for thread in rig.library.threads(limit=1_000) if thread.id.partition("~")[0] == name]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_an_sdk_holds_a_200_turn_tool_conversation(rig, format, stream):
    name = f"long-{format}-{stream}"
    with Agent(rig.url, format, thread=name, stream=stream) as agent:
        for turn in range(200):
            if turn % 10 == 0:
                agent.say(f"Check shelf {turn}.")
            calls = [Call("look", {"n": turn, "où": n}) for n in range(1 + (turn % 10 == 4))]
            rig.script.append(Reply(f"Shelf {turn} is fine é.") if turn % 10 == 9 else Reply(calls=calls))
            agent.step(f"Box {turn} is there.")
    assert len(rig.provider.prompts) == 200
    assert "Box 198" in rig.provider.prompts[-1].text
    assert len(rig.provider.prompts[-1].messages) < len(agent.transcript) / 2
    assert family(rig, name) == [name]
    assert len(events := history(rig, name)) == len(agent.transcript)
    assert events[-1].text == "Shelf 199 is fine é."


def test_the_sdks_own_objects_come_back_as_the_same_messages(rig):
    chat, items, messages = ([user("Objects.")] for _ in range(3))
    with (
        Agent(rig.url, "openai", thread="objects-a") as a,
        Agent(rig.url, "responses", thread="objects-b") as b,
        Agent(rig.url, "anthropic", thread="objects-c") as c,
    ):
        for _ in range(3):
            chat += [
                a.client.chat.completions.parse(model="mock", messages=chat).choices[0].message,
                user("On."),
            ]
            items += [*b.client.responses.create(model="mock", input=items).output, user("On.")]
            content = c.client.messages.create(model="mock", max_tokens=9, messages=messages).content
            messages += [{"role": "assistant", "content": content}, user("On.")]
    for name, transcript in (("objects-a", chat), ("objects-b", items), ("objects-c", messages)):
        assert (family(rig, name), len(history(rig, name))) == ([name], len(transcript) - 1)


@pytest.mark.parametrize("format", FORMATS)
def test_conversations_with_one_opening_never_see_each_other(rig, format):
    def converse(animal):
        with Agent(rig.url, format) as agent:
            for said in ("Hello.", *[f"My secret animal is the {animal}. What is my secret animal?"] * 3):
                agent.say(said)
                agent.step()

    animals = ("okapi", "narwhal", "quokka", "axolotl")
    with ThreadPoolExecutor(len(animals)) as pool:
        list(pool.map(converse, animals))
    seen = [sum(animal in prompt.text for animal in animals) for prompt in rig.provider.prompts]
    assert sorted(seen) == [0] * 4 + [1] * 12


@pytest.mark.parametrize("format", FORMATS)
def test_failures_reach_the_client_and_its_retry_stores_nothing_twice(rig, format):
    name = f"failing-{format}"
    with Agent(rig.url, format, thread=name, stream=True) as agent:
        agent.say("Is it there?")
        for failure in (Reply("Down.", status=500), Reply("Half", fault="cut"), Reply("Half", fault="stop")):
            rig.script.append(failure)
            with pytest.raises(FAILURES):
                agent.step()
            assert [event.text for event in history(rig, name)] == ["Is it there?"]
        agent.step()
    assert [event.text for event in history(rig, name) if event.text] == ["Is it there?", "Noted."]
    assert family(rig, name) == [name]
    assert all(prompt.body == rig.provider.prompts[0].body for prompt in rig.provider.prompts)
    logged = rig.database.with_name("proxy.log").read_text()
    assert "cut a response short" in logged
    assert "ASGI" not in logged


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_is_relayed_byte_for_byte_and_read_in_any_pieces(rig, format):
    rig.script.append(Reply("Voilà.", [Call("look", {"n": 1})]))
    response = rig.http.post(PATHS[format], json=asking(format, user("Stream it."), stream=True))
    assert response.content == rig.provider.sent[-1]
    stored = history(rig, response.headers["x-library-stored-in"])
    assert "".join(event.text for event in stored[1:]).replace("\n", "") == "Voilà.look(n=1)"
    whole, piecemeal = (api_at(PATHS[format]).stream() for _ in range(2))
    whole.feed(response.content)
    for byte in response.content:
        piecemeal.feed(bytes([byte]))
    assert piecemeal.response() == whole.response()
    assert whole.response()["usage"]


def test_a_stream_arrives_as_it_is_sent_and_hanging_up_ends_it(rig):
    rig.script.append(Reply("Never finished.", fault="stall"))
    with rig.http.stream(
        "POST", PATHS["openai"], json=asking("openai", user("Wait."), stream=True)
    ) as response:
        assert next(response.iter_raw()).startswith(PING)
    assert rig.provider.hung_up_on.wait(30)
    assert len(history(rig, response.headers["x-library-stored-in"])) == 1


def test_callers_who_stream_the_same_words_at_once_are_each_told_their_own_thread(rig):
    def open_a_chat(_):
        response = rig.http.post(PATHS["openai"], json=asking("openai", user("Anyone there?"), stream=True))
        return response.headers["x-library-stored-in"], response.text

    rig.script.extend(Reply(reply) for reply in "☀☁☂☃☄★")
    with ThreadPoolExecutor(6) as pool:
        told = dict(pool.map(open_a_chat, range(6)))

    assert len(told) == 6
    for name, stream in told.items():
        _, reply = history(rig, name)
        assert reply.text in stream or json.dumps(reply.text) in stream


def test_what_is_not_the_transcript_passes_through(rig):
    body = asking(
        "responses", user("Pass."), instructions="Be brief.", tools=[{"type": "web_search"}], novel=[1]
    )
    headers = {"Authorization": f"Bearer {KEY}", "Anthropic-Beta": "a,b", "Content-Encoding": "gzip"}
    headers |= {"Connection": "x-hop", "X-Hop": "1", "X-Library-Thread": "passing"}
    response = rig.http.post(
        "/v1/responses?beta=a%2Fb", content=gzip.compress(json.dumps(body).encode()), headers=headers
    )
    (_, target, got), sent = rig.provider.requests[-1], rig.provider.prompts[-1].body
    assert (response.status_code, response.headers["request-id"]) == (200, "mock")
    assert (target, sent) == ("/v1/responses?beta=a%2Fb", body)
    assert (got["authorization"], got["anthropic-beta"]) == (f"Bearer {KEY}", "a,b")
    assert not got.keys() & {"x-hop", "x-library-thread", "content-encoding"}
    assert rig.http.post("/v1/messages/count_tokens", content="as sent").json() == {"echo": "as sent"}
    rig.http.get("/v1/models/a%2Fb?limit=2")
    assert rig.provider.requests[-1][:2] == ("GET", "/v1/models/a%2Fb?limit=2")


def test_claude_codes_thread_system_blocks_and_cache_markers(rig):
    marker = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    system = [{"type": "text", "text": "First."}, *({"type": "text", "text": t} | marker for t in "ab")]
    tools = [{"name": "look", "input_schema": {"type": "object"}} | marker]
    body = asking("anthropic", user([{"type": "text", "text": "Go."} | marker]), system=system, tools=tools)
    headers = {"x-claude-code-session-id": "s1", "x-claude-code-agent-id": "a1"}
    response = rig.http.post("/v1/messages", json=body, headers=headers)
    assert rig.provider.prompts[-1].body == body
    assert response.headers["x-library-stored-in"] == "claude-code-proxy:s1/a1"


def test_a_checksum_in_the_system_prompt_passes_through_and_costs_no_laying(rig):
    said = []
    for checksum in ("1a2b3", "4c5d6"):
        system = [{"type": "text", "text": f"x-anthropic-billing-header: cc_version=1; cch={checksum};"}]
        body = asking(
            "anthropic", *said, user("Go."), system=[*system, {"type": "text", "text": "Be brief."}]
        )
        rig.http.post("/v1/messages", json=body, headers={"X-Library-Thread": "checksum"})
        assert rig.provider.prompts[-1].body["system"][0] == system[0]
        said += [user("Go."), {"role": "assistant", "content": "Noted."}]
    assert rig.library.open_context_governor("checksum").latest_request().desk.laid is None


def test_codex_names_its_thread(rig):
    headers = {"session-id": "s1", "thread-id": "t1"}
    response = rig.http.post("/v1/responses", json=asking("responses", user("Go.")), headers=headers)
    assert response.headers["x-library-stored-in"] == "codex-proxy:t1"
    assert headers.items() <= rig.provider.requests[-1][2].items()


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1//chat/%63ompletions/", "/chat/completions"])
def test_headers_give_the_tokens_under_any_spelling_of_a_route(rig, path):
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n} of many."} for n in range(1_001)]
    headers = rig.http.post(path, json=asking("openai", *turns)).headers
    assert int(headers["x-library-tokens-received"]) > 8_000 > BUDGET >= int(headers["x-library-tokens-sent"])


def test_of_several_choices_only_the_one_that_comes_back_is_stored(rig):
    response = rig.http.post(PATHS["openai"], json=asking("openai", user("Pick one."), n=2))
    assert len(history(rig, response.headers["x-library-stored-in"])) == 1


@pytest.mark.parametrize(
    ("format", "body", "reason"),
    [
        ("responses", {"input": "Hi.", "previous_response_id": "resp_1"}, "previous_response_id"),
        ("responses", {"input": "Hi.", "conversation": "conv_1"}, "conversation"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
        ("anthropic", {"messages": [user("Hi."), {"role": "assistant", "content": "{"}]}, "start of"),
        ("anthropic", {"messages": [user("Hi.")], "thread": {"type": "continue"}}, "holds the history"),
        ("anthropic", {"messages": [user("Hi.")], "system": "word " * 5_000}, "too small"),
        ("anthropic", {"messages": [user([{"type": "tool_result"}])]}, r"messages\[0\].content"),
        ("openai", {"messages": [user("Hi."), 7]}, r"messages\[1\]"),
        ("openai", {"messages": [{"role": "robot", "content": "Hi."}]}, "role"),
        ("openai", {"messages": []}, "no turn"),
        ("openai", {}, "messages is missing"),
    ],
)
def test_the_sdk_shows_why_a_request_cannot_be_governed(rig, format, body, reason):
    path = PATHS[format] if format == "anthropic" else PATHS[format].removeprefix("/v1")
    with Agent(rig.url, format) as agent, pytest.raises(FAILURES, match=reason) as refusal:
        agent.client.post(path, body=body, cast_to=object)
    assert (refusal.value.status_code, rig.provider.requests) == (400, [])


def test_only_a_local_program_with_the_secret_gets_through(rig):
    root = rig.url.rpartition("/")[0]
    responses = [
        rig.http.get(f"{root}/v1/models"),
        rig.http.get(f"{rig.url}x/v1/models"),
        rig.http.get("/v1/models", headers={"Origin": "http://page.invalid"}),
        rig.http.get("/v1/models", headers={"Host": "page.invalid"}),
        rig.http.post("/v1/models/%2e%2e/messages"),
        rig.http.post("/v1/messages", content="{"),
        rig.http.post("/v1/messages", content="{}", headers={"Content-Encoding": "gzip"}),
    ]
    assert [response.status_code for response in responses] == [401, 401, 403, 403, 400, 400, 400]
    assert rig.provider.requests == []


@pytest.mark.parametrize("reply", [Reply("Moved.", status=307), Reply("Half", fault="cut")])
def test_a_redirect_or_half_a_body_is_a_bad_gateway(rig, reply):
    rig.script.append(reply)
    response = rig.http.post(PATHS["openai"], json=asking("openai", user("Where?")), follow_redirects=True)
    assert (response.status_code, len(rig.provider.requests)) == (502, 1)


def test_a_restart_keeps_the_address_and_the_thread_and_no_file_has_a_secret(tmp_path):
    database = tmp_path / "library.sqlite"
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = ("--budget", BUDGET, "--port", free.getsockname()[1])
    with providing(lambda _: Reply("Noted."), window_tokens=BUDGET) as provider, ExitStack() as stack:
        with proxying(database, provider.url, *flags) as first:
            agent = stack.enter_context(Agent(first, "anthropic"))
            agent.say("One.")
            agent.step()
        with proxying(database, provider.url, *flags) as second:
            agent.say("Two.")
            agent.step()
            files = {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert first == second
    assert KEY in " ".join(provider.requests[-1][2].values())
    assert not [name for name, data in files.items() if KEY.encode() in data]
    secret = first.rpartition("/")[2].encode()
    (holder,) = [name for name, data in files.items() if secret in data]
    assert stat.S_IMODE((tmp_path / holder).stat().st_mode) == 0o600
    with LibraryOfContext(database) as library:
        assert [thread.events for thread in library.threads()] == [4]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [(("--namespace", "team:a"), "reserved"), (("--upstream", f"http://me:{KEY}@127.0.0.1"), "no user")],
)
def test_bad_flags_are_refused(rig, tmp_path, flags, reason):
    run = run_libctx(
        "proxy", "--db", tmp_path / "db", "--upstream", rig.provider.url, "--budget", 500, "--port", 0, *flags
    )
    assert (run.returncode, reason in run.stderr, KEY in run.stderr) == (1, True, False)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_log_has_what_the_provider_got_and_its_model(rig, format, stream):
    name = f"logged-{format}-{stream}"
    with Agent(rig.url, format, thread=name, stream=stream) as agent:
        for text in ("Hello.", "And then?"):
            agent.say(text)
            agent.step()
    context = rig.library.open_context_governor(name)
    first, _ = context.requests()
    assert first.model == "mock"
    sent = [prompt.body.get("messages") or prompt.body["input"] for prompt in rig.provider.prompts]
    start = int(format == "responses")  # Its system message travels as instructions.
    assert [context.request(number).messages[start:] for number in (1, 2)] == sent
