"""Transcripts with what providers have added to plain turns and calls. Each is checked at many budgets."""

import json

import pytest

from library_of_context import BudgetTooSmall, InvalidInput
from library_of_context.core.formats import FORMATS, cache_markers
from library_of_context.core.formats.base import message_tokens
from library_of_context.governor.desk.calibration import prompt_tokens
from library_of_context.interfaces.proxy.apis import api_at
from support.dialects import governor, open_library, picture, quarters, reply, results

PATHS = {"openai": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}
TASK = "Find out why the nightly export of the ledger fails, and tell me what to change."
MARKER = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture
def library(path):
    with open_library(path) as opened:
        yield opened


def send(library, format, messages, *, budget=1_500, thread="t", path=None, **fields):
    """The body that the proxy would send, and our count of it."""
    api = api_at(path or PATHS[format])
    body = {"input" if format == "responses" else "messages": messages, **fields}
    contents = api.read(body)
    request = governor(library, format, budget, thread).prepare_transcript(
        contents.messages, system_prompt=contents.system_prompt, tools=contents.definitions
    )
    return api.write(body, request), request.token_count


def sent(library, format, messages, **options):
    body, _ = send(library, format, messages, **options)
    return body.get("input") or body["messages"]


def at_every_budget(library, format, messages):
    return [sent(library, format, messages, budget=n, thread=f"t{n}") for n in range(400, 2_400, 130)]


def user(*content):
    return {"role": "user", "content": content[0] if isinstance(content[0], str) else list(content)}


def assistant(*blocks):
    return {"role": "assistant", "content": [text(b) if isinstance(b, str) else b for b in blocks]}


def text(words):
    return {"type": "text", "text": words}


def use(id, name="run", **more):
    return {"type": "tool_use", "id": id, "name": name, "input": {}, **more}


