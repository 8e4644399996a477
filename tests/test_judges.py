"""The judges that other tests rely on do refuse what a provider refuses."""

from types import SimpleNamespace

import pytest

from support.providers import FORMATS, Notary, continues, recount, refusals

USER, REPLY = {"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}
CHAT_CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}
CHAT_RESULT = {"role": "tool", "tool_call_id": "a", "content": ""}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": ""}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
MARKED = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}


def request(*messages, system=None):
    return SimpleNamespace(messages=list(messages), system=system)


@pytest.mark.parametrize(
    ("format", "messages"),
    [
        ("openai", [USER, CHAT_CALL, CHAT_RESULT, CHAT_CALL, CHAT_RESULT]),
        ("responses", [USER, REASONING, CALL, OUTPUT]),
        ("anthropic", [USER, USE, RESULT, REPLY, USER]),
    ],
)
def test_a_good_request_is_accepted(format, messages):
    assert refusals(format, messages) == []


@pytest.mark.parametrize(
    ("format", "messages", "reason"),
    [
        *[(format, [{"role": "user", "content": "\ud800"}], "UTF-8") for format in FORMATS],
        ("openai", [USER, CHAT_CALL], "no result"),
        ("openai", [USER, CHAT_CALL, USER, CHAT_RESULT], "without its call"),
        ("openai", [USER, {"role": "assistant", "content": None}, USER], "no content"),
        ("openai", [USER | {"name": "Ann Lee"}], "bad name"),
        ("responses", [USER, CALL, USER], "no output"),
        ("responses", [USER, OUTPUT], "without its call"),
        ("responses", [USER, REASONING, USER], "reasoning"),
        ("anthropic", [REPLY, USER], "alternate"),
        ("anthropic", [USER, REPLY], "last turn"),
        ("anthropic", [USER, USE, USER], "results"),
        ("anthropic", [USER, USE, RESULT, USE, RESULT], "repeated"),
        ("anthropic", [USER, USE, {"role": "user", "content": [MARKED, *RESULT["content"]]}], "after other"),
        ("anthropic", [{"role": "user", "content": " "}], "empty"),
        ("anthropic", [{"role": "user", "content": [MARKED] * 5}], "markers"),
    ],
)
def test_a_bad_request_is_refused(format, messages, reason):
    assert reason in "; ".join(refusals(format, messages))


def test_a_prefix_is_compared_without_its_cache_markers():
    first = request({"role": "user", "content": [MARKED]}, system=[])
    assert continues(first, request(USER, REPLY, USER, system=[]))
    assert not continues(first, request(USER, REPLY, USER, system="Be brief."))
    assert not continues(request(USER, REPLY, USER), request(USER))


def test_thinking_holds_only_after_the_prompt_that_it_answered():
    notary = Notary()
    thinking = {"type": "thinking", "thinking": "", "signature": notary.sign(request(USER, system=[]))}
    reply = {"role": "assistant", "content": [thinking]}
    assert not notary.refusals(request(USER, reply, USER, system=[]))
    assert notary.refusals(request(USER, reply, USER, system="Be brief."))
    assert notary.refusals(request(USER, reply, USER, system=[]), tools=[{"name": "f"}])


def test_a_recount_covers_text_arguments_definitions_and_framing():
    said, framing = len("Hello" + "f" + "{}" + "Be brief." + '{"name":"f"}'), 2 * 4 + 3
    assert recount([USER, USE], "Be brief.", [{"name": "f"}], len) == said + framing
