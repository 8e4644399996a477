"""What a request is counted with, and how the provider's usage corrects the count."""

import json
import subprocess
import sys

import pytest
import tiktoken
import tiktoken.registry

from library_of_context import InvalidInput
from library_of_context.text import tokens
from library_of_context.text.hub import model_file
from support import dialects
from support.dialects import governor, open_library, quarters, sound
from support.providers import FORMATS

DENSE = ["3fa9c07be1d2" * 30, '{"id":17,"ok":[true,null]}' * 12, "我们周五迁移数据库" * 12, "🙂🧑‍🚀" * 20]
PROSE = "The garden was wet all day. " * 60


@pytest.fixture
def library(tmp_path):
    with open_library(tmp_path / "library.sqlite") as opened:
        yield opened


@pytest.fixture
def tokenizer_file(tmp_path):
    """It has a token for each byte and no other, so that a recount needs no library."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True}
    (path := tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": model}))
    return path, lambda text: len(text.encode())


@pytest.mark.parametrize("format", FORMATS)
def test_dense_text_fits_when_recounted_with_the_named_tokenizer(library, tokenizer_file, format):
    path, count = tokenizer_file
    context = governor(library, format, 1_500, tokenizer=path)
    for text in DENSE * 4:
        request = context.prepare(text)
        sound(request, format, count=count)
        context.commit(text[::-1])
    assert (request.count_kind, request.desk.margin_tokens) == ("tokenizer", 0)


def test_a_tiktoken_encoding_counts_special_tokens_as_text(library, monkeypatch):
    encoding = {
        "name": "tiny1k_base",
        "pat_str": r"\S+|\s+",
        "mergeable_ranks": {bytes([n]): n for n in range(256)},
        "special_tokens": {"<|endoftext|>": 256},
    }
    tiktoken.list_encoding_names()  # Fills the registry.
    monkeypatch.setitem(tiktoken.registry.ENCODING_CONSTRUCTORS, "tiny1k_base", lambda: encoding)
    request = governor(library, tokenizer="tiny1k_base").prepare("<|endoftext|>")
    assert request.token_count == len("<|endoftext|>") + 4 + 3


@pytest.mark.parametrize("tokenizer", [str.split, lambda text: len(text.split())])
def test_a_callable_returns_tokens_or_their_count(library, tokenizer):
    assert governor(library, tokenizer=tokenizer).prepare("one two three").token_count == 3 + 4 + 3


@pytest.mark.parametrize("tokenizer", ["absent.json", "absent1k_base", " ", 7, lambda _: -1, lambda _: None])
def test_a_tokenizer_that_cannot_count_is_refused(library, tokenizer):
    with pytest.raises(InvalidInput, match="tokenizer"):
        governor(library, tokenizer=tokenizer)


def test_another_tokenizer_lays_the_desk(library):
    governor(library).prepare(PROSE)
    request = governor(library, tokenizer=len).prepare()
    assert request.desk.laid == "settings"
    sound(request, "openai", count=len)


def test_the_default_is_an_estimate_with_a_margin_for_anthropic(library):
    plain, padded = (governor(library, f, tokenizer=None).preview(PROSE) for f in ("openai", "anthropic"))
    assert (plain.count_kind, plain.desk.margin_tokens) == ("estimate", 0)
    assert padded.token_count >= 1.2 * plain.token_count


@pytest.mark.parametrize(
    "usage",
    [
        1_000,
        {"prompt_tokens": 1_000, "completion_tokens": 5},
        {"input_tokens": 1_000, "input_tokens_details": {"cached_tokens": 900}},
        {"input_tokens": 10, "cache_creation_input_tokens": 90, "cache_read_input_tokens": 900},
    ],
)
def test_usage_in_any_providers_shape_raises_later_counts(library, usage):
    context = governor(library)
    context.prepare(PROSE)
    context.commit("Yes.", usage=usage)
    request = context.prepare("Really?")
    assert request.count_kind == "corrected"
    assert 1_000 < request.token_count < 1_050


def test_corrected_requests_fit_a_provider_that_counts_half_as_much_again(library):
    context = governor(library, budget=3_000)
    for n in range(25):
        request = context.prepare(f"Part {n}. {PROSE}")
        theirs = int(1.5 * sum(quarters(message["content"]) + 4 for message in request.messages))
        assert theirs <= 3_000
        context.commit("Noted.", usage=theirs)


def test_a_named_tokenizers_count_is_never_lowered(library):
    context = governor(library)
    context.prepare(PROSE)
    context.commit("Yes.", usage=300)
    sound(context.prepare("Really?"), "openai")


def test_usage_without_tools_leaves_the_allowance_for_anthropics_tool_instructions(library):
    context = governor(library, "anthropic", tokenizer=None)
    context.commit("Yes.", usage=context.prepare("Ready?").token_count)
    assert context.prepare("Go.", tools=[dialects.tool("anthropic")]).desk.margin_tokens >= 350


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 1_400, "iterations": [{"input_tokens": 430}, {"input_tokens": 970}]},
        {"input_tokens": 1_400, "server_tool_use": {"web_search_requests": 1}},
    ],
)
def test_the_summed_passes_of_a_server_tool_are_not_the_prompts_size(library, usage):
    context = governor(library, "anthropic")
    context.prepare(PROSE)
    context.commit("Yes.", usage=usage)
    assert context.prepare("Really?").token_count < 500


def test_usage_is_ignored_when_the_reply_shows_a_hosted_tool(library):
    context = governor(library, "responses")
    context.prepare(PROSE)
    context.commit(
        [{"type": "web_search_call", "id": "ws"}, *dialects.reply("responses", "Yes.")], usage=1_400
    )
    assert context.prepare("Really?").token_count < 500


def test_no_correction_leaves_a_thread_without_a_request(library):
    context = governor(library, budget=1_000)
    context.prepare("Ready?", system_prompt=PROSE)
    context.commit("Yes.", usage=50_000)
    assert "Go." in sound(context.prepare("Go.", system_prompt=PROSE), "openai")


def test_an_image_with_no_detail_counts_at_its_full_size(library):
    message = dialects.picture("openai", "Look.", 3_200, 2_400)
    assert governor(library, budget=20_000).preview(message).token_count > 100 * 75


def test_bad_usage_is_refused_before_the_reply_is_stored(library):
    context = governor(library)
    with pytest.raises(InvalidInput, match="usage"):
        context.commit("Yes.", usage={"tokens": 7})
    assert context.history() == []


def test_with_no_tokenizer_to_be_had_bytes_are_counted(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    program = """if True:
        from library_of_context import LibraryOfContext
        with LibraryOfContext() as library:
            request = library.open_context_governor("thread").prepare("数据库")
        print(request.count_kind, request.token_count)
    """
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.split() == ["bytes", str(9 + 4 + 3)], run.stderr
    assert "could not be fetched" in run.stderr


@pytest.mark.parametrize(
    ("line", "most_added"),
    [(PROSE, 0), ("def f(x):\n\n    return x  # 12\r\n", 0), *((dense, 9) for dense in DENSE[:3])],
    ids=["prose", "code", "hex", "json", "chinese"],
)
def test_a_long_text_is_counted_in_pieces_and_never_too_low(line, most_added):
    tokenizer = tokens.Tokenizer(model_file(tokens.DEFAULT_TOKENIZER, "tokenizer.json"))
    text, lengths = line * (250_000 // len(line)), []

    def count(piece):
        lengths.append(len(piece))
        return len(tokenizer.ids(piece))

    in_pieces = tokens.count_in_pieces(count, text)

    assert max(lengths) <= tokens.PIECE_CHARACTERS
    assert 0 <= in_pieces - count(text) <= most_added
    assert tokens.counter_for(None).count(text) == in_pieces