def result(id, content, **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def call(id, **more):
    return {"type": "function_call", "call_id": id, "name": "run", "arguments": "{}", **more}


def output(id, words):
    return {"type": "function_call_output", "call_id": id, "output": words}


def work(format, rounds):
    pairs = (
        (*reply(format, calls=[(f"w{n}", {"n": n})]), *results(format, (f"w{n}", f"Step {n} is done. " * 12)))
        for n in range(rounds)
    )
    return [message for pair in pairs for message in pair]


def blocks(messages):
    return [block for message in cache_markers.without(messages) for block in message["content"]]


def test_a_deferred_tool_costs_nothing_until_it_is_loaded_and_then_stays(library):
    tools = [{"name": f"t{n}", "description": "It helps. " * 100, "defer_loading": True} for n in range(50)]
    reference = {"type": "tool_reference", "tool_name": "t7"}
    loading = [user(TASK), assistant(use("s", "search")), user(result("s", [reference]))]

    _, unloaded = send(library, "anthropic", loading[:1], tools=tools)
    body, loaded = send(library, "anthropic", loading, tools=tools)
    later = sent(library, "anthropic", [*loading, *work("anthropic", 30)], tools=tools)

    assert (body["tools"], unloaded < 50, 250 < loaded - unloaded < 350) == (tools, True, True)
    assert result("s", [reference]) in blocks(later)
    assert len(later) < 40


def test_deferred_tools_of_responses_are_counted_where_they_are_loaded(library):
    tool = {"type": "function", "name": "f", "description": "It helps. " * 100, "defer_loading": True}
    space = {"type": "namespace", "name": "crm", "tools": [tool] * 20}
    listed = {"type": "additional_tools", "role": "developer", "tools": [space, tool]}
    search = {"type": "tool_search_call", "call_id": None, "execution": "server", "arguments": {}}
    found = {"type": "tool_search_output", "call_id": None, "tools": [space | {"tools": [tool]}]}

    _, unloaded = send(library, "responses", [listed, user(TASK)], tools=[space, tool])
    body, loaded = send(
        library, "responses", [listed, user(TASK), search, found, user("Go.")], tools=[space, tool]
    )

    assert (unloaded < 100, loaded > unloaded + 250) == (True, True)
    assert body["input"] == [listed, user(TASK), search, found, user("Go.")]


def test_legacy_functions_are_counted_and_stay_with_their_results(library):
    def pair(n):
        made = {"name": "look", "arguments": json.dumps({"n": n})}
        answer = {"role": "function", "name": "look", "content": f"Box {n} is there. " * 10}
        return {"role": "assistant", "content": None, "function_call": made}, answer

    messages = [user(TASK), *(message for n in range(30) for message in pair(n))]
    for request in at_every_budget(library, "openai", messages):
        assert request[1:] == messages[1 - len(request) :]
        assert request[1]["role"] == "assistant"
    with pytest.raises(BudgetTooSmall):
        send(library, "openai", messages[:1], functions=[{"name": "look", "description": "Look. " * 2_000}])


def test_a_stored_prompts_variables_are_counted_with_media_at_its_price(library):
    image = picture("responses", "")["content"][1]
    image["image_url"] += "A" * 40_000
    _, tokens = send(library, "responses", [user("Go.")], prompt={"id": "p", "variables": {"chart": image}})
    assert 255 < tokens < 300
    with pytest.raises(BudgetTooSmall, match="prompt variables"):
        send(
            library, "responses", [user("Go.")], prompt={"id": "p", "variables": {"a": "Sales rose. " * 900}}
        )


@pytest.mark.parametrize("field", cache_markers.FIELDS)
def test_a_chat_clients_moving_cache_marker_does_not_pile_up(library, field):
    history = []
    for n in range(7):
        newest = user(text(f"Tip {n}?") | {field: {"type": "ephemeral"}})
        request = sent(library, "openai", [*history, newest])
        assert (cache_markers.count(request), request[-1]) == (1, newest)
        history += [user(text(f"Tip {n}?")), {"role": "assistant", "content": "Rest."}]
    assert cache_markers.count(governor(library, thread="t").preview("More.").messages) == 4
    assert cache_markers.count(sent(library, "openai", [*history, user("Unmarked.")])) == 0


def test_nested_cache_markers_do_not_count_against_ours(library):
    found = {"type": "search_result", "source": "s", "title": "T", "content": [text("A.") | MARKER] * 3}
    paper = {"type": "document", "source": {"type": "content", "content": [text("B.") | MARKER]}}
    served = {"type": "mcp_tool_result", "tool_use_id": "m", "content": [text("C.") | MARKER]}
    own = use("a") | {"input": MARKER}
    messages = [
        user(found, paper),
        assistant({"type": "mcp_tool_use", "id": "m"}, served, own),
        user(result("a", "D.")),
    ]

    request = sent(library, "anthropic", messages)

    assert json.dumps(request).count("cache_control") == 2
    assert own in request[1]["content"]


def test_a_tools_picture_passes_in_a_transcript_but_is_refused_as_input(library):
    shot = {"role": "tool", "tool_call_id": "a", "content": picture("openai", "The screen.")["content"]}
    assert sent(library, "openai", [user(TASK), *reply("openai", calls=[("a", {})]), shot])[-1] == shot
    with pytest.raises(InvalidInput, match="send media as a user's message"):
        governor(library).prepare(shot)


SUMMARY = {"type": "compaction", "content": "The export fails on leap days.", "signature": "x"}


@pytest.mark.parametrize("opening", [[assistant(SUMMARY), user(TASK)], [user(SUMMARY, text(TASK))]])
@pytest.mark.parametrize("rounds", [0, 30, 400])
def test_a_compaction_block_goes_first(library, opening, rounds):
    library.add("The nightly export of the ledger runs on the Ghent server.")
    request = sent(library, "anthropic", [*opening, *work("anthropic", rounds)], budget=900)
    assert (blocks(request)[0], request[0]["role"]) == (SUMMARY, opening[0]["role"])
    assert TASK in str(request)
    assert "leap days" in governor(library, thread="t").history()[0].text


@pytest.mark.parametrize(
    ("format", "options"), [("anthropic", {"compaction": {}}), ("responses", {"path": "/responses/compact"})]
)
def test_a_request_for_a_compaction_may_end_on_a_reply_and_holds_the_task(library, format, options):
    request = sent(library, format, [user(TASK), *work(format, 40), *reply(format, "All done.")], **options)
    assert cache_markers.without(request[-1:]) == reply(format, "All done.")
    assert (TASK in str(request), len(request) < 60) == (True, True)


@pytest.mark.parametrize("wrap", [str, lambda words: [{"type": "input_text", "text": words}]])
def test_recalled_text_stays_out_of_the_history_that_a_compaction_returns(library, wrap):
    library.add("The vault code is heron.")
    messages = [{"role": "user", "content": wrap("What is the vault code?")}]
    assert "heron" in str(sent(library, "responses", messages))
    compacting = str(sent(library, "responses", messages, path="/responses/compact"))
    assert ("heron" in compacting, "What is the vault code?" in compacting) == (False, True)


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_a_hosts_request_for_a_summary_holds_the_task(library, format):
    asking = user("Write a summary of this conversation, for another model that will go on with it. " * 5)
    assert TASK in str(sent(library, format, [user(TASK), *work(format, 60), *reply(format, "Hm."), asking]))


SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "ledger export"}}
SEARCHED = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}


