"""Messages are stored as they came, and go back as their provider accepts them."""

import base64
import io
import json
import wave

import anthropic.types
import openai.types.chat
import openai.types.responses
import pytest
from anthropic.types.parsed_message import ParsedMessage, ParsedTextBlock

from library_of_context import BudgetTooSmall, InvalidInput
from support import dialects
from support.dialects import governor, open_library, picture, reply, results, sound
from support.providers import FORMATS

every_format = pytest.mark.parametrize("format", FORMATS)
ODD = "a\x00b\r\n\x1b[0m \ud83d \ud83d\ude00 数据库"


@pytest.fixture
def library(tmp_path):
    with open_library(tmp_path / "library.sqlite") as opened:
        yield opened


def response(format, messages, prompt_tokens=900):
    """A whole response, built as each SDK builds one from the wire."""
    if format == "openai":
        choices = [{"index": 0, "finish_reason": "tool_calls", "message": messages[0]}]
        return openai.types.chat.ChatCompletion.construct(
            choices=choices, usage={"prompt_tokens": prompt_tokens}
        )
    usage = {"input_tokens": prompt_tokens}
    if format == "responses":
        return openai.types.responses.Response.construct(id="resp_1", output=messages, usage=usage)
    return anthropic.types.Message.construct(id="msg_1", type="message", usage=usage, **messages[0])


@every_format
def test_messages_read_back_with_their_odd_text_unknown_fields_and_order(library, format):
    written = [
        picture(format, ODD),
        *({"novel": {"z": [1.5, None], "a": ODD}} | m for m in reply(format, ODD, [("a", {"x": ODD})], "t")),
        *results(format, ("a", "")),
    ]
    context = governor(library, format, 4_000)
    request = context.prepare(written)
    assert "novel" in json.dumps(request.messages, ensure_ascii=False).encode().decode()
    assert repr([event.message for event in context.history()]) == repr(written)


@every_format
def test_an_sdks_response_is_committed_with_its_usage(library, format):
    context = governor(library, format)
    context.prepare("List the files.")
    context.commit(response(format, said := reply(format, ODD, [("a", {"path": "."})], "t")))
    request = context.prepare(results(format, ("a", "a.py")))
    sound(request, format)
    assert [event.message for event in context.history()[1:-1]] == said
    assert request.count_kind == "corrected"
    assert request.token_count > 900


def test_what_an_sdk_parsed_for_the_caller_is_not_sent_back(library):
    block = ParsedTextBlock.construct(type="text", text='{"a": 1}', parsed_output={"a": 1})
    streamed = ParsedMessage.model_construct(type="message", role="assistant")
    streamed.content = [block]
    event = governor(library, "anthropic").commit(streamed)
    assert event.message["content"] == [{"type": "text", "text": '{"a": 1}'}]

    call = dialects.call("responses", "a", "run", {})
    parsed = openai.types.responses.ParsedResponse.construct(id="resp_1")
    parsed.output = [
        openai.types.responses.ParsedResponseFunctionToolCall.construct(**call, parsed_arguments={})
    ]
    assert governor(library, "responses", thread="other").commit(parsed).message == call


def test_a_parsed_chat_completion_is_stored_whole_and_sent_without_what_was_parsed(library):
    (said,) = reply("openai", '{"a": 1}', [("a", {"path": "."})])
    parsed = openai.types.chat.ParsedChatCompletionMessage.construct(**said, parsed={"a": 1})
    parsed.tool_calls[0].function.parsed_arguments = {"path": "."}
    context = governor(library)
    context.prepare("List the files.")
    assert context.commit(parsed).message["parsed"] == {"a": 1}
    assert context.prepare(results("openai", ("a", "a.py"))).messages[1] == said


def test_a_whole_anthropic_response_can_be_recorded(library):
    context = governor(library, "anthropic")
    context.record("user", "Hello.")
    context.record("assistant", response("anthropic", reply("anthropic", "Good day.")))
    assert "Good day." in sound(context.prepare("Bye."), "anthropic")


@every_format
@pytest.mark.parametrize("name", ["ann", "Ann Lee"])
def test_a_speaker_is_named_in_a_way_that_the_provider_accepts(library, format, name):
    context = governor(library, format)
    context.record("user", "Hello.", name=name)
    context.record("user", picture(format, "Look.")["content"], name=name)
    assert sound(context.prepare(picture(format, "And this.") | {"name": name}), format).count(name) == 3


