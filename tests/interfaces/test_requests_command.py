"""``libctx requests``, and ``libctx desk`` for a past request."""

import json

import pytest

from library_of_context import InvalidInput, NotFound
from library_of_context.interfaces.cli.parser import build_parser
from support.dialects import chat, governor, open_library

LONG_NAME = "claude-code-proxy:0b7e2f4e-5c1d-4a39-9d52-7f0c3a8e61b4"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("requests") / "library.sqlite"
    with open_library(path) as library:
        chat(governor(library, thread="plain", recall_token_budget=0), 14)
        priced = governor(library, thread=LONG_NAME)
        priced.prepare("Hello \x1b[31m there.")
        usage = {"prompt_tokens": 2_000, "prompt_tokens_details": {"cached_tokens": 1_200}}
        priced.commit("Hello.", usage=usage, model="gpt-4o")
    return path


@pytest.fixture
def run(database, capsys):
    def run(*words):
        arguments = build_parser().parse_args([*map(str, words), "--db", str(database)])
        arguments.run(arguments)
        return "".join(capsys.readouterr())

    return run


def test_a_row_for_each_thread_marks_estimates(run):
    _, priced, plain, *_ = (line.split() for line in run("requests").splitlines())
    assert priced == ["1", "2,000", "1,200", "0", "~2,000", "$0.0035", "the", "same", LONG_NAME]
    assert (plain[0], plain[1][0], plain[-1]) == ("14", "~", "plain")


def test_a_thread_without_a_price_shows_tokens_and_its_losses(run):
    printed = run("requests", "plain")
    assert "$" not in printed
    assert any(line.endswith("% more  room") for line in printed.splitlines())
    assert "estimates" in printed


def test_json_since_and_limit(run):
    log = json.loads(run("requests", "plain", "--json"))
    assert [each["number"] for each in log] == list(range(1, 15))
    assert json.loads(run("requests", "plain", "--json", "--since", log[10]["at"])) == log[10:]
    total = json.loads(run("requests", "--json", "--since", log[10]["at"]))[1]["cost"]
    assert total["actual"]["sent"] == sum(each["token_count"] for each in log[10:])
    assert "--limit 14" in run("requests", "plain", "--limit", 2)
    assert "No requests since" in run("requests", "--since", "2999-01-01")


def test_a_past_desk_and_a_reason(run):
    first = json.loads(run("desk", "plain", "--request", 1, "--json"))
    assert len(first["messages"]) == 1
    assert "whole" in run("desk", "plain", "--request", 1, "--why", first["desk"]["swapped_in"][0])
    assert "\\x1b[31m" in run("desk", LONG_NAME, "--request", 1)


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        (["requests", "plane"], NotFound, "Did you mean 'plain'"),
        (["requests", "--since", "then"], InvalidInput, "--since"),
        (["desk", "plain", "--request", 15], NotFound, "requests 1 to 14"),
        (["desk", "plain", "--why", "nothing"], NotFound, "cannot see"),
    ],
)
def test_bad_input(run, words, error, message):
    with pytest.raises(error, match=message):
        run(*words)