@pytest.mark.parametrize(
    ("format", "ending"),
    [
        ("anthropic", [assistant(SEARCH)]),
        ("anthropic", [assistant(SEARCH, SEARCHED)]),
        ("anthropic", [assistant(SEARCH, use("a", caller={"tool_id": "s"})), user(result("a", "Rows."))]),
        ("anthropic", [assistant(SEARCH, use("a")), user(result("a", "Rows."))]),
        ("responses", [{"type": "compaction_trigger"}]),
    ],
)
@pytest.mark.parametrize("known", [False, True])
def test_nothing_of_ours_follows_what_must_be_last(library, format, ending, known):
    library.add("The nightly export of the ledger fails because the Ghent server is full.")
    if known:
        send(library, format, [user(TASK)])
    governor(library, format, thread="t").protect("Never push to main.")

    body, _ = send(library, format, [user(TASK), *ending])

    assert cache_markers.without((body.get("input") or body["messages"])[-len(ending) :]) == ending
    assert "Never push to main." in str(body)


ROWS = "".join(f"row {n} of the ledger\n" for n in range(25))
PROGRAMS = {
    "anthropic": [
        assistant(SEARCH | {"name": "code_execution"}, use("p1", caller={"tool_id": "s"})),
        user(result("p1", ROWS)),
        assistant(use("p2", caller={"tool_id": "s"})),
        user(result("p2", ROWS)),
        assistant({"type": "code_execution_tool_result", "tool_use_id": "s", "content": {"stdout": "p3"}}),
    ],
    "responses": [
        {"type": "program", "id": "i", "call_id": "s", "code": "sum()", "fingerprint": "f"},
        call("p1", caller={"type": "program", "caller_id": "s"}),
        output("p1", ROWS),
        call("p2", caller={"type": "program", "caller_id": "s"}),
        output("p2", ROWS),
        {"type": "program_output", "id": "o", "call_id": "s", "result": "p3", "status": "completed"},
    ],
}


@pytest.mark.parametrize("format", PROGRAMS)
def test_a_providers_program_and_its_calls_stay_or_leave_together_uncut(library, format):
    program = PROGRAMS[format]
    messages = [user(TASK), *work(format, 5), *program, user("Go on."), *work(format, 3)]
    kept = {
        sum(message in cache_markers.without(request) for message in program)
        for request in at_every_budget(library, format, messages)
    }
    assert kept == {0, len(program)}


@pytest.mark.parametrize("format", PROGRAMS)
def test_a_running_program_is_appended_to(library, format):
    messages = [user(text(TASK)) if format == "anthropic" else user(TASK), *PROGRAMS[format]]
    for end in (-3, -1):
        assert cache_markers.without(sent(library, format, messages[:end])) == messages[:end]
    assert governor(library, format, thread="t").latest_request().desk.laid is None


@pytest.mark.parametrize("format", PROGRAMS)
def test_ephemeral_text_is_not_added_to_a_programs_results(library, format):
    context = governor(library, format)
    context.prepare(TASK)
    context.commit(PROGRAMS[format][:-4])
    request = context.prepare(answer := PROGRAMS[format][-4], ephemeral="It is noon.")
    assert cache_markers.without(request.messages[-1]) == answer


LATE = {
    "anthropic": (
        [assistant(use("slow")), user(result("slow", "Started.", status="running"))],
        [
            assistant(use("wait", "wait")),
            user(result("wait", "Woken."), result("slow", "Built.", status="completed")),
        ],
    ),
    "responses": (
        [call("slow", **{"async": True}), *reply("responses", "Started."), user("Good.")],
        [output("slow", "Built.")],
    ),
}


@pytest.mark.parametrize("format", LATE)
def test_a_result_that_comes_turns_later_is_sent_as_it_is(library, format):
    start, end = LATE[format]
    send(library, format, [user(TASK), *start])
    for thread in ("t", "unseen"):
        request = sent(library, format, [user(TASK), *start, *end], thread=thread)
        assert cache_markers.without(request[1:]) == [*start, *end]


@pytest.mark.parametrize("format", LATE)
def test_a_late_result_is_quoted_once_its_call_has_left(library, format):
    start, end = LATE[format]
    request = json.dumps(sent(library, format, [user(TASK), *start, *work(format, 40), *end]))
    assert ('"slow"' in request, "[tool result]\\nBuilt." in request) == (False, True)
    assert "No result" not in request