@pytest.mark.parametrize(
    ("format", "message", "field"),
    [
        *[(format, {"role": "robot", "content": "x"}, ".role") for format in FORMATS],
        *[(format, {"role": "user", "content": 7}, ".content") for format in FORMATS],
        *[(format, {"role": "user", "content": [{}]}, ".content[0].type") for format in FORMATS],
        *[(format, {"role": "user", "content": "x", "extra": b"x"}, ".extra") for format in FORMATS],
        ("openai", {"role": "tool", "content": "x"}, ".tool_call_id"),
        ("openai", {"role": "assistant", "tool_calls": [{"id": "a"}]}, ".tool_calls[0].function"),
        ("openai", results("anthropic", ("a", "x"))[0], ".content[0].type"),
        ("responses", {"type": "function_call_output", "output": "x"}, ".call_id"),
        ("responses", {"role": "user", "content": [{"type": "text", "text": "x"}]}, ".content[0].type"),
        ("anthropic", {"role": "user", "content": [{"type": "tool_result"}]}, ".content[0].tool_use_id"),
        ("anthropic", reply("openai", calls=[("a", {})])[0], ".tool_calls"),
    ],
)
def test_a_malformed_message_is_refused_by_field_and_nothing_is_stored(library, format, message, field):
    context = governor(library, format)
    with pytest.raises(InvalidInput) as refusal:
        context.prepare(["Fine so far.", message])
    assert str(refusal.value).startswith(f"input[1]{field} ")
    assert context.history() == []


@every_format
@pytest.mark.parametrize("written_in", FORMATS)
def test_a_thread_is_reopened_in_any_format(library, written_in, format):
    context = governor(library, written_in, 4_000)
    context.prepare(picture(written_in, "What is this?"))
    context.commit(reply(written_in, "Checking.", [("a", {"path": "cat.png"})], "t"))
    context.prepare(results(written_in, ("a", "A tabby.")))
    text = sound(governor(library, format, 4_000).prepare("Thanks."), format)
    assert in_order(text, "What is this?", "Checking.", "cat.png", "A tabby.", "Thanks.")
    assert "empty" not in text


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


@pytest.mark.parametrize(("format", "published"), [("openai", 765), ("responses", 765), ("anthropic", 1_334)])
def test_an_image_costs_by_its_size_and_is_refused_if_it_cannot_fit(library, format, published):
    message = picture(format, "Look.", 1_000, 1_000)
    assert published <= governor(library, format, 4_000).preview(message).token_count < 1.5 * published
    context = governor(library, format, 700)
    with pytest.raises(BudgetTooSmall, match="attachments"):
        context.prepare(message)
    text = sound(context.prepare("Never mind."), format)
    assert context.history()[0].message == message
    assert "Look." in text
    assert "base64" not in text


def test_sound_costs_by_its_length_and_a_pdf_by_its_pages(library):
    def cost(kind, field, data):
        block = {"type": kind, kind: {field: base64.b64encode(data).decode()}}
        return governor(library, budget=50_000).preview({"role": "user", "content": [block]}).token_count

    with wave.open(recording := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8_000, 0, "NONE", ""))
        writer.writeframes(bytes(8_000 * 30))
    assert 300 <= cost("input_audio", "data", recording.getvalue()) < 350
    assert 9_000 <= cost("file", "file_data", b"%PDF-1.4 /Type /Pages " + b"/Type /Page " * 3) < 9_050


def test_the_cache_marker_moves_to_the_end_and_leaves_room_for_the_callers(library):
    marker = {"cache_control": {"type": "ephemeral"}}
    context = governor(library, "anthropic")
    for n in range(6):
        asked = {"role": "user", "content": [{"type": "text", "text": f"Part {n}."} | marker]}
        request = context.prepare(asked, system_prompt="Be brief.")
        context.commit("Noted.")
    assert request.system == [{"type": "text", "text": "Be brief."} | marker]
    assert [n for n, message in enumerate(request.messages) if "cache_control" in str(message)] == [10]
    tools = [dialects.tool("anthropic", name) | marker for name in "abc"]
    request = context.prepare("More.", system_prompt="Be brief.", tools=tools)
    assert str([request.system, request.messages]).count("cache_control") == 1


@every_format
def test_changing_a_request_changes_no_later_one(library, format):
    context = governor(library, format)
    first = context.prepare(picture(format, "Look."))
    sent = json.dumps(first.messages)
    first.messages[0]["content"].clear()
    assert json.dumps(context.prepare().messages) == sent