def test_an_output_without_a_call_id_is_sent_as_it_is(library):
    messages = [user(TASK), {"type": "function_call_output", "name": "watcher", "output": "Build 7 passed."}]
    assert sent(library, "responses", messages) == messages


def test_a_shells_output_is_cut_in_its_place(library):
    shell = {"type": "shell_call", "call_id": "c", "action": {"commands": ["cd src", "cat ledger.py"]}}
    ran = {"stdout": ROWS * 99, "stderr": "", "outcome": {"type": "exit", "exit_code": 1}}
    printed = {"type": "shell_call_output", "call_id": "c", "output": [ran]}

    *_, called, answered = sent(library, "responses", [user(TASK), shell, printed])

    assert (called, "omitted" in answered["output"][0]["stdout"]) == (shell, True)
    assert FORMATS["responses"].read(printed).failures == ("c",)


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("responses", {"type": "mcp_call", "id": "m", "name": "ask", "arguments": "{}", "output": "heron"}),
        ("responses", {"type": "code_interpreter_call", "code": "", "outputs": [{"logs": "heron"}]}),
        ("anthropic", assistant({"type": "mcp_tool_result", "tool_use_id": "m", "content": [text("heron")]})),
        ("anthropic", user({"type": "document", "source": {"type": "content", "content": [text("heron")]}})),
    ],
)
def test_text_inside_a_providers_block_can_be_searched(format, message):
    assert "heron" in FORMATS[format].read(message).text


def test_audio_in_a_data_url_is_priced_as_audio():
    message = user({"type": "input_audio", "audio_url": "data:audio/mp3;base64," + "A" * 53_332})
    assert message_tokens(message, FORMATS["responses"], quarters) == 105


def test_a_citation_is_dropped_when_its_document_has_left(library):
    def paper(title, words):
        return {"type": "document", "title": title, "source": {"type": "text", "data": words}}

    citation = {"type": "char_location", "document_index": 0, "document_title": "Lease", "cited_text": "Rent"}
    cited = assistant(text("It is due monthly.") | {"citations": [citation]})
    chatter = [each for n in range(30) for each in (assistant(f"Yes, {n}. " * 30), user(f"Well, {n}? " * 30))]
    ending = [cited, user(paper("Deed", "Land."), text("Is that so?"))]

    whole = sent(library, "anthropic", [user(paper("Lease", "Rent.")), *ending])
    paged = sent(library, "anthropic", [user(paper("Lease", "Rent.")), *chatter, *ending], thread="long")

    assert (whole[1], paged[-2]) == (cited, assistant("It is due monthly."))


def test_a_gateways_signed_thinking_is_dropped_at_a_laying(library):
    signed = {"type": "reasoning.text", "text": "Hm.", "signature": "s", "format": "anthropic-claude-v1"}
    other = {"type": "reasoning.encrypted", "data": "g", "format": "google-gemini-v1"}
    messages = [
        user(TASK),
        {"role": "assistant", "content": "Yes.", "reasoning_details": [signed, other]},
        user("Go."),
    ]

    send(library, "openai", messages[:1])

    assert sent(library, "openai", messages)[1]["reasoning_details"] == [signed, other]
    assert sent(library, "openai", messages, thread="laid")[1]["reasoning_details"] == [other]


def test_a_compactions_pass_is_not_the_size_of_the_prompt():
    passes = [{"type": "compaction", "input_tokens": 900}, {"type": "message", "input_tokens": 70}]
    assert [prompt_tokens({"iterations": each}) for each in (passes, passes[1:])] == [None, 70]


def test_protected_text_adds_no_second_system_message(library):
    governor(library, thread="t").protect("Never push to main.")
    tools = {"type": "additional_tools", "role": "developer", "tools": []}

    chat = sent(library, "openai", [{"role": "system", "content": ""}, user(TASK)])
    body, _ = send(library, "responses", [tools, user(TASK)], instructions="Be brief.")

    assert chat == [{"role": "system", "content": "Never push to main."}, user(TASK)]
    assert (body["instructions"], body["input"]) == ("Be brief.\n\nNever push to main.", [tools, user(TASK)])


def test_protected_text_does_not_stay_behind_a_compaction(library):
    messages = [user(TASK), assistant("Looking."), user("Go on.")]
    send(library, "anthropic", messages[:1])
    governor(library, thread="t").protect("Never push to main.")
    assert "Never push" in str(sent(library, "anthropic", messages))

    body, _ = send(library, "anthropic", [*messages, assistant(SUMMARY, "Found it."), user("Fix it.")])

    assert "Never push" in str(body["system"])
